"""The steady state that is chosen: ranks, input targets, costs, levels and uncertain directions."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.optimize import linprog

from steadyplant.analysis.uncertainty import Uncertainty
from steadyplant.control.trial import Scenario, Trial
from steadyplant.errors import InputError
from tests.control.systems import Loop, controller, coupled, network, process

DRUM = process([[-0.05, 0.05]], 1.0, [[1, 0]], ["level"], ["out", "feed"], ["level"])


def binding(step):
    return {(limit.signal, limit.limit, limit.objective): limit.gain for limit in step.target.binding}


@pytest.mark.parametrize("seed", range(12))
def test_the_target_and_its_prices_are_those_of_the_linear_program(seed):
    rng = np.random.default_rng(seed)
    gains, costs = rng.normal(size=(2, 3)), rng.normal(size=3)
    limits = {"y": (-0.4, 0.4), "z": (-0.4, 0.4)}
    designed = controller(coupled(gains), output_limits=limits, costs=dict(zip("abc", costs, strict=True)))
    step = Loop(designed).run(3, {})
    best = linprog(costs, np.vstack([gains, -gains]), np.full(4, 0.4), bounds=(-1, 1))
    assert list(step.target.inputs.values()) == pytest.approx(best.x, abs=1e-6)
    prices = np.abs(np.r_[best.lower.marginals, best.upper.marginals, best.ineqlin.marginals])
    limits = zip("abcabcyzyz", ["low"] * 3 + ["high"] * 5 + ["low"] * 2, ["costs"] * 10, strict=True)
    assert binding(step) == pytest.approx({k: p for k, p in zip(limits, prices, strict=True) if p}, rel=1e-3)


@pytest.mark.parametrize("kept, other, rest", [("y", "z", 0.2), ("z", "y", 0.6)])
def test_the_lower_rank_gives_way_wholly(kept, other, rest):
    limits = {"y": (None, 0.2), "z": (0.6, None)}
    loop = Loop(controller(coupled([[1.0], [1.0]]), output_limits=limits, ranks={other: 2}))
    step = loop.run(70, {})
    assert loop.y[-1] == pytest.approx([rest, rest], abs=1e-3)
    assert step.status == "unreachable"
    assert f"limits of '{other}' cannot be kept" in step.notes[0]
    assert f"limit of '{kept}'" in step.notes[0]


def test_an_input_target_uses_only_the_room_that_the_reference_leaves():
    loop = Loop(controller(coupled([[1.0, 0.5]]), input_targets={"b": 0.6}))
    assert loop.run(70, {"y": 0.5}).input == pytest.approx({"a": 0.2, "b": 0.6}, abs=1e-3)
    step = loop.run(70, {"y": 1.4})
    assert (step.status, step.input) == ("ok", pytest.approx({"a": 1.0, "b": 0.8}, abs=1e-3))
    assert list(binding(step)) == [("a", "high", "input_targets")]


def test_a_cost_drives_a_nonlinear_model_to_its_output_limit():
    loop = Loop(controller(network("gru"), costs={"u": -1}, output_limits={"y": (None, 0.4)}))
    step = loop.run(60, {})
    assert loop.y[-1] == pytest.approx([0.4], abs=1e-3)
    assert loop.y.max() < 0.403
    assert list(binding(step)) == [("y", "high", "costs")]


@pytest.mark.parametrize(
    "gains, spec, fields, cause",
    [
        ([[1, 0], [0, 0.1]], {}, {}, "the high limit of 'b'"),
        ([[1, 0], [0, 1]], {"output_limits": {"z": (None, 0.2)}}, {}, "the high limit of 'z'"),
        ([[1, 0], [0, 1]], {}, {"manual": {"b": 0}}, "that 'b' is in manual"),
        ([[1], [2]], {}, {}, "that there are more set points than inputs to move"),
        ([[1, 1], [2, 2]], {}, {}, "that in the model no move of the inputs gets any nearer"),
    ],
)
def test_unreachable_names_its_cause(gains, spec, fields, cause):
    step = Loop(controller(coupled(gains), **spec)).run(1, {"y": 0.5, "z": 0.5}, **fields)
    assert step.status == "unreachable"
    assert step.notes[0].endswith(f"The cause is {cause}.")


def test_a_level_under_a_leak_has_no_offset():
    loop = Loop(controller(DRUM, disturbances=["feed"]))
    for k in range(150):
        step = loop.run(1, {"level": 0.3}, offset=-0.02 * max(k - 30, 0), disturbances={"feed": 0.0})
    assert (step.status, step.input["out"]) == ("ok", pytest.approx(-0.4, abs=1e-3))
    assert loop.y[-1] == pytest.approx([0.3], abs=1e-3)
    assert loop.y[30:].min() > 0.1
    assert not loop.controller.design.guarantees.nominal_convergence.holds


def test_a_level_that_cannot_be_balanced_says_so():
    loop = Loop(controller(DRUM, disturbances=["feed"], input_limits={"out": (-0.2, 0.2)}))
    loop.run(1, {"level": 0.0}, disturbances={"feed": 0.0})
    step = loop.run(10, {"level": 0.0}, disturbances={"feed": 0.5})
    assert (step.status, step.input["out"]) == ("unreachable", pytest.approx(0.2))
    assert "cannot balance 'level'" in step.notes[0]
    assert "high limit of 'out'" in step.notes[0]


def test_a_level_zone_smooths_the_flow():
    def run(reference):
        loop = Loop(controller(DRUM, disturbances=["feed"]))
        loop.run(1, {"level": reference}, disturbances={"feed": 0.0})
        loop.run(200, {"level": reference}, disturbances={"feed": 0.5})
        return loop

    tight, loose = run(0.0), run({"low": -0.6, "high": 0.6})
    assert np.abs(np.diff(loose.u[:, 0])).max() < 0.2 * np.abs(np.diff(tight.u[:, 0])).max()
    assert 0.3 < loose.y.max() < 0.62
    assert loose.u[-1, 0] == pytest.approx(0.5, abs=0.01)


@dataclass
class Drawn:
    """Errors of the gains alone."""

    errors: np.ndarray

    def gain_errors(self):
        return self.errors

    def step_errors(self, rows):
        return self.errors[:, None] * (1 - 0.8 ** np.arange(rows))[:, None, None]

    def frequency_errors(self, omega):
        return self.errors[:, None] * (0.2 / (np.exp(1j * omega) - 0.8))[:, None, None]


def uncertain(monkeypatch, deviation, shape):
    errors = np.random.default_rng(0).normal(0, deviation, (20, *shape))
    monkeypatch.setattr(Uncertainty, "of", lambda *_: Drawn(errors))


def test_a_direction_whose_sign_is_unsettled_is_not_pushed(monkeypatch):
    uncertain(monkeypatch, 0.05, (2, 2))
    designed = controller(coupled([[1.0, 0.96], [0.96, 1.0]]))
    assert "too uncertain" in designed.design.notes[-1]
    loop = Loop(designed, coupled([[0.96, 1.0], [1.0, 0.96]]))
    step = loop.run(100, {"y": 0.42, "z": 0.38})
    assert loop.u[-1] == pytest.approx([0.204, 0.204], abs=0.02)
    assert step.status == "unreachable"
    assert "too uncertain" in step.notes[0]


def test_an_input_with_no_settled_sign_is_refused_unless_it_is_only_measured(monkeypatch):
    uncertain(monkeypatch, 0.1, (1, 2))
    with pytest.raises(InputError, match="sign of any gain of 'b'"):
        controller(coupled([[1.0, 0.1]]))
    assert controller(coupled([[1.0, 0.1]]), disturbances=["b"]).design.margin >= 0.3


def test_a_trial_draws_its_plants_from_the_uncertainty(monkeypatch):
    uncertain(monkeypatch, 0.1, (1, 1))
    model, errors = coupled([[1.0]]), Uncertainty.of().gain_errors()[:2, 0, 0]
    scenario = Scenario(steps=80, reference={"y": 0.3}, draws=2)
    trial = Trial.of(controller(model), model, scenario)
    for drawn, error in zip(trial.run()[1].draws, errors, strict=True):
        same = Trial.of(trial.controller, coupled([[1 + error]]), scenario.model_copy(update={"draws": 0}))
        scores = same.run()[1]
        assert drawn.outputs["y"].rmse == pytest.approx(scores.outputs["y"].rmse, rel=1e-4)
        assert drawn.baseline.inputs["a"].travel == pytest.approx(
            scores.baseline.inputs["a"].travel, rel=1e-4
        )
