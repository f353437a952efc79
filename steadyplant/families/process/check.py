"""The checker of a process model. It needs no witness, as a section's poles p and q have a closed form.

With phi[k] = p^(k-1) + p^(k-2) q + ... + q^(k-1), a section's matrix has A^k = q^k I + phi[k] (A - q I). A
pulse of w moves its position by stiffness phi[k], and its velocity by the differences of that.
"""

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.families.family import Ports, part_of
from steadyplant.families.process.equations import DEGREE, Process
from steadyplant.stability.intervals import Box
from steadyplant.stability.proof import Condition, Proof, Response
from steadyplant.stability.rounding import EPS, FLOOR, SLACK, Unproved, up

_CELLS = 64


def poles(w: Weights) -> tuple[Array, Array, Array]:
    """Upper bounds on |p| <= |q| and on |1 - q|. Both 1 - p and 1 - q solve m^2 - (d + s) m + s = 0."""
    d, s = w["damping"], w["stiffness"]
    root = np.sqrt((d + s) ** 2 - 4 * s + 0j)
    error = np.sqrt(8 * EPS * ((np.abs(d) + np.abs(s)) ** 2 + 4 * np.abs(s))) + 8 * EPS
    first, second = (d + s + root) / 2, (d + s - root) / 2
    slower = np.where(np.abs(1 - first) > np.abs(1 - second), first, second)
    fast, slow = np.sort(np.abs([1 - first, 1 - second]), axis=0) + error
    return fast, slow, np.abs(slower) + error


def slopes(w: Weights, reach: Box) -> Box:
    """(cells, curves): the slopes over each of the equal parts of each curve's `reach`, finite or not."""
    ends = (reach.low, reach.high) if np.isfinite(reach.magnitude).all() else (w["low"], w["high"])
    nodes = np.minimum(np.maximum(np.linspace(*ends, _CELLS + 1), w["low"]), w["high"])
    polynomial, farthest = np.polynomial.polynomial, np.abs(nodes).max(axis=0)
    derivative = np.arange(1, DEGREE + 1)[:, None] * w["curve"][1:]
    at_nodes = polynomial.polyval(nodes, derivative, tensor=False)
    terms, bend = (
        polynomial.polyval(farthest, polynomial.polyder(np.abs(derivative), m), tensor=False) for m in (0, 2)
    )
    error = up(np.diff(nodes, axis=0) ** 2 / 8 * bend + SLACK * terms) + FLOOR
    return Box.outward(
        np.minimum(at_nodes[1:], at_nodes[:-1]), np.maximum(at_nodes[1:], at_nodes[:-1]), error
    )


def curve_slopes(process: Process, weights: Weights, part: str, reach: Box) -> Box:
    """(cells, signals) of the part "input" or "output", with 1 for the signals that have no curve."""
    curved = [s for s, section in enumerate(process.size("sections")) if section.curved]
    places = curved if part == "input" else process.curved_outputs
    low, high = np.ones((2, _CELLS, len(reach)))
    if places:
        found = slopes(part_of(weights, part), reach[places])
        low[:, places], high[:, places] = found.low, found.high
    return Box(low, high)


def check(process: Process, ports: Ports, w: Weights, _: Weights, __: Box) -> Proof:
    n, sums = len(process.size("sections")), process.sums(ports)
    before = curve_slopes(process, w, "input", Box.around_zero(n)).magnitude.max(axis=0)
    after = curve_slopes(process, w, "output", Box.around_zero(ports.ny)).magnitude.max(axis=0)
    fast, slow, distance = poles(w)
    d, s = w["damping"], np.abs(w["stiffness"])
    taps = np.abs([1 - w["fraction"], w["fraction"]]) * before + FLOOR
    readout = np.abs([w["gain"], w["lead"]])

    def response(rate: float) -> Response:
        if not rate > slow.max():
            raise Unproved
        # Each is (2, n), for the positions and the velocities.
        free = up(1 + (s + np.abs([1 - d, d]) + distance) / (rate - fast))
        both = 1 / ((rate - fast) * (rate - slow))
        forced = up(s * np.array([rate * both, 1 / (rate - fast) + distance * both])) + FLOOR
        by_tap = ((readout * forced).sum(axis=0) + FLOOR) * taps
        return Response(
            start=up(after * (sums @ (readout * free).sum(axis=0))),
            gain=up(after[:, None] * np.hstack([sums * by_tap[0], sums * by_tap[1]])),
            state_start=float(free.max()),
            state_gain=up(forced.max(axis=0) * taps).ravel(),
        )

    return Proof.unrestricted(
        2 * n, ports.ny, Condition.below_one("poles", "delta_iss", slow.max()), response
    )
