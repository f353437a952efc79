"""Drawn signals have the stated distribution, and the search keeps to each class."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare, kstest

from steadyplant.verification import kernels
from steadyplant.verification.sources import Held, RateLimited, Sines, Uniform

quick = settings(max_examples=40, derandomize=True, deadline=None)


def keys(scenarios, width=2, seed=0):
    return kernels.keys(seed, 0, width, np.arange(scenarios))


def holds(signal):
    """Of every level but the last, which the horizon cuts short."""
    return np.diff(np.flatnonzero(np.r_[True, np.diff(signal) != 0]))


def far_target(seed, steps, size):
    return (size * np.random.default_rng(seed).normal(size=(steps, 2, 3))).astype(np.float32)


def test_steps_have_uniform_levels_and_holds_with_both_ends():
    levels = Held((3, 7)).draw(keys(2000), 60)
    first_holds = [holds(signal)[0] for signal in levels[:, 0].T]
    assert set(first_holds) == {3, 4, 5, 6, 7}
    assert chisquare(np.bincount(first_holds)[3:]).pvalue > 1e-3
    assert kstest(levels[[0, 20, 59]].ravel(), "uniform", (-1, 2)).pvalue > 1e-3


def test_samples_inputs_scenarios_and_seeds_are_uncorrelated():
    noise, reseeded = (Uniform().draw(keys(20_000, seed=seed), 2) for seed in (0, 1))
    series = [noise[0, 0], noise[1, 0], noise[0, 1], np.roll(noise[0, 0], 1), reseeded[0, 0]]
    assert np.abs(np.corrcoef(series) - np.eye(5)).max() < 0.03


def test_the_generator_is_splitmix64():
    """Stored verifications replay only while the numbers stay the same."""
    first_from_zero = np.array(0xE220A8397B1DCDAF >> 32, np.uint32).view(np.int32)
    assert kernels.noise(np.zeros(1, np.uint64), 1)[0, 0] == np.float32(first_from_zero / 2**31)


@pytest.mark.parametrize("source", [Uniform(), Held((2, 9)), RateLimited((2, 9), np.array([0.1, 0.3]))])
def test_a_scenario_does_not_depend_on_its_batch(source):
    alone = source.draw(kernels.keys(0, 0, 2, np.array([17])), 40)
    np.testing.assert_array_equal(alone[..., 0], source.draw(keys(30), 40)[..., 17])


@quick
@given(
    st.integers(0, 99),
    st.integers(1, 150),
    st.integers(1, 20),
    st.integers(0, 100),
    st.sampled_from([1, 1e4]),
)
def test_nearest_steps_keep_their_holds(seed, steps, shortest, extra, size):
    source = Held((shortest, shortest + extra))
    nearest = source.nearest(far_target(seed, steps, size))
    assert np.abs(nearest).max() <= 1
    for signal in nearest.reshape(steps, -1).T:
        # Equal levels in a row look like one long hold.
        assert all(-(-hold // (shortest + extra)) <= hold // shortest for hold in holds(signal))


def test_steps_are_their_own_nearest():
    source = Held((3, 20))
    drawn = source.draw(keys(8), 100)
    np.testing.assert_allclose(source.nearest(drawn), drawn, atol=1e-6)


@quick
@given(st.integers(0, 99), st.integers(2, 100), st.floats(1e-6, 5), st.sampled_from([1, 1e4]))
def test_ramps_keep_their_rates(seed, steps, rate, size):
    rates = np.array([rate, rate / 3])
    source = RateLimited((1, 9), rates)
    for levels in (source.draw(keys(3, seed=seed), steps), source.nearest(far_target(seed, steps, size))):
        assert np.abs(levels).max() <= 1
        assert (np.abs(np.diff(levels.astype(float), axis=0)) <= rates[:, None]).all()


def test_multisines_fill_the_range_with_their_own_tones_only():
    source = Sines(np.array([10.0, 25.0]), 100)
    for levels in (source.draw(keys(3), 100), source.nearest(far_target(0, 100, 1e4))):
        np.testing.assert_allclose(np.abs(levels).max(axis=0), 1, atol=0.05)
        assert np.abs(np.delete(np.fft.rfft(levels, axis=0), [4, 10], axis=0)).max() < 1e-3
