"""Long short-term memory networks."""

from functools import partial

from steadyplant.families.family import Family
from steadyplant.families.gated.bounds import stack_witness
from steadyplant.families.gated.check import check_stack
from steadyplant.families.gated.gain import stack_gain
from steadyplant.families.lstm.check import check_layer
from steadyplant.families.lstm.equations import Lstm, from_torch
from steadyplant.families.lstm.gain import layer_gain
from steadyplant.families.lstm.training import LstmRecipe, layer_witness

FAMILY = Family(
    Lstm,
    partial(check_stack, check_layer, 2),
    partial(stack_witness, layer_witness),
    LstmRecipe,
    from_torch,
    peak_gain=partial(stack_gain, layer_gain),
)
