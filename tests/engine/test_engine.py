"""The compiled kernels against the float64 reference, on random graphs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadyplant.engine import Graph, Simulator, Windows, concatenate, reference, sigmoid

seeded = settings(max_examples=40, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32)


def random_graph(rng):
    """Every kind of operation, at sizes on both sides of a tile, with repeated and shuffled operands."""
    graph = Graph()
    x = graph.state(int(rng.integers(1, 20)))
    pool = concatenate([graph.input(int(rng.integers(1, 5))), x])

    def some(count):
        return pool[rng.integers(len(pool), size=count)]

    def affine(name, rows):
        sources = some(int(rng.integers(1, 30)))
        return graph.weight(f"W{name}", rows, len(sources)) @ sources + graph.weight(f"b{name}", rows)

    for index in range(int(rng.integers(1, 8))):
        n = int(rng.integers(1, 30))
        a, b = some(n), some(n)
        choices = [
            lambda a=a, b=b: a + b - 0.3,
            lambda a=a, b=b: np.tanh(a * b),
            lambda a=a, b=b: a / (1.5 + b * b),
            lambda a=a, b=b: np.maximum(a, b + 0.01),
            lambda a=a, b=b: np.exp(-a * a) * graph.weight(f"d{len(a)}", len(a)),
            lambda a=a, b=b: sigmoid(a[:, None] * b[:3]).sum(1),
        ]
        pool = concatenate([pool, sigmoid(affine(index, n)), choices[rng.integers(len(choices))]()])
    graph.update(x, np.tanh(affine("x", len(x))))
    graph.output(concatenate([affine("y", int(rng.integers(1, 4))), some(2)]))
    weights = {name: rng.normal(0, 0.7 / np.sqrt(s.shape[-1]), s.shape) for name, s in graph.weights.items()}
    return graph, weights


def case(seed, sequences, steps):
    rng = np.random.default_rng(seed)
    graph, weights = random_graph(rng)
    simulator = Simulator.of(graph, weights)
    inputs, states = (
        rng.normal(size=(sequences, steps, simulator.nu)),
        rng.normal(size=(sequences, simulator.nx)),
    )
    return rng, graph, weights, simulator, inputs, states


def expected(graph, weights, inputs, states):
    runs = [reference.simulate(graph, weights, u, x) for u, x in zip(inputs, states, strict=True)]
    return np.array([y for y, _ in runs]), np.array([x for _, x in runs])


def slope(function, step=1e-6):
    return (function(step) - function(-step)) / (2 * step)


@seeded
@given(seeds, st.integers(1, 35), st.integers(1, 20), st.integers(1, 3))
def test_values_match_the_reference(seed, sequences, steps, threads):
    _, graph, weights, simulator, inputs, states = case(seed, sequences, steps)
    outputs, final = expected(graph, weights, inputs, states)
    batch, single = simulator.run_batch(inputs, states, threads), simulator.trajectory(inputs[0], states[0])
    np.testing.assert_allclose(batch.outputs, outputs, atol=1e-4, rtol=1e-4)
    np.testing.assert_allclose(batch.state, final, atol=1e-4)
    np.testing.assert_allclose(single.outputs, outputs[0], atol=1e-12)
    np.testing.assert_allclose(single.state[[0, -1]], [states[0], final[0]], atol=1e-12)


@seeded
@given(seeds, st.integers(1, 19), st.integers(1, 35))
def test_both_modes_of_differentiation_match_differences_of_the_reference(seed, sequences, steps):
    rng, graph, weights, simulator, inputs, states = case(seed, sequences, steps)
    dw = {name: rng.normal(size=w.shape) for name, w in weights.items()}
    du, dx = rng.normal(size=inputs.shape), rng.normal(size=states.shape)
    by_output, by_state = rng.normal(size=(sequences, steps, simulator.ny)), rng.normal(size=states.shape)

    def moved(h):
        y, x = expected(
            graph, {k: w + h * dw[k] for k, w in weights.items()}, inputs + h * du, states + h * dx
        )
        return (by_output * y).sum(axis=(1, 2)) + (by_state * x).sum(axis=1)

    truth = slope(moved, 1e-7)
    gradient = simulator.gradient(inputs, states, by_output, by_state)
    terms = np.r_[
        np.concatenate([(gradient.coefficients[graph.weights[k]] * dw[k]).ravel() for k in dw]),
        (gradient.inputs * du).ravel(),
        (gradient.state * dx).ravel(),
    ]
    assert abs(terms.sum() - truth.sum()) < 2e-5 * np.abs(terms).sum()

    slots = np.concatenate([graph.weights[k].ravel() for k in dw])
    last = np.eye(len(slots) + 1)[-1]
    _, (dy, d_final) = simulator.tangents(
        inputs[0], states[0], dx[0][:, None] * last, du[0][..., None] * last, slots
    )
    direction = np.concatenate([*(d.ravel() for d in dw.values()), [1.0]])
    found = (by_output[0] * (dy @ direction)).sum() + by_state[0] @ d_final @ direction
    assert found == pytest.approx(truth[0], rel=1e-5, abs=1e-5)


@seeded
@given(seeds, st.integers(1, 35), st.integers(2, 40))
def test_errors_leave_out_the_washout_and_what_is_not_measured(seed, sequences, steps):
    rng, _, _, simulator, inputs, states = case(seed, sequences, steps)
    targets = rng.normal(size=(sequences, steps, simulator.ny))
    targets[rng.random(targets.shape) < 0.3] = np.nan
    washout, emphasis, first = steps // 3, rng.uniform(0.5, 2, simulator.ny), steps * np.arange(sequences)
    tables = (table.reshape(sequences * steps, -1).astype(np.float32) for table in (inputs, targets))
    windows = Windows(*tables, first, first + steps - 1, steps, washout)
    errors = simulator.errors(windows, states, emphasis)

    residuals = simulator.run_batch(inputs, states).outputs - targets
    residuals[:, :washout] = np.nan
    np.testing.assert_allclose(errors.squares, np.nansum(residuals**2, axis=(0, 1)), rtol=1e-4)
    np.testing.assert_array_equal(errors.counts, np.isfinite(residuals).sum(axis=(0, 1)))
    gradient = simulator.gradient(inputs, states, emphasis * np.nan_to_num(residuals)).coefficients
    np.testing.assert_allclose(errors.coefficients, gradient, atol=1e-4 * np.abs(gradient).max())
    np.testing.assert_array_equal(
        simulator.errors(windows, states, emphasis, threads=2).coefficients, errors.coefficients
    )


def test_activations_are_exact_to_rounding_and_pass_nan_on():
    graph = Graph()
    u = graph.input(1)
    graph.output(concatenate([np.tanh(u), sigmoid(u)]))
    x = np.r_[-1e30, -np.geomspace(1e-12, 30, 300), 0, np.geomspace(1e-12, 30, 300), 1e30][:, None]
    simulator, exact = Simulator.of(graph, {}), np.hstack([np.tanh(x), sigmoid(x)])
    np.testing.assert_allclose(simulator.run(x, np.empty(0)).outputs, exact, rtol=1e-14, atol=1e-30)
    np.testing.assert_allclose(
        simulator.run_batch(x[None], np.empty((1, 0))).outputs[0], exact, rtol=3e-6, atol=1e-30
    )
    assert np.isnan(simulator.run(np.full((1, 1), np.nan), np.empty(0)).outputs).all()


@pytest.mark.parametrize("density", [0.0, 0.05, 1.0])
@pytest.mark.parametrize("units", [33, 70])
def test_a_large_map_gives_the_same_whether_or_not_its_zeros_are_skipped(units, density):
    rng, graph = np.random.default_rng(0), Graph()
    x = graph.state(units)
    graph.update(
        x, np.tanh(graph.weight("U", units, units) @ x + graph.weight("W", units, 1) @ graph.input(1))
    )
    graph.output(x)
    U = rng.normal(0, 0.1, (units, units)) * (rng.random((units, units)) < density)
    weights = {"U": U, "W": rng.normal(size=(units, 1))}
    simulator, u, start = (
        Simulator.of(graph, weights),
        rng.normal(size=(16, 20, 1)),
        rng.normal(size=(16, units)),
    )
    outputs, _ = expected(graph, weights, u, start)
    np.testing.assert_allclose(simulator.run(u[0], start[0]).outputs, outputs[0], atol=1e-12)
    np.testing.assert_allclose(simulator.run_batch(u, start).outputs, outputs, atol=1e-5)
    slopes = 1 - outputs[0, 1] ** 2
    np.testing.assert_allclose(simulator.linearize(u[0, 0], start[0])[0], slopes[:, None] * U, atol=1e-12)


@pytest.mark.parametrize("tape", [0, 9000])
@pytest.mark.parametrize("seed", range(4))
def test_steps_that_are_run_again_give_the_gradient_of_steps_that_were_taped(monkeypatch, seed, tape):
    rng, _, _, simulator, inputs, states = case(seed, 17, 150)
    d_outputs = rng.normal(size=(17, 150, simulator.ny))
    taped = simulator.gradient(inputs, states, d_outputs)
    monkeypatch.setattr("steadyplant.engine.simulator._TAPE_VECTORS", tape)
    for found, wanted in zip(simulator.gradient(inputs, states, d_outputs), taped, strict=True):
        np.testing.assert_array_equal(found, wanted)


def test_threads_share_a_simulator():
    _, _, _, simulator, inputs, states = case(1, 20, 200)
    alone = simulator.run_batch(inputs, states).outputs
    with ThreadPoolExecutor(4) as pool:
        for run in pool.map(lambda _: simulator.run_batch(inputs, states, threads=2), range(12)):
            np.testing.assert_array_equal(run.outputs, alone)


def test_wrong_shapes_never_reach_a_kernel():
    _, _, _, simulator, inputs, states = case(2, 3, 5)
    with pytest.raises(ValueError, match="expected"):
        simulator.run(inputs[0], np.zeros(simulator.nx + 1))
    with pytest.raises(ValueError, match="expected"):
        simulator.run_batch(inputs, states[:2])
    with pytest.raises(ValueError, match="expected"):
        simulator.tangents(inputs[0], states[0], np.ones((simulator.nx + 1, 2)))


@pytest.mark.parametrize("terms", [5, 500])
def test_sums_by_group(terms):
    rng, graph = np.random.default_rng(0), Graph()
    groups, u = rng.integers(1, 6, terms), rng.normal(size=terms)
    graph.output(graph.input(terms).sum_by(groups.tolist(), 7))
    np.testing.assert_allclose(Simulator.of(graph, {}).evaluate(u)[0], np.bincount(groups, u, 7))


@seeded
@given(seeds)
def test_the_sparse_jacobians_are_the_dense_ones(seed):
    *_, simulator, inputs, states = case(seed, 1, 1)
    point = inputs[0, 0], states[0]
    for found, dense in zip(simulator.linearize_sparse(*point), simulator.linearize(*point), strict=True):
        np.testing.assert_allclose(found.toarray(), dense, atol=1e-12)


def test_long_delay_lines_are_linearised_in_proportion_to_their_length():
    graph, length = Graph(), 100_000
    u, line = graph.input(1), graph.state(length)
    graph.update(line, concatenate([2 * u, line[:-1]]))
    graph.output(line[-1:])
    A, B, C, D = Simulator.of(graph, {}).linearize_sparse(np.ones(1), np.zeros(length))
    assert (A.nnz, A.diagonal(-1).min(), B[0, 0], C[0, length - 1], D.nnz) == (length - 1, 1, 2, 1, 0)
