"""Random tables in random dialects read back exactly, and nothing else than an InputError is ever raised."""

import contextlib
import csv
import gzip
import io
from datetime import datetime, timedelta

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from steadyplant.errors import InputError
from steadyplant.logs import Log, LogSummary, Selection, prepare
from tests.logs.files import followed, read

NAMES = ["u", "Flow 1", "TI-101.PV", "Füllstand", "x[2]", "a,b", "level;top", "% open", "T"]
STAMPS = [
    None,
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%SZ",
    "%d.%m.%Y %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%d-%b-%y %H:%M:%S",
]


@st.composite
def files(draw):
    """A file, and the times and values in it."""

    def choose(*options):
        return draw(st.sampled_from(options))

    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    names = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=4, unique=True))
    count, step = draw(st.integers(4, 30)), choose(1, 5, 60, 900)
    numbers = rng.normal(size=(len(names), count)) * 10.0 ** rng.integers(-2, 6, (len(names), 1))
    values = {
        name: column.round(choose(1, 2, 4, 9)).tolist() for name, column in zip(names, numbers, strict=True)
    }
    for column in values.values():
        column[rng.integers(count)] = choose(column[0], None)

    form, mark, missing = choose(*STAMPS), choose(".", ","), choose("", "Bad Input", "#N/A", "NaN", "1e30")
    time = [step * i for i in range(count)]
    stamps = [
        (datetime(2023, 5, 17, 23, 58) + timedelta(seconds=t)).strftime(form) if form else t for t in time
    ]
    cells = [
        [missing if x is None else repr(x).replace(".", mark) for x in column] for column in values.values()
    ]
    rows = [list(row) for row in zip(stamps, *cells, strict=True)][:: choose(1, -1)]
    header = [["Time", *names], *choose([], [["", *["m3/h"] * len(names)]])]
    place, extra = draw(st.integers(0, len(names))), choose([], [""])
    rows = [[*row[1 : place + 1], row[0], *row[place + 1 :], *extra] for row in header + rows]
    rows.insert(draw(st.integers(2, len(rows))), [])
    rows = (
        choose([], [["Trend export"], []], [["Unit", "7"], ["Printed", "2023-06-01"]])
        + rows
        + choose([], [["End"]])
    )

    text = io.StringIO(newline="")
    quoting = choose(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    csv.writer(text, delimiter=choose(",", ";", "\t"), quoting=quoting).writerows(rows)
    content = (
        text.getvalue()
        .replace("\r\n", choose("\n", "\r\n", "\r"))
        .encode(choose("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    )
    return gzip.compress(content) if choose(False, False, True) else content, time, values


@settings(max_examples=50, derandomize=True, deadline=None)
@given(files())
def test_any_table_in_any_dialect_reads_back(file):
    content, time, values = file
    data = read(content).data()
    assert (data.time, data.values) == (time, values)


def survives(content, **options):
    try:
        log = read(content, **options)
    except InputError as error:
        followed(error, [content], options)
        return
    with contextlib.suppress(InputError):
        summary = LogSummary.model_validate_json(log.summary.model_dump_json())
        assert Log.from_parquet(log.to_parquet().values(), summary).data() == log.data()
        assert all(np.all(np.diff(log.time[rows]) > 0) for _, rows in log.runs())
        assert len(log.frame) == len(log.time) == summary.rows
        prepare(log, log.frame.columns[:1], log.frame.columns[1:2], Selection())


WORDS = [
    "time",
    "t",
    "tag",
    "value",
    "quality",
    "run",
    "date",
    "u",
    "s",
    "on",
    "Bad",
    "Total",
    "$RT_OFF$",
    '"',
    "#",
    "",
]
NUMBERS = ["0", "1", "2", "3", "-1.5", "1,234", "1e308", "1e-320", "nan", "45000.5", "1700000000", "5 s"]
TIMES = ["2023-10-29 02:00", "2023-10-29 02:30Z", "01/02/03", "31/31/31", "9999-01-01", "10:00", "59:59.9"]
OPTIONS = {
    "sample_time": st.sampled_from([1e-12, 1, 1e12]),
    "timezone": st.just("Europe/Rome"),
    "time_column": st.sampled_from(["none", "u", "time"]),
    "run_column": st.sampled_from(["u", "time"]),
    "layout": st.sampled_from(["long", "pairs"]),
    "repeated": st.just("last"),
    "skip_damaged": st.just(True),
    "header_line": st.integers(0, 2),
    "data_line": st.integers(1, 3),
}


@st.composite
def jumbles(draw):
    """Tables whose columns are each drawn from a few cells that mean something to the reader."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    pools = [
        [WORDS, NUMBERS, NUMBERS, TIMES, WORDS + NUMBERS + TIMES][i]
        for i in rng.integers(5, size=rng.integers(1, 6))
    ]
    rows = rng.integers(1, 9)
    columns = [[rng.choice(WORDS), *rng.choice(rng.choice(pool, rng.integers(1, 6)), rows)] for pool in pools]
    separator = rng.choice(list(",;\t "))
    return "\n".join(separator.join(row) for row in zip(*columns, strict=True))


@settings(max_examples=50, derandomize=True, deadline=None)
@given(jumbles(), st.just({}) | st.fixed_dictionaries({}, optional=OPTIONS))
def test_a_jumble_of_cells_is_read_or_refused(content, options):
    survives(content, **options)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(
    st.sampled_from([b"", b"\x1f\x8b", b"PK\x03\x04", b"\xff\xfe", b"time,u\n0,1\n1,"]),
    st.binary(max_size=200),
)
def test_arbitrary_bytes_are_read_or_refused(start, rest):
    survives(start + rest)
