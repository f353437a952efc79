"""pH neutralisation (Hall and Seborg): acid, buffer and base streams mix in one tank.

The state is the reaction invariants Wa (charge) and Wb (carbonate) and the level h. Units are cm, mL/s
and mol/L. The gain from base flow to pH varies about tenfold over the input range.
"""

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.plants.excitation import Multilevel
from steadyplant.plants.plant import Plant

AREA = 207.0  # cm2
VALVE, VALVE_DEPTH, VALVE_EXPONENT = 4.59, 11.5, 0.607
PK1, PK2 = 6.35, 10.25

Q1 = 16.6  # acid flow
WA1, WB1 = 3e-3, 0.0  # acid
WA2, WB2 = -3e-2, 3e-2  # buffer
WA3, WB3 = -3.05e-3, 5e-5  # base

INPUT_RANGE = {"q3": (11.2, 17.2)}


def derivative(x: Array, u: Array, dx: Array) -> None:
    Wa, Wb, h = x[0], x[1], x[2]
    q3, q2 = u[0], u[1]
    volume = AREA * h if h > 0 else np.nan

    dx[0] = (Q1 * (WA1 - Wa) + q2 * (WA2 - Wa) + q3 * (WA3 - Wa)) / volume
    dx[1] = (Q1 * (WB1 - Wb) + q2 * (WB2 - Wb) + q3 * (WB3 - Wb)) / volume
    dx[2] = (Q1 + q2 + q3 - VALVE * (h + VALVE_DEPTH) ** VALVE_EXPONENT) / AREA


def equilibrium(u: Array) -> Array:
    q3, q2 = u
    flow = Q1 + q2 + q3
    if flow <= VALVE * VALVE_DEPTH**VALVE_EXPONENT:  # the tank drains
        return np.full(3, np.nan)
    Wa = (Q1 * WA1 + q2 * WA2 + q3 * WA3) / flow
    Wb = (Q1 * WB1 + q2 * WB2 + q3 * WB3) / flow
    h = (flow / VALVE) ** (1 / VALVE_EXPONENT) - VALVE_DEPTH
    return np.array([Wa, Wb, h])


def charge(pH: Array, Wa: Array, Wb: Array) -> Array:
    """The charge balance, which rises with pH and is zero at the true one."""
    carbonate = (1 + 2 * 10 ** (pH - PK2)) / (1 + 10 ** (PK1 - pH) + 10 ** (pH - PK2))
    return Wa + 10 ** (pH - 14) - 10**-pH + Wb * carbonate


def measure(x: Array) -> Array:
    """The pH, by bisection on [0, 14] to within 1e-11."""
    Wa, Wb = x[..., 0], x[..., 1]
    pH = np.full(Wa.shape, 7.0)
    for halving in range(1, 41):
        pH = pH - np.sign(charge(pH, Wa, Wb)) * 7 / 2**halving
    return pH[..., None]


PH = Plant(
    name="ph",
    inputs=("q3",),
    disturbances={"q2": 0.55},
    states=("Wa", "Wb", "h"),
    outputs=("pH",),
    units={"q3": "mL/s", "q2": "mL/s", "Wa": "mol/L", "Wb": "mol/L", "h": "cm"},
    sample_time=10.0,
    nominal_input=(15.6,),
    input_range=INPUT_RANGE,
    derivative=derivative,
    equilibrium=equilibrium,
    measure=measure,
    excitation=Multilevel(INPUT_RANGE, hold=(10, 60)),
    run_length=2000,
)
