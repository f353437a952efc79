"""A plant test: how long it must run, its table of inputs, and what to expect of it."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from steadyplant.analysis.equilibrium import Undelayed
from steadyplant.analysis.uncertainty import GRADES, Grade, grade
from steadyplant.base.arrays import Array
from steadyplant.base.names import listing
from steadyplant.base.schema import Range, Schema
from steadyplant.base.signals import by_name, to_columns
from steadyplant.errors import InputError
from steadyplant.logs import write_csv
from steadyplant.models.core import ModelCore
from steadyplant.monitoring.paths import GAIN, Paths
from steadyplant.planning import noise
from steadyplant.planning.design import Design
from steadyplant.planning.information import MATTERS, Knowledge
from steadyplant.planning.rough import RoughPlant
from steadyplant.planning.spec import MAX_SAMPLES, Limits, PlantTestSpec, check_size

_SHORTEST, _LONGEST = 4, 40
"""Of a test whose length is not given, in settling times."""
_LENGTHENINGS = 2
_FEWEST_SAMPLES = 300
"""Training needs these to find dead times and the noise, however good the signal."""
_ROUGH_MARGIN = 0.2
_CURVED = 0.1
"""A model whose gains vary by this share over the test's range is nonlinear."""


class PlantTest(Schema):
    sample_time: float
    samples: int
    duration: float
    """Seconds."""
    time: list[float]
    inputs: dict[str, list[float]]
    """To apply, each until the next row. If `under_control`, to add to the controller's moves."""
    outputs: dict[str, list[float]]
    """As predicted, without noise or disturbances."""
    under_control: bool
    input_limits: dict[str, Range]
    """Of `inputs`."""
    output_limits: dict[str, tuple[float | None, float | None]]
    grades: dict[str, dict[str, Grade]]
    """To expect of a model of this test, by output and then input."""
    gain_errors: dict[str, dict[str, float]]
    """The half width of each gain's 95 % interval to expect. For a level, of its change per sample."""
    notes: list[str]

    def to_csv(self) -> bytes:
        """The time in seconds, and the inputs."""
        clock = "time"
        while clock in self.inputs:
            clock += "_"
        return write_csv({clock: self.time, **self.inputs})


@np.errstate(all="ignore")
def plan_test(plant: ModelCore | RoughPlant, spec: PlantTestSpec | None = None) -> PlantTest:
    spec = spec or PlantTestSpec()
    model = plant.model(spec) if isinstance(plant, RoughPlant) else plant
    with threadpool_limits(1, "blas"):
        check_size(len(model.definition.inputs), len(model.definition.outputs))
        limits = Limits.of(model, spec)
        point = Undelayed(model).at(limits.inputs)
        paths = Paths.of(model, limits.inputs)
        if not (point.settles and paths.present.any()):
            raise InputError(
                "At the operating point the model does not settle, or no input moves it. "
                "Choose another `operating_point`, or plan from rough gains."
            )
        gains = [point.moved(limits.inputs + move).gain for move in (limits.moves.low, limits.moves.high)]
        curved = (np.abs(gains - point.gain) > _CURVED * paths.strongest).any()
        # A plant that is not known to be nonlinear may still be, and two levels would never show it.
        bends = 0.0 if spec.under_control else 1.0 if curved else 0.05
        knowledge = Knowledge(paths, bends, moving=limits.moves.high > limits.moves.low)
        if isinstance(plant, RoughPlant):
            spectrum = noise.guessed(paths, plant.noise, plant.drift)
        else:
            spectrum = noise.learned(paths)
        samples, margins = spec.samples or _shortest(paths, limits), _margins(paths, spec.margin)
        design = Design(knowledge, spectrum, limits, margins, samples, spec.under_control)
        moves = design.best(spec.seed)
        for _ in range(0 if spec.samples else _LENGTHENINGS):
            if (samples := _needed(design, moves, spec.grade)) == design.samples:
                break
            moves = (design := replace(design, samples=samples)).best(spec.seed)
        return _described(design, moves, spec)


def _margins(paths: Paths, given: float | None) -> Array:
    if given is not None or paths.covariance is None:
        return np.full(paths.lags.shape, _ROUGH_MARGIN if given is None else given)
    return np.clip(1.96 * np.sqrt(np.einsum("ipp->ip", paths.covariance)[:, GAIN::3]), 0.05, 1.0)


def _shortest(paths: Paths, limits: Limits) -> int:
    sweep = limits.hold * np.maximum((limits.moves.high - limits.moves.low) / limits.rate, 1)
    return int(min(max(_SHORTEST * paths.settling, _FEWEST_SAMPLES, 12 * sweep.max()), MAX_SAMPLES))


def _needed(design: Design, moves: Array, wanted: Grade) -> int:
    """Information grows in proportion to the length. A tenth is added, as the new design will differ."""
    information = design.information(moves)
    longest = min(max(_LONGEST * design.knowledge.paths.settling, design.samples), MAX_SAMPLES)
    while not replace(design, samples=int(longest)).affordable:
        longest = max(0.9 * longest, design.samples)
    for samples in np.geomspace(design.samples, longest, 60):
        if not _short_of(design, information * samples / design.samples, wanted):
            return int(samples if samples == design.samples else min(1.1 * samples, longest))
    return int(longest)


def _short_of(design: Design, information: Array, wanted: Grade) -> list[str]:
    """The moving inputs with a path that matters and would not reach the grade."""
    paths, moving = design.knowledge.paths, design.knowledge.moving
    matters = paths.peaks > MATTERS * paths.strongest
    short = matters & (design.knowledge.path_errors(information) > GRADES[wanted])
    return [paths.model.definition.inputs[j] for j in np.flatnonzero(short.any(axis=0) & moving)]


def _described(design: Design, moves: Array, spec: PlantTestSpec) -> PlantTest:
    limits, definition = design.limits, design.knowledge.paths.model.definition
    names, information = definition.inputs, design.information(moves)
    allowed, zero = (limits.moves, 0.0) if spec.under_control else (limits.input_limits, limits.inputs)
    inputs = np.clip(zero + moves, allowed.low, allowed.high)

    def by_path(table: Array) -> dict:
        return {
            o: dict(zip(names, row, strict=True))
            for o, row in zip(definition.outputs, table.tolist(), strict=True)
        }

    return PlantTest(
        sample_time=definition.sample_time,
        samples=design.samples,
        duration=design.samples * definition.sample_time,
        time=np.round(np.arange(design.samples) * definition.sample_time, 12).tolist(),
        inputs=to_columns(inputs, names),
        outputs=to_columns(limits.outputs + design.outputs(moves)[: design.samples], definition.outputs),
        under_control=spec.under_control,
        input_limits=dict(zip(names, zip(allowed.low, allowed.high, strict=True), strict=True)),
        output_limits=by_name(spec.output_limits, definition.outputs, "output"),
        grades=by_path(np.vectorize(grade)(design.knowledge.path_errors(information))),
        gain_errors=by_path(1.96 * design.knowledge.gain_deviations(information)),
        notes=_notes(design, moves, _short_of(design, information, spec.grade), spec),
    )


def _notes(design: Design, moves: Array, short: list[str], spec: PlantTestSpec) -> list[str]:
    model, notes = design.knowledge.paths.model, []
    if model.report.fitness.verdict == "unfit":
        notes.append("The model is UNFIT, so the plant's outputs may be far from the predicted ones.")
    if not model.report.data_range:
        notes.append("The predictions and grades rest on guesses. Watch the outputs during the first moves.")
    elif outside := list(
        model.outside_data(design.limits.inputs + moves, design.limits.outputs + 0 * moves[:, :1])
    ):
        notes.append(f"{listing(outside)} will leave the training range, where the predictions are guesses.")
    if short:
        notes.append(
            f"Some paths from {listing(short)} will not reach grade {spec.grade}. "
            "Allow larger moves or more `samples`."
        )
    if spec.under_control:
        notes.append("The outputs and grades assume a controller about as quick as the plant itself.")
    elif levels := model.definition.integrating:
        notes.append(
            f"{listing(levels)} will also ramp with any imbalance. Correct it by hand, and log that."
        )
    return notes
