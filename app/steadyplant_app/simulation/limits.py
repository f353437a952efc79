"""How much one request may simulate."""

from steadyplant.errors import LimitError
from steadyplant.models.core import ModelCore

MAX_ROWS = 2_000_000
MAX_WORK = 20_000_000_000
"""Rows times coefficients, which is a few seconds."""


def work(model: ModelCore, rows: int) -> int:
    return rows * model.core.coefficients.size


def check_size(model: ModelCore, rows: int) -> None:
    if rows > MAX_ROWS or work(model, rows) > MAX_WORK:
        most = min(MAX_ROWS, MAX_WORK // work(model, 1))
        raise LimitError(
            f"That is {rows:,} rows, and one request runs this model for at most {most:,}. "
            "Send them in pieces, each with the `state` of the reply before."
        )
