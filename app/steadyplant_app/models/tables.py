from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from steadyplant_app.jobs.tables import Outcome
from steadyplant_app.models.schemas import Brief
from steadyplant_app.store.columns import Document


class ModelRow(Outcome):
    __tablename__ = "models"
    noun = "model"

    origin: Mapped[str]
    dataset_id: Mapped[str | None] = mapped_column(ForeignKey("datasets.id"), index=True)
    validation_dataset_id: Mapped[str | None] = mapped_column(ForeignKey("datasets.id"), index=True)
    test_dataset_id: Mapped[str | None] = mapped_column(ForeignKey("datasets.id"), index=True)
    parent_id: Mapped[str | None] = mapped_column(ForeignKey("models.id"), index=True)
    spec: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """What was asked for, in the schema that goes with the origin."""
    brief: Mapped[Brief | None] = mapped_column(Document(Brief))
    source: Mapped[bytes | None] = mapped_column(deferred=True)
    """What was sent to be imported."""
    file: Mapped[bytes | None] = mapped_column(deferred=True)
    """The model with its certificate and report."""
