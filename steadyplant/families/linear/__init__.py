"""Linear state-space models."""

from steadyplant.families.family import Family
from steadyplant.families.linear.check import check
from steadyplant.families.linear.equations import Linear
from steadyplant.families.linear.training import LinearRecipe, witness

FAMILY = Family(Linear, check, witness, LinearRecipe)
