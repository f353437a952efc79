import re
from collections.abc import Sequence
from hashlib import sha256

from steadyplant.logs import Log, ReadOptions, read_log
from steadyplant_app.datasets.chunks import chunks_of, read_part
from steadyplant_app.datasets.tables import PARQUET, DatasetRow, FileRow
from steadyplant_app.store.queries import Idempotency, create, fetch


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
        chunks=chunks_of({PARQUET: log.to_parquet(), **dict(enumerate(content for _, content in files))}),
        files=[
            FileRow(position=position, name=filename, size=len(content))
            for position, (filename, content) in enumerate(files)
        ],
    )
    del log
    return create(row, idempotency)


def load_log(dataset_id: str) -> Log:
    summary = fetch(DatasetRow, dataset_id).summary
    return Log.from_parquet(read_part(dataset_id, PARQUET), summary)


def _printable(filename: str) -> str:
    return re.sub(r"[\x00-\x1f\ud800-\udfff]", "", filename)[:200] or "log"
