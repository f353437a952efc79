"""Contracting recurrent equilibrium networks."""

from steadyplant.models.family import Family
from steadyplant.models.ren.check import check
from steadyplant.models.ren.equations import Ren
from steadyplant.models.ren.training import RenRecipe, witness

FAMILY = Family(Ren, check, witness, RenRecipe)
