"""No run of a certified model breaks its certificate: random weights of every family, near their limit."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadyplant.models.certify import holds
from steadyplant.models.definition import Definition
from steadyplant.stability.intervals import Box
from steadyplant.stability.search import bisect
from tests.export.specimens import model_of
from tests.models.claims import closest_approach

ARCHITECTURES = [
    {"family": "linear", "order": 3},
    {"family": "ssm", "layers": 2, "modes": 1, "hidden": 2, "width": 2},
    {"family": "ren", "order": 1, "neurons": 2},
    {"family": "gru", "units": [1]},
    {"family": "gru", "units": [3, 2]},
    {"family": "gru", "units": [2], "reset": "after"},
    {"family": "lstm", "units": [1]},
    {"family": "lstm", "units": [3, 2]},
    {"family": "nnarx", "lags": 2, "units": [3, 2]},
    {"family": "nnarx", "lags": 1, "units": [2], "activation": "relu"},
    {"family": "esn", "units": 4, "leak": 0.5},
    {"family": "flow", "control_period": 1, "units": 2, "hidden": [2]},
]


def barely_certified(architecture, rng):
    """Random weights, scaled to just inside what the checker accepts."""
    definition = Definition(
        architecture=architecture,
        inputs=["a", "b"],
        outputs=["y", "z"],
        sample_time=1,
        feedthrough=bool(rng.integers(2)),
        delay={} if "control_period" in architecture else {"b": int(rng.integers(3))},
        scalers={"a": {"offset": 3, "scale": 2}, "z": {"offset": -1, "scale": 5}},
        input_range={"a": (0, 5), "b": (-1, 0.5)},
    )
    weights = {name: rng.normal(size=slots.shape) for name, slots in definition.graph().weights.items()}

    def scaled(factor):
        return {name: factor * w for name, w in weights.items()}

    factor = bisect(lambda factor: holds(definition, scaled(factor), "delta_iss"), 0.0, 2.0, steps=6)
    return model_of(definition, scaled(factor))


@pytest.mark.parametrize("architecture", ARCHITECTURES, ids=lambda a: "-".join(map(str, a.values())))
def test_no_search_breaks_the_rate_or_a_gain(architecture):
    rng = np.random.default_rng(0)
    models = [barely_certified(architecture, rng) for _ in range(4)]
    assert all(model.certificate.delta_iss.certified for model in models)
    assert 0.02 < max(closest_approach(model, rng, tries=5, steps=36) for model in models) <= 1


@pytest.mark.parametrize("architecture", ARCHITECTURES, ids=lambda a: "-".join(map(str, a.values())))
def test_the_state_stays_within_the_iss_bound(architecture):
    rng = np.random.default_rng(1)
    model = barely_certified(architecture, rng)
    states = model.simulator.trajectory(np.tile([2.5, -0.25], (500, 1)), np.zeros(model.simulator.nx)).state
    assert 0 < np.abs(states).max() <= model.certificate.iss.offset


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(*[st.floats(-1e12, 1e12)] * 2), min_size=1, max_size=8))
def test_an_interval_product_holds_the_exact_one(pairs):
    row, point = np.array(pairs).T
    box = row[None] @ Box(point, point)
    assert Fraction(box.low[0]) <= sum(Fraction(a) * Fraction(b) for a, b in pairs) <= Fraction(box.high[0])
