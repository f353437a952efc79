import re
from collections.abc import Callable, Sequence
from functools import partial
from hashlib import sha256

from sqlalchemy import select

from steadyplant.logs import Log, ReadOptions, read_log
from steadyplant_app.datasets.chunks import chunks_of, read_part
from steadyplant_app.datasets.tables import PARQUET, ChunkRow, DatasetRow, FileRow
from steadyplant_app.store.database import reading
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
    summary, blocks = log.summary, log.to_parquet()
    del log
    digest = sha256()
    for _, content in files:
        digest.update(content)
    parts = dict(enumerate(content for _, content in files))
    parts |= {PARQUET - first: block for first, block in blocks.items()}
    row = DatasetRow(
        name=name or files[0][0],
        sha256=digest.hexdigest(),
        options=options,
        summary=summary,
        chunks=chunks_of(parts),
        files=[
            FileRow(position=position, name=filename, size=len(content))
            for position, (filename, content) in enumerate(files)
        ],
    )
    return create(row, idempotency)


def load_log(dataset_id: str) -> Log:
    summary = fetch(DatasetRow, dataset_id).summary
    return Log.from_parquet((load() for load in blocks_of(dataset_id).values()), summary)


def blocks_of(dataset_id: str) -> dict[int, Callable[[], bytes]]:
    """What loads each block of the log, by its first row and in order."""
    parts = select(ChunkRow.part).filter_by(dataset_id=dataset_id, position=0).where(ChunkRow.part <= PARQUET)
    with reading() as db:
        found = sorted(db.scalars(parts), reverse=True)
    fetch(DatasetRow, dataset_id)  # It may have been deleted meanwhile.
    return {PARQUET - part: partial(read_part, dataset_id, part) for part in found}


def _printable(filename: str) -> str:
    return re.sub(r"[\x00-\x1f\ud800-\udfff]", "", filename)[:200] or "log"
