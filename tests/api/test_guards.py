"""What stands before every route: Host, Origin, size, and the form of errors."""

import socket

import pytest

from tests.support.api import eventually, ok, refused

pytestmark = pytest.mark.one_set_up

FILE = {"file": ("log.csv", "time,u\n0,1\n1,2\n2,4\n")}


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8000", "127.0.0.1", "[::1]:8000"])
def test_loopback_names_are_served(api, host):
    ok(api.get("/healthz", headers={"Host": host}))


@pytest.mark.parametrize("host", ["rebound.example", "localhost.example:8000", "127.0.0.1.example"])
def test_a_rebound_name_is_refused(api, host):
    assert "STEADYPLANT_ALLOWED_HOSTS" in refused(api.get("/v1/datasets", headers={"Host": host}), 400)


@pytest.mark.parametrize("origin", ["https://other.example", "http://127.0.0.1:1", "null"])
@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
def test_a_page_of_another_site_changes_nothing(api, method, origin):
    reply = api.request(method, "/v1/datasets", files=FILE, headers={"Origin": origin})
    assert "another site" in refused(reply, 403)


def test_the_own_pages_may_post(api, service):
    ok(api.post("/v1/datasets", files=FILE, headers={"Origin": service.url}), 201)


@pytest.mark.parametrize(
    ("path", "kind", "size"),
    [
        ("/v1/datasets", "multipart/form-data; boundary=x", 2**30),
        ("/v1/models", "application/json", 2**27),
        ("/v1/models", "text/csv", 2**27),
    ],
)
def test_a_body_over_the_limit_is_refused_before_it_is_sent(service, path, kind, size):
    head = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\nContent-Length: {size}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", service.settings["port"]), timeout=10) as connection:
        connection.sendall(head.encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_body_of_undeclared_length_is_cut_off_at_the_limit(api):
    chunks = (b" " * 2**20 for _ in range(65))
    reply = api.post("/v1/models", content=chunks, headers={"Content-Type": "application/json"})
    assert "64 MiB" in refused(reply, 413)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ('{"dataset_id": ', "not JSON"),
        ('{"dataset_id": "\\ud800"}', "not JSON"),
        ("[" * 10_000, "not JSON"),
        (
            '{"dataset_id": "x", "inputs": ["u"], "outputs": ["y"], "colour": 1}',
            "colour is not a known field",
        ),
        ('{"dataset_id": "x", "inputs": ["u"]}', "outputs is missing"),
        ('{"dataset_id": "x", "inputs": ["u"], "outputs": ["y"], "input_range": {"u": [0, NaN]}}', "finite"),
        (
            '{"dataset_id": "x", "inputs": ["u"], "outputs": ["y"], "input_range": {"u": [0, 1e999]}}',
            "finite",
        ),
    ],
    ids=range(7),
)
def test_a_bad_body_is_explained(api, body, said):
    assert said in refused(api.post("/v1/models", content=body, headers={"Content-Type": "application/json"}))


def test_json_sent_as_curl_sends_it_by_default_names_the_missing_header(api):
    reply = api.post(
        "/v1/models", content="{}", headers={"Content-Type": "application/x-www-form-urlencoded"}
    )
    assert "Content-Type: application/json" in refused(reply)


def test_an_unknown_route_or_method_is_a_problem_too(api):
    assert "GET /v1/dataset" in refused(api.get("/v1/dataset"), 404)
    assert "PUT /v1/datasets" in refused(api.put("/v1/datasets"), 405)


def test_a_request_is_logged_under_the_id_that_its_reply_carries(api, service):
    reply = api.get("/v1/datasets/unknown", params={"secret": "s3cret"})
    id = reply.headers["x-request-id"]
    assert reply.json()["request_id"] == id
    [line] = eventually(lambda: service.events("request", request_id=id))
    assert (line["method"], line["path"], line["status"]) == ("GET", "/v1/datasets/unknown", 404)
    assert "s3cret" not in service.log.read_text()
    assert api.get("/healthz", headers={"X-Request-ID": "mine-1"}).headers["x-request-id"] == "mine-1"


def test_the_reference_loads_nothing_from_outside(api):
    page = api.get("/docs").text
    assert "swagger-ui-bundle.js" in page
    assert "://" not in page
