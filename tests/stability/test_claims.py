"""No run of a certified model breaks its certificate: random weights of every family, near their limit."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadyplant.models.certify import holds
from steadyplant.models.definition import Definition
from steadyplant.stability.intervals import Box
from steadyplant.stability.search import bisect
from tests.export.specimens import model_of, specimen
from tests.models.claims import closest_approach, closest_on_outputs

SECTIONS = [
    {"output": 0, "input": 0, "lag": 2, "curved": True},
    {"output": 0, "input": 1, "lag": 0},
    {"output": 0, "input": 1, "lag": 3},
    {"output": 1, "input": 0, "lag": 1},
]
ARCHITECTURES = [
    {"family": "process", "sections": SECTIONS, "curved_outputs": [1]},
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


def barely_certified(architecture, rng, share=1.0):
    """Random weights, scaled to this share of the most that the checker accepts."""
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
        if architecture["family"] != "process":
            return {name: factor * w for name, w in weights.items()}
        ends = {
            name: np.abs(w) * (-1 if "low" in name else 1)
            for name, w in weights.items()
            if "low" in name or "high" in name
        }
        return (
            weights
            | ends
            | {
                "damping": np.array([1, 0.3, 0.5, 0.4]),
                "stiffness": 0.6 * np.abs(np.tanh(weights["stiffness"])),
            }
        )

    factor = bisect(lambda factor: holds(definition, scaled(factor), "delta_iss"), 0.0, 2.0, steps=6)
    return model_of(definition, scaled(share * factor))


def label(architecture):
    return "-".join(str(size) for name, size in architecture.items() if name != "sections")


@pytest.mark.parametrize("architecture", ARCHITECTURES, ids=label)
def test_no_search_breaks_a_claim(architecture):
    rng = np.random.default_rng(0)
    models = [barely_certified(architecture, rng, share) for share in (1.0, 0.7)]
    assert all(model.certificate.delta_iss.certified for model in models)
    assert 0.02 < max(closest_approach(model, rng, tries=5, steps=36) for model in models) <= 1
    assert max(closest_on_outputs(models[1], rng).values()) <= 1
    for model in models:
        run = model.simulator.trajectory(np.tile([2.5, -0.25], (500, 1)), np.zeros(model.simulator.nx))
        assert 0 < np.abs(run.state).max() <= model.certificate.iss.offset


@pytest.mark.parametrize("figure", ["gain", "l2_gain", "steady_gain", "settling_samples"])
def test_the_search_finds_a_figure_that_is_stated_too_low(figure):
    model = barely_certified(ARCHITECTURES[1], np.random.default_rng(0), share=0.9)
    claim = model.certificate.delta_iss
    if figure == "settling_samples":
        lowered = int(0.7 * claim.settling_samples)
    else:
        lowered = {
            y: {u: 0.8 * np.array(x) for u, x in row.items()} for y, row in getattr(claim, figure).items()
        }
    planted = model.certificate.model_copy(update={"delta_iss": claim.model_copy(update={figure: lowered})})
    assert closest_on_outputs(replace(model, certificate=planted), np.random.default_rng(0))[figure] > 1


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(*[st.floats(-1e12, 1e12)] * 2), min_size=1, max_size=8))
def test_an_interval_product_holds_the_exact_one(pairs):
    row, point = np.array(pairs).T
    box = row[None] @ Box(point, point)
    assert Fraction(box.low[0]) <= sum(Fraction(a) * Fraction(b) for a, b in pairs) <= Fraction(box.high[0])


@pytest.mark.parametrize("family", ["process", "ssm", "network"])
def test_the_figures_hold_behind_dead_times_and_active_constraints(family):
    shares = closest_on_outputs(specimen(family, "dressed"), np.random.default_rng(0), tries=2)
    assert 0.5 < max(shares.values()) <= 1 + 1e-6
