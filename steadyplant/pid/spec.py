"""What a user asks of PID loops."""

from typing import Self

from pydantic import Field, model_validator

from steadyplant.base.schema import Schema
from steadyplant.models.loops import MOST_LOOPS, Pair


class LoopSpec(Pair):
    """A pairing, with the user's own settings or none."""

    gain: float | None = Field(
        None,
        gt=-1e30,
        lt=1e30,
        description="Input units per output unit, with the sign of the plant's gain. Proposed if left out.",
    )
    integral_time: float | None = Field(None, gt=1e-30, lt=1e30, description="Seconds. Give it with `gain`.")
    derivative_time: float | None = Field(
        None, ge=0, lt=1e30, description="Seconds. Left out, your own settings are PI."
    )

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.gain == 0:
            raise ValueError("a `gain` of 0 is an open loop; leave the loop out")
        if not (self.gain and self.integral_time) and (
            self.gain or self.integral_time or self.derivative_time
        ):
            raise ValueError("give both `gain` and `integral_time`, or no settings to have them proposed")
        return self


class PidSpec(Schema):
    loops: list[LoopSpec] | None = Field(
        None,
        min_length=1,
        max_length=MOST_LOOPS,
        description="By default outputs and inputs are paired by their relative gains.",
    )
    derivative: bool = Field(False, description="Propose PID settings rather than PI.")
