from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from steadyplant.control.trial import Scenario, Trajectories, TrialScores
from steadyplant_app.jobs.tables import Outcome
from steadyplant_app.store.columns import Document


class TrialRow(Outcome):
    __tablename__ = "trials"
    noun = "trial"

    controller_id: Mapped[str] = mapped_column(ForeignKey("controllers.id", ondelete="CASCADE"), index=True)
    plant_model_id: Mapped[str] = mapped_column(ForeignKey("models.id"), index=True)
    scores: Mapped[TrialScores | None] = mapped_column(Document(TrialScores))
    scenario: Mapped[Scenario] = mapped_column(Document(Scenario), deferred=True)
    trajectories: Mapped[Trajectories | None] = mapped_column(Document(Trajectories), deferred=True)
