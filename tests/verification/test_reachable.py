import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

from steadyplant.errors import InputError, LimitError
from steadyplant.models.certify import certify
from steadyplant.models.constraints import Positive
from steadyplant.verification import MismatchBound, ReachableSetSpec, plan, reachable, verify
from steadyplant.verification.experiment import Experiment
from tests.verification.models import echo, gru, impulse_response, inside, linear, replayed, resonator

QUICK = {"epsilon": 0.05, "beta": 1e-3, "horizon": 60}


def reach(model, mismatch=None, threads=1, **fields):
    return verify(model, ReachableSetSpec(**QUICK | fields), mismatch, threads=threads)


def experiment(model, **fields):
    return Experiment(model, reachable.completed(model, ReachableSetSpec(**QUICK | fields), None))


@pytest.mark.parametrize(
    ("signal", "start"),
    [
        ("steps", "rest"),
        ("ramps", "state_set"),
        ("multisine", "rest"),
        ("noise", {"rest_under": {"u": [10, 20]}}),
    ],
)
def test_scenarios_then_search_then_certificate_reach_ever_further(signal, start):
    result = reach(gru(), signal={"kind": signal}, initial_state=start, horizon=30)
    assert (result.scenarios, result.paper_scenarios, result.precision) == (257, 317, "float32")
    assert inside(result.bounds, result.found_bounds, slack=max(result.rounding.values()) * 1.01)
    assert inside(result.found_bounds, result.certified_bounds)
    assert result.within_certificate
    for case in (result.worst_scenario, result.worst_found):
        assert replayed(gru(), case) == case.value
        assert gru().simulate(**dict(case.simulate)).within_certificate
    assert result.worst_found.value in result.found_bounds[result.worst_found.output]


@pytest.mark.parametrize("model", [gru(), gru(recurrence=1.5)], ids=["certified", "only bounded"])
def test_bounds_hold_every_scenario_as_simulate_runs_it_and_no_more(model):
    result = reach(model, horizon=30)
    trial = experiment(model, horizon=30)
    inputs = trial.run(trial.draw(np.arange(result.scenarios)), exact=False).inputs[0]
    runs = [model.simulate({"u": u, "v": v}).outputs for u, v in inputs.transpose(2, 1, 0)]
    for name, (low, high) in result.bounds.items():
        outputs = np.array([run[name] for run in runs])
        assert 0 <= outputs.min() - low < 1e-3 * (high - low)
        assert 0 <= high - outputs.max() < 1e-3 * (high - low)
        np.testing.assert_allclose(result.envelope.high[name], outputs.max(axis=0), atol=1e-3 * (high - low))
    assert result.within_certificate == model.certificate.iss.certified


def test_batches_find_the_rest_of_a_slow_model():
    slow = gru()
    weights = slow.weights | {"layers.0.bz": slow.weights["layers.0.bz"] + 3}
    slow = replace(slow, weights=weights, certificate=certify(slow.definition, weights))
    assert slow.certificate.delta_iss.certified
    trial = experiment(slow)
    scenarios = trial.draw(np.arange(20))
    np.testing.assert_allclose(trial.run(scenarios, False).state, trial.run(scenarios, True).state, atol=2e-4)


def test_a_seed_fixes_the_result_whatever_the_threads(monkeypatch):
    monkeypatch.setattr("steadyplant.verification.sweep._BATCHES_PER_TASK", 1)
    one, two = (reach(gru(), threads=threads, scenarios=5000, horizon=20) for threads in (1, 2))
    assert one == two
    assert reach(echo(), seed=1).bounds != reach(echo()).bounds


@pytest.mark.parametrize("signal", ["steps", "noise"])
def test_the_search_and_the_certificate_both_meet_the_true_worst_case(signal):
    result = reach(resonator(), signal={"kind": signal}, horizon=250)
    worst = np.abs(impulse_response(resonator(), 1000)).sum()
    assert result.bounds["y"][1] < 0.9 * worst
    assert result.found_bounds["y"] == pytest.approx((-worst, worst), rel=1e-3)
    assert result.certified_bounds["y"] == pytest.approx((-worst, worst), rel=1e-3)


@pytest.mark.parametrize("rate", [0.3, 0.1, 0.01])
def test_the_search_over_ramps_meets_the_linear_program(rate):
    moves = np.diff(np.eye(200), axis=0)
    limits = np.vstack([moves, -moves]), np.full(2 * len(moves), rate)
    worst = -linprog(-impulse_response(resonator(), 200), *limits, bounds=(-1, 1)).fun
    result = reach(resonator(), signal={"kind": "ramps", "rate": {"u": rate}}, horizon=200)
    assert result.found_bounds["y"][1] == pytest.approx(worst, rel=5e-3)
    assert np.abs(np.diff(result.worst_found.simulate.inputs["u"])).max() <= rate


def test_not_safe_when_only_the_search_leaves_the_safe_set():
    result = reach(resonator(), signal={"kind": "noise"}, safe_set={"y": [None, 9]})
    assert result.bounds["y"][1] < 9
    assert (result.safe, result.verdict, result.unsafe_scenarios) == (False, "unsafe", 0)
    assert replayed(resonator(), result.worst_found) > 9
    assert "Not safe" in result.statement


@pytest.mark.parametrize(
    ("fields", "verdict", "safe"),
    [
        ({}, None, None),
        ({"safe_set": {"y": [None, None]}}, None, None),
        ({"safe_set": {"y": [-13, 13]}}, "proved", True),
        ({"safe_set": {"y": [-10, 10]}}, "probable", True),
        ({"safe_set": {"y": [-10, 10]}, "template": "box", "center": {"y": 5}}, "undecided", False),
        ({"safe_set": {"y": [-5, 10]}}, "unsafe", False),
    ],
)
def test_verdicts(fields, verdict, safe):
    result = reach(resonator(), signal={"kind": "steps", "hold": [40, 200]}, **fields)
    assert (result.verdict, result.safe) == (verdict, safe)


def test_unsafe_scenarios_are_counted():
    result = reach(echo(), horizon=1, scenarios=4000, safe_set={"y": [-0.5, None], "z": [None, 0]})
    assert result.unsafe_scenarios / 4000 == pytest.approx(1 - 0.75 * 0.5, abs=0.03)


def test_a_mismatch_widens_the_bounds_and_the_risk():
    mismatch = MismatchBound(bounds={"y": (-0.1, 0.3), "z": (0, 0)}, epsilon=0.1, beta=0.01, horizon=60)
    result = reach(echo(), mismatch, safe_set={"y": [-1.2, 1.2]})
    assert result.plant_bounds["y"] == pytest.approx((-1.1, 1.3), abs=0.02)
    assert (result.safe, result.verdict) == (False, "undecided")
    assert "1 - 0.011 the plant's" in result.statement
    assert "at most 0.15" in result.statement
    assert reach(echo(), mismatch, safe_set={"y": [-1.2, 1.4]}).verdict == "probable"
    with pytest.raises(InputError, match="holds for 60 samples"):
        reach(echo(), mismatch, horizon=61)


def test_a_given_template_is_only_scaled():
    shape = {"center": {"y": 0, "z": 0}, "semi_axes": {"y": 2, "z": 1}, "signal": {"kind": "noise"}}
    box, ellipsoid = (reach(echo(), template=template, **shape) for template in ("box", "ellipsoid"))
    assert (box.scenarios, box.free_parameters) == (135, 1)
    assert box.bounds["y"] == pytest.approx((-2, 2), abs=0.01)
    assert ellipsoid.scaled_set.scale == pytest.approx(np.hypot(0.5, 1), abs=0.02)


def test_an_ellipsoid_follows_outputs_that_move_as_one():
    twins = linear([[0.5]], [[1]], [[1], [-3]])
    result = reach(twins, template="ellipsoid")
    assert result.scaled_set.correlation[0][1] < -0.99
    assert result.bounds["z"] == pytest.approx((-6, 6), abs=0.3)


def test_outputs_too_fine_for_float32_are_run_in_float64():
    barometer = linear([[0.5]], [[1]], [[1]], scalers={"y": {"offset": 1e5, "scale": 0.01}})
    result = reach(barometer)
    assert result.precision == "float64"
    assert np.subtract(result.bounds["y"], 1e5) == pytest.approx((-0.02, 0.02), rel=0.03)


def test_the_all_time_bound_counts_the_start_and_the_range():
    lag = linear([[0.9]], [[0.1]], [[1]], delay={"u": 2})
    signal = {"kind": "steps", "range": {"u": [2, 3]}}
    assert reach(lag, signal=signal).certified_bounds["y"] == pytest.approx((2, 3), abs=1e-3)
    far = reach(lag, signal=signal, initial_state={"state": [0, 0, 40], "radius": 1})
    assert far.found_bounds["y"][1] == pytest.approx(41)
    assert inside(far.found_bounds, far.certified_bounds)


def test_rounding_does_not_push_an_output_past_its_constraint():
    model = resonator()
    definition = model.definition.model_copy(update={"constraints": [Positive(outputs=["y"])]})
    model = replace(model, definition=definition, certificate=certify(definition, model.weights))
    result = reach(model, safe_set={"y": [0, None]})
    assert (result.bounds["y"][0], result.verdict, result.unsafe_scenarios) == (0, "proved", 0)


def test_ranges_beyond_the_certificate_and_the_data_are_flagged():
    result = reach(gru(), signal={"kind": "steps", "range": {"u": [0, 120], "v": [0.5, 0.5]}})
    assert (result.within_certificate, result.within_data) == (False, False)
    assert result.outside_data == {"u": (0, 120)}
    assert result.certified_bounds is None
    assert set(result.worst_found.simulate.inputs["v"]) == {0.5}


def test_memory_does_not_grow_with_the_scenarios():
    def peak(scenarios):
        tracemalloc.start()
        reach(echo(), horizon=8, scenarios=scenarios, initial_state={"state": [0, 0]})
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    few = peak(20_000)
    assert peak(200_000) < 1.2 * few


def test_progress_rises_and_can_cancel():
    seen = []
    verify(
        echo(), ReachableSetSpec(horizon=8, scenarios=50_000), progress=lambda *report: seen.append(report)
    )
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == ((0, "scenarios"), (1, "search"))

    def cancel(done, stage):
        if done > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        verify(gru(), ReachableSetSpec(scenarios=20_000_000), threads=2, progress=cancel)


def test_a_model_not_shown_to_be_bounded_is_refused():
    with pytest.raises(InputError, match="not shown to be bounded"):
        plan(linear([[1.0]], [[1]], [[1]]), ReachableSetSpec())


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"safe_set": {"why": [0, 1]}}, InputError, "no output 'why'"),
        ({"signal": {"kind": "noise", "range": {"y": [0, 1]}}}, InputError, "no input 'y'"),
        ({"center": {"y": 0}}, InputError, "scaled template"),
        ({"scenarios": 100}, InputError, "need 2126 scenarios"),
        ({"initial_state": "state_set"}, InputError, "no limits"),
        ({"initial_state": {"state": [1]}}, InputError, "2 finite numbers"),
        ({"epsilon": 1e-50}, LimitError, "Raise `epsilon`"),
        ({"epsilon": 1e-5, "horizon": 100_000}, LimitError, "Shorten the `horizon`"),
        ({"signal": {"kind": "noise", "range": {"u": [-1e308, 1e308]}}}, LimitError, "its unit"),
    ],
)
def test_bad_specs_are_refused_before_any_work(fields, error, message):
    with pytest.raises(error, match=message):
        plan(echo(), ReachableSetSpec(**fields))
