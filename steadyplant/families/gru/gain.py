"""The gain of a GRU layer, as training sees it."""

from functools import partial

import numpy as np

from steadyplant.engine import Tensor, sigmoid
from steadyplant.families.gated.bounds import LayerBounds
from steadyplant.families.gated.gain import GAIN_ROUNDS, LayerGain, stack_gain
from steadyplant.families.gru.equations import Gru
from steadyplant.families.gru.training import Bounds


def layer_gain(gru: Gru, layer: LayerBounds) -> LayerGain:
    bounds = Bounds(gru, layer, GAIN_ROUNDS)
    size, x, r = layer.size, bounds.x, bounds.r.through(np.tanh)

    def B(du: Tensor) -> Tensor:
        df = bounds.f.sigmoid_slope() * (size["Wf"] @ du)
        recalled = (
            size["Ur"] @ (x.magnitude * df) if gru.reset == "before" else bounds.recalled.magnitude * df
        )
        switch = sigmoid(bounds.z.high) * np.maximum(x.high - r.low, r.high - x.low)
        return bounds.r.tanh_slope() * (size["Wr"] @ du + recalled) + switch * (size["Wz"] @ du)

    return LayerGain(bounds.times, B, x)


peak_gain = partial(stack_gain, layer_gain)
