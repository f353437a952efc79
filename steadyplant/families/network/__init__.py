"""Subsystems that mirror the plant's units, wired by the names of their signals."""

from steadyplant.families.family import Family
from steadyplant.families.network.check import check
from steadyplant.families.network.equations import Network

FAMILY = Family(Network, check, "training:NetworkRecipe", witness_at="search:witness")
