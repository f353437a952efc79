"""Reaching a service: one's own, one with tokens, one that is away, and something that is none."""

import httpx
import psutil
import pytest

from steadyplant.client import Client, JobError, ServiceError, connect
from steadyplant.errors import InputError
from tests.support.api import eventually
from tests.support.site import Site, alive, free_port


def test_a_service_of_ones_own_keeps_its_data_asks_for_tokens_and_ends(tmp_path, monkeypatch):
    site = Site(tmp_path)
    monkeypatch.delenv("STEADYPLANT_URL", raising=False)
    monkeypatch.delenv("STEADYPLANT_TOKEN", raising=False)
    monkeypatch.setenv("STEADYPLANT_DATABASE_URL", f"sqlite:///{tmp_path}/another.db")
    before = set(psutil.Process().children(recursive=True))
    with site, connect(data_dir=site.settings["data_dir"]) as client:
        dataset = client.upload({"u": [1, 2, 4]}, sample_time=1)
        with pytest.raises(ServiceError, match="needs a token"), Client(client.url) as stranger:
            stranger.dataset(dataset.id)
        token = site.run("token", "create", "script").stdout.split()[-1]
        monkeypatch.setenv("STEADYPLANT_URL", client.url)
        monkeypatch.setenv("STEADYPLANT_TOKEN", f"{token}\n")
        with connect() as second:
            assert second.dataset(dataset.id) == dataset
        started = set(psutil.Process().children(recursive=True)) - before
    assert started
    eventually(lambda: not alive(started), seconds=10)
    assert any(site.settings["data_dir"].iterdir())
    assert not (tmp_path / "another.db").exists()


def test_a_service_that_cannot_start_says_why(monkeypatch):
    monkeypatch.delenv("STEADYPLANT_URL", raising=False)
    monkeypatch.setenv("STEADYPLANT_CORES", "many")
    with pytest.raises(ServiceError, match="STEADYPLANT_CORES"), connect():
        pass


def test_a_wrong_address_is_named():
    with pytest.raises(InputError, match="must start with http"):
        Client("localhost:8000")
    with pytest.raises(InputError, match="port"):
        Client("http://localhost:80a")
    with pytest.raises(ServiceError, match="steadyplant serve"):
        Client(f"http://127.0.0.1:{free_port()}").get("/healthz")


def answering(*replies):
    """A client whose requests get these replies in turn."""
    remaining = iter(replies)

    def answer(request):
        if isinstance(reply := next(remaining), Exception):
            raise reply
        return reply

    client = Client("http://127.0.0.1")
    client.http = httpx.Client(base_url=client.url, transport=httpx.MockTransport(answer))
    return client


@pytest.mark.parametrize("status", [200, 302, 404])
def test_a_web_page_is_not_taken_for_the_service(status):
    with pytest.raises(ServiceError, match="unlike steadyplant"):
        answering(httpx.Response(status, html="<p>Sign in to the proxy")).get("/v1/models")


def job(status, error=None):
    fields = {"id": "j", "resource": "models", "resource_id": "m", "progress": {"fraction": 0, "stage": ""}}
    return httpx.Response(200, json=fields | {"status": status, "error": error})


def test_a_failed_job_raises_its_error():
    with pytest.raises(JobError, match="Every candidate diverged"):
        answering(job("queued"), job("failed", "Every candidate diverged.")).wait("j")


def test_waiting_outlasts_a_restart(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    outage = httpx.ConnectError("refused"), httpx.Response(502)
    client = answering(job("running"), *outage, job("succeeded"), httpx.Response(200, json={"id": "m"}))
    assert client.wait("j") == {"id": "m"}
