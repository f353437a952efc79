from threading import Semaphore
from typing import Annotated

from fastapi import Body, Form, Path, Query, Response

from steadyplant.errors import LimitError
from steadyplant.logs import LogData, Preview, preview
from steadyplant.logs.log import data_from_parquet
from steadyplant_app.datasets.chunks import read_part
from steadyplant_app.datasets.queries import blocks_of, create_dataset, load_log
from steadyplant_app.datasets.schemas import Dataset, DatasetForm, PreviewRequest, Reading
from steadyplant_app.datasets.tables import DatasetRow
from steadyplant_app.errors import NotFoundError
from steadyplant_app.http.bodies import BINARY, download
from steadyplant_app.http.idempotency import IdempotencyKey
from steadyplant_app.http.paging import Page, Paging, page
from steadyplant_app.http.routing import READ, api_router
from steadyplant_app.store.queries import delete, fetch

router = api_router("datasets")

MAX_VALUES = 20_000_000
"""In one reply with data."""

_readers = Semaphore(2)
"""Uploads wait their turn on disk, so that many at once do not fill the memory."""


def show(row: DatasetRow) -> Dataset:
    return Dataset.of(row, row.summary)


@router.post("/datasets", status_code=201)
def upload_dataset(
    form: Annotated[DatasetForm, Form(media_type="multipart/form-data")], key: IdempotencyKey
) -> Dataset:
    """Upload a plant log. Read the `notes` of the reply: they name every guess that was made."""
    with _readers:
        files = [(upload.filename or "", upload.file.read()) for upload in form.file]
        return show(create_dataset(files, form.options(), form.name, key))


@router.post("/datasets/{dataset_id}/readings", status_code=201)
def read_dataset_again(
    dataset_id: str,
    reading: Annotated[Reading, Body(examples=[{"timezone": "Europe/Rome"}])],
    key: IdempotencyKey,
) -> Dataset:
    """Read the stored files with these options alone, as a new dataset. The old one stays as it is."""
    row = fetch(DatasetRow, dataset_id)
    with _readers:
        files = [(file.name, read_part(dataset_id, file.position)) for file in row.files]
        return show(create_dataset(files, reading.options(), reading.name or row.name, key))


@router.post("/datasets/{dataset_id}/preview", openapi_extra=READ)
def preview_dataset(
    dataset_id: str,
    request: Annotated[PreviewRequest, Body(examples=[{"inputs": ["qa", "qb"], "outputs": ["h1", "h2"]}])],
) -> Preview:
    """The rows that a model would learn from, and the spikes and shutdowns left out. Nothing is stored."""
    with _readers:
        return preview(load_log(dataset_id), request.inputs, request.outputs, request)


@router.get("/datasets")
def list_datasets(paging: Paging) -> Page[Dataset]:
    """List datasets, newest first."""
    return page(DatasetRow, show, paging)


@router.get("/datasets/{dataset_id}")
def get_dataset(dataset_id: str) -> Dataset:
    """The summary of a dataset."""
    return show(fetch(DatasetRow, dataset_id))


@router.get("/datasets/{dataset_id}/data", response_model=LogData)
def get_dataset_data(
    dataset_id: str,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int | None, Query(ge=1, le=10**9, description="Rows; by default all.")] = None,
    column: Annotated[list[str] | None, Query(description="Repeat it; by default all.")] = None,
) -> Response:
    """The rows as logged, with null where a value is missing."""
    summary = fetch(DatasetRow, dataset_id).summary
    rows = min(limit or summary.rows, summary.rows - offset)
    columns = len(column or summary.columns) + 2
    if rows * columns > MAX_VALUES:
        raise LimitError(
            f"That is {rows * columns:,} values, and a reply holds {MAX_VALUES:,}. "
            f"Page through them with `offset` and `limit={MAX_VALUES // columns}`, or name each `column`."
        )
    data = data_from_parquet(blocks_of(dataset_id), summary, offset, limit or summary.rows, column)
    return Response(data.model_dump_json(), media_type="application/json")


@router.get(
    "/datasets/{dataset_id}/files/{position}",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": BINARY}}},
)
def get_dataset_file(dataset_id: str, position: Annotated[int, Path(ge=0)]) -> Response:
    """One of the files as it was uploaded. The first has position 0."""
    files = fetch(DatasetRow, dataset_id).files
    if position >= len(files):
        raise NotFoundError(f"The files of this dataset have the positions 0 to {len(files) - 1}.")
    return download(read_part(dataset_id, position), files[position].name)


@router.delete("/datasets/{dataset_id}", status_code=204)
def delete_dataset(dataset_id: str) -> None:
    """Delete a dataset that nothing uses."""
    delete(DatasetRow, dataset_id)
