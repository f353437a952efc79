"""Linear state-space models."""

from steadyplant.families.family import Family
from steadyplant.families.linear.check import check
from steadyplant.families.linear.equations import Linear

FAMILY = Family(Linear, check, "training:LinearRecipe")
