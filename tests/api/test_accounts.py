"""A service without tokens serves the account that runs it, and no other."""

import os
import re
import socket
import subprocess
import sys

import pytest

from steadyplant_app.http.accounts import is_own_account
from tests.support.api import Api, ok, refused
from tests.support.servers import program
from tests.support.site import Site

pytestmark = pytest.mark.one_set_up


@pytest.mark.skipif(os.geteuid() != 0, reason="needs the right to act as another account")
def test_another_account_of_the_machine_needs_a_token(service):
    def status(**account):
        curl = [program("curl"), "-q", "--noproxy", "*", "-s", "-w", "%{http_code}", f"{service.url}/v1/jobs"]
        return subprocess.run(curl, capture_output=True, text=True, check=True, **account).stdout[-3:]

    assert (status(), status(user="nobody")) == ("200", "401")


def test_a_request_that_a_proxy_passes_on_needs_a_token(api):
    refused(api.get("/v1/jobs", headers={"X-Forwarded-For": "127.0.0.1"}), 401)


def test_a_socket_that_is_closed_or_only_listens_is_nobody_s():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname()) as client:
            ends = client.getsockname(), server.getsockname()
            assert is_own_account(*ends)
        assert not is_own_account(*ends)
        assert not is_own_account(server.getsockname(), ("127.0.0.1", 1))


def test_where_accounts_are_not_told_a_printed_link_signs_in(tmp_path):
    class UntoldSite(Site):
        program = (
            sys.executable,
            "-c",
            "import steadyplant_app.http.accounts as accounts; accounts.is_own_account = lambda *_: False\n"
            "from steadyplant_cli.main import main; main()",
        )

    with UntoldSite(tmp_path) as site:
        site.run("migrate").check_returncode()
        site.start("api")
        site.wait_until_ready(workers=0)
        refused(site.api.get("/v1/jobs"), 401)
        refused(site.api.get("/sign-in/link", params={"token": "sp_guessed"}), 401)
        [(link, token)] = re.findall(r"Sign in at (\S+token=(\S+))", site.log.read_text())
        assert "Secure" not in site.api.get(link).headers["set-cookie"]
        ok(site.api.get("/v1/jobs"))
        with Api(site.url, token) as api:
            ok(api.get("/v1/jobs"))
            assert "Secure" in api.get(link, headers={"X-Forwarded-Proto": "https"}).headers["set-cookie"]
