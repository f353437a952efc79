"""Export a model as ONNX, and control the true tank with it in do-mpc. Needs `pip install do-mpc`."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import casadi
import do_mpc
import numpy as np
import onnx

import steadyplant as sp
from steadyplant.plants import QUADRUPLE_TANK as TANK
from steadyplant.plants import make_log

casadi.GlobalOptions.setNumpyMode(-1)  # What do-mpc expects, without a warning about it.


def controller_from(file: Path, reference: np.ndarray) -> tuple[do_mpc.controller.MPC, np.ndarray]:
    """A do-mpc controller that holds its inputs to the certified range, and the model's initial state."""
    step = onnx.load(file)
    plate = {entry.key: entry.value for entry in step.metadata_props}
    state = np.array(json.loads(plate["initial_state"]))
    low, high = np.array(list(json.loads(plate["input_range"]).values())).T

    model = do_mpc.model.Model("discrete")
    x = model.set_variable("_x", "x", len(state))
    u = model.set_variable("_u", "u", len(low))
    converter = do_mpc.sysid.ONNXConversion(step)
    converter.convert(input=u.T, state=x.T)
    model.set_rhs("x", converter["next_state"].T)
    error = converter["output"] - reference[None]
    model.set_expression("cost", error @ error.T)
    model.setup()

    mpc = do_mpc.controller.MPC(model)
    mpc.settings.n_horizon = 25
    mpc.settings.t_step = float(plate["sample_time"])
    mpc.settings.supress_ipopt_output()
    mpc.set_objective(lterm=model.aux["cost"], mterm=0 * model.x["x"][0])
    mpc.set_rterm(u=0.01)
    mpc.bounds["lower", "_u", "u"], mpc.bounds["upper", "_u", "u"] = low, high
    mpc.setup()
    mpc.x0, mpc.u0 = state, np.array(json.loads(plate["initial_input"]))
    mpc.set_initial_guess()
    return mpc, state


def drive(file: Path, reference: np.ndarray, steps: int = 60) -> np.ndarray:
    """The tank's levels at the end. The model is its own observer: being certified, it forgets its start."""
    mpc, state = controller_from(file, reference)
    tank = TANK.rest(TANK.nominal_input)
    for _ in range(steps):
        u = mpc.make_step(state).ravel()
        tank = TANK.step(tank, u)
        state = mpc.opt_x_num_unscaled["_x", 1, 0, -1].full()
    return TANK.output(tank)


def main() -> None:
    reference = np.array([0.8, 0.8])
    log = make_log(TANK, runs=10, steps=1000, noise=0.002)
    spec = {"architecture": {"family": "gru", "units": [8]}, "training": {"steps": 2000}}
    model = sp.fit(log, TANK.inputs, TANK.outputs, **spec)
    with TemporaryDirectory() as folder:
        file = Path(folder, "tank.onnx")
        model.to_onnx(file, start=dict(zip(TANK.inputs, TANK.nominal_input, strict=True)))
        levels = drive(file, reference)
    print(f"Levels {levels.round(3)} m, for a reference of {reference} m")


if __name__ == "__main__":
    main()
