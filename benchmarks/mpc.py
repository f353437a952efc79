"""The time of a controller's step: against CasADi with Fatrop, on whole units, and over HTTP.

    python -m benchmarks.mpc [--steps 120] [--only peer|units|http]

A GRU of 16 units controls the true quadruple tank, with noise and set-point changes, at a horizon of 30.
Each solver runs its own loop on the same cost: once with the default tail, and once with the shortest,
which spares the peer most of its variables. The peer's time is only its solve: it is handed the state, the
loads and the target. Ours is the whole step. The peer uses multiple shooting, with compiled derivatives and
a warm start, and needs a C compiler. On the model itself with no noise, the target stands still, so every
plan of ours also takes the test that proves convergence.

The units are random lags with dead times. Half as many outputs as there are inputs have set points, and the
rest have limits. Every input has a rate limit and a cost, which drives it or an output to a limit.
"""

import argparse
import contextlib
import http.client
import json
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import casadi as ca
import numpy as np
from threadpoolctl import threadpool_limits

from steadyplant.base.arrays import Array
from steadyplant.control.controller import Controller
from steadyplant.control.design import Design
from steadyplant.control.estimate import advance
from steadyplant.control.spec import ControllerSpec, StepRequest
from steadyplant.control.trial import Scenario, Trial
from steadyplant.families.family import part_of
from steadyplant.identification import ModelSpec, pose, train
from steadyplant.logs import ReadOptions, read_log
from steadyplant.models.core import ModelCore
from steadyplant.models.file import dumps
from steadyplant.plants import QUADRUPLE_TANK as TANK
from steadyplant.plants import make_log
from tests.control.systems import process
from tests.support.api import ok
from tests.support.site import Site

HORIZON, UNITS, NOISE = 30, 16, 0.003
HOLD = 40
"""Samples between set-point changes."""
HTTP_STEPS = 2000

Solver = Callable[[dict], tuple[Array, str, float]]
"""From a step's request to the input, the state and the seconds that count."""


@cache
def trained() -> ModelCore:
    log = read_log([("tank.csv", make_log(TANK, noise=NOISE).write_csv().encode())], ReadOptions())
    spec = {"architecture": {"family": "gru", "units": [UNITS]}, "training": {"steps": 500}}
    return train(pose(ModelSpec(inputs=TANK.inputs, outputs=TANK.outputs, feedthrough=False, **spec), log))


def weights_of(design: Design) -> tuple[Array, Array]:
    """On squared errors and squared moves, in the plant's units."""
    weights = design.output_weights | design.move_weights
    on_errors, on_moves = (
        np.array([weights[name] / design.spans[name] ** 2 for name in names])
        for names in (design.outputs, design.inputs)
    )
    return on_errors, on_moves


def closed_loop(solver: Solver, design: Design, steps: int) -> tuple[float, Array]:
    """The cost on the true plant, and the milliseconds of each step."""
    rng, (on_errors, on_moves) = np.random.default_rng(0), weights_of(design)
    u, state, cost, seconds = np.array(TANK.nominal_input), None, 0.0, []
    x = TANK.rest(u)
    for k in range(steps):
        if k % HOLD == 0:
            reference = TANK.output(TANK.rest(TANK.nominal_input + rng.uniform(-0.3, 0.3, 2)))
        request = {
            "measurement": dict(zip(TANK.outputs, rng.normal(TANK.output(x), NOISE).tolist(), strict=True)),
            "applied": dict(zip(TANK.inputs, u.tolist(), strict=True)),
            "reference": dict(zip(TANK.outputs, reference.tolist(), strict=True)),
            "state": state,
        }
        before, (u, state, taken) = u, solver(request)
        x = TANK.step(x, u)
        cost += on_errors @ (TANK.output(x) - reference) ** 2 + on_moves @ (u - before) ** 2
        seconds.append(taken)
    return cost, 1e3 * np.array(seconds[1:])


def ours(controller: Controller) -> Solver:
    def solve(request: dict) -> tuple[Array, str, float]:
        started = time.perf_counter()
        step = controller.step(StepRequest(**request))
        return np.array(list(step.input.values())), step.state, time.perf_counter() - started

    return solve


def over_http(url: str, controller_id: str) -> Solver:
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    path, headers = f"/v1/controllers/{controller_id}/step", {"Content-Type": "application/json"}

    def solve(request: dict) -> tuple[Array, str, float]:
        started = time.perf_counter()
        connection.request("POST", path, json.dumps(request).encode(), headers)
        step = json.loads(connection.getresponse().read())
        return np.array(list(step["input"].values())), step["state"], time.perf_counter() - started

    return solve


def gru_in_casadi(model: ModelCore) -> tuple[ca.Function, ca.Function]:
    """The next state and the output."""
    w, definition = part_of(model.weights, "layers.0"), model.definition
    x, u = ca.SX.sym("x", UNITS), ca.SX.sym("u", 2)
    offset, scale = definition.scaling(definition.inputs)

    def argument(gate: str, h: ca.SX) -> ca.SX:
        return ca.DM(w[f"W{gate}"]) @ ((u - offset) / scale) + ca.DM(w[f"U{gate}"]) @ h + w[f"b{gate}"]

    z, f = (1 / (1 + ca.exp(-argument(gate, x))) for gate in "zf")
    following = z * x + (1 - z) * ca.tanh(argument("r", f * x))
    offset, scale = definition.scaling(definition.outputs)
    y = (ca.DM(model.weights["C"]) @ x + model.weights["by"]) * scale + offset
    return ca.Function("step", [x, u], [following]), ca.Function("output", [x], [y])


def fatrop(controller: Controller) -> Solver:
    """Each stage's variables are the state, the input before and, within the horizon, the input."""
    model, design = controller.model, controller.design
    rows, (on_errors, on_moves) = HORIZON + design.tail, weights_of(design)
    step, output = gru_in_casadi(model)
    z, u, wanted = ca.SX.sym("z", UNITS + 2), ca.SX.sym("u", 2), ca.SX.sym("wanted", 2)
    error = ca.dot(on_errors, (output(z[:UNITS]) - wanted) ** 2)
    following = ca.Function("following", [z, u], [ca.vertcat(step(z[:UNITS], u), u)])
    stage = ca.Function("stage", [z, u, wanted], [error + ca.dot(on_moves, (u - z[UNITS:]) ** 2)])
    Z, U = [ca.MX.sym("z", UNITS + 2) for _ in range(rows + 1)], [ca.MX.sym("u", 2) for _ in range(HORIZON)]
    start, target, references = ca.MX.sym("start", UNITS + 2), ca.MX.sym("u", 2), ca.MX.sym("r", 2, rows + 1)
    low, high = np.array(list(design.input_limits.values())).T
    variables, constraints, cost, zero = [], [], stage(Z[-1], target, references[:, -1]), np.zeros(UNITS + 2)
    for k, u in enumerate(U + [target] * design.tail):
        variables += [Z[k], u][: 1 + (k < HORIZON)]
        cost += stage(Z[k], u, references[:, k])
        constraints += [(Z[k + 1] - following(Z[k], u), zero, zero)]
        constraints += [(Z[0] - start, zero, zero)] * (k == 0) + [(u, low, high)] * (k < HORIZON)
    g, lbg, ubg = zip(*constraints, strict=True)
    ends = {"lbg": np.concatenate(lbg), "ubg": np.concatenate(ubg)}
    problem = {
        "x": ca.vertcat(*variables, Z[-1]),
        "p": ca.veccat(start, target, references),
        "f": cost,
        "g": ca.vertcat(*g),
    }
    options = {
        "structure_detection": "auto",
        "equality": (ends["lbg"] == ends["ubg"]).tolist(),
        "fatrop": {"print_level": 0, "tol": 1e-4, "mu_init": 1e-5},
        "print_time": False,
        "jit": True,
        "jit_cleanup": False,
        "jit_options": {"flags": ["-O1", "-march=native"], "cleanup": False},
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        solver = ca.nlpsol("mpc", "fatrop", problem, options)
    nominal = np.array(TANK.nominal_input)
    x, head, width = model.rest(nominal), HORIZON * (UNITS + 4), UNITS + 4
    guess = np.r_[np.tile(np.r_[x, nominal, nominal], HORIZON), np.tile(np.r_[x, nominal], design.tail + 1)]

    def solve(request: dict) -> tuple[Array, str, float]:
        nonlocal x, guess
        known, u = controller.step(StepRequest(**request)), np.array(list(request["applied"].values()))
        x = model.simulator.run(u[None], x).state
        planned, predicted = (np.array(list(part.values())).T for _, part in known.predicted)
        loads = predicted - model.simulator.run(np.vstack([planned, planned[-1]]), x).outputs[1:]
        wanted = list(known.target.outputs.values()) - loads[np.clip(np.arange(-1, rows), 0, HORIZON - 1)]
        parameters = np.r_[x, u, list(known.target.inputs.values()), wanted.ravel()]
        started = time.perf_counter()
        found = solver(x0=guess, p=parameters, **ends)
        taken = time.perf_counter() - started
        assert solver.stats()["success"], solver.stats()["return_status"]
        plan = found["x"].full().ravel()
        last = plan[head : head + UNITS + 2]
        guess = np.r_[plan[width:head], last, last[-2:], plan[head + UNITS + 2 :], plan[-UNITS - 2 :]]
        return np.clip(plan[UNITS + 2 : width], low, high), known.state, taken

    return solve


def compare(model: ModelCore, tail: int | None, steps: int) -> None:
    controller = Controller(model, ControllerSpec(horizon=HORIZON, tail=tail))
    cost, ms = closed_loop(ours(controller), controller.design, steps)
    peer_cost, peer_ms = closed_loop(fatrop(controller), controller.design, steps)
    middle = model.simulate({name: [u] for name, u in zip(TANK.inputs, TANK.nominal_input, strict=True)})
    scenario = Scenario(steps=HOLD, reference={name: 1.2 * y[0] for name, y in middle.outputs.items()})
    proving = 1e3 * Trial.of(controller, model, scenario).run()[1].median_step_seconds
    print(
        f"tail {controller.design.tail:3}: median {np.median(ms):.2f} against {np.median(peer_ms):.1f} ms, "
        f"{np.median(peer_ms) / np.median(ms):.1f}x; {proving:.2f} ms with the test of convergence; "
        f"closed-loop cost {cost:.4f} against {peer_cost:.4f}, {cost / peer_cost - 1:+.2%}"
    )


def whole_unit(inputs: int, outputs: int, steps: int) -> None:
    rng, shape = np.random.default_rng(0), (outputs, inputs)
    main = np.arange(outputs)[:, None] % inputs == np.arange(inputs)
    gains = np.where(main, 1.0, rng.uniform(-0.5, 0.5, shape) * (rng.random(shape) < 5 / inputs))
    model = process(gains, rng.uniform(5, 30, shape), rng.integers(0, 15, shape))
    moved, names, followed = model.definition.inputs, model.definition.outputs, inputs // 2
    spec = ControllerSpec(
        horizon=60,
        rate_limits=dict.fromkeys(moved, 0.05),
        output_limits=dict.fromkeys(names[followed:], (-0.4, 0.4)),
        costs=dict(zip(moved, rng.normal(size=inputs), strict=True)),
        time_limit=10,
    )
    started = time.process_time()
    controller = Controller(model, spec)
    designing = time.process_time() - started
    u, state, ms, limits = np.zeros(inputs), None, [], []
    x = model.rest(u)
    for k in range(steps):
        if k % HOLD == 0:
            reference = dict(zip(names, rng.uniform(-1, 1, followed).tolist(), strict=False))
        x, y = advance(model, x, u[None])
        measurement = dict(zip(names, rng.normal(y, NOISE).tolist(), strict=True))
        applied, started = dict(zip(moved, u.tolist(), strict=True)), time.process_time()
        step = controller.step(
            StepRequest(measurement=measurement, applied=applied, reference=reference, state=state)
        )
        ms.append(1e3 * (time.process_time() - started))
        assert step.status in ("ok", "unreachable"), step.notes
        u, state = np.array(list(step.input.values())), step.state
        limits.append(len(step.active_limits))
    print(
        f"{inputs} inputs, {outputs} outputs: median {np.median(ms):.1f} ms, longest {max(ms):.0f} ms, "
        f"{np.median(limits):.0f} active limits; designed in {designing:.1f} s"
    )


def serve(model: ModelCore) -> None:
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        site.start("serve")
        site.wait_until_ready()
        model_id = site.api.finish(site.api.post("/v1/models/import", files={"file": dumps(model)}))
        made = ok(site.api.post("/v1/controllers", json={"model_id": model_id, "horizon": HORIZON}), 201)
        design = Design(**{name: made[name] for name in Design.model_fields})
        ms = closed_loop(over_http(site.url, made["id"]), design, HTTP_STEPS)[1]
    print(f"over HTTP: median {np.median(ms):.2f} ms, 99th percentile {np.percentile(ms, 99):.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=120)
    parser.add_argument("--only", choices=["peer", "units", "http"])
    asked = parser.parse_args()
    with threadpool_limits(1):
        if asked.only in (None, "units"):
            whole_unit(20, 30, asked.steps)
            whole_unit(50, 100, asked.steps // 2)
        if asked.only in (None, "peer"):
            compare(trained(), 1, asked.steps)
            compare(trained(), None, asked.steps)
        if asked.only in (None, "http"):
            serve(trained())


if __name__ == "__main__":
    main()
