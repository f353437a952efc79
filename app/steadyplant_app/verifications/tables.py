from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from steadyplant.verification.results import AnyVerification, MismatchBound
from steadyplant_app.jobs.tables import Outcome
from steadyplant_app.store.columns import Document
from steadyplant_app.verifications.schemas import Gist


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
