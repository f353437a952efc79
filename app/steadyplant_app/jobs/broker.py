"""The Celery broker. A message says only that a lane has work, so losing or repeating one does no harm."""

from functools import cache
from typing import Any

from celery import Celery
from sqlalchemy import URL

from steadyplant_app.errors import SetupError
from steadyplant_app.jobs.tables import Lane
from steadyplant_app.journal import note
from steadyplant_app.settings import settings

TASK = "steadyplant.run_jobs"


def celery_app() -> Celery:
    app = Celery("steadyplant", set_as_current=False, fixups=[])
    app.conf.update(
        **_transport(),
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        task_publish_retry=False,
        task_ignore_result=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    return app


_publisher = cache(celery_app)


def announce(lane: Lane) -> None:
    """Wake a worker. If the broker is away the job is safe in the store, and workers announce it later."""
    try:
        _publisher().send_task(TASK, queue=lane.value, argsrepr="()", kwargsrepr="{}")
    except Exception as error:  # Each transport lets its own driver's errors through.
        note("the broker took no message", "warning", reason=str(error).partition("\n")[0])


def broker_answers() -> bool:
    try:
        with _publisher().connection_for_write() as connection:
            connection.default_channel.queue_declare(Lane.SHORT.value)
    except Exception:
        return False
    return True


def _transport() -> dict[str, Any]:
    url = settings().broker_url
    if url is None:
        file = URL.create("sqlite", database=str(settings().embedded_file("broker.sqlite")))
        return {
            "broker_url": str(file),
            "broker_transport": "steadyplant_app.jobs.embedded:Transport",
            "broker_transport_options": {"max_retries": 0, "connect_args": {"timeout": 1}},
        }
    if not url.startswith(("redis://", "rediss://")):
        raise SetupError(
            "STEADYPLANT_BROKER_URL must be redis://HOST:PORT/DB, or unset for the embedded one."
        )
    options = {
        "global_keyprefix": settings().broker_prefix,
        "socket_connect_timeout": 1,
        "socket_timeout": 3,
        "socket_keepalive": True,
        "max_retries": 0,
    }
    return {"broker_url": url, "broker_transport_options": options}
