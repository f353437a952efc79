"""Echo state networks."""

from steadyplant.models.esn.check import check
from steadyplant.models.esn.equations import Esn
from steadyplant.models.esn.observer import gains
from steadyplant.models.esn.training import EsnRecipe, witness
from steadyplant.models.family import Family

FAMILY = Family(Esn, check, witness, EsnRecipe, observer=gains)
