"""Each claim of a design, on a controller with default settings."""

import time

import numpy as np
import pytest

from steadyplant.control.spec import StepRequest
from steadyplant.control.trial import Scenario, Trial
from steadyplant.errors import InputError
from steadyplant.estimation.observer import LoadFilter
from tests.control.systems import Loop, controller, coupled, lag, network, process

FAMILIES = ["linear", "gru", "lstm", "esn", "nnarx"]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_estimated_state_keeps_to_the_stated_rate(family):
    model = network(family)
    loop, claim = Loop(designed := controller(model), start=0.9), designed.design.observer
    loop.applied, errors = {"u": -0.9}, []
    for _ in range(30):
        true = loop.x
        errors.append(np.abs(designed._carrier.loads(loop.run(1, {"y": 0.1}).state).x - true).max())
    assert errors[0] > 0.1
    assert (errors <= claim.overshoot * claim.rate ** np.arange(30) * errors[0] + 1e-12).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_with_the_shortest_horizon_and_tail_the_cost_of_an_endless_tail_still_falls(family):
    model = network(family)
    loop = Loop(designed := controller(model, horizon=2, tail=1))
    r, design, costs = model.simulate({"u": [0.6]}).outputs["y"][0], designed.design, []
    assert design.guarantees.nominal_convergence.holds
    for _ in range(40):
        x, applied = loop.x, loop.applied["u"]
        step = loop.run(1, {"y": r})
        u = np.r_[step.predicted.inputs["u"], np.full(400, step.target.inputs["u"])]
        errors = model.run(u[:, None], x).outputs[1:, 0] - step.target.outputs["y"]
        moves = design.move_weights["u"] * np.sum((np.diff(u, prepend=applied) / design.spans["u"]) ** 2)
        costs.append(np.sum((errors / design.spans["y"]) ** 2) + moves)
    assert (np.diff(costs[3:]) < 1e-12).all()
    assert costs[-1] < 1e-3 * costs[0]


def test_a_disturbance_outside_the_certified_range_voids_convergence_and_is_named():
    designed = controller(network("gru", inputs=2), disturbances=["d"])
    assert "in the certified range" in designed.design.guarantees.nominal_convergence.statement
    step = Loop(designed, start=(0, 1.5)).run(1, {"y": 0.0}, disturbances={"d": 1.5})
    assert not step.within_certificate
    assert "outside the certified range" in step.notes[-1]


@pytest.mark.parametrize("model", [lag(delay={"u": 2}), network("esn")], ids=["linear", "esn"])
def test_hard_limits_hold_under_errors_that_break_soft_ones(model):
    rng, limits = np.random.default_rng(0), {"y": (-0.8, 0.8)}
    scenario = Scenario(
        steps=160,
        reference={"y": np.repeat([2.0, -2.0], 80).tolist()},
        offsets={
            "u": np.repeat([-0.03, 0.03, 0.03, -0.03], 40).tolist(),
            "y": rng.uniform(-0.01, 0.01, 160).tolist(),
        },
        baseline=False,
    )
    soft = controller(model, output_limits=limits)
    hard = controller(model, output_limits=limits, error_bounds={"u": 0.03, "y": 0.01})
    assert (soft.design.guarantees.output_limits.holds, hard.design.guarantees.output_limits.holds) == (
        False,
        True,
    )
    loose, kept = (np.abs(Trial.of(c, model, scenario).run()[0].outputs["y"]) for c in (soft, hard))
    margin = hard.design.guarantees.margins["y"][1]
    assert loose.max() > 0.8 >= kept.max() > 0.8 - 2 * margin
    assert Loop(hard).run(5, {"y": 2.0}).limits_guaranteed


def test_hard_limits_say_when_they_do_not_hold():
    spec = {"output_limits": {"y": (-0.5, 0.5)}, "error_bounds": {"u": 0.05}}
    loop = Loop(controller(lag(), **spec), start=0.9)
    assert loop.run(1, {"y": 0.0}).limits_guaranteed is False
    assert loop.run(30, {"y": 0.0}).limits_guaranteed
    with pytest.raises(InputError, match="no room"):
        controller(lag(), **spec | {"error_bounds": {"u": 0.3}})
    with pytest.raises(InputError, match="has a level"):
        controller(process([[0.1]], integrating=["y0"]), error_bounds={})


def test_a_linear_loop_converges_under_constant_errors_within_the_bounds():
    designed = controller(coupled(), output_limits={"z": (None, 0.6)}, error_bounds={"a": 0.1, "y": 0.05})
    assert designed.design.guarantees.robust_convergence.holds
    scenario = Scenario(steps=100, reference={"y": 0.4, "z": 0.3}, offsets={"a": [0, 0.1], "y": [0, -0.05]})
    scores = Trial.of(designed, coupled(), scenario).run()[1]
    assert [score.offset for score in scores.outputs.values()] == pytest.approx([0, 0], abs=1e-4)


def test_the_margin_is_that_of_the_real_loop_on_the_worst_plant_allowed_for():
    """The dead time appears as 8 samples and the lag as 10, so the worst has 4 samples and 15 % more."""
    designed, rows = controller(lag(np.exp(-1 / 10.5), delay={"u": 7})), 400
    loop = Loop(designed, lag(np.exp(-1 / 10.5), gain=2.3, delay={"u": 11}))
    loop.run(1, {"y": 0.0})
    loop.run(rows, {"y": 0.0}, offset=0.01)
    sensitivity = np.fft.rfft(np.diff(loop.y[:, 0]) / 0.01, 4 * rows)
    assert designed.design.margin == pytest.approx(1 / np.abs(sensitivity).max(), rel=0.05)
    assert 0.3 <= designed.design.margin < 0.33
    reckless = controller(designed.model, speed=6).design
    assert reckless.margin == 0
    assert "may oscillate" in reckless.notes[-1]


@pytest.mark.parametrize("pole, gain", [(0.0, 0.3), (0.9, 0.05), (0.9, 0.8), (1.0, 0.4)])
def test_the_load_filter_is_the_kalman_filter_of_its_gain(pole, gain):
    own, omega = LoadFilter(np.array([pole]), np.array([gain])), 0.3
    loads = settled = own.settled(np.zeros(1), np.zeros(1))
    for k in range(1000):
        loads = own.predicted(loads)
        loads = own.corrected(loads, np.exp(1j * omega * k) - loads.bias, np.array([True]))
    assert np.ravel(loads[2:]) == pytest.approx(np.ravel(settled[2:]))
    response = np.ravel(own.frequency_response(np.array([omega]))) * np.exp(1j * omega * k)
    assert np.ravel(loads[:2]) == pytest.approx(response)


def test_the_longest_horizon_and_dead_times_cost_little_and_keep_the_time_limit():
    model = process(np.eye(4) + 0.1, 200.0, 1999)
    designed = controller(
        model, horizon=2500, output_limits=dict.fromkeys(model.definition.outputs, (-1, 0.3))
    )
    signals = {"measurement": dict.fromkeys(model.definition.outputs, 0), "reference": {"y0": 0.5, "y1": 0.2}}
    request = StepRequest(**signals, applied=dict.fromkeys(model.definition.inputs, 0))
    began = time.process_time()
    step = designed.step(request.model_copy(update={"time_limit": 60}))
    assert time.process_time() - began < 0.5
    assert 0.2 < step.predicted.outputs["y0"][-1] < 0.301
    assert designed.step(request.model_copy(update={"time_limit": 1e-4})).status == "time_limit"


def test_a_trial_runs_pi_loops_on_the_same_changed_plant():
    model = process([[0.2, 1.0], [1.0, 0.3]], 10.0, 3)
    changes = {"gains": {"u0": [1] * 50 + [1.25]}, "delays": {"u1": 1}, "offsets": {"u1": [0] * 50 + [0.1]}}
    scenario = Scenario(steps=200, reference={"y0": 0.3, "y1": 0.2}, **changes)
    run, scores = Trial.of(controller(model), model, scenario).run()
    assert scores.baseline.pairing == {"y0": "u1", "y1": "u0"}
    rest = (np.linalg.solve([[0.2, 1.0], [1.0, 0.3]], [0.3, 0.2]) - [0, 0.1]) / [1.25, 1]
    for signals in (run, run.baseline):
        assert [u[-1] for u in signals.inputs.values()] == pytest.approx(rest, abs=1e-3)
    assert scores.outputs["y0"].mean_absolute_error < scores.baseline.outputs["y0"].mean_absolute_error
    with pytest.raises(InputError, match="no uncertainty"):
        Trial.of(controller(model), model, scenario.model_copy(update={"draws": 2}))
