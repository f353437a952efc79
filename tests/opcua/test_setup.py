"""What is refused before anything is written, and how a connection is secured."""

import logging

import pytest
from asyncua import ua
from asyncua.crypto.permission_rules import User, UserRole

from steadyplant.errors import InputError
from steadyplant.opcua import read_config
from steadyplant.opcua.config import PASSWORD_VARIABLE
from steadyplant.opcua.security import make_certificate
from steadyplant.opcua.simulator import SimulatedPlant

pytestmark = pytest.mark.xdist_group("opcua")

PASSWORD = "correct-horse"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("127.0.0.1", "plc.example", "signed and encrypted"),
        ("127.0.0.1", f"anna:{PASSWORD}@127.0.0.1", PASSWORD_VARIABLE),
        ("[server]", f'[server]\npassword = "{PASSWORD}"', PASSWORD_VARIABLE),
        ('enable = "ns=2;s=enable"', "", "needs the nodes `enable`"),
        ("limits = [25, 80]", "", "needs limits"),
        ("limits = [25, 80]", "limit = [25, 80]", "limit is not a known field"),
        ("s=steam.remote", "s=feed.remote", "another use"),
        ("s=steam.remote", "s=temperature", "another use"),
        ("ns=2;s=heartbeat", "heartbeat", "no node id"),
        ("[inputs.steam]", "[inputs.steam", "not TOML"),
    ],
)
def test_a_file_that_is_unsafe_or_mistaken_is_refused(bench, old, new, said):
    with pytest.raises(InputError) as refusal:
        read_config(bench.file(edits={old: new}))
    assert said in str(refusal.value)
    assert PASSWORD not in str(refusal.value)


@pytest.mark.parametrize(
    ("edits", "settings", "said"),
    [
        ({"s=steam.remote": "s=steam.remot"}, {}, "no variable ns=2;s=steam.remot "),
        ({"s=enable": "s=flow.estimate"}, {}, "must be a Boolean"),
        (
            {"s=steam.remote": "s=flow", 'node = "ns=2;s=flow"': 'node = "ns=2;s=feed"'},
            {},
            "not let this user",
        ),
        ({"[inputs.steam]": "[inputs.stem]"}, {}, "has the inputs 'steam'"),
        ({}, {"sample_time": 2}, "has 1 s"),
        ({}, {"log": "plant.toml"}, "other columns"),
    ],
)
def test_a_file_that_does_not_suit_the_server_or_the_model_is_refused(bench, edits, settings, said):
    with pytest.raises(InputError, match=said):
        bench.start(edits=edits, **settings)


class Users:
    def get_user(self, iserver, username=None, password=None, certificate=None):
        return User(UserRole.User) if (username, password) == ("anna", PASSWORD) else None


def test_it_encrypts_to_the_trusted_server_alone_and_logs_no_password(bench, monkeypatch, caplog):
    folder, uri = bench.folder, "urn:freeopcua:python:server"
    for name in ("server", "other"):
        make_certificate(folder / f"{name}.der", folder / f"{name}.pem", uri)
    bench.plant = plant = SimulatedPlant(port=0)
    plant.policies = [ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt]
    plant.server.iserver.set_user_manager(Users())
    bench.wait(plant.server.load_certificate(folder / "server.der"))
    bench.wait(plant.server.load_private_key(folder / "server.pem"))
    bench.wait(bench.stack.enter_async_context(plant))

    def reads(trust):
        edits = {"[server]": f'[server]\nuser = "anna"\ntrust = "{trust}"'}
        runner = bench.start("record", edits, sample_time=1)
        report = bench.step(runner)
        bench.stop(runner)
        return report.values["steam"]

    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    with caplog.at_level(logging.DEBUG, "asyncua.client"):
        assert reads("server.der") == 50
    assert PASSWORD not in caplog.text
    assert (folder / "steadyplant-client.pem").stat().st_mode & 0o777 == 0o600
    monkeypatch.setenv(PASSWORD_VARIABLE, "wrong")
    with pytest.raises(InputError, match="BadUserAccessDenied"):
        reads("server.der")

    # A server that cannot read the first message does not answer it.
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    monkeypatch.setattr("steadyplant.opcua.connection.TIMEOUT_SECONDS", 0.5)
    assert reads("other.der") is None
