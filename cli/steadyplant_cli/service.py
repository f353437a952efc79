"""What the commands that touch the store have in common."""

import gc
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from select import select
from threading import Thread
from typing import Annotated

import typer

Host = Annotated[str | None, typer.Option(help="The address to listen on.  [default: 127.0.0.1]")]
Port = Annotated[int | None, typer.Option(help="The port to listen on.  [default: 8000]")]
DataDir = Annotated[
    Path | None, typer.Option(help="Where the embedded store lies.  [default: ./steadyplant-data]")
]
SignInLink = Annotated[
    bool,
    typer.Option("--sign-in-link", help="Require a token, make one for this run, and print a link with it."),
]
Embedded = Annotated[bool, typer.Option(hidden=True, help="Stop when standard input closes.")]


@contextmanager
def configured(embedded: bool = False, **options: object) -> Iterator[None]:
    """Put the options that were given over the settings, for this process and those it starts."""
    # Collecting during the imports takes a fifth of the start. Whatever runs for long turns it on again.
    gc.disable()
    # The matrices are small, so a pool for BLAS would only cost the time to wake it. The engine has its own.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    # The interpreters of jobs would otherwise take a user's file in the working directory for a module.
    os.environ["PYTHONSAFEPATH"] = "1"
    # Leave through `finally` blocks on SIGTERM too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if embedded:
        Thread(target=_stop_with_parent, daemon=True).start()

    from steadyplant_app import journal
    from steadyplant_app.errors import SetupError
    from steadyplant_app.settings import PREFIX
    from steadyplant_app.store.database import OUTAGES, describe

    os.environ.update(
        {PREFIX + name.upper(): str(value) for name, value in options.items() if value is not None}
    )
    journal.configure()
    try:
        yield
    except OUTAGES as error:
        raise SetupError(
            f"The store does not answer ({describe(error)}). Check STEADYPLANT_DATABASE_URL or --data-dir."
        ) from None


def _stop_with_parent() -> None:
    """The parent holds our standard input open, and closes it even if it is killed."""
    # No read may wait on it: Windows would make every library that is being loaded wait too.
    while not _input_closes(0.1):
        pass
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGTERM)  # There `os.kill` would run no handler.
    else:
        os.kill(os.getpid(), signal.SIGTERM)  # This also wakes the main thread if it is waiting.


def _input_closes(seconds: float) -> bool:
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        time.sleep(seconds)
        try:
            _winapi.PeekNamedPipe(msvcrt.get_osfhandle(0))
        except OSError:
            return True
        return False
    return bool(select([0], [], [], seconds)[0])
