"""The files of a dataset, to and from the pieces in which the store keeps them."""

from collections.abc import Mapping
from io import BytesIO
from itertools import count

from sqlalchemy import select

from steadyplant_app.datasets.tables import ChunkRow, DatasetRow
from steadyplant_app.settings import MIB
from steadyplant_app.store.database import reading
from steadyplant_app.store.queries import fetch

CHUNK_BYTES = 4 * MIB


def chunks_of(parts: Mapping[int, bytes]) -> list[ChunkRow]:
    return [
        ChunkRow(part=part, position=position, content=memoryview(content)[start : start + CHUNK_BYTES])
        for part, content in parts.items()
        for position, start in enumerate(range(0, len(content), CHUNK_BYTES))
    ]


def read_part(dataset_id: str, part: int) -> bytes:
    """One piece at a time, so that the driver holds no second copy and writers wait for one piece at most."""
    pieces = select(ChunkRow.content).filter_by(dataset_id=dataset_id, part=part)
    whole = BytesIO()
    with reading() as db:
        for position in count():
            if (piece := db.scalar(pieces.filter_by(position=position))) is None:
                break
            whole.write(piece)
    fetch(DatasetRow, dataset_id)  # A dataset that was deleted meanwhile is missing, not short.
    return whole.getvalue()
