"""Gated recurrent units."""

from functools import partial

from steadyplant.families.family import Family
from steadyplant.families.gated.check import check_stack
from steadyplant.families.gru.check import check_layer
from steadyplant.families.gru.equations import Gru, from_torch

FAMILY = Family(
    Gru,
    partial(check_stack, check_layer, 1),
    "training:GruRecipe",
    peak_gain_at="gain:peak_gain",
    from_torch=from_torch,
)
