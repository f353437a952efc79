"""The program's own log: one line for each event, with the ids of the request and job that it belongs to."""

import logging
import sys
import time
from contextvars import ContextVar
from typing import Any

from pydantic_core import to_json

from steadyplant_app.settings import settings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
job_id: ContextVar[str | None] = ContextVar("job_id", default=None)

_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}
_as_json = True
_threshold = logging.INFO


def configure() -> None:
    """Choose the format and level, and send the records of libraries the same way."""
    global _as_json, _threshold
    chosen = settings().log_format
    _as_json = not sys.stderr.isatty() if chosen == "auto" else chosen == "json"
    _threshold = _LEVELS[settings().log_level]
    logging.captureWarnings(True)
    logging.basicConfig(handlers=[_Handler()], level=max(_threshold, logging.WARNING), force=True)


def note(event: str, level: str = "info", /, **fields: Any) -> None:
    """Write one event. A `logging` record would cost more than a one-step simulation does."""
    if _LEVELS[level] < _threshold:
        return
    fields = {"request_id": request_id.get(), "job_id": job_id.get(), **fields}
    fields = {name: value for name, value in fields.items() if value is not None}
    if _as_json:
        line = to_json({"time": time.time(), "level": level, "event": event, **fields}).decode()
    else:
        trace = fields.pop("traceback", None)
        pairs = (f"{name}={value!r}" for name, value in fields.items())
        line = " ".join([time.strftime("%H:%M:%S"), f"{level:7}", event, *pairs])
        line += f"\n{trace}" if trace else ""
    try:
        sys.stderr.write(line + "\n")
    except OSError:
        return  # A log on a full disk must not fail the work that it describes.


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        trace = logging.Formatter().formatException(record.exc_info) if record.exc_info else None
        level = "error" if record.levelno >= logging.ERROR else "warning"
        note(record.getMessage().strip(), level, logger=record.name, traceback=trace)
