from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, WriteOnlyMapped, mapped_column, relationship

from steadyplant.logs import LogSummary, ReadOptions
from steadyplant_app.store.columns import Document
from steadyplant_app.store.tables import Base, Resource

PARQUET = -1
"""A file's `part` is its position. That of a block of the log is this, less the block's first row."""


class ChunkRow(Base):
    """A piece of a file. PostgreSQL can neither send nor dump one value of more than 512 MiB."""

    __tablename__ = "dataset_chunks"

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True)
    part: Mapped[int] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    content: Mapped[bytes]


class FileRow(Base):
    """An uploaded file, which is kept byte for byte."""

    __tablename__ = "dataset_files"

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    size: Mapped[int]


class DatasetRow(Resource):
    __tablename__ = "datasets"
    noun = "dataset"

    name: Mapped[str] = mapped_column(nullable=False)
    sha256: Mapped[str]
    options: Mapped[ReadOptions] = mapped_column(Document(ReadOptions))
    summary: Mapped[LogSummary] = mapped_column(Document(LogSummary))

    files: Mapped[list[FileRow]] = relationship(
        lazy="selectin", order_by=FileRow.position, cascade="all, delete-orphan"
    )
    chunks: WriteOnlyMapped[ChunkRow] = relationship(passive_deletes=True, cascade="all, delete-orphan")
