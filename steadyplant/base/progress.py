"""A progress bar for terminals and notebooks, and stopping threaded work on Ctrl-C."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float, str], None]
"""Takes the share of the work that is done, and what is being done now."""


def stage_with_loss(stage: str, validation_loss: float | None) -> str:
    return stage if validation_loss is None else f"{stage}, validation loss {validation_loss:.3g}"


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Advance]:
    """Shown on standard error, and only where someone watches. It leaves nothing behind."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    stage = TextColumn("{task.description}", markup=False)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), stage
    hidden = not (wanted and (console.is_terminal or console.is_jupyter))
    with Progress(*columns, console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task("", total=1)
        yield lambda done, doing: bar.update(task, completed=done, description=doing)


@contextmanager
def interruptible(wanted: bool) -> Iterator[Advance]:
    """A progress bar whose next update after Ctrl-C raises KeyboardInterrupt, in whichever thread it comes.

    Python interrupts only the main thread, which would then wait for the others to finish their work.
    """
    interrupted = threading.Event()

    def interrupt(*_: object) -> None:
        interrupted.set()
        raise KeyboardInterrupt

    def advance(done: float, doing: str) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        show(done, doing)

    # A program that handles Ctrl-C in a way of its own keeps that way.
    ours = threading.current_thread() is threading.main_thread()
    ours = ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    try:
        if ours:
            signal.signal(signal.SIGINT, interrupt)
        with progress_bar(wanted) as show:
            yield advance
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
