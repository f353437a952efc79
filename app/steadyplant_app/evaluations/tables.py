from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from steadyplant.models.report import Scores
from steadyplant.monitoring import Change
from steadyplant_app.jobs.tables import Outcome
from steadyplant_app.store.columns import Document


class EvaluationRow(Outcome):
    __tablename__ = "evaluations"
    noun = "evaluation"

    model_id: Mapped[str] = mapped_column(ForeignKey("models.id", ondelete="CASCADE"), index=True)
    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id"), index=True)
    scores: Mapped[Scores | None] = mapped_column(Document(Scores))
    change: Mapped[Change | None] = mapped_column(Document(Change))
