"""Gated recurrent units."""

from functools import partial

from steadyplant.families.family import Family
from steadyplant.families.gated.bounds import stack_witness
from steadyplant.families.gated.check import check_stack
from steadyplant.families.gated.gain import stack_gain
from steadyplant.families.gru.check import check_layer
from steadyplant.families.gru.equations import Gru, from_torch
from steadyplant.families.gru.gain import layer_gain
from steadyplant.families.gru.training import GruRecipe, layer_witness

FAMILY = Family(
    Gru,
    partial(check_stack, check_layer, 1),
    partial(stack_witness, layer_witness),
    GruRecipe,
    from_torch,
    peak_gain=partial(stack_gain, layer_gain),
)
