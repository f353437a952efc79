import re
from collections.abc import Sequence
from hashlib import sha256

from steadyplant.logs import Log, ReadOptions, read_log
from steadyplant_app.datasets.tables import DatasetRow, FileRow
from steadyplant_app.store.database import reading
from steadyplant_app.store.queries import Idempotency, create, get


def create_dataset(
    files: Sequence[tuple[str, bytes]],
    options: ReadOptions,
    name: str | None = None,
    idempotency: Idempotency | None = None,
) -> DatasetRow:
    """Read (name, content) pairs as one log, and store it with the files."""
    files = [(_printable(filename), content) for filename, content in files]
    log = read_log(files, options)
    digest = sha256()
    for _, content in files:
        digest.update(content)
    row = DatasetRow(
        name=name or files[0][0],
        sha256=digest.hexdigest(),
        options=options,
        summary=log.summary,
        parquet=log.to_parquet(),
        files=[
            FileRow(position=position, name=filename, size=len(content), content=content)
            for position, (filename, content) in enumerate(files)
        ],
    )
    del log
    return create(row, idempotency)


def load_log(dataset_id: str) -> Log:
    with reading() as db:
        row = get(db, DatasetRow, dataset_id)
        parquet = row.parquet
    return Log.from_parquet(parquet, row.summary)


def _printable(filename: str) -> str:
    return re.sub(r"[\x00-\x1f\ud800-\udfff]", "", filename)[:200] or "log"
