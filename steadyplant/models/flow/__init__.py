"""Flow functions: continuous-time models, learned from states that are measured at any times."""

from steadyplant.models.family import Family
from steadyplant.models.flow.check import check
from steadyplant.models.flow.equations import Flow
from steadyplant.models.flow.training import FlowRecipe, witness

FAMILY = Family(Flow, check, witness, FlowRecipe)
