"""Frames, binary formats and archives give the log that CSV gives, under the same limits."""

import gzip
from datetime import datetime, timedelta
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlwt
from scipy.io import savemat

from steadyplant.errors import InputError, LimitError
from steadyplant.logs import ReadOptions, as_log, limits
from tests.logs.files import notes

VALUES = {"flow": [1.5, 2.5, 0.1, 4.5], "temp": [-20.25, None, 1022.5, 23.0]}
COLUMNS = {"time": [0, 2, 4, 6], "flow [t/h]": VALUES["flow"], "temp": VALUES["temp"]}
FRAME = pl.DataFrame(COLUMNS)
ROWS = [FRAME.columns, *FRAME.rows()]
STAMPS = [datetime(2024, 3, 1) + timedelta(seconds=t) for t in COLUMNS["time"]]


def written(write, *arguments, **options):
    file = BytesIO()
    write(file, *arguments, **options)
    return file.getvalue()


def zipped(files):
    file = BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def xls():
    book = xlwt.Workbook()
    sheet = book.add_sheet("log")
    for i, row in enumerate(ROWS):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
    return written(book.save)


def ods(repeat=1):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        number = "" if value is None else f'office:value-type="float" office:value="{value}"'
        return f"<table:table-cell {number}></table:table-cell>"

    blank = '<table:table-cell table:number-columns-repeated="1000"></table:table-cell>'
    rows = "".join(
        f'<table:table-row table:number-rows-repeated="{count}">'
        f"{''.join(map(cell, row))}{blank}</table:table-row>"
        for row, count in [*((row, repeat) for row in ROWS), ([], 1_000_000)]
    )
    content = f'<document><table:table table:name="log">{rows}</table:table></document>'
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


FILES = {
    "Parquet": written(FRAME.write_parquet),
    "Parquet with stamps": written(FRAME.with_columns(time=pl.Series(STAMPS)).write_parquet),
    "Arrow": written(FRAME.write_ipc, compression="zstd"),
    "xls": xls(),
    "ods": ods(),
    "zip": zipped({"a/log.csv": FRAME.write_csv(), "README.txt": "Hello", "__MACOSX/a/._log.csv": "\0"}),
    "gzip in a zip": zipped({"log.csv.gz": gzip.compress(FRAME.write_csv().encode())}),
}
TABLES = {
    "mapping": COLUMNS,
    "column vectors": {column.name: column.to_numpy()[:, None] for column in FRAME},
    "lazy, in 32 bits": FRAME.cast(pl.Float32).lazy(),
    "text": FRAME.cast(pl.String),
    "zoned index": pd.DataFrame(COLUMNS, pd.DatetimeIndex(STAMPS, tz="Europe/Rome")).drop(columns="time"),
    "durations": pd.DataFrame(COLUMNS).assign(time=pd.to_timedelta(COLUMNS["time"], unit="s")),
}


@pytest.mark.parametrize("data", (FILES | TABLES).values(), ids=FILES | TABLES)
def test_it_gives_the_log_of_the_csv_file(data):
    log = as_log(data)
    assert (log.data().time, log.data().values) == (COLUMNS["time"], VALUES)
    assert (log.summary.sample_time, log.summary.columns[0].unit) == (2, "t/h")


def test_paths_tables_and_the_logs_of_an_archive_are_runs(tmp_path):
    (path := tmp_path / "week.zip").write_bytes(
        zipped({"b.parquet": FILES["Parquet"], "a.csv": FRAME.write_csv()})
    )
    files = [run.file for run in as_log([path, FRAME]).summary.runs]
    assert files == ["week.zip/a.csv", "week.zip/b.parquet", "log 2"]


@pytest.mark.parametrize("options", [{"do_compression": True}, {"oned_as": "column", "format": "4"}])
def test_matlab_arrays_of_one_length_are_the_columns(tmp_path, options):
    u, y = np.array([3.0, 1, 4, 1, 5]), np.arange(10.0).reshape(5, 2) % 3
    savemat(path := tmp_path / "rig.mat", {"u": u, "y": y, "Ts": 0.5, "u_test": u[:3], "by": "me"}, **options)
    log = as_log(path)
    assert log.data().values == {"u": list(u), "y_1": list(y[:, 0]), "y_2": list(y[:, 1])}
    assert (log.summary.sample_time, "'u_test', 'by'" in notes(log)) == (0.5, True)
    assert as_log(path, ReadOptions(sheet="u_test")).data().values == {"u_test": [3, 1, 4]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (written(savemat, {"rig": {"u": [1, 2]}}), "no plain vector"),
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400), "-v7"),
        (FILES["Parquet"][:-9], "Parquet file is damaged"),
        (FILES["Arrow"][:-9], "Arrow file is damaged"),
        (FILES["xls"][:600], "workbook is damaged"),
        (FILES["zip"][:-30], "zip or gzip file is damaged"),
        (zipped({"photo.png": "x"}), "holds no log"),
        ({"u": [[1, 2], [3, 4]]}, "several values in a row"),
        ({}, "no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_by_name(data, message):
    with pytest.raises(InputError, match=message):
        as_log(data)


def test_a_reader_that_crashes_takes_no_caller_with_it():
    data = bytearray(written(savemat, {"u": np.arange(9.0)}))
    data[176:178] = b"\xff\x7f"  # The type of the array's numbers.
    with pytest.raises(InputError, match="MATLAB file is damaged"):
        as_log(bytes(data))


def test_limits_hold_in_every_format(monkeypatch):
    with pytest.raises(LimitError, match="10,000,000 rows"):
        as_log(ods(repeat=10**8))
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    for data in [FILES["Arrow"], FILES["zip"], FRAME, written(savemat, {"u": np.arange(4.0)})]:
        with pytest.raises(LimitError, match="2 rows"):
            as_log(data)
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    for data in (
        zipped({"a.csv": "1\n" * 9999}),
        written(pl.DataFrame({"a": ["x" * 99_999]}).write_parquet, statistics=False),
    ):
        with pytest.raises(LimitError, match="bytes unpacked"):
            as_log(data)
