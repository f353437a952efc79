"""What a plant test must keep to."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from steadyplant.analysis.steady import usual_inputs
from steadyplant.base.arrays import Array, Indices
from steadyplant.base.schema import Range, Schema
from steadyplant.base.signals import by_name
from steadyplant.errors import InputError, LimitError
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import MAX_SIGNALS
from steadyplant.stability.intervals import Box
from steadyplant.verification.setting import as_box

MAX_SAMPLES = 20_000
MAX_PATHS = 200
_SMALL_SIGNAL = 0.05
"""Of an input's range, on each side."""

Number = Annotated[float, Field(ge=-1e30, le=1e30)]
Positive = Annotated[float, Field(ge=1e-30, le=1e30)]
Hold = Annotated[int, Field(ge=1, le=MAX_SAMPLES)]


class PlantTestSpec(Schema):
    input_limits: dict[str, Range] = Field(
        {}, description="How far each input may go. By default the training range. Equal ends hold it still."
    )
    output_limits: dict[str, tuple[Number | None, Number | None]] = Field(
        {}, description="Where the predicted outputs must stay. An end may be null."
    )
    operating_point: dict[str, Number] = Field(
        {}, description="The inputs, and any outputs, before and after the test. By default the usual ones."
    )
    rate: dict[str, Positive] = Field(
        {}, description="The largest change of an input from one sample to the next."
    )
    hold: Hold | dict[str, Hold] = Field(
        1, description="The fewest samples between two changes, for all inputs or for each."
    )
    samples: int | None = Field(
        None, ge=10, le=MAX_SAMPLES, description="The test's length. By default what `grade` needs."
    )
    grade: Literal["A", "B", "C"] = Field("A", description="To reach on every path that matters.")
    margin: float | None = Field(
        None,
        ge=0,
        le=5,
        description="The outputs keep to their limits even if each gain is wrong by this share. "
        "By default the model's 95 % intervals, or 0.2 for rough gains.",
    )
    under_control: bool = Field(
        False, description="Plan a small signal to add to a running controller's moves."
    )
    amplitude: dict[str, Annotated[float, Field(ge=0, le=1e30)]] = Field(
        {}, description="Of that signal, on each side. By default 5 % of the input's range."
    )
    seed: int = Field(0, ge=0, lt=2**53, description="Another gives another test that is about as good.")


@dataclass(frozen=True)
class Limits:
    """A spec with its defaults filled in, as arrays in the plant's units."""

    inputs: Array
    outputs: Array
    """At the operating point."""
    input_limits: Box
    output_limits: Box
    moves: Box
    """How far the test signal may go from zero."""
    room: Box
    """How far the outputs may go from the operating point."""
    rate: Array
    hold: Indices

    @classmethod
    def of(cls, model: ModelCore, spec: PlantTestSpec) -> "Limits":
        names, outputs = model.definition.inputs, model.definition.outputs
        ranges = model.definition.input_range | model.report.data_range
        allowed = as_box(ranges | by_name(spec.input_limits, names, "input"), names)
        safe = as_box(by_name(spec.output_limits, outputs, "output"), outputs)
        point = by_name(spec.operating_point, names + outputs, "signal")
        usual = usual_inputs(model)
        usual = np.where(
            (allowed.low < usual) & (usual < allowed.high), usual, (allowed.low + allowed.high) / 2
        )
        u = _filled(point, names, usual)
        y = _filled(point, outputs, model.run(u[None], model.rest(u)).outputs[0])
        inside = np.r_[(allowed.low <= u) & (u <= allowed.high), (safe.low < y) & (y < safe.high)]
        if not inside.all():
            place = int(inside.argmin())
            raise InputError(
                f"At the operating point {(names + outputs)[place]!r} is {np.r_[u, y][place]:.6g}, which is "
                "not inside its limits. Give its present value in `operating_point`, or widen the limits."
            )
        moves = Box(allowed.low - u, allowed.high - u)
        if spec.under_control:
            size = _filled(
                by_name(spec.amplitude, names, "input"), names, _SMALL_SIGNAL * (moves.high - moves.low)
            )
            moves = Box(np.maximum(moves.low, -size), np.minimum(moves.high, size))
        elif spec.amplitude:
            raise InputError("`amplitude` is for a test `under_control`. For any other, give `input_limits`.")
        if not (moves.high > moves.low).any():
            raise InputError("The limits hold every input still. Leave at least one some room.")
        holds = (
            by_name(spec.hold, names, "input")
            if isinstance(spec.hold, dict)
            else dict.fromkeys(names, spec.hold)
        )
        return cls(
            inputs=u,
            outputs=y,
            input_limits=allowed,
            output_limits=safe,
            moves=moves,
            room=Box(safe.low - y, safe.high - y),
            rate=_filled(by_name(spec.rate, names, "input"), names, np.full(len(u), np.inf)),
            hold=np.array([holds.get(name, 1) for name in names]),
        )


def check_size(nu: int, ny: int) -> None:
    if nu * ny > MAX_PATHS or nu > MAX_SIGNALS:
        raise LimitError(
            f"A test of {nu} inputs and {ny} outputs is too large to plan: the limits are {MAX_SIGNALS} "
            f"inputs and {MAX_PATHS} paths. Plan the plant in parts, from rough gains."
        )


def _filled(given: dict[str, float], names: list[str], defaults: Array) -> Array:
    return np.array([given.get(name, default) for name, default in zip(names, defaults, strict=True)])
