"""How many scenarios a guarantee needs.

Fit a convex set with d free numbers to S independent scenarios. A new scenario leaves it with a
probability above epsilon in at most this share of all such fits (Campi and Garatti, 2008):

    beta = sum over i < d of binom(S, i) epsilon^i (1 - epsilon)^(S - i)
"""

import math
from bisect import bisect_left


def scenarios_needed(epsilon: float, beta: float, free_parameters: int) -> int:
    """The least S. With one free number it is ln(beta) / ln(1 - epsilon), rounded up."""
    from scipy.special import betaincc

    d = free_parameters
    return bisect_left(range(2**62), True, lo=d, key=lambda S: betaincc(d, S - d + 1, epsilon) <= beta)


def epsilon_supported(scenarios: int, beta: float, free_parameters: int) -> float:
    """The least epsilon. With one free number it is 1 - beta^(1 / S)."""
    from scipy.special import betainccinv

    return float(betainccinv(free_parameters, scenarios - free_parameters + 1, beta))


def paper_scenarios(epsilon: float, beta: float) -> int:
    """The count of Bonassi et al., section 5.1. It is about twice what one free number needs."""
    return math.ceil(2 / epsilon * (math.log(1 / beta) + 1))
