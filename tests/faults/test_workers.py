"""Workers that die, freeze or are told to stop."""

import os
import signal
import time

import pytest

from tests.support.api import eventually, ok
from tests.support.site import alive, family

LONG = 6
"""Seconds of training that include a checkpoint."""


@pytest.mark.one_set_up
def test_a_killed_worker_s_job_resumes_from_its_checkpoint(site):
    accepted = site.submit(LONG)
    worker, process = site.started(accepted)
    site.logged(accepted, "checkpoint saved")
    reached = site.api.job(accepted)["history"]["fraction"]
    worker.kill()
    killed = time.time()

    eventually(lambda: not alive([process]), seconds=5)
    assert site.logged(accepted, "job resumes from its checkpoint")["time"] - killed < 30
    job = site.succeeds_once(accepted)
    assert job["attempt"] == 2
    assert job["history"]["fraction"][: len(reached)] == reached


@pytest.mark.one_set_up("scaled")
def test_nothing_is_lost_when_everything_is_killed(site):
    finished = site.submit()
    site.succeeds_once(finished)
    file = site.api.get(f"/v1/models/{finished['id']}/file").content
    jobs = [site.submit(1), site.submit(1), site.submit()]
    site.started(jobs[0])
    site.kill_all()
    for server in filter(None, [site.postgres, site.redis]):
        server.kill()
        server.start()

    site.mend()
    interrupted, *_ = map(site.succeeds_once, jobs)
    assert interrupted["attempt"] == 2
    assert site.api.get(f"/v1/models/{finished['id']}/file").content == file


@pytest.mark.one_set_up("scaled")
def test_a_frozen_worker_that_wakes_stores_nothing(site):
    spare = None if site.postgres else site.start("worker")
    accepted = site.submit(3)
    worker, process = site.computing(accepted)
    site.freeze(worker)
    # The job's own process computes on, and must not finish before the job has been given away.
    process.suspend()
    site.started(accepted, attempt=2)

    process.resume()
    site.logged(accepted, "result dropped, as the job is no longer this attempt's")
    worker.resume()
    assert site.succeeds_once(accepted)["attempt"] == 2
    eventually(lambda: len(site.events("job released", job_id=accepted["job_id"])) == 2)
    if spare:
        spare.terminate()
        spare.wait()


@pytest.mark.one_set_up
def test_a_job_that_keeps_killing_its_worker_fails_and_the_queue_moves_on(site):
    poison = site.submit(LONG)
    site.started(poison, attempt=1)[1].kill()
    site.started(poison, attempt=2)[1].kill()
    worker, _ = site.started(poison, attempt=3)
    behind = site.submit()
    worker.kill()

    job = site.api.wait(poison)
    assert (job["status"], job["attempt"]) == ("failed", 3)
    assert "tried 3 times" in job["error"]
    assert ok(site.api.get(f"/v1/models/{poison['id']}"))["error"] == job["error"]
    site.succeeds_once(behind)


def test_a_signal_to_stop_hands_the_job_back_and_leaves_no_process(site):
    accepted = site.submit(1)
    worker, process = site.started(accepted)
    process.suspend()
    [stopped] = [root for root in site.processes if worker in family(root)]
    everyone = family(stopped)
    stopped.send_signal(signal.SIGTERM if site.postgres else signal.SIGINT)

    assert stopped.wait(10) == (0 if site.postgres else 128 + signal.SIGINT)
    eventually(lambda: not alive(everyone), seconds=5)
    assert site.events("job handed back", job_id=accepted["job_id"])
    site.mend()
    assert site.succeeds_once(accepted)["attempt"] == 2
    assert not site.events("job queued again", job_id=accepted["job_id"])


@pytest.mark.one_set_up("scaled")
def test_two_workers_on_one_machine_train_at_once_on_half_the_cores_each(site):
    eventually(lambda: ok(site.api.get("/readyz"))["workers"] == 2)
    jobs = [site.submit(60) for _ in range(2)]
    lines = [site.logged(accepted, "job started") for accepted in jobs]
    for accepted in jobs:
        assert ok(site.api.post(f"/v1/jobs/{accepted['job_id']}/cancel"))["status"] == "cancelled"
    assert lines[0]["worker_pid"] != lines[1]["worker_pid"]
    assert all(line["threads"] <= max(1, os.cpu_count() // 2) for line in lines)
