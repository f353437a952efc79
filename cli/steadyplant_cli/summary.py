"""Results on the terminal."""

from rich.console import Console

_console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)


def show(result: object, style: str | None = None) -> None:
    _console.print(str(result), style=style)


def show_log(rows: int, columns: int, sample_time: float | None, notes: list[str]) -> None:
    pace = "" if sample_time is None else f", one every {sample_time:g} s"
    show(f"{rows:,} rows of {columns} columns{pace}")
    for note in notes:
        show(note, "dim")
