"""`steadyplant serve` and the processes that it starts."""

import pytest

from tests.support.api import eventually
from tests.support.site import alive, family

pytestmark = pytest.mark.one_set_up


def test_no_process_outlives_it_when_it_is_killed(site):
    accepted = site.submit(60)
    _, process = site.started(accepted)
    [serve] = site.running("serve")
    everyone = family(serve)
    assert process in everyone

    serve.kill()
    serve.wait(10)
    eventually(lambda: not alive(everyone), seconds=5)
    assert site.events("job handed back", job_id=accepted["job_id"])
    site.mend()
    site.api.post(f"/v1/jobs/{accepted['job_id']}/cancel")


def test_a_second_one_on_the_port_says_so(site):
    second = site.run("serve")
    assert second.returncode == 1
    assert "Choose another --port" in second.stderr
