"""The families, by name."""

from typing import Annotated, get_args

from pydantic import Field

from steadyplant.families import flow, linear, network, process
from steadyplant.families.family import Architecture, Family, family_of_kind
from steadyplant.families.network.subsystem import Block

Concrete = process.Process | Block | network.Network | flow.Flow
AnyArchitecture = Annotated[Concrete, Field(discriminator="family")]

FAMILIES: dict[str, Family] = {
    kind.model_fields["family"].default: family_of_kind(kind) for kind in get_args(Concrete)
}

BASELINE = linear.Linear()
"""What every other model is compared with."""


def family_of(architecture: Architecture) -> Family:
    return FAMILIES[architecture.family]
