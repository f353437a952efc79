"""Inputs whose effects a log cannot show: those that move together, and those that hardly move."""

from dataclasses import dataclass

import numpy as np

from steadyplant.base.arrays import Array, Mask

TOGETHER = 0.975
"""A correlation at which the variance of each gain is 20 times what independent inputs would leave."""

_MOST_ROWS = 50_000
_AT_ONE_LEVEL = 0.98


@dataclass(frozen=True)
class Group:
    inputs: list[int]
    correlation: float
    """Of one of them with the best linear combination of the others."""


def together(inputs: Array) -> list[Group]:
    """Of inputs (rows, nu): for each that the others explain, the fewest that do."""
    if inputs.shape[1] == 1:
        return []
    R = np.corrcoef(inputs[:: 1 + len(inputs) // _MOST_ROWS].T)
    R = np.nan_to_num(R) + 1e-9 * np.eye(len(R))
    groups: list[Group] = []
    for j in np.flatnonzero(1 - 1 / np.diag(np.linalg.inv(R)) > TOGETHER**2):
        members, left = [int(j)], R
        # Forward selection: `left` is the covariance that the members so far leave unexplained.
        while left[j, j] > 1 - TOGETHER**2 and len(members) < len(R):
            gained = left[j] ** 2 / np.maximum(np.diag(left), 1e-12)
            gained[members] = -1.0
            members.append(best := int(gained.argmax()))
            left = left - np.outer(left[best], left[best]) / left[best, best]
        groups.append(Group(sorted(members), float(np.sqrt(1 - left[j, j]))))
    distinct: list[Group] = []
    for group in sorted(groups, key=lambda group: len(group.inputs)):
        if not any(set(other.inputs) <= set(group.inputs) for other in distinct):
            distinct.append(group)
    return distinct


def at_one_level(inputs: Array) -> Mask:
    """Which are within a twentieth of their range of one value, in nearly every row."""
    near = np.abs(inputs - np.median(inputs, axis=0)) <= 0.05 * np.ptp(inputs, axis=0)
    return near.mean(axis=0) > _AT_ONE_LEVEL


def jitters(inputs: Array) -> Mask:
    """Which look like a sensor's noise on a constant: they keep no level from one row to the next."""
    return np.diff(inputs, axis=0).var(axis=0) > inputs.var(axis=0)


def monotonous(inputs: Array) -> Mask:
    """Which are a straight line and one sine, to within a fifth of their deviation."""
    u = inputs[:_MOST_ROWS] - inputs[:_MOST_ROWS].mean(axis=0)
    k, size = np.arange(len(u)) / len(u), 16 * min(len(u), 2**13) + len(u)
    line = np.column_stack([np.ones(len(u)), k])
    peaks = np.abs(np.fft.rfft(u - line @ np.linalg.lstsq(line, u)[0], size, axis=0)).argmax(axis=0)
    shares = []
    for own, peak in zip(u.T, peaks, strict=True):
        angle = 2 * np.pi * peak * len(u) / size * k
        X = np.column_stack([line, np.sin(angle), np.cos(angle), k * np.sin(angle), k * np.cos(angle)])
        shares.append((own - X @ np.linalg.lstsq(X, own)[0]).var() / own.var())
    # A few steps can look like that too, but they move in few rows.
    return (np.array(shares) < 0.04) & ((np.diff(u, axis=0) != 0).mean(axis=0) > 0.1)
