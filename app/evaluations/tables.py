from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from app.jobs.tables import Outcome
from app.store.columns import Document
from steadyplant.models.report import Scores


class EvaluationRow(Outcome):
    __tablename__ = "evaluations"
    noun = "evaluation"

    model_id: Mapped[str] = mapped_column(ForeignKey("models.id", ondelete="CASCADE"), index=True)
    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id"), index=True)
    scores: Mapped[Scores | None] = mapped_column(Document(Scores))
