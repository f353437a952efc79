"""Jobs in new interpreters, as on Windows and macOS, in a folder that is full of the user's own scripts."""

import pytest

from tests.support.api import eventually, ok
from tests.support.cluster import Cluster
from tests.support.site import alive, family

SCRIPTS = ("app", "worker", "cli", "migrations", "steadyplant", "random", "signal", "celeryconfig")


@pytest.mark.xdist_group("spawn")
def test_a_job_runs_or_is_cancelled_and_no_script_of_the_user_s_runs(tmp_path):
    for name in SCRIPTS:
        (tmp_path / f"{name}.py").write_text(f"open('ran-{name}', 'w').close()")
    with Cluster(tmp_path, start_method="spawn", lease_seconds=15) as site:
        serve = site.start("serve")
        site.wait_until_ready()
        cancelled, accepted = site.submit(60), site.submit()
        _, process = site.started(cancelled)
        assert "spawn_main" in " ".join(process.cmdline())
        ok(site.api.post(f"/v1/jobs/{cancelled['job_id']}/cancel"))
        eventually(lambda: not alive([process]), seconds=5)
        site.succeeds_once(accepted)

        everyone = family(serve)
        serve.stdin.close()
        assert serve.wait(15) == 0
        eventually(lambda: not alive(everyone), seconds=5)
    assert list(tmp_path.glob("ran-*")) == []
