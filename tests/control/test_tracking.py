"""How well the loop performs, and whether the guarantees are true."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from steadyplant.control.trial import Scenario, Trial
from steadyplant.identification import ModelSpec, pose, train
from steadyplant.logs import ReadOptions, read_log
from steadyplant.models.certify import certify
from steadyplant.models.constraints import Positive
from steadyplant.plants import PH, make_log
from tests.control.systems import Loop, controller, coupled, imported, lag, network

FAMILIES = ["linear", "gru", "lstm", "esn", "nnarx"]


def reachable(model, u):
    return model.simulate({"u": [u]}).outputs["y"][0]


@pytest.mark.parametrize("feedthrough, delay", [(False, 0), (True, 0), (False, 7)])
@pytest.mark.parametrize("family", FAMILIES)
def test_on_its_own_model_it_predicts_exactly_and_its_cost_falls(family, feedthrough, delay):
    model = network(family, feedthrough, delay)
    loop, r = Loop(controller(model)), reachable(model, 0.6)
    assert loop.run(90, {"y": r}).status == "ok"
    assert loop.y[-1] == pytest.approx([r], abs=1e-4)
    assert [step.predicted.outputs["y"][0] for step in loop.steps[:-1]] == pytest.approx(loop.y[1:, 0])
    assert (np.diff([step.cost for step in loop.steps]) < 1e-7).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_there_is_no_offset_on_another_plant(family):
    model = network(family)
    plant = lag(pole=0.85, gain=1.3 * reachable(model, 1.0), delay={"u": 1})
    loop = Loop(controller(model), plant)
    assert loop.run(200, {"y": 0.2}, offset=0.05).status == "ok"
    assert loop.y[-5:] == pytest.approx(0.2, abs=2e-4)


@pytest.mark.parametrize("pole, delay", [(0.0, 0), (0.5, 30), (0.9, 0), (0.98, 0), (0.95, 40)])
def test_the_defaults_suit_fast_slow_and_delayed_plants(pole, delay):
    samples, delays = 1 / (1 - pole), {"delay": {"u": delay}}
    designed = controller(lag(pole, **delays))
    nominal = Loop(designed)
    nominal.run(round(1.2 * delay + 1.5 * samples) + 4, {"y": 0.4})
    assert nominal.y[-1] > 0.95 * 0.4
    assert nominal.y.max() < 1.1 * 0.4
    wrong = Loop(designed, lag(pole, gain=2.6, delay={"u": round(1.05 * delay) + 1}))
    wrong.run(round(6 * delay + 2 * samples) + 30, {"y": 0.4})
    assert wrong.y[-10:] == pytest.approx(0.4, rel=0.05)


def test_the_defaults_do_not_depend_on_the_units():
    scalers = {"u": {"offset": 5e4, "scale": 1e4}, "y": {"offset": 1e-3, "scale": 1e-6}}
    plain, scaled = Loop(controller(lag())), Loop(controller(lag(scalers=scalers)), start=5e4)
    plain.run(20, {"y": 0.5})
    scaled.run(20, {"y": 1e-3 + 0.5e-6})
    assert (scaled.u - 5e4) / 1e4 == pytest.approx(plain.u, abs=1e-6)


def test_the_tail_steers_an_inverse_response_with_a_horizon_of_one():
    model = imported("linear", {"A": [[0.9, 0], [0, 0.5]], "B": [[0.3], [0.5]], "C": [[1, -2]]})
    assert model.simulate({"u": [0, 1, 1]}).outputs["y"][2] < 0 < reachable(model, 1.0)
    loop = Loop(controller(model, horizon=1))
    loop.run(120, {"y": 0.5})
    assert loop.y[-1] == pytest.approx([0.5], abs=1e-3)


def test_the_plan_is_the_optimum_of_the_stated_cost():
    model = network("gru")
    designed, r = controller(model, horizon=8, rate_limits={"u": 0.3}), reachable(model, 0.8)
    step, design = Loop(designed).run(1, {"y": r}), designed.design

    def path(u):
        return np.r_[0.0, u, np.full(design.tail + 1, step.target.inputs["u"])]

    def cost(u):
        y = np.array(model.simulate({"u": path(u)}).outputs["y"][2:])
        moves = design.move_weights["u"] * np.sum((np.diff(path(u)) / design.spans["u"]) ** 2)
        return np.sum(((y - r) / design.spans["y"]) ** 2) + moves

    rates = {"type": "ineq", "fun": lambda u: 0.09 - np.diff(path(u))[:9] ** 2}
    best = minimize(cost, np.linspace(0.1, 0.7, 8), bounds=[(-1, 1)] * 8, constraints=rates, tol=1e-10)
    assert step.cost == pytest.approx(cost(step.predicted.inputs["u"]), rel=1e-3)
    assert step.cost == pytest.approx(best.fun, rel=3e-3)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("tail", [3, 15, 60])
def test_the_residual_bounds_what_is_left_after_the_tail(family, tail):
    model, rng = network(family, delay=2), np.random.default_rng(0)
    guarantees = controller(model, tail=tail).design.guarantees
    for target in (-1.0, 0.2, 1.0):
        u = np.r_[np.repeat(rng.choice([-1.0, 1.0], 3), 30), np.full(tail, target)]
        left = model.simulate({"u": u}).outputs["y"][-1] - reachable(model, target)
        assert abs(left) <= guarantees.residual["y"] + 1e-12


def test_the_certified_tail_is_the_shortest_that_meets_the_tolerance():
    tail = controller(lag()).design.guarantees.certified_tail
    enough, short = (controller(lag(), tail=samples).design for samples in (tail, tail - 1))
    assert enough.guarantees.residual["y"] <= 1e-3 * enough.spans["y"] < short.guarantees.residual["y"]


def test_a_trajectory_is_met_ahead_of_time():
    scenario = {"steps": 40, "reference": {"y": [0.0] * 20 + [0.3]}}
    designed = controller(lag())
    surprised, warned = (
        Trial.of(designed, lag(), Scenario(**scenario, preview=p)).run() for p in (False, True)
    )
    assert surprised[0].inputs["u"][19] == pytest.approx(0, abs=1e-9)
    assert warned[0].inputs["u"][19] > 0.2
    assert warned[1].outputs["y"].rmse < 0.6 * surprised[1].outputs["y"].rmse


def test_a_zone_is_entered_and_then_left_alone():
    loop, zone = Loop(controller(lag())), {"y": {"low": 0.5, "high": 1.0}}
    loop.run(60, zone)
    assert 0.499 < loop.y[-1, 0] < 0.7
    loop.run(60, zone, offset=0.2)
    assert np.abs(np.diff(loop.u[59:, 0])).max() < 0.002, "inside the zone, a disturbance is not fought"
    loop.run(60, zone, offset=0.9)
    assert 0.5 < loop.y[-1, 0] < 1.001


def test_a_measured_disturbance_is_met_before_it_shows():
    model = coupled([[1.0, 0.5]], delay={"b": 4})
    loop = Loop(controller(model, disturbances=["b"]))
    loop.run(3, {"y": 0.0}, disturbances={"b": 0.0})
    step = loop.run(40, {"y": 0.0}, disturbances={"b": 0.8})
    assert step.input == pytest.approx({"a": -0.4}, abs=1e-4)
    assert step.bias["y"] == pytest.approx(0, abs=1e-9)
    assert np.abs(loop.y).max() < 0.15 * 0.4


def test_a_forecast_of_a_disturbance_enters_the_prediction():
    loop = Loop(controller(coupled([[1.0, 0.5]]), disturbances=["b"]))
    step = loop.run(1, {"y": 0.0}, disturbances={"b": [0, 0, 0, 0.8]})
    assert step.predicted.inputs["b"][:5] == [0, 0, 0, 0.8, 0.8]
    assert step.target.inputs["a"] == pytest.approx(-0.4, abs=1e-5)


def test_spare_inputs_come_to_rest_and_too_few_share_the_error_by_weight():
    wide = Loop(controller(coupled([[1.0, 0.5, 0.2]])))
    wide.run(60, {"y": 1.0})
    assert wide.y[-1] == pytest.approx([1.0], abs=1e-4)
    assert wide.u[-1] == pytest.approx(wide.u[-5], abs=0.01)
    narrow = Loop(controller(coupled([[1.0], [1.0]]), output_weights={"y": 3}))
    assert narrow.run(100, {"y": 0.4, "z": 0.0}).status == "unreachable"
    assert narrow.y[-1] == pytest.approx([0.3, 0.3], abs=2e-3)


def test_it_finds_its_way_out_of_a_clipped_output():
    model = lag()
    definition = model.definition.model_copy(update={"constraints": [Positive(outputs=["y"])]})
    clipped = replace(model, definition=definition, certificate=certify(definition, model.weights))
    loop = Loop(controller(clipped), start=-0.8)
    assert loop.run(80, {"y": 1.0}).status == "ok"
    assert loop.y[-1] == pytest.approx([1.0], abs=1e-3)


@pytest.mark.parametrize(
    "architecture",
    [
        {"family": "ssm", "layers": 2, "modes": 2, "hidden": 8, "width": 3},
        {"family": "ren", "order": 4, "neurons": 8},
    ],
    ids=str,
)
def test_a_trained_model_controls_the_true_ph_plant(architecture):
    log = read_log([("ph.csv", make_log(PH, noise=0.02).write_csv().encode())], ReadOptions())
    spec = ModelSpec(inputs=["q3"], outputs=["pH"], architecture=architecture, training={"steps": 200})
    designed = controller(train(pose(spec, log)))
    loop, x = Loop(designed, start=15.6), PH.rest(np.array([15.6]))
    for r, buffer in [(7.8, 0.55), (6.4, 0.55), (7.0, 0.4)]:
        for _ in range(60):
            step = loop.run(1, {"pH": r}, measurement={"pH": PH.output(x)[0]})
            x = PH.step(x, np.array([step.input["q3"]]), disturbance=[buffer])
        assert PH.output(x)[0] == pytest.approx(r, abs=0.01)
    assert designed.design.guarantees.nominal_convergence.holds
