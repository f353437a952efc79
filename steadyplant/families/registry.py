"""The families, by name."""

from typing import Annotated

from pydantic import Field

from steadyplant.families import esn, flow, gru, increment, linear, lstm, network, nnarx, process, ren, ssm
from steadyplant.families.family import Architecture, Family

FAMILIES: dict[str, Family] = {
    "process": process.FAMILY,
    "linear": linear.FAMILY,
    "ssm": ssm.FAMILY,
    "ren": ren.FAMILY,
    "gru": gru.FAMILY,
    "lstm": lstm.FAMILY,
    "nnarx": nnarx.FAMILY,
    "esn": esn.FAMILY,
    "increment": increment.FAMILY,
    "network": network.FAMILY,
    "flow": flow.FAMILY,
}

BASELINE = linear.Linear()
"""What every other model is compared with."""

Concrete = (
    process.Process
    | linear.Linear
    | ssm.Ssm
    | ren.Ren
    | gru.Gru
    | lstm.Lstm
    | nnarx.Nnarx
    | esn.Esn
    | increment.Increment
    | network.Network
    | flow.Flow
)
AnyArchitecture = Annotated[Concrete, Field(discriminator="family")]


def family_of(architecture: Architecture) -> Family:
    return FAMILIES[architecture.family]
