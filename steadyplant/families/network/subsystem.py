"""One unit of a network, and the families that it may have."""

from typing import Annotated

from pydantic import Field

from steadyplant.base.names import listing
from steadyplant.base.schema import Schema
from steadyplant.errors import InputError
from steadyplant.families import esn, gru, increment, linear, lstm, nnarx, ren, ssm
from steadyplant.families.family import Family, family_of_kind

Block = linear.Linear | ssm.Ssm | ren.Ren | gru.Gru | lstm.Lstm | nnarx.Nnarx | esn.Esn | increment.Increment
"""The families that can be a whole model or one unit of a network."""
Signals = Annotated[list[str], Field(min_length=1, max_length=64)]


class Subsystem(Schema):
    name: str | None = Field(None, min_length=1, max_length=100)
    inputs: Signals = Field(description="Inputs of the plant, and links: outputs of subsystems.")
    outputs: Signals
    architecture: Annotated[Block, Field(discriminator="family")] | None = Field(
        None, description="By default training races an increment model against a small ssm."
    )
    delayed: list[str] = Field(
        [], max_length=64, description="Links to read one sample late, besides those that a loop needs."
    )
    link_limit: float | None = Field(
        None,
        gt=0,
        le=1e6,
        description="Links are clipped to this many standard deviations about their mean. "
        "Training sets it where the subsystem's certificate needs a range.",
    )

    @property
    def block(self) -> Block:
        """The architecture, which must have been chosen by now."""
        if self.architecture is None:
            raise InputError(f"The subsystem with the outputs {listing(self.outputs)} needs an architecture.")
        return self.architecture

    @property
    def family(self) -> Family:
        return family_of_kind(type(self.block))


def usual_blocks(outputs: int) -> tuple[Block, ...]:
    """For a unit whose outputs are its whole state, and for one with more. Neither has gates, so that
    a loop of them can be certified with its signs."""
    small = ssm.Ssm(layers=2, modes=1 + (outputs + 1) // 2, hidden=4 + outputs, width=1 + outputs)
    return increment.Increment(), small
