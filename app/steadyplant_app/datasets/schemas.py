from fastapi import UploadFile
from pydantic import ConfigDict, Field

from steadyplant.base.schema import Schema
from steadyplant.logs import LogSummary, ReadOptions, Selection
from steadyplant.logs.limits import MAX_COLUMNS
from steadyplant_app.http.schemas import Name, Stored


class Reading(ReadOptions):
    name: Name | None = None

    def options(self) -> ReadOptions:
        return ReadOptions.model_validate(self.model_dump(exclude={"file", "name"}, exclude_unset=True))


class DatasetForm(Reading):
    file: list[UploadFile] = Field(min_length=1, description="A log. Repeat it for several experiments.")


class PreviewRequest(Selection):
    inputs: list[str] = Field(max_length=MAX_COLUMNS)
    outputs: list[str] = Field(min_length=1, max_length=MAX_COLUMNS)


class DatasetFile(Schema):
    model_config = ConfigDict(from_attributes=True)

    name: str
    size: int = Field(description="Bytes.")


class Dataset(LogSummary, Stored):
    name: str
    files: list[DatasetFile]
    sha256: str = Field(description="Of the uploaded files, one after the other.")
    options: ReadOptions
