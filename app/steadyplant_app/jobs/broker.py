"""The Celery broker of a site. A message only wakes a worker, so losing or repeating one does no harm.

One machine needs no broker: its workers ask the store often enough.
"""

import os
import ssl
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from celery import Celery
from kombu.utils.url import parse_url

from steadyplant_app.jobs.tables import Lane
from steadyplant_app.journal import note
from steadyplant_app.settings import settings

TASK = "steadyplant.run_jobs"


def celery_app() -> Celery:
    # These are meant for another program, and Celery would put them over our settings.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        os.environ.pop(name, None)
    app = Celery("steadyplant", set_as_current=False, fixups=[])
    app.conf.update(
        **_address(settings().broker_url or ""),
        broker_transport_options={
            "global_keyprefix": settings().broker_prefix,
            "socket_connect_timeout": 1,
            "socket_timeout": 3,
            "socket_keepalive": True,
            "max_retries": 0,
        },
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
    """Wake a worker. If the broker is away, workers find the job in the store a little later."""
    if settings().broker_url is None:
        return
    try:
        _publisher().send_task(TASK, queue=lane.value, argsrepr="()", kwargsrepr="{}")
    except Exception as error:  # kombu lets the driver's errors through.
        note("the broker took no message", "warning", reason=str(error).partition("\n")[0])


def broker_answers() -> bool:
    """True also if there is none."""
    if settings().broker_url is None:
        return True
    try:
        with _publisher().connection_for_write() as connection:
            connection.default_channel.queue_declare(Lane.SHORT.value)
    except Exception as error:
        note("the broker does not answer", "warning", reason=str(error).partition("\n")[0])
        return False
    return True


def _address(url: str) -> dict[str, Any]:
    """kombu checks no certificate unless told to, and any `ssl_` option in the URL replaces all of ours."""
    if not url.startswith("rediss://"):
        return {"broker_url": url}
    given = parse_url(url).get("ssl", {})
    checks = given.get("ssl_cert_reqs") != ssl.CERT_NONE
    parts = urlsplit(url)
    rest = "&".join(option for option in parts.query.split("&") if not option.startswith("ssl_"))
    return {
        "broker_url": parts._replace(query=rest).geturl(),
        "broker_use_ssl": {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": checks, **given},
    }
