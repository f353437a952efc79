"""Measured states, with a feed-forward network for their increment."""

from steadyplant.families.family import Family
from steadyplant.families.increment.check import check
from steadyplant.families.increment.equations import Increment

FAMILY = Family(Increment, check, "training:IncrementRecipe")
