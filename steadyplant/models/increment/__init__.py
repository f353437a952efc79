"""Measured states, with a feed-forward network for their increment."""

from steadyplant.models.family import Family
from steadyplant.models.increment.check import check
from steadyplant.models.increment.equations import Increment
from steadyplant.models.increment.training import IncrementRecipe, witness

FAMILY = Family(Increment, check, witness, IncrementRecipe)
