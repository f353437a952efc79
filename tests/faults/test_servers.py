"""A broker or a store that goes away, forgets, or repeats itself."""

import subprocess
import sys
import time

import pytest
from kombu import Connection

from tests.support.api import ok, refused
from tests.support.cluster import LEASE_SECONDS

scaled_only = pytest.mark.one_set_up("scaled")


@scaled_only
def test_jobs_run_while_the_broker_is_down_and_after_it_has_forgotten_them(site):
    site.redis.kill()
    try:
        assert "broker" in refused(site.api.get("/readyz"), 503)
        assert site.succeeds_once(site.submit())["attempt"] == 1
    finally:
        site.redis.start()
    assert site.succeeds_once(site.submit())["attempt"] == 1
    ok(site.api.get("/readyz"))


@scaled_only
def test_a_message_delivered_twice_runs_the_job_once(site):
    accepted = site.submit(1)
    announce = "from steadyplant_app.jobs.broker import *; announce(Lane.LONG); announce(Lane.LONG)"
    subprocess.run([sys.executable, "-c", announce], env=site.environment(), check=True)
    assert site.succeeds_once(accepted)["attempt"] == 1


@scaled_only
def test_a_job_longer_than_the_visibility_timeout_runs_once(site):
    accepted = site.submit(2)
    _, process = site.computing(accepted)
    process.suspend()

    # Any client of the broker sends again what has gone unacknowledged for its own timeout.
    options = {"global_keyprefix": "steadyplant:", "visibility_timeout": 0}
    with Connection(site.redis.url, transport_options=options) as connection:
        connection.default_channel.qos.restore_visible(interval=1)
    # It also outlasts the lease, which only silence ends.
    time.sleep(LEASE_SECONDS + 1)
    process.resume()
    assert site.succeeds_once(accepted)["attempt"] == 1


@scaled_only
def test_a_result_waits_for_postgresql_to_restart(site):
    accepted = site.submit(3)
    site.computing(accepted)
    site.postgres.kill()
    try:
        assert "store" in refused(site.api.get("/readyz"), 503)
        assert "store" in refused(site.api.get("/v1/models"), 503)
        ok(site.api.get("/healthz"))
        site.logged(accepted, "the store did not take the result")
    finally:
        site.postgres.start()
    assert site.succeeds_once(accepted)["attempt"] == 1
