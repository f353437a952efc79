import pytest

import steadyplant as sp
from steadyplant.plants import QUADRUPLE_TANK, make_log


@pytest.fixture(scope="session")
def log():
    return make_log(QUADRUPLE_TANK, steps=900, noise=0.003).drop("run")


@pytest.fixture(scope="session")
def fitted(log):
    return sp.fit(log, ["qa", "qb"], ["h1", "h2"], architecture={"family": "linear", "order": 4})
