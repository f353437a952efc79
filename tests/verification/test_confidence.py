"""The counts are exact, and the confidence that they promise holds."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from steadyplant.verification import ReachableSetSpec, reachable, verify
from steadyplant.verification.counts import epsilon_supported, paper_scenarios, scenarios_needed
from steadyplant.verification.search import Found
from steadyplant.verification.wording import chance
from tests.verification.models import echo


@pytest.mark.parametrize(
    ("epsilon", "beta", "paper", "exact"),
    [(0.05, 1e-3, 317, [135, 181, 257, 387, 831]), (0.01, 1e-6, 2964, [1375, 1661, 2126, 2906, 5468])],
)
def test_known_counts(epsilon, beta, paper, exact):
    assert paper_scenarios(epsilon, beta) == paper
    assert [scenarios_needed(epsilon, beta, d) for d in (1, 2, 4, 8, 24)] == exact


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(3, 47), st.integers(1, 12), st.integers(1, 10))
def test_the_count_is_the_least_that_will_do(percent, digits, d):
    epsilon, beta = Fraction(percent, 101), Fraction(1, 10**digits)

    def failure(S):
        return sum(math.comb(S, i) * epsilon**i * (1 - epsilon) ** (S - i) for i in range(d))

    S = scenarios_needed(float(epsilon), float(beta), d)
    assert failure(S) <= beta < failure(S - 1)
    assert epsilon_supported(S, float(beta), d) <= epsilon < epsilon_supported(S - 1, float(beta), d)


def test_stated_probabilities_round_up():
    assert [chance(p) for p in (0.01, 0.087989, 0.012301, 1e-6, 0.1 + 0.2)] == [
        "0.01",
        "0.088",
        "0.0124",
        "1e-06",
        "0.3",
    ]


def chance_of_leaving(result):
    """For an echo of noise: after the zero at the start, its outputs are 3 points uniform in a square."""
    if result.spec.template == "ellipsoid":
        grid = np.stack(np.meshgrid(*[np.linspace(-0.995, 0.995, 200)] * 2), axis=-1)
        fitted = result.scaled_set
        z = (grid - list(fitted.center.values())) / list(fitted.semi_axes.values())
        share = np.mean(np.sum(z @ np.linalg.inv(fitted.correlation) * z, axis=-1) <= fitted.scale**2)
    else:
        share = np.prod([(min(high, 1) - max(low, -1)) / 2 for low, high in result.bounds.values()])
    return 1 - share**3


def no_search(experiment, swept, threads, progress):
    """The bounds owe nothing to the search, and it would take most of the time."""
    return [Found(experiment.draw(swept.tally.holders[[side]]), -np.inf) for side in range(4)]


@pytest.mark.parametrize("template", ["free_box", "box", "ellipsoid"])
def test_the_promised_confidence_holds_and_is_not_wasted(template, monkeypatch):
    """Failures must be as frequent as the theorem says: with a wrong count or shared draws they are not."""
    monkeypatch.setattr("steadyplant.verification.sampling.search", no_search)
    monkeypatch.setattr("steadyplant.verification.templates._PILOT_SCENARIOS", 8)
    epsilon, beta, trials = 0.15, 0.3, 80
    common = {
        "epsilon": epsilon,
        "beta": beta,
        "horizon": 4,
        "signal": {"kind": "noise"},
        "template": template,
        "initial_state": {"state": [0, 0]},
    }
    results = [
        reachable.reachable_set(echo(), ReachableSetSpec(seed=seed, **common), None, 1, lambda *_: None)
        for seed in range(trials)
    ]
    failures = sum(chance_of_leaving(result) > epsilon for result in results)
    expected = binom.cdf(results[0].free_parameters - 1, results[0].scenarios, epsilon)
    assert expected <= beta
    fewest, most = binom.interval(0.999, trials, expected)
    assert fewest <= failures <= most


def test_more_scenarios_give_a_smaller_epsilon():
    result = verify(echo(), ReachableSetSpec(horizon=4, template="box", beta=0.01, scenarios=5000))
    assert result.scenarios == 5000
    assert result.epsilon == pytest.approx(1 - 0.01 ** (1 / 5000))
