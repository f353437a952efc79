"""How a model behaves on its training rows: where its state goes, and how large its errors are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.base.record import Record
from steadyplant.engine import Simulator
from steadyplant.models.definition import Definition
from steadyplant.models.initial_state import StatePrior, fitted_start, rest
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
        fitted_start(simulator, trusting, anywhere, [guess], piece.inputs, piece.outputs)
        for piece, guess in zip(pieces[::every], rests[::every], strict=True)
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


class FreeRuns:
    """Of weights that have no certificate, from rest, in the plant's units. Levels start anywhere."""

    def __init__(self, definition: Definition, weights: Weights) -> None:
        self._definition, self._taps = definition, definition.taps
        self._core = Simulator.of(definition.of_rates().core_graph(), weights)

    def over(self, record: Record, first: int = 0, memory: int = 0) -> Array:
        """From row `first` on, with the run begun so many rows and the longest dead time before it."""
        tapped = self._taps.read(record.inputs[max(first - memory - self._taps.longest, 0) :])
        run = self._core.run(tapped, rest(self._core, tapped[0], Box.around_zero(self._core.nx)))
        outputs, levels = run.outputs[first - len(record) :], self._definition.levels
        outputs[:, levels] = outputs[:, levels].cumsum(axis=0)
        gaps = np.ma.masked_invalid(record.outputs[first:, levels] - outputs[:, levels])
        outputs[:, levels] += gaps.mean(axis=0).filled(0.0)
        return outputs


def without_ramps(definition: Definition, weights: Weights, records: Sequence[Record]) -> Definition:
    """With each level's rate offset so that its free run has no trend against these records.

    A small bias of a rate hardly shows in short windows or in prediction errors.
    """
    if not definition.rate_scalers:
        return definition
    runs, scalers = FreeRuns(definition, weights), dict(definition.rate_scalers)
    residuals = [np.ma.masked_invalid(record.outputs - runs.over(record)) for record in records]
    for name, scaler in scalers.items():
        errors = [own[:, definition.outputs.index(name)] for own in residuals]
        rows = [np.ma.array(np.arange(len(own)), mask=own.mask).anom() for own in errors]
        k, e = np.ma.concatenate(rows), np.ma.concatenate(errors)
        slope = np.ma.filled((k * e).sum() / (k * k).sum(), 0.0)
        scalers[name] = scaler.model_copy(update={"offset": scaler.offset + float(slope)})
    return definition.model_copy(update={"rate_scalers": scalers})
