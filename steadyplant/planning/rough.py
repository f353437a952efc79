"""A stand-in for the model that there is not yet: one lag and a dead time on each path."""

from typing import Annotated

import numpy as np
from pydantic import Field

from steadyplant import __version__
from steadyplant.base.arrays import Array
from steadyplant.base.names import listing
from steadyplant.base.schema import Schema
from steadyplant.base.signals import by_name
from steadyplant.errors import InputError, LimitError
from steadyplant.families.process.equations import Process, Section
from steadyplant.models.certify import certify
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import MAX_DELAY, MAX_SIGNALS, Definition, Scaler
from steadyplant.models.importing import UNJUDGED
from steadyplant.models.initial_state import StatePrior
from steadyplant.models.report import Report
from steadyplant.planning.spec import MAX_SAMPLES, Number, PlantTestSpec, Positive, check_size

Seconds = Annotated[float, Field(ge=0, le=1e30)]
_LAGS_TO_SETTLE = 4


class RoughPlant(Schema):
    """What an operator knows before any test."""

    sample_time: Positive = Field(description="Seconds between the rows of the test.")
    gains: dict[str, dict[str, Number]] = Field(
        min_length=1,
        max_length=MAX_SIGNALS,
        description="By output, then input. For an integrating output, its change per second.",
    )
    settling_time: Positive | dict[str, Positive] = Field(
        description="Seconds from a step until an output has settled, for all outputs or for each."
    )
    dead_time: Seconds | dict[str, Seconds] = Field(0, description="Seconds, for all outputs or for each.")
    integrating: list[str] = Field([], description="The outputs that ramp, such as levels.")
    noise: dict[str, Positive] = Field(
        {}, description="Each sensor's standard deviation. By default 2 % of what the inputs can do."
    )
    drift: dict[str, Positive] = Field(
        {},
        description="How far each output wanders by itself in a settling time. By default 3 times its noise.",
    )

    def model(self, spec: PlantTestSpec) -> ModelCore:
        """With the spec's operating point as its offsets."""
        outputs = list(self.gains)
        inputs = list(
            dict.fromkeys([*spec.input_limits, *(name for row in self.gains.values() for name in row)])
        )
        check_size(len(inputs), len(outputs))
        if absent := [name for name in inputs if name not in spec.input_limits]:
            raise InputError(f"Without a model every input needs `input_limits`. Add {listing(absent)}.")
        if twice := [name for name in inputs if name in outputs]:
            raise InputError(f"{listing(twice)} cannot be an input and an output. Check `gains`.")
        if idle := [name for name, row in self.gains.items() if not any(row.values())]:
            raise InputError(f"No input moves {listing(idle)}. Give a gain that is not 0, or leave it out.")
        settling, dead = (self._samples(times) for times in (self.settling_time, self.dead_time))
        if not (settling > dead).all():
            raise InputError("Every output needs a `settling_time` that is longer than its `dead_time`.")
        if dead.max() >= MAX_DELAY or settling.max() > MAX_SAMPLES / 4:
            raise LimitError(
                f"The limits are {MAX_DELAY:,} samples of dead time and "
                f"{MAX_SAMPLES // 4:,} of settling. Use a longer `sample_time`."
            )
        levels = list(by_name(dict.fromkeys(self.integrating), outputs, "output"))
        gains = np.array([[row.get(name, 0.0) for name in inputs] for row in self.gains.values()])
        gains[np.isin(outputs, levels)] *= self.sample_time
        i, j = np.nonzero(gains)
        sections = [Section(output=o, input=p, lag=int(dead[o])) for o, p in zip(i, j, strict=True)]
        definition = Definition(
            architecture=Process(sections=sections),
            inputs=inputs,
            outputs=outputs,
            sample_time=self.sample_time,
            feedthrough=False,
            scalers={name: Scaler(offset=value) for name, value in _point(spec, inputs, outputs).items()},
            input_range=spec.input_limits,
            integrating=levels or None,
        )
        weights = {
            "fraction": dead[i] % 1,
            "damping": np.ones(len(i)),
            "stiffness": -np.expm1(-_LAGS_TO_SETTLE / (settling - dead))[i],
            "gain": gains[i, j],
            "lead": np.zeros(len(i)),
            "offset": np.zeros(len(outputs)),
        }
        prior = StatePrior(np.zeros(2 * len(i)), np.zeros((2 * len(i), 0)), np.ones(len(outputs)))
        report = Report(version=__version__, fitness=UNJUDGED)
        return ModelCore(definition, weights, certify(definition, weights), prior, report)

    def _samples(self, times: float | dict[str, float]) -> Array:
        each = by_name(times, list(self.gains), "output") if isinstance(times, dict) else {}
        return (
            np.array([each.get(name, 0.0 if isinstance(times, dict) else times) for name in self.gains])
            / self.sample_time
        )


def _point(spec: PlantTestSpec, inputs: list[str], outputs: list[str]) -> dict[str, float]:
    """Unless given, each signal is midway between its limits."""
    point = by_name(spec.operating_point, inputs + outputs, "signal")
    for name, (low, high) in (by_name(spec.output_limits, outputs, "output") | spec.input_limits).items():
        if low is not None and high is not None:
            point.setdefault(name, (low + high) / 2)
        elif name not in point and (low, high) != (None, None):
            raise InputError(f"{name!r} has one limit. Give its present value in `operating_point`.")
    return point
