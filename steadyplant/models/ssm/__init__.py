"""Deep Wiener models: stable linear blocks and static layers in cascade."""

from steadyplant.models.family import Family
from steadyplant.models.ssm.check import check
from steadyplant.models.ssm.equations import Ssm
from steadyplant.models.ssm.training import SsmRecipe, witness

FAMILY = Family(Ssm, check, witness, SsmRecipe)
