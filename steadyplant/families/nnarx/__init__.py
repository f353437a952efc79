"""Neural nonlinear autoregressive models with exogenous inputs."""

from steadyplant.families.family import Family
from steadyplant.families.nnarx.check import check
from steadyplant.families.nnarx.equations import Nnarx
from steadyplant.families.nnarx.training import NnarxRecipe, witness

FAMILY = Family(Nnarx, check, witness, NnarxRecipe)
