"""Tokens, on a service of its own that is reached by a host name, as behind a proxy."""

import re

import pytest

from steadyplant_app.http.access import COOKIE
from tests.support.api import Api, ok, refused
from tests.support.live import QUICK_GRU, tank_log
from tests.support.site import Site

pytestmark = pytest.mark.xdist_group("access")

PUBLIC = {"/healthz", "/readyz"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("access"), allowed_hosts="plant.example", max_queued_jobs=1) as site:
        site.tokens = {scope: create(site, scope, scope) for scope in ("full", "read")}
        site.start("api")
        site.wait_until_ready(workers=0)
        yield site


@pytest.fixture(scope="module")
def operations(site):
    paths = ok(site.api.get("/openapi.json"))["paths"]
    return [
        (method.upper(), re.sub(r"\{.*?\}", "0", path), operation)
        for path, methods in paths.items()
        for method, operation in methods.items()
        if path not in PUBLIC
    ]


def create(site, name, scope):
    return site.run("token", "create", name, "--scope", scope).stdout.strip()


@pytest.mark.parametrize("reach", [{"host": "0.0.0.0"}, {"allowed_hosts": "plant.example"}])
def test_it_does_not_start_within_reach_of_others_without_a_token(tmp_path, reach):
    with Site(tmp_path, **reach) as site:
        result = site.run("serve")
    assert result.returncode == 1
    assert "steadyplant token create" in result.stderr


@pytest.mark.parametrize("token", [None, "sp_guessed"])
def test_no_route_is_open(site, operations, token):
    assert len(operations) > 10
    with Api(site.url, token) as api:
        for method, path, _ in operations:
            reply = api.request(method, path)
            assert reply.status_code == 401, f"{method} {path} is open"
            assert reply.headers["www-authenticate"] == "Bearer"
        assert "token" in ok(api.post("/v2/models/0/infer"), 401)["error"]
        for path in PUBLIC:
            ok(api.get(path))


def test_a_read_token_reads_and_computes_but_stores_and_deletes_nothing(site, operations):
    with Api(site.url, site.tokens["read"]) as api:
        for method, path, operation in operations:
            changes = (
                method in ("DELETE", "PATCH")
                or path.endswith("/cancel")
                or {"201", "202"} & set(operation["responses"])
            )
            status = api.request(method, path).status_code
            if changes:
                assert status == 403, f"{method} {path}"
            elif method == "GET" or path.endswith("/simulate"):
                assert status not in (401, 403), f"{method} {path}"


def test_a_full_token_may_do_anything(site, operations):
    with Api(site.url, site.tokens["full"]) as api:
        for method, path, _ in operations:
            assert api.request(method, path).status_code not in (401, 403, 500), f"{method} {path}"


def test_a_browser_may_send_its_token_as_a_cookie_to_the_allowed_name(site):
    headers = {"Cookie": f"{COOKIE}={site.tokens['read']}", "Host": "plant.example"}
    ok(site.api.get("/v1/jobs", headers=headers))
    refused(site.api.get("/v1/jobs", headers=headers | {"Host": "other.example"}), 400)


def test_a_token_is_kept_nowhere_and_stops_working_when_revoked(site):
    secret = create(site, "historian", "read")
    with Api(site.url, secret) as api:
        ok(api.get("/v1/jobs"))
        assert site.run("token", "revoke", "historian").returncode == 0
        assert "revoked" in refused(api.get("/v1/jobs"), 401)
    assert re.search("revoked +historian", site.run("token", "list").stdout)
    for file in [site.log, *site.settings["data_dir"].iterdir()]:
        assert secret.encode() not in file.read_bytes()


def test_without_a_worker_jobs_say_so_and_the_queue_fills_to_its_limit(site):
    with Api(site.url, site.tokens["full"]) as api:
        request = {"dataset_id": api.upload(tank_log())["id"], **QUICK_GRU}
        accepted = ok(api.post("/v1/models", json=request, headers={"Idempotency-Key": "first"}), 202)
        assert "No worker is alive" in api.job(accepted)["warning"]
        assert "No worker is alive" in ok(api.get("/readyz"))["warning"]
        assert site.run("workers").returncode == 1

        full = api.post("/v1/models", json=request)
        assert "limit" in refused(full, 429)
        assert full.headers["retry-after"]
        assert ok(api.post("/v1/models", json=request, headers={"Idempotency-Key": "first"}), 202) == accepted
