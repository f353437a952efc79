"""Neural nonlinear autoregressive models with exogenous inputs."""

from steadyplant.models.family import Family
from steadyplant.models.nnarx.check import check
from steadyplant.models.nnarx.equations import Nnarx
from steadyplant.models.nnarx.training import NnarxRecipe, witness

FAMILY = Family(Nnarx, check, witness, NnarxRecipe)
