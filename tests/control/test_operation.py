"""Limits, and all that goes wrong in a running loop."""

from dataclasses import replace

import daqp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadyplant.control.controller import Controller
from steadyplant.control.spec import ControllerSpec, StepRequest
from steadyplant.errors import InputError
from steadyplant.models.report import Fitness
from tests.control.systems import Loop, controller, coupled, imported, lag, network

numbers = st.floats(-3, 3) | st.sampled_from([0.0, 1e6, -1e30])
STRICT = controller(network("gru"), input_limits={"u": (-0.5, 0.7)}, rate_limits={"u": 0.1}, max_missed=1)


def active(step):
    return {(limit.signal, limit.limit) for limit in step.active_limits}


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(numbers | st.none(), numbers, numbers | st.none(), numbers), min_size=1, max_size=5)
)
def test_no_input_ever_breaks_its_limits(calls):
    state, u = Loop(STRICT).run(1, {}).state, 0.0
    for y, r, overridden, highest in calls:
        applied = u if overridden is None else overridden
        signals = {"measurement": {"y": y}, "applied": {"u": applied}, "reference": {"y": r}}
        step = STRICT.step(StepRequest(**signals, output_limits={"y": (None, highest)}, state=state))
        state, u = step.state, step.input["u"]
        assert -0.5 <= u <= 0.7
        if -0.5 <= applied <= 0.7:
            assert abs(u - applied) <= 0.1 + 1e-15


@pytest.mark.parametrize("horizon", [2, 20])
def test_a_tight_rate_limit_gives_a_ramp_and_no_oscillation(horizon):
    loop = Loop(controller(lag(), horizon=horizon, rate_limits={"u": 0.01}))
    loop.run(150, {"y": 1.0})
    assert np.diff(loop.u[:40, 0]) == pytest.approx(0.01)
    assert ("u", "rate") in active(loop.steps[0])
    assert loop.y.max() < 1.03
    assert loop.y[-1] == pytest.approx([1.0], abs=1e-3)


def test_an_unreachable_set_point_goes_to_the_nearest_and_winds_nothing_up():
    loop = Loop(controller(lag(), input_limits={"u": (-0.5, 0.5)}))
    step = loop.run(100, {"y": 5.0})
    assert (step.status, step.target.reachable, active(step)) == ("unreachable", False, {("u", "high")})
    assert step.target.outputs["y"] == pytest.approx(1.0)
    assert "y = 1" in step.notes[0]
    assert loop.run(1, {"y": 0.0}).input["u"] < 0


def test_an_output_limit_outranks_the_set_points():
    free, limited = Loop(controller(coupled())), Loop(controller(coupled(), output_limits={"z": (None, 0.1)}))
    free.run(80, {"y": 0.8})
    limited.run(80, {"y": 0.8})
    assert free.y[:, 1].max() > 0.3
    assert limited.y[:, 1].max() < 0.102
    assert limited.y[-1, 0] == pytest.approx(0.8, abs=1e-3)
    assert ("z", "high") in active(limited.steps[0])
    assert limited.run(80, {"y": 0.8, "z": 0.5}).status == "unreachable"
    assert limited.y[:, 1].max() < 0.102


def test_a_mismatch_tightens_output_limits_and_never_loosens_them():
    spec = ControllerSpec(output_limits={"y": (-1, 1)})
    designed = Controller(lag(), spec, {"y": (0.05, 0.25)})
    assert designed.design.tightened_limits == {"y": (-1, 0.75)}
    loop = Loop(designed)
    loop.run(60, {"y": 0.9})
    assert loop.y.max() == pytest.approx(0.75, abs=1e-3)
    with pytest.raises(InputError, match="no room"):
        Controller(lag(), spec, {"y": (-1.5, 1.5)})


@pytest.mark.parametrize("feedthrough", [False, True])
@pytest.mark.parametrize("family", ["linear", "lstm", "nnarx"])
def test_the_start_is_bumpless_whatever_the_models_error(family, feedthrough):
    loop = Loop(controller(network(family, feedthrough, delay=2)), start=0.4)
    loop.run(10, {"y": loop.output[0] + 0.7}, offset=0.7)
    assert loop.u == pytest.approx(0.4, abs=1e-7)


def test_limits_can_change_for_one_step():
    loop = Loop(controller(lag(), rate_limits={"u": 0.1}), start=0.5)
    assert loop.run(1, {"y": 1.0}, input_limits={"u": (-0.2, 0.2)}).input == {"u": 0.2}
    assert loop.run(1, {"y": 2.0}, rate_limits={"u": 0.01}).input["u"] == pytest.approx(0.21)
    assert loop.run(1, {"y": 2.0}).input["u"] == pytest.approx(0.31)


def test_limits_may_reach_as_far_as_the_certificate_and_leaving_the_data_is_flagged():
    designed = controller(lag(), input_limits={"u": (-5, 5)})
    assert "beyond the data" in designed.design.notes[-1]
    step = Loop(designed).run(60, {"y": 6.0})
    assert step.input["u"] == pytest.approx(3, abs=1e-3)
    assert (step.status, step.within_certificate, step.within_data) == ("ok", True, False)


def test_the_other_inputs_make_up_for_one_in_manual():
    loop = Loop(controller(coupled([[1.0, 0.5]])))
    step = loop.run(50, {"y": 0.5}, manual={"b": -0.6})
    assert (loop.u[:, 1] == -0.6).all()
    assert (step.status, step.input["a"]) == ("ok", pytest.approx(0.8, abs=1e-4))
    assert loop.run(3, {"y": 0.0}, manual={"a": None, "b": None}).status == "manual"
    loop.run(3, {"y": 0.5})
    assert loop.u[-6:] == pytest.approx(np.tile([0.8, -0.6], (6, 1)), abs=1e-3)


def test_a_missing_measurement_is_ridden_through_and_then_the_input_is_held():
    blind, seeing = (Loop(controller(lag(), max_missed=3)) for _ in range(2))
    seeing.run(4, {"y": 1.0})
    blind.run(1, {"y": 1.0})
    blind.run(6, {"y": 1.0}, measurement={"y": None})
    assert [step.status for step in blind.steps] == ["ok"] + 3 * ["no_measurement"] + 3 * ["holding"]
    assert blind.u[:4] == pytest.approx(seeing.u)
    assert (blind.u[4:] == blind.u[3]).all()
    assert blind.run(60, {"y": 1.0}).status == "ok"
    assert blind.y[-1] == pytest.approx([1.0], abs=1e-4)


def test_nothing_moves_before_the_first_measurement():
    step = Loop(controller(lag()), start=0.3).run(1, {"y": 0.0}, measurement={})
    assert (step.status, step.input) == ("holding", {"u": 0.3})


def test_an_output_that_nothing_depends_on_need_not_be_measured():
    loop = Loop(controller(coupled(), max_missed=0))
    assert loop.run(3, {"y": 0.0}, measurement={"y": 0.0}).status == "ok"


def test_a_step_at_the_wrong_interval_is_refused():
    loop = Loop(controller(lag(sample_time=10)))
    for time in (1e9, 1e9 + 11, None, 1e9 + 30):
        loop.run(1, {"y": 1.0}, time=time)
    for time in (1e9 + 30, 1e9 + 35, 1e9 + 50):
        with pytest.raises(InputError, match="sample time is 10 s"):
            loop.run(1, {"y": 1.0}, time=time)


def test_at_a_time_limit_or_a_failure_it_follows_the_shifted_plan(monkeypatch):
    loop = Loop(controller(network("gru")))
    plan = loop.run(1, {"y": 0.3}).predicted.inputs["u"]
    late = loop.run(1, {"y": -0.3}, time_limit=1e-9)
    assert (late.status, late.predicted.inputs["u"][:-1]) == ("time_limit", plan[1:])
    monkeypatch.setattr(daqp, "solve", lambda H, g, *_, **__: (g, 0.0, -1, {}))
    failed = loop.run(1, {"y": -0.3})
    assert (failed.status, failed.input["u"]) == ("solver_failed", plan[2])


def test_a_step_can_be_repeated_by_a_copy_but_not_on_other_signals():
    state = Loop(controller(lag())).run(3, {"y": 1.0}).state
    request = StepRequest(measurement={"y": 0.1}, applied={"u": 0.5}, reference={"y": 1}, state=state)
    assert controller(lag()).step(request) == controller(lag()).step(request)
    for wrong in (state[:-8], state[:20] + state[20:].swapcase(), "é", ""):
        with pytest.raises(InputError, match="not from a controller with these signals"):
            controller(lag()).step(request.model_copy(update={"state": wrong}))
    with pytest.raises(InputError, match="not from a controller with these signals"):
        controller(lag(sample_time=2)).step(request)


def unfit(model):
    fitness = Fitness(verdict="unfit", reasons=["It is no better than the mean."])
    return replace(model, report=model.report.model_copy(update={"fitness": fitness}))


SHIFT_REGISTER = imported("linear", {"A": np.eye(4, k=-1), "B": np.eye(4, 1), "C": np.eye(4)[-1:]})


@pytest.mark.parametrize(
    "model, spec, message",
    [
        (lag(pole=1.0), {}, "not certified"),
        (unfit(lag()), {}, "unfit. It is no better"),
        (lag(delay={"u": 5}), {"horizon": 5}, "inside the dead time of 'u', which is 5"),
        (SHIFT_REGISTER, {"horizon": 3}, "which is 3"),
        (network("gru"), {"input_limits": {"u": (0, 1.5)}}, "certified range"),
        (lag(), {"rate_limits": {"y": 1}}, "no manipulated input 'y'"),
        (lag(), {"disturbances": ["u"]}, "at least one"),
        (lag(), {"output_weights": {"y": 0}}, "nothing to control"),
    ],
)
def test_a_controller_that_cannot_work_is_refused(model, spec, message):
    with pytest.raises(InputError, match=message):
        controller(model, **spec)


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"applied": {}}, "`applied` lacks 'a'"),
        ({"applied": {"a": 0}}, "`disturbances` lacks 'b'"),
        ({"reference": {"yy": 0}}, "Did you mean 'y'"),
        ({"reference": {"y": {"low": [0, 2], "high": 1}}}, "low end above"),
        ({"manual": {"b": 0}}, "no manipulated input 'b'"),
    ],
)
def test_a_step_that_does_not_fit_is_refused(fields, message):
    request = {"measurement": {"y": 0}, "applied": {"a": 0, "b": 0}, "reference": {"y": 0}} | fields
    with pytest.raises(InputError, match=message):
        controller(coupled(), disturbances=["b"]).step(StepRequest(**request))
