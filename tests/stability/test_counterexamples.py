"""Weights that pass some printed test of stability, and whose runs still do not converge."""

from functools import partial

import numpy as np
import pytest

from tests.stability.cells import condition, esn, gru, lstm

CASES = {
    "A.2 with its printed sign": (partial(esn, [[0.9]], Wy=1.0, Wout1=0.9), 0, [0.5, 0], [-0.5, 0]),
    "a spectral radius below 1": (partial(esn, [[-2, -0.5], [3.5, 0.5]]), 0, [1, 0, 0], [0, 0, 0]),
    "A.3": (partial(lstm, Wc=2, Ui=12, bi=-5, bo=3), 1, [0, 0], [1.5, 0.9]),
    "A.5": (partial(gru, Wr=0.3, Ur=0.99, Uf=20, bf=-10), 1, [0], [0.9]),
    "A.6 on PyTorch's cell": (partial(gru, reset="after", Ur=0.1, Uf=4, bh=4, br=-2), 0, [0.5], [-0.5]),
    "A.6 outside its range": (partial(gru, reach=6, Ur=1.5, Wf=0.5), 6, [0.5], [-0.5]),
    "A.6 with the largest entry as the norm": (partial(gru, units=2, Ur=0.9, bf=2), 0, [0.5] * 2, [-0.5] * 2),
}


@pytest.mark.parametrize("name", CASES)
def test_it_does_not_converge_and_is_refused(name):
    build, level, *starts = CASES[name]
    model = build()
    a, b = (model.simulate({"u": [level] * 5000}, start).state for start in starts)
    assert np.abs(np.subtract(a, b)).max() > 0.4
    claim = model.certificate.delta_iss
    assert not claim.certified
    assert claim.rate is None and claim.gain is None
    assert "do not hold" in claim.reason


@pytest.mark.parametrize("name", ["A.3", "A.5"])
def test_a_condition_for_iss_gives_no_more_than_iss(name):
    model = CASES[name][0]()
    assert condition(model, name).holds
    assert (model.certificate.iss.certified, model.certificate.iss.condition) == (True, name)


def test_the_range_decides():
    model = gru(reach=1, Ur=1.5, Wf=0.5)
    assert model.certificate.delta_iss.certified
    assert model.simulate({"u": [1.0]}).within_certificate
    assert not model.simulate({"u": [6.0]}).within_certificate
    assert not model.simulate({"u": [1.0]}, state=[1.5]).within_certificate
