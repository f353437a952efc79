"""Flow functions: continuous-time models, learned from states that are measured at any times."""

from steadyplant.families.family import Family
from steadyplant.families.flow.check import check
from steadyplant.families.flow.equations import Flow

FAMILY = Family(Flow, check, "training:FlowRecipe")
