"""What a parent model learned, as a record to train on beside a new log: the old log itself is not kept."""

from dataclasses import replace

import numpy as np

from steadyplant.analysis.equilibrium import Undelayed
from steadyplant.analysis.posterior import Posterior
from steadyplant.analysis.responses import settling_rows
from steadyplant.analysis.steady import usual_inputs
from steadyplant.analysis.uncertainty import posteriors_of
from steadyplant.base.record import REHEARSED, Record
from steadyplant.models.core import ModelCore

_MOST_ROWS = 5000
_FORGOTTEN = 0.05
"""The share below which an ancestor's uncertainty is no longer carried along."""


def rehearsal(parent: ModelCore, records: list[Record], plant_changed: bool, seed: int) -> list[Record]:
    """The parent's answer to steps like its own log's, in as many rows. None if it has no log, or is unfit.

    If the plant has changed, only those inputs step that the new records do not move, from where those are.
    """
    definition, report, rng = parent.definition, parent.report, np.random.default_rng(seed)
    logged = np.concatenate([record.inputs for record in records])
    stepped = np.ptp(logged, axis=0) == 0 if plant_changed else np.ones(logged.shape[1], bool)
    if report.data is None or report.fitness.verdict == "unfit" or not stepped.any():
        return []
    rows = min(report.training.get("rows", report.data.samples), _MOST_ROWS)
    hold = max(min(settling_rows(Undelayed(parent).at(usual_inputs(parent)), rows) // 4, rows // 20), 2)
    inputs = np.tile(logged.mean(axis=0), (rows, 1))
    for j in np.flatnonzero(stepped):
        levels = rng.uniform(*report.data_range[definition.inputs[j]], rows)
        inputs[1:, j] = np.repeat(levels, rng.integers(1, 2 * hold, rows))[: rows - 1]
    outputs = parent.run(inputs, parent.rest(inputs[0])).outputs
    if plant_changed:
        outputs += np.nanmean(np.concatenate([record.outputs for record in records]), axis=0) - outputs[0]
    record = Record(np.arange(rows) * definition.sample_time, inputs, outputs, REHEARSED)
    return [record] if np.isfinite(outputs).all() else []


def inherited(parent: ModelCore, records: list[Record]) -> list[Posterior]:
    """The parent's errors pass on to each path, by the share of its input's moves that was rehearsed."""
    moves = np.array([len(record) * record.inputs.var(axis=0) for record in records])
    shares = moves[[record.run == REHEARSED for record in records]].sum(axis=0) / moves.sum(axis=0)
    if not shares.any():
        return []
    kept = [replace(posterior, scales=posterior.scales * shares) for posterior in posteriors_of(parent)]
    return kept[:1] + [own for own in kept[1:] if (own.scales / kept[0].scales).max() > _FORGOTTEN]
