"""Subsystems that mirror the plant's units, wired by the names of their signals."""

from steadyplant.families.family import Family
from steadyplant.families.network.check import check
from steadyplant.families.network.equations import Network
from steadyplant.families.network.search import witness
from steadyplant.families.network.training import NetworkRecipe

FAMILY = Family(Network, check, witness, NetworkRecipe)
