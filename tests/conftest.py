"""Fixtures for tests that go through HTTP. Each such test runs on both set-ups, unless marked `one_set_up`.

`embedded` is `steadyplant serve`; `scaled` is an API and a worker on PostgreSQL and Redis. A test shares its
service with all others, so it deletes only what it made, and leaves no job running.
"""

import signal
from contextlib import ExitStack
from functools import cache

import pytest

pytest.register_assert_rewrite("tests.support")

SET_UPS = ("embedded", "scaled")


def pytest_configure(config):
    # A run that is terminated stops its servers and drops its databases, as one that is interrupted does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    config.addinivalue_line("markers", "one_set_up(name='embedded'): run only there")


def pytest_generate_tests(metafunc):
    if "set_up" in metafunc.fixturenames:
        only = metafunc.definition.get_closest_marker("one_set_up")
        names = (only.args or ["embedded"]) if only else SET_UPS
        # Under xdist the tests of a group go to one process, so each service starts once.
        group = "api" if "service" in metafunc.fixturenames else metafunc.definition.path.parent.name
        cases = [pytest.param(name, marks=pytest.mark.xdist_group(f"{group}-{name}")) for name in names]
        metafunc.parametrize("set_up", cases, scope="module")


@pytest.fixture(scope="session")
def services(tmp_path_factory):
    from tests.support.live import live_service

    with ExitStack() as stack:
        yield cache(lambda set_up: stack.enter_context(live_service(set_up, tmp_path_factory.mktemp(set_up))))


@pytest.fixture(scope="module")
def service(services, set_up):
    """The running service: its `url`, its log's `events(...)`, and `run(...)` for a command on its store."""
    return services(set_up)


@pytest.fixture(scope="module")
def api(service):
    """A `tests.support.api.Api` for the service."""
    return service.api


@pytest.fixture(scope="module")
def dataset(service):
    """The summary of a log of the quadruple tank: qa, qb -> h1, h2, every 15 s."""
    return service.dataset


@pytest.fixture(scope="module")
def model(service):
    """A certified GRU of that dataset, as GET /v1/models/{id} shows it."""
    return service.model
