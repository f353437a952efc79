from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from app.jobs.tables import Outcome
from app.store.columns import Document
from app.verifications.schemas import Gist
from steadyplant.verification.results import AnyVerification, MismatchBound


class VerificationRow(Outcome):
    __tablename__ = "verifications"
    noun = "verification"

    kind: Mapped[str]
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id", ondelete="CASCADE"), index=True)
    dataset_id: Mapped[str | None] = mapped_column(ForeignKey("datasets.id"), index=True)
    mismatch_id: Mapped[str | None]
    mismatch: Mapped[MismatchBound | None] = mapped_column(Document(MismatchBound))
    """A copy of that verification's bound, which is then free to be deleted."""
    spec: Mapped[dict[str, Any]]
    gist: Mapped[Gist | None] = mapped_column(Document(Gist))
    result: Mapped[AnyVerification | None] = mapped_column(Document(AnyVerification), deferred=True)
