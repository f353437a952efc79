"""What the commands that speak OPC UA print."""

import logging
from datetime import datetime

from steadyplant.opcua import Report


def quiet_library() -> None:
    """asyncua logs a traceback for each lost connection, which the runner's own line reports."""
    logging.getLogger("asyncua").setLevel(logging.CRITICAL)


def print_report(report: Report) -> None:
    values = (f"{name} {'-' if value is None else f'{value:.5g}'}" for name, value in report.values.items())
    stopped = ["NOT WRITING:", *report.doubts] if report.doubts else []
    print(
        f"{datetime.fromtimestamp(report.time):%H:%M:%S}",
        *values,
        *stopped,
        *report.notes,
        sep="  ",
        flush=True,
    )
