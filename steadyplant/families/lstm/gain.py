"""The gain of an LSTM layer, as training sees it."""

from copy import copy
from functools import partial

from steadyplant.engine import Tensor, sigmoid
from steadyplant.families.gated.bounds import LayerBounds
from steadyplant.families.gated.gain import GAIN_ROUNDS, LayerGain, stack_gain
from steadyplant.families.lstm.equations import Lstm
from steadyplant.families.lstm.training import Bounds


def layer_gain(lstm: Lstm, layer: LayerBounds) -> LayerGain:
    """K = o T(U) + Q(U), and B is the same with W in the place of U."""
    by_state = Bounds(layer, GAIN_ROUNDS)
    by_input = copy(by_state)
    by_input.layer = copy(layer)
    by_input.layer.size = {f"U{gate}": layer.size[f"W{gate}"] for gate in lstm.gates}
    opening = sigmoid(by_state.o.high)

    def output(through_cell: Tensor, through_gate: Tensor) -> Tensor:
        return opening * through_cell + through_gate

    return LayerGain(lambda v: output(*by_state.times(v)), lambda du: output(*by_input.times(du)), by_state.h)


peak_gain = partial(stack_gain, layer_gain)
