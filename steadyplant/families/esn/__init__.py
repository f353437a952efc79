"""Echo state networks."""

from steadyplant.families.esn.check import check
from steadyplant.families.esn.equations import Esn
from steadyplant.families.family import Family

FAMILY = Family(Esn, check, "training:EsnRecipe")
