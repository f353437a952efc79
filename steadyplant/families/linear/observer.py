"""The observer of a linear model: x+ = A x + B u + L (y - C x - D u - by)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.engine import Value
from steadyplant.families.family import Ports, Scope
from steadyplant.families.gains import Gains, Innovation
from steadyplant.families.linear.check import block
from steadyplant.families.linear.equations import Linear
from steadyplant.stability.intervals import Box
from steadyplant.stability.search import lyapunov

_TRUST = 0.2
"""The share of an output's error that one measurement removes. More makes a control loop less robust."""


def gains(_: Linear, ports: Ports, w: Weights, __: Weights, ___: Box) -> Iterator[Gains]:
    """L = A S C' R^-1, where S = A S A' + B B' is how inputs spread the state and R >= C S C' is diagonal.

    Each correction is then a step towards the measurement in the norm of S^-1, in which A contracts.
    Unlike a Kalman gain, it cannot diverge, whichever outputs are missing from whichever rows.
    """
    from scipy.linalg import solve_discrete_lyapunov  # slow to import, and checking needs none of it

    model = block(ports, w)
    A, B, C = model.A, model.B, model.C
    S = solve_discrete_lyapunov(A, B @ B.T + 1e-6 * np.linalg.norm(B) ** 2 * np.eye(len(A)))
    covariance = C @ S @ C.T
    deviation = np.sqrt(np.diag(covariance)) + 1e-12
    R = deviation * (np.abs(covariance) @ (1 / deviation)) / _TRUST + 1e-12
    L = A @ S @ C.T / R

    def step(scope: Scope, u: Value, innovation: Innovation) -> Value:
        x = scope.state(len(A))
        y = C @ x + model.D @ u + w["by"]
        scope.update(x, A @ x + B @ u + L @ innovation(y))
        return y

    error = replace(model, A=A - L @ C)
    yield Gains(step, {}, error.check(lyapunov(error)))
