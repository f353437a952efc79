"""The record of a run: a CSV that `fit` reads, and from which a runner picks up after a restart.

As in every log, a row's inputs act from its time on. They are known only when they are read back at the next
sample, so each row is written at once without them, and then once more.
"""

import csv
import errno
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from os import SEEK_END
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from steadyplant.base.columns import unused_name
from steadyplant.errors import InputError
from steadyplant.logs import write_csv

Values = dict[str, float | None]
"""By column; None where there is no sound value."""


class Sample(NamedTuple):
    time: float
    """Seconds since 1970."""
    values: Values
    """As they were read at that time: an input is what acted until then."""


class RunLog:
    def __init__(self, path: Path, inputs: Sequence[str], others: Sequence[str], sample_time: float) -> None:
        self._path, self._inputs, self._sample_time = path, inputs, sample_time
        self._columns = [*inputs, *others]
        self._names = [unused_name("time", self._columns), *self._columns, unused_name("note", self._columns)]
        self._last: tuple[Sample, str, int] | None = None
        """With its note, and where its line starts."""

    @contextmanager
    def opened(self, rows: int) -> Iterator[list[Sample]]:
        """Make the file if there is none, and yield its last samples.

        It stays open, so that a spreadsheet on Windows cannot lock the runner out.
        """
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(f"{self._path}.lock", timeout=0))
                self._path.touch()
                lines = self._last_lines(rows)
                self._file = stack.enter_context(self._path.open("r+b", buffering=0))
            except Timeout:
                raise InputError(f"Another runner writes {self._path}. Stop that one first.") from None
            except OSError as error:
                raise InputError(
                    f"Cannot write {self._path}: {error.strerror}. Name another `log`."
                ) from None
            yield self._samples(lines)

    def add(self, sample: Sample, note: str) -> None:
        """Raises OSError if the file cannot take it."""
        start, completed, line = self._file.seek(0, SEEK_END), b"", self._line(sample, {}, note)
        if self._last and self._follows(self._last[0].time, sample.time):
            before, its_note, start = self._last
            completed = self._line(before, sample.values, its_note)
        self._file.seek(start)
        if self._file.write(completed + line) < len(completed + line):
            raise OSError(errno.ENOSPC, "The disk is full")
        self._last = sample, note, start + len(completed)

    def _last_lines(self, rows: int) -> Iterable[bytes]:
        header = write_csv({name: [] for name in self._names})
        with self._path.open("r+b") as file:
            if not (first := file.readline()):
                file.write(header)
            elif first != header:
                raise InputError(f"{self._path} has other columns than this run records. Name a new `log`.")
            lines = deque(file, rows)
            if lines and not lines[-1].endswith(b"\n"):  # The power failed in the middle of it.
                file.truncate(file.tell() - len(lines.pop()))
        return lines

    def _follows(self, before: float, time: float) -> bool:
        return round((time - before) / self._sample_time) == 1

    def _line(self, sample: Sample, applied: Mapping[str, float | None], note: str) -> bytes:
        stamp = datetime.fromtimestamp(round(sample.time, 3), UTC).isoformat(timespec="milliseconds")
        numbers = [(applied if name in self._inputs else sample.values).get(name) for name in self._columns]
        cells = [
            stamp,
            *(float("nan") if number is None else number for number in numbers),
            " ".join(note.split()) or float("nan"),
        ]
        return write_csv({str(place): [cell] for place, cell in enumerate(cells)}).partition(b"\n")[2]

    def _samples(self, lines: Iterable[bytes]) -> list[Sample]:
        samples: list[Sample] = []
        applied: Values = {}
        try:
            for stamp, *cells, _ in csv.reader(map(bytes.decode, lines)):
                time = datetime.fromisoformat(stamp).timestamp()
                row = {
                    name: float(cell) if cell else None
                    for name, cell in zip(self._columns, cells, strict=True)
                }
                samples.append(Sample(time, row | {name: applied.get(name) for name in self._inputs}))
                applied = row
        except ValueError:
            raise InputError(f"{self._path} was changed by another program. Name a new `log`.") from None
        return samples
