"""Gated recurrent units."""

from functools import partial

from steadyplant.models.family import Family
from steadyplant.models.gated.bounds import stack_witness
from steadyplant.models.gated.check import check_stack
from steadyplant.models.gated.gain import stack_gain
from steadyplant.models.gated.observer import stack_gains
from steadyplant.models.gru.check import check_layer
from steadyplant.models.gru.equations import Gru, from_torch
from steadyplant.models.gru.gain import layer_gain
from steadyplant.models.gru.training import GruRecipe, layer_witness

FAMILY = Family(
    Gru,
    partial(check_stack, check_layer, 1),
    partial(stack_witness, layer_witness),
    GruRecipe,
    from_torch,
    peak_gain=partial(stack_gain, layer_gain),
    observer=partial(stack_gains, check_layer, layer_witness, "zf"),
)
