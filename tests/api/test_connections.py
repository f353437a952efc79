"""How the settings reach PostgreSQL and Redis."""

import subprocess

import pytest
from sqlalchemy import make_url

from steadyplant_app.jobs import broker
from steadyplant_app.jobs.tables import Lane
from steadyplant_app.settings import settings
from steadyplant_app.store.database import engine
from tests.support.api import eventually
from tests.support.servers import own_database, own_keys, program
from tests.support.site import free_port


@pytest.fixture
def configure(monkeypatch):
    def forget():
        for cached in (settings, engine, broker._publisher):
            cached.cache_clear()

    def configure(**values):
        for name, value in values.items():
            monkeypatch.setenv(f"STEADYPLANT_{name.upper()}", str(value))
        forget()

    yield configure
    forget()


def test_options_in_the_database_url_apply_beside_ours(configure):
    with own_database() as url:
        url = make_url(url).update_query_dict({"options": "-c search_path=plant"})
        configure(database_url=url.render_as_string(hide_password=False))
        with engine().connect() as connection:
            assert connection.exec_driver_sql("SHOW search_path").scalar() == "plant"
            assert connection.exec_driver_sql("SHOW idle_in_transaction_session_timeout").scalar() == "30s"
        engine().dispose()


def test_the_settings_of_another_celery_program_are_ignored(configure, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    monkeypatch.setenv("CELERY_BROKER_WRITE_URL", "memory://")
    with own_keys() as keys:
        configure(**keys)
        broker.announce(Lane.SHORT)
        with broker.celery_app().connection_for_read() as connection:
            assert connection.transport.driver_type == "redis"
            assert connection.default_channel.queue_declare(Lane.SHORT.value).message_count == 1


def test_rediss_needs_a_trusted_certificate_of_that_host(configure, tmp_path):
    certificate, key, port = tmp_path / "redis.pem", tmp_path / "redis.key", free_port()
    issue = "req -x509 -nodes -newkey ed25519 -subj /CN=redis -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *issue.split(), "-keyout", key, "-out", certificate], check=True)
    options = f"--bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no".split()
    files = ["--tls-cert-file", certificate, "--tls-key-file", key, "--dir", tmp_path]

    def answers(host, query=""):
        configure(broker_url=f"rediss://{host}:{port}/0{query}")
        return broker.broker_answers()

    with subprocess.Popen([program("redis-server"), *options, *files], stdout=subprocess.DEVNULL) as redis:
        try:
            eventually(lambda: answers("127.0.0.1", f"?ssl_ca_certs={certificate}"), seconds=10)
            assert not answers("127.0.0.1")
            assert not answers("localhost", f"?ssl_ca_certs={certificate}")
        finally:
            redis.kill()
