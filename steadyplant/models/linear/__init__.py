"""Linear state-space models."""

from steadyplant.models.family import Family
from steadyplant.models.linear.check import check
from steadyplant.models.linear.equations import Linear
from steadyplant.models.linear.observer import gains
from steadyplant.models.linear.training import LinearRecipe, witness

FAMILY = Family(Linear, check, witness, LinearRecipe, observer=gains)
