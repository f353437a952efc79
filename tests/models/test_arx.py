"""The shrunk ARX fit: exact where the log settles it, and modest where it does not."""

import numpy as np
import pytest
from scipy.signal import lfilter

from steadyplant.base.record import Record
from steadyplant.families.arx import Arx, least_squares, regression, side_by_side


def record_of(u, y):
    return Record(np.arange(len(u)), u, y[:, None])


def steady_gains(arx):
    return arx.b.sum(axis=0)[0] / (1 - arx.a.sum())


@pytest.mark.parametrize("seed", range(5))
def test_a_log_without_noise_gives_the_plant_despite_spare_lags(seed):
    rng = np.random.default_rng(seed)
    u, numerator = rng.normal(size=(300, 1)), [0, *rng.normal(size=3)]
    denominator = np.poly(rng.uniform(-0.5, 0.95, 3))
    arx = Arx.fit([record_of(u, lfilter(numerator, denominator, u[:, 0]) + 2)], 12, feedthrough=False)
    pulse = np.eye(50)[0]
    response = lfilter(arx.b[:, 0, 0], np.r_[1, -arx.a[:, 0, 0]], pulse)
    np.testing.assert_allclose(response, lfilter(numerator, denominator, pulse), atol=1e-3)
    assert arx.c[0] / (1 - arx.a.sum()) == pytest.approx(2, abs=1e-3)


def test_inputs_that_explain_nothing_get_far_less_gain_than_by_least_squares():
    shrunk, plain = [], []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        u = lfilter([0.3], [1, -0.95], rng.normal(size=(250, 5)), axis=0)
        records = [record_of(u, lfilter([0, 0.2], [1, -0.8], u[:, 0]) + rng.normal(0, 0.2, 250))]
        shrunk.append(steady_gains(Arx.fit(records, 8, feedthrough=True)))
        y, past, inputs = regression(records, 8, 8)
        w = least_squares(side_by_side(past, inputs), y[:, 0])
        plain.append(w[8:-1].reshape(9, 5).sum(axis=0) / (1 - w[:8].sum()))
    assert np.mean(shrunk, axis=0)[0] == pytest.approx(1, abs=0.05)
    assert np.abs(shrunk)[:, 1:].mean() < 0.7 * np.abs(plain)[:, 1:].mean()
