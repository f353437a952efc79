"""How a model behaves on its training rows: where its state goes, and how large its errors are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.record import Record
from steadyplant.engine import Simulator
from steadyplant.models.initial_state import StatePrior, fitted_start
from steadyplant.stability.intervals import Box

_SAMPLED_ROWS = 4000
_FITTED_PIECES = 8


def observe(
    simulator: Simulator, records: Sequence[Record], memory: int, scale: Array
) -> tuple[StatePrior, list[Array]]:
    """The spread of a model's state over a sample of the records, and its residuals there.

    `scale` is each output's standard deviation.
    """
    length = max(_SAMPLED_ROWS // 4, 4 * memory)
    pieces = [record[start : start + length] for record in records for start in range(0, len(record), length)]
    pieces = [piece for piece in pieces if np.isfinite(piece.outputs).any()]
    pieces = pieces[:: -(-sum(map(len, pieces)) // max(_SAMPLED_ROWS, 2 * length))]
    rests = [simulator.run(np.tile(p.inputs[0], (memory, 1)), np.zeros(simulator.nx)).state for p in pieces]
    prior, residuals = _from_starts(simulator, pieces, rests, memory, scale)
    if 4 * memory <= max(map(len, pieces)):
        return prior, residuals
    # The plant remembers its start for most of a piece, and may not have been at rest. Errors that come of
    # that are not the model's, and would make every later fit distrust its measurements.
    trusting = replace(prior, noise=np.minimum(prior.noise, 0.05 * scale))
    every, anywhere = -(-len(pieces) // _FITTED_PIECES), Box.around_zero(simulator.nx)
    starts = [
        fitted_start(simulator, trusting, anywhere, [rest], piece.inputs, piece.outputs)
        for piece, rest in zip(pieces[::every], rests[::every], strict=True)
    ]
    return _from_starts(simulator, pieces[::every], starts, 0, scale)


def _from_starts(
    simulator: Simulator, pieces: Sequence[Record], starts: Sequence[Array], washout: int, scale: Array
) -> tuple[StatePrior, list[Array]]:
    states, residuals = [], []
    for piece, start in zip(pieces, starts, strict=True):
        run, settled = simulator.trajectory(piece.inputs, start), min(washout, len(piece) // 4)
        states.append(run.state[settled:])
        residuals.append((piece.outputs - run.outputs)[settled:])
    visited, errors = np.concatenate(states), np.concatenate(residuals)
    if not np.abs(visited).max(initial=0.0) < 1e12:
        return StatePrior.vague(simulator.nx, scale), residuals
    noise = scale * np.array([_noise(error) for error in (errors / scale).T])
    return StatePrior.from_samples(visited, noise), residuals


def _noise(residual: Array) -> float:
    """The white noise that would leave a fit to 50 rows as uncertain as this residual does.

    Slow errors do not average out, and a state that is fitted to them spoils what follows.
    """
    residual = residual[np.isfinite(residual)]
    block = min(10, len(residual))
    if not block:
        return 1.0
    means = residual[: len(residual) // block * block].reshape(-1, block).mean(axis=1)
    return float(np.sqrt(max(np.mean(residual**2), block * np.mean(means**2)))) + 1e-6
