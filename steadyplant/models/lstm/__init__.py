"""Long short-term memory networks."""

from functools import partial

from steadyplant.models.family import Family
from steadyplant.models.gated.bounds import stack_witness
from steadyplant.models.gated.check import check_stack
from steadyplant.models.gated.gain import stack_gain
from steadyplant.models.gated.observer import stack_gains
from steadyplant.models.lstm.check import check_layer
from steadyplant.models.lstm.equations import Lstm, from_torch
from steadyplant.models.lstm.gain import layer_gain
from steadyplant.models.lstm.training import LstmRecipe, layer_witness

FAMILY = Family(
    Lstm,
    partial(check_stack, check_layer, 2),
    partial(stack_witness, layer_witness),
    LstmRecipe,
    from_torch,
    peak_gain=partial(stack_gain, layer_gain),
    observer=partial(stack_gains, check_layer, layer_witness, "fioc"),
)
