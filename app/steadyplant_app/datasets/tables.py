from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from steadyplant.logs import LogSummary, ReadOptions
from steadyplant_app.store.columns import Document
from steadyplant_app.store.tables import Base, Resource


class FileRow(Base):
    """An uploaded file, byte for byte."""

    __tablename__ = "dataset_files"

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    size: Mapped[int]
    content: Mapped[bytes] = mapped_column(deferred=True)


class DatasetRow(Resource):
    __tablename__ = "datasets"
    noun = "dataset"

    name: Mapped[str]
    sha256: Mapped[str]
    options: Mapped[ReadOptions] = mapped_column(Document(ReadOptions))
    summary: Mapped[LogSummary] = mapped_column(Document(LogSummary))
    parquet: Mapped[bytes] = mapped_column(deferred=True)

    files: Mapped[list[FileRow]] = relationship(
        lazy="selectin", order_by=FileRow.position, cascade="all, delete-orphan"
    )
