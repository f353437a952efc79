"""Contracting recurrent equilibrium networks."""

from steadyplant.families.family import Family
from steadyplant.families.ren.check import check
from steadyplant.families.ren.equations import Ren

FAMILY = Family(Ren, check, "training:RenRecipe")
