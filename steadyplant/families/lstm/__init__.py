"""Long short-term memory networks."""

from functools import partial

from steadyplant.families.family import Family
from steadyplant.families.gated.check import check_stack
from steadyplant.families.lstm.check import check_layer
from steadyplant.families.lstm.equations import Lstm, from_torch

FAMILY = Family(
    Lstm,
    partial(check_stack, check_layer, 2),
    "training:LstmRecipe",
    peak_gain_at="gain:peak_gain",
    from_torch=from_torch,
)
