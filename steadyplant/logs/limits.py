"""How large an upload may be. Each limit holds for all its files together."""

from steadyplant.errors import LimitError

MAX_BYTES = 512 * 2**20
"""Also after decompression."""
MAX_ROWS = 10_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000
MAX_RUNS = 10_000
MAX_FILES = 1_000


def check_limit(count: float, limit: int, what: str) -> None:
    if count > limit:
        raise LimitError(f"There are more than {limit:,} {what}. Export a shorter period or fewer tags.")


def check_shape(rows: int, columns: int) -> None:
    check_limit(rows, MAX_ROWS, "rows")
    check_limit(columns, MAX_COLUMNS, "columns")
    check_limit(rows * columns, MAX_CELLS, "cells (rows times columns)")
