"""Whether a model's gains have the signs that its spec gave, over the range of its data."""

from collections.abc import Mapping

import numpy as np

from steadyplant.analysis.equilibrium import Undelayed
from steadyplant.analysis.steady import normalised
from steadyplant.base.arrays import Array
from steadyplant.models.core import ModelCore
from steadyplant.models.report import Sign, SignCheck

NO_EFFECT = 0.02
"""In standard deviations of the output, at any time after a step of one standard deviation of the input."""

_SPREAD_ROWS = 16
_TIMES = (0, 1, 2, 4, 8, 16, 32, 128, 512)


def check_signs(
    model: ModelCore, inputs: Array, gain_signs: Mapping[str, Mapping[str, Sign]]
) -> list[SignCheck]:
    """At rest under logged rows of `inputs`: some spread over the log, and each input's extremes."""
    if not gain_signs:
        return []
    spread = np.linspace(0, len(inputs) - 1, _SPREAD_ROWS).astype(int)
    rows = np.unique(inputs[np.r_[spread, inputs.argmin(axis=0), inputs.argmax(axis=0)]], axis=0)
    definition, points = model.definition, list(map(Undelayed(model).at, rows))
    gains = np.array([point.settled_gain for point in points])
    responses = np.array([point.settled_gain - point.still_to_come(k) for point in points for k in _TIMES])
    effects = np.abs(normalised(definition, np.concatenate([gains, responses]))).max(axis=0)
    checks = []
    for output, signs in gain_signs.items():
        for name, sign in signs.items():
            pair = definition.outputs.index(output), definition.inputs.index(name)
            low, high = float(gains[:, *pair].min()), float(gains[:, *pair].max())
            holds = {"positive": low >= 0, "negative": high <= 0, "none": bool(effects[pair] < NO_EFFECT)}[
                sign
            ]
            found = (low, high) if np.isfinite([low, high]).all() else None
            least, most = (
                (model.certificate.claim.steady_gain or {}).get(output, {}).get(name, (-np.inf, np.inf))
            )
            proved = {"positive": least >= 0, "negative": most <= 0, "none": least == most == 0}[sign]
            checks.append(
                SignCheck(output=output, input=name, sign=sign, holds=holds, proved=proved, gain=found)
            )
    return checks
