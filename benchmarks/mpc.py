"""A step of the controller, against warm-started CasADi with IPOPT, and over HTTP.

    python -m benchmarks.mpc [--steps 120]

A GRU of 16 units controls the true quadruple tank, with noise and set-point changes, at a horizon of 30.
Each solver runs its own loop on the same problem: once with the default tail, and once with the shortest,
which spares IPOPT most of its variables. The peer's time is only its solve: it is handed the state, the
bias and the target. Ours is the whole step. The peer uses multiple shooting, on expanded expressions.
"""

import argparse
import http.client
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import casadi as ca
import numpy as np
from threadpoolctl import threadpool_limits

from steadyplant.base.arrays import Array
from steadyplant.control.controller import Controller
from steadyplant.control.design import Design
from steadyplant.control.spec import ControllerSpec, StepRequest
from steadyplant.families.family import part_of
from steadyplant.identification import ModelSpec, pose, train
from steadyplant.logs import ReadOptions, read_log
from steadyplant.models.core import ModelCore
from steadyplant.models.file import dumps
from steadyplant.plants import QUADRUPLE_TANK as TANK
from steadyplant.plants import make_log
from tests.support.api import ok
from tests.support.site import Site

HORIZON, UNITS, NOISE = 30, 16, 0.003
HOLD = 40
"""Samples between set-point changes."""
HTTP_STEPS = 2000

Solver = Callable[[dict], tuple[Array, str, float]]
"""From a step's request to the input, the state and the seconds that count."""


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


def ipopt(controller: Controller) -> Solver:
    model, design = controller.model, controller.design
    rows, (on_errors, on_moves) = HORIZON + design.tail, weights_of(design)
    step, output = gru_in_casadi(model)
    U, X = ca.MX.sym("U", 2, HORIZON), ca.MX.sym("X", UNITS, rows)
    start, applied, target, wanted = (ca.MX.sym("p", size) for size in (UNITS, 2, 2, 2))
    inputs = ca.horzcat(U, ca.repmat(target, 1, design.tail))
    errors, moves = output.map(rows)(X) - wanted, ca.diff(ca.horzcat(applied, U, target), 1, 1)
    problem = {
        "x": ca.veccat(U, X),
        "p": ca.vertcat(start, applied, target, wanted),
        "f": ca.dot(on_errors, ca.sum2(errors**2)) + ca.dot(on_moves, ca.sum2(moves**2)),
        "g": ca.vec(step.map(rows)(ca.horzcat(start, X[:, :-1]), inputs) - X),
    }
    options = {"print_level": 0, "sb": "yes", "tol": 1e-4, "mu_init": 1e-5, "warm_start_init_point": "yes"}
    solver = ca.nlpsol("mpc", "ipopt", problem, {"ipopt": options, "print_time": False, "expand": True})
    low, high = np.array(list(design.input_limits.values())).T
    free = np.full(UNITS * rows, np.inf)
    ends = {"lbx": np.r_[np.tile(low, HORIZON), -free], "ubx": np.r_[np.tile(high, HORIZON), free]}
    x = model.rest(np.array(TANK.nominal_input))
    guess = {"x0": np.r_[np.tile(TANK.nominal_input, HORIZON), np.tile(x, rows)]}

    def shifted(vector: Array, width: int) -> Array:
        return np.r_[vector[width:], vector[-width:]]

    def both_shifted(vector: Array) -> Array:
        return np.r_[shifted(vector[: 2 * HORIZON], 2), shifted(vector[2 * HORIZON :], UNITS)]

    def solve(request: dict) -> tuple[Array, str, float]:
        nonlocal x, guess
        known, u = controller.step(StepRequest(**request)), np.array(list(request["applied"].values()))
        x = model.simulator.run(u[None], x).state
        unbiased = [known.target.outputs[name] - known.bias[name] for name in design.outputs]
        parameters = np.r_[x, u, list(known.target.inputs.values()), unbiased]
        started = time.perf_counter()
        found = solver(p=parameters, lbg=0, ubg=0, **ends, **guess)
        taken = time.perf_counter() - started
        assert solver.stats()["success"], solver.stats()["return_status"]
        plan, on_bounds, on_steps = (found[name].full().ravel() for name in ("x", "lam_x", "lam_g"))
        guess = {
            "x0": both_shifted(plan),
            "lam_x0": both_shifted(on_bounds),
            "lam_g0": shifted(on_steps, UNITS),
        }
        return np.clip(plan[:2], low, high), known.state, taken

    return solve


def compare(model: ModelCore, tail: int | None, steps: int) -> None:
    controller = Controller(model, ControllerSpec(horizon=HORIZON, tail=tail, observer="open_loop"))
    cost, ms = closed_loop(ours(controller), controller.design, steps)
    peer_cost, peer_ms = closed_loop(ipopt(controller), controller.design, steps)
    print(
        f"tail {controller.design.tail:3}: median {np.median(ms):.2f} against {np.median(peer_ms):.1f} ms, "
        f"{np.median(peer_ms) / np.median(ms):.0f}x; closed-loop cost {cost:.4f} against {peer_cost:.4f}, "
        f"{cost / peer_cost - 1:+.3%}"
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
    steps = parser.parse_args().steps
    with threadpool_limits(1):
        model = trained()
        compare(model, 1, steps)
        compare(model, None, steps)
        serve(model)


if __name__ == "__main__":
    main()
