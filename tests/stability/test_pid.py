"""Certified PID loops converge in simulation, and the certificate ends about where stability does."""

from dataclasses import replace

import numpy as np
import pytest

from steadyplant.errors import InputError
from steadyplant.models.definition import Definition
from steadyplant.models.file import check, dumps
from steadyplant.models.loop_checker import issue_loops
from steadyplant.pid import Loop, PidSpec, attach, propose, tune
from tests.export.specimens import model_of
from tests.stability.cells import gru, imported


def process(gains, lag=3, bend=0.0, **fields):
    """A lag of 10 samples on every path, between equal curves."""
    gains = np.array(gains, float)
    n, (ny, nu) = gains.size, gains.shape
    sections = [{"output": i, "input": j, "lag": lag, "curved": bool(bend)} for i, j in np.ndindex(ny, nu)]
    weights = {"damping": np.ones(n), "stiffness": np.full(n, 0.1), "fraction": np.full(n, 0.3)}
    weights |= {"gain": gains.ravel(), "lead": np.zeros(n), "offset": np.zeros(ny)}
    for part, count in (("input", n), ("output", ny)) if bend else ():
        curve = np.outer([0, 1, bend, 0, 0, 0], np.ones(count))
        weights |= {f"{part}.curve": curve, f"{part}.low": -np.ones(count), f"{part}.high": np.ones(count)}
    definition = Definition(
        architecture={
            "family": "process",
            "sections": sections,
            "curved_outputs": [*range(ny)] if bend else None,
        },
        inputs=["a", "b"][:nu],
        outputs=["y", "z"][:ny],
        sample_time=2,
        input_range=dict.fromkeys(["a", "b"][:nu], (-5, 5)),
        scalers={"a": {"scale": 2}, "y": {"scale": 0.5}},
        **{"feedthrough": False} | fields,
    )
    return model_of(definition, weights)


def neural():
    weights = {"Uy": [[0.5]], "Uu": [[0, 1]], "b1": [0], "U0": [[0.05]], "Ay": [[0.85]], "Au": [[0, 0.1]]}
    return imported("nnarx", weights, reach=5, delay={"u": 2})


def last_error(model, loops, factor, reference=0.1, steps=1200):
    """Of the loops as the manual writes them, with their gains raised by the factor."""
    definition, T = model.definition, model.definition.sample_time
    outputs, inputs = (
        [definition.outputs.index(x.output) for x in loops],
        [definition.inputs.index(x.input) for x in loops],
    )
    gain, integral, derivative = np.array([(x.gain, x.integral_time, x.derivative_time) for x in loops]).T
    a, u = derivative / (derivative + 10 * T), np.zeros(len(definition.inputs))
    state, y, errors = np.zeros(model.simulator.nx), np.zeros(len(definition.outputs)), []
    total = slope = before = 0.0
    for _ in range(steps):
        if not definition.feedthrough:
            y = model.simulator.run(u[None], state).outputs[0]
        error = reference - y[outputs]
        total, slope, before = total + error, a * slope + (1 - a) * (error - before) / T, error
        u[inputs] = factor * gain * (error + T / integral * total + derivative * slope)
        (y,), state = model.simulator.run(u[None], state)
        errors.append(np.abs(error).max())
        if errors[-1] > 1e6:
            break
    return max(errors[-50:])


MODELS = {
    "lag": lambda: process([[-2.0]]),
    "feedthrough": lambda: process([[2.0]], lag=0, feedthrough=True),
    "level": lambda: process([[1.0]], integrating=["y"], rate_scalers={"y": {"scale": 0.01}}, delay={"a": 2}),
    "crossed": lambda: process([[0.4, 1.0], [1.0, 0.5]]),
    "curved": lambda: process([[1.0, 0.3], [-0.2, 1.0]], bend=0.1),
    "neural": neural,
}


@pytest.mark.parametrize("derivative", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_proposed_loops_converge_up_to_their_margin_and_not_far_beyond(name, derivative):
    model = MODELS[name]()
    found = tune(model, PidSpec(derivative=derivative))
    assert found.certified and found.gain_margin >= 2
    assert all(bool(loop.derivative_time) == derivative for loop in found.loops)
    assert last_error(model, found.loops, 1.0) < 1e-3
    assert last_error(model, found.loops, 0.97 * found.gain_margin) < 0.01
    if found.gain_margin < 10:
        assert last_error(model, found.loops, 2.2 * found.gain_margin) > 0.05
    assert check(dumps(attach(model, found))).claims[-1].startswith("convergence of the PID loops")


def test_outputs_are_paired_by_their_relative_gains():
    assert [(x.output, x.input) for x in tune(MODELS["crossed"]()).loops] == [("y", "b"), ("z", "a")]
    assert [(x.output, x.input) for x in propose(MODELS["crossed"](), ["b"], ["y", "z"])] == [("y", "b")]
    with pytest.raises(InputError, match="work against each other"):
        tune(
            MODELS["crossed"](), PidSpec(loops=[{"output": "y", "input": "a"}, {"output": "z", "input": "b"}])
        )


def test_no_witness_certifies_a_loop_whose_poles_are_outside_the_circle():
    rng, outcomes = np.random.default_rng(0), []
    for lag, level in ((0, False), (7, False), (2, True)):
        model = process([[1.0]], lag=lag, integrating=["y"] if level else None)
        for _ in range(25):
            gain, integral = (
                rng.choice([-1, 1, 1, 1]) * 10 ** rng.uniform(-2.5, 1.5),
                10 ** rng.uniform(0.5, 2.5),
            )
            loop = Loop(output="y", input="a", gain=gain, integral_time=integral)
            # In powers of the delay w: (1 - w) (1 - 0.9 w) + N(w) 0.1 w^(lag + 1) (0.7 + 0.3 w) = 0.
            poly = np.polynomial.Polynomial
            forward = poly([1 + 2 / integral, -1]) * poly([0.07, 0.03]) * poly.basis(lag + 1)
            roots = (
                poly([1, -1]) ** (1 + level) * poly([1, -0.9]) + gain * (1 if level else 0.5) / 2 * forward
            ).roots()
            certified = issue_loops(model.definition, model.weights, [loop], 1.0, np.ones(1)).certified
            outcomes.append(certified)
            assert certified == (np.abs(roots).min() > 1) or 1 < np.abs(roots).min() < 1.001
    assert 15 < sum(outcomes) < 60


@pytest.mark.parametrize("forgery", ["gain_margin", "loops", "model"])
def test_a_forged_loop_fails_the_check(forgery):
    model = MODELS["curved"]()
    found = tune(model)
    if forgery == "model":
        model = process([[3.0, 0.3], [-0.2, 3.0]], lag=9, bend=0.1)
        with pytest.raises(InputError, match="another model"):
            attach(model, found)
    change = {
        "gain_margin": {"gain_margin": 1.5 * found.gain_margin},
        "loops": {"loops": [loop.model_copy(update={"gain": 3 * loop.gain}) for loop in found.loops]},
        "model": {"model_sha256": model.certificate.model_sha256},
    }[forgery]
    certificate = model.certificate.model_copy(
        update={"pid": [found.model_copy(update=change | {"fitness": None})]}
    )
    assert "pid.0.certified" in check(dumps(replace(model, certificate=certificate))).faults[0]


def test_a_gated_model_gets_settings_and_no_certificate():
    model = gru(Wr=1, bz=2)
    found = tune(model)
    assert not found.certified and "gates" in found.reason
    assert last_error(model, found.loops, 1.0) < 1e-3
    assert attach(model, found).certificate.pid == []
