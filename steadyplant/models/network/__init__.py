"""Subsystems that mirror the plant's units, wired by the names of their signals."""

from steadyplant.models.family import Family
from steadyplant.models.network.check import check
from steadyplant.models.network.equations import Network
from steadyplant.models.network.search import witness
from steadyplant.models.network.training import NetworkRecipe

FAMILY = Family(Network, check, witness, NetworkRecipe)
