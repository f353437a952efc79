"""Neural nonlinear autoregressive models with exogenous inputs."""

from steadyplant.families.family import Family
from steadyplant.families.nnarx.check import check
from steadyplant.families.nnarx.equations import Nnarx

FAMILY = Family(Nnarx, check, "training:NnarxRecipe")
