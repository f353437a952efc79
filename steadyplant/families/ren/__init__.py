"""Contracting recurrent equilibrium networks."""

from steadyplant.families.family import Family
from steadyplant.families.ren.check import check
from steadyplant.families.ren.equations import Ren
from steadyplant.families.ren.training import RenRecipe, witness

FAMILY = Family(Ren, check, witness, RenRecipe)
