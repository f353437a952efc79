"""Measured states, with a feed-forward network for their increment."""

from steadyplant.families.family import Family
from steadyplant.families.increment.check import check
from steadyplant.families.increment.equations import Increment
from steadyplant.families.increment.training import IncrementRecipe, witness

FAMILY = Family(Increment, check, witness, IncrementRecipe)
