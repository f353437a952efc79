"""Identification experiments on a simulated plant, as the tables that a user would upload."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from steadyplant.base.arrays import Array
from steadyplant.errors import InputError
from steadyplant.plants.excitation import Excitation
from steadyplant.plants.plant import Plant


def make_log(
    plant: Plant,
    *,
    runs: int = 1,
    steps: int | None = None,
    noise: ArrayLike = 0.0,
    seed: int = 0,
    excitation: Excitation | None = None,
) -> pl.DataFrame:
    """A log with the columns `time` (seconds into the run), `run` (from 1), the inputs and the outputs.

    Each run lasts `steps` samples under inputs drawn from `excitation`; both default to the plant's own.
    `noise` is the standard deviation of Gaussian measurement noise in the outputs' units, one number
    for all or one for each. Adding runs or noise leaves the other draws of a seed as they were.
    """
    steps = plant.run_length if steps is None else steps
    if runs < 1 or steps < 1:
        raise InputError(f"A log of {runs} runs of {steps} steps is empty. Ask for at least one of each.")
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give a whole number from 0 up.")
    noise = np.asarray(noise, float)
    if noise.shape not in ((), (len(plant.outputs),)) or not np.all(np.isfinite(noise) & (noise >= 0)):
        raise InputError(
            f"The noise is {noise}. Give a standard deviation of 0 or more, "
            f"or one for each of {list(plant.outputs)}."
        )

    tables = []
    for run, rng in enumerate(np.random.default_rng(seed).spawn(runs), start=1):
        inputs = (excitation or plant.excitation)(rng, steps)
        if plant.measurements_per_sample is None:
            rows = _even_run(plant, inputs, noise, rng)
        else:
            measurements = max(1, round(plant.measurements_per_sample * steps))
            rows = _irregular_run(plant, inputs, measurements, noise, rng)
        table = pl.DataFrame(rows, schema=["time", *plant.inputs, *plant.outputs], orient="row")
        tables.append(table.insert_column(1, pl.Series("run", np.full(len(rows), run))))
    return pl.concat(tables).fill_nan(None)


def _even_run(plant: Plant, inputs: Array, noise: Array, rng: np.random.Generator) -> Array:
    """One row a sample, starting at rest."""
    outputs = rng.normal(plant.simulate(inputs), noise)
    return np.column_stack([plant.sample_times(len(inputs)), inputs, outputs])


def _irregular_run(
    plant: Plant, inputs: Array, measurements: int, noise: Array, rng: np.random.Generator
) -> Array:
    """A row with the exact initial state, a row without outputs at each input change, and the measurements.

    The initial state is standard normal. One measurement falls at random in each of equal parts of the run.
    Every row has the input that acts from its time on.
    """
    grid = plant.sample_times(len(inputs))
    changes = grid[1:][np.diff(inputs, axis=0).any(axis=1)]
    spacing = len(inputs) * plant.sample_time / measurements
    measured = np.append(0, (np.arange(measurements) + rng.random(measurements)) * spacing)
    state = rng.standard_normal(len(plant.states))

    readings = plant.output(plant.states_at(measured, inputs, state))
    readings[1:] = rng.normal(readings[1:], noise)

    time = np.union1d(changes, measured)
    outputs = np.full((len(time), len(plant.outputs)), np.nan)
    outputs[np.searchsorted(time, measured)] = readings
    return np.column_stack([time, inputs[np.searchsorted(grid, time, side="right") - 1], outputs])
