"""Deep Wiener models: stable linear blocks and static layers in cascade."""

from steadyplant.families.family import Family
from steadyplant.families.ssm.check import check
from steadyplant.families.ssm.equations import Ssm

FAMILY = Family(Ssm, check, "training:SsmRecipe")
