"""Two reactors and a separator, after Stewart, Wright and Rawlings (2011).

A reacts to B and B to C in two vessels in series. The separator's vapour returns to the first, less a purge.
Each vessel has a level H, mass fractions xA and xB, and a temperature T.

The balances are written as flow * (inlet - content) / mass, which stays right while a level moves.
The plant is stiff: its time constants run from 3 s down to 5 ms.
"""

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.plants.excitation import Multilevel
from steadyplant.plants.plant import Plant

RHO = 0.15  # kg/m3
A1, A2, A3 = 3.0, 3.0, 1.0  # m2
KV = 2.5  # kg/(m s)
PURGE = 0.01  # share of the recycle flow
ALPHA_A, ALPHA_B, ALPHA_C = 3.5, 1.1, 0.5  # relative volatilities
KA, KB = 0.336, 0.089  # 1/s
EA_R, EB_R = -100.0, -150.0  # K; the negative sign is intended
DHA, DHB = -40.0, -50.0  # kJ/kg
CP = 25.0  # kJ/(kg K)
T0 = 313.0  # K, of the feed, which is pure A

STATES = ("H1", "xA1", "xB1", "T1", "H2", "xA2", "xB2", "T2", "H3", "xA3", "xB3", "T3")
INPUT_RANGE = {
    "Q1": (0.0, 100.0),
    "Q2": (0.0, 100.0),
    "Q3": (0.0, 100.0),
    "Ff1": (6.0, 18.0),
    "Ff2": (0.5, 6.5),
    "Fr": (54.0, 78.0),
}


def derivative(x: Array, u: Array, dx: Array) -> None:
    H1, xA1, xB1, T1 = x[0], x[1], x[2], x[3]
    H2, xA2, xB2, T2 = x[4], x[5], x[6], x[7]
    H3, xA3, xB3, T3 = x[8], x[9], x[10], x[11]
    Q1, Q2, Q3, Ff1, Ff2, Fr = u[0], u[1], u[2], u[3], u[4], u[5]

    rho = RHO if min(H1, H2, H3) > 0 else np.nan  # an empty vessel has no composition
    m1, m2, m3 = rho * A1 * H1, rho * A2 * H2, rho * A3 * H3
    F1, F2, F3, Fv = KV * H1, KV * H2, KV * H3, (1 + PURGE) * Fr
    volatility = ALPHA_A * xA3 + ALPHA_B * xB3 + ALPHA_C * (1 - xA3 - xB3)
    xAr, xBr = ALPHA_A * xA3 / volatility, ALPHA_B * xB3 / volatility
    rA1, rB1 = KA * np.exp(-EA_R / T1) * xA1, KB * np.exp(-EB_R / T1) * xB1
    rA2, rB2 = KA * np.exp(-EA_R / T2) * xA2, KB * np.exp(-EB_R / T2) * xB2

    dx[0] = (Ff1 + Fr - F1) / (RHO * A1)
    dx[1] = (Ff1 * (1 - xA1) + Fr * (xAr - xA1)) / m1 - rA1
    dx[2] = (Ff1 * (0 - xB1) + Fr * (xBr - xB1)) / m1 + rA1 - rB1
    dx[3] = (Ff1 * (T0 - T1) + Fr * (T3 - T1) + Q1 / CP) / m1 - (DHA * rA1 + DHB * rB1) / CP

    dx[4] = (Ff2 + F1 - F2) / (RHO * A2)
    dx[5] = (Ff2 * (1 - xA2) + F1 * (xA1 - xA2)) / m2 - rA2
    dx[6] = (Ff2 * (0 - xB2) + F1 * (xB1 - xB2)) / m2 + rA2 - rB2
    dx[7] = (Ff2 * (T0 - T2) + F1 * (T1 - T2) + Q2 / CP) / m2 - (DHA * rA2 + DHB * rB2) / CP

    dx[8] = (F2 - Fv - F3) / (RHO * A3)
    dx[9] = (F2 * (xA2 - xA3) - Fv * (xAr - xA3)) / m3
    dx[10] = (F2 * (xB2 - xB3) - Fv * (xBr - xB3)) / m3
    dx[11] = (F2 * (T2 - T3) + Q3 / CP) / m3


def equilibrium(u: Array) -> Array:
    """The levels follow from the flows; the rest is solved for, from near the nominal point."""
    # Imported late, so that listing the plants does not wait for SciPy.
    from scipy.optimize import root

    def residual(x: Array) -> Array:
        dx = np.empty_like(x)
        derivative(x, u, dx)
        return dx

    Ff1, Ff2, Fr = u[3:]
    H1, H2, H3 = (Ff1 + Fr) / KV, (Ff1 + Ff2 + Fr) / KV, (Ff1 + Ff2 - PURGE * Fr) / KV
    guess = [H1, 0.54, 0.39, 315, H2, 0.50, 0.42, 315, H3, 0.24, 0.57, 315]
    solution = root(residual, guess, tol=1e-12)
    return solution.x if np.abs(solution.fun).max() < 1e-7 else np.full(len(STATES), np.nan)


REACTORS = Plant(
    name="reactors",
    inputs=tuple(INPUT_RANGE),
    states=STATES,
    outputs=STATES,
    units={
        **dict.fromkeys(("Q1", "Q2", "Q3"), "kJ/s"),
        **dict.fromkeys(("Ff1", "Ff2", "Fr"), "kg/s"),
        **dict.fromkeys(("H1", "H2", "H3"), "m"),
        **dict.fromkeys(("T1", "T2", "T3"), "K"),
    },
    sample_time=0.1,
    nominal_input=(10.0, 10.0, 10.0, 8.33, 0.5, 66.2),
    input_range=INPUT_RANGE,
    derivative=derivative,
    equilibrium=equilibrium,
    # A jump of 10 kg/s in the recycle flow would empty the separator.
    excitation=Multilevel(INPUT_RANGE, hold=(10, 100), gradual=("Fr",)),
    run_length=1000,
)
