"""A REN is certified whatever its parameters, and only while its weights deserve it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadyplant.families.recipe import Goal, Survey
from steadyplant.families.ren import FAMILY, Ren
from steadyplant.models.certify import holds
from steadyplant.models.definition import Definition
from steadyplant.stability.intervals import Box


def definition_of(order, neurons):
    return Definition(
        architecture=Ren(order=order, neurons=neurons),
        inputs=["u"],
        outputs=["y"],
        sample_time=1,
        feedthrough=True,
        input_range={"u": (-1, 1)},
    )


@settings(max_examples=25)
@given(st.integers(1, 5), st.integers(1, 6), st.floats(0.05, 3), st.integers(0, 1000))
def test_any_parameters_give_certified_weights(order, neurons, size, seed):
    rng, definition = np.random.default_rng(seed), definition_of(order, neurons)
    recipe = FAMILY.recipe(
        definition.architecture, definition.ports, Goal("delta_iss", Box.around_zero(1, 1.0))
    )
    start = recipe.parameters(recipe.initial([], Survey(100, 20, np.empty(0)), rng))
    weights = recipe.parametrise({name: rng.normal(0, size, p.shape) for name, p in start.items()}).weights
    assert holds(definition, weights, "delta_iss")


@pytest.mark.parametrize(("through", "certified"), [(0.9, True), (1.1, False)])
def test_the_loop_through_a_chain_of_neurons_counts(through, certified):
    """x+ = x / 2 + tanh(through tanh(x)) / 2 has three equilibria once `through` exceeds 1."""
    definition = definition_of(1, 2)
    weights = {name: np.zeros(slots.shape) for name, slots in definition.graph().weights.items()}
    loop = {"A": [[0.5]], "B1": [[0, 0.5]], "C1": [[1], [0]], "D11": [[0, 0], [through, 0]], "C2": [[1]]}
    weights |= {name: np.array(w, float) for name, w in loop.items()}
    assert holds(definition, weights, "delta_iss") == certified
