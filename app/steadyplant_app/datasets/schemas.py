from fastapi import UploadFile
from pydantic import ConfigDict, Field

from steadyplant.base.schema import Schema
from steadyplant.logs import LogSummary, ReadOptions
from steadyplant_app.http.schemas import Name, Stored


class DatasetForm(ReadOptions):
    file: list[UploadFile] = Field(min_length=1, description="A log. Repeat it for several experiments.")
    name: Name | None = None

    def options(self) -> ReadOptions:
        return ReadOptions.model_validate(self.model_dump(exclude={"file", "name"}, exclude_unset=True))


class DatasetFile(Schema):
    model_config = ConfigDict(from_attributes=True)

    name: str
    size: int = Field(description="Bytes.")


class Dataset(LogSummary, Stored):
    name: str
    files: list[DatasetFile]
    sha256: str = Field(description="Of the uploaded files, one after the other.")
    options: ReadOptions
