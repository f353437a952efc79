from contextlib import ExitStack
from functools import cache

import pytest

from tests.support.cluster import cluster


@pytest.fixture(scope="session")
def clusters(tmp_path_factory):
    with ExitStack() as stack:
        yield cache(lambda set_up: stack.enter_context(cluster(set_up, tmp_path_factory.mktemp(set_up))))


@pytest.fixture
def site(clusters, set_up):
    """The site that the last test left, with what it killed started again."""
    site = clusters(set_up)
    site.mend()
    return site
