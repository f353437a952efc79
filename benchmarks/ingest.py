"""Upload a year of one-minute data for 50 tags, against a bare `polars.read_csv` and the write to the store.

    python -m benchmarks.ingest [--rows 526000] [--form clean|dirty|european] [--repeats 2]

Times are the best of the repeats.
The upload goes over HTTP to a real API process on SQLite, while another client keeps listing datasets. The
baseline parses the same bytes, and writes them and their Parquet to a SQLite file with the store's settings.
"""

import argparse
import sqlite3
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl

from steadyplant.logs import ReadOptions, read_log
from tests.support.api import Api
from tests.support.site import Site

TAGS = 50


def year(rows: int, form: str) -> bytes:
    """`dirty` has `Bad Input` in one cell of 500; `european` has semicolons, decimal commas and CRLF."""
    rng = np.random.default_rng(0)
    stamps = pl.Series("time", np.datetime64("2023-01-01", "ms") + 60_000 * np.arange(rows))
    columns = [stamps.dt.strftime("%d.%m.%Y %H:%M" if form == "european" else "%Y-%m-%d %H:%M:%S")]
    for tag in range(TAGS):
        values = (200 + np.cumsum(rng.normal(0, 0.05, rows)) + rng.normal(0, 0.2, rows)).round(3)
        values[rng.random(rows) < (0.002 if form == "dirty" else 0)] = np.nan
        columns.append(pl.Series(f"TI{tag:03} [°C]", values, nan_to_null=True))
    file, frame = BytesIO(), pl.DataFrame(columns)
    if form == "european":
        frame.write_csv(file, separator=";", decimal_comma=True, line_terminator="\r\n")
    else:
        frame.write_csv(file, null_value="Bad Input")
    return file.getvalue()


def baseline(data: bytes, form: str, store: Path) -> tuple[float, float]:
    """Seconds to parse, being told the dialect, and seconds to store."""
    european = form == "european"
    started = time.perf_counter()
    frame = pl.read_csv(
        data,
        separator=";" if european else ",",
        decimal_comma=european,
        null_values="Bad Input" if form == "dirty" else None,
    )
    parsed = time.perf_counter()
    parquet = BytesIO()
    frame.write_parquet(parquet, compression="lz4", statistics=False)
    with closing(sqlite3.connect(store)) as db, db:
        db.execute("pragma journal_mode = wal")
        db.execute("create table if not exists datasets (file blob, parquet blob)")
        db.execute("insert into datasets values (?, ?)", (data, parquet.getvalue()))
    return parsed - started, time.perf_counter() - parsed


def reading(data: bytes) -> float:
    started = time.perf_counter()
    read_log([("year.csv", data)], ReadOptions())
    return time.perf_counter() - started


def upload(site: Site, data: bytes, rows: int) -> tuple[float, float]:
    """Seconds until the reply, and the longest wait of another client meanwhile."""
    waits = []
    with ThreadPoolExecutor(1) as pool, Api(site.url) as other:
        started = time.perf_counter()
        sending = pool.submit(lambda: (site.api.upload(data), time.perf_counter()))
        while not sending.done():
            waits.append(
                other.get("/v1/datasets", params={"limit": 1}).raise_for_status().elapsed.total_seconds()
            )
            time.sleep(0.05)
    dataset, finished = sending.result()
    assert (dataset["rows"], dataset["sample_time"], len(dataset["columns"])) == (rows, 60, TAGS)

    return finished - started, max(waits)


def peak_memory(pid: int) -> float:
    """GB, as Linux reports it."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=526_000)
    parser.add_argument("--form", choices=["clean", "dirty", "european"], default="clean")
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    data = year(arguments.rows, arguments.form)
    repeats = range(arguments.repeats)
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        site.run("migrate").check_returncode()
        api = site.start("api")
        site.wait_until_ready(workers=0)
        parse, store = np.min(
            [baseline(data, arguments.form, Path(folder, "bare.db")) for _ in repeats], axis=0
        )
        read = min(reading(data) for _ in repeats)
        uploads, waits = zip(*(upload(site, data, arguments.rows) for _ in repeats), strict=True)
        memory = peak_memory(api.pid)
    print(f"{arguments.rows:,} rows x {TAGS} tags, {arguments.form}, {len(data) / 1e6:.0f} MB")
    print(f"polars.read_csv {parse:.2f} s, write to the store {store:.2f} s")
    print(f"read_log        {read:.2f} s = {read / parse:.1f} x read_csv")
    print(f"upload by HTTP  {min(uploads):.2f} s = {min(uploads) / (parse + store):.1f} x (read_csv + write)")
    print(f"API peak memory {memory:.2f} GB, longest wait of another request {max(waits):.2f} s")


if __name__ == "__main__":
    main()
