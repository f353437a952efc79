from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from steadyplant.models.loops import PidCertificate
from steadyplant_app.store.columns import Document
from steadyplant_app.store.tables import Resource


class PidRow(Resource):
    __tablename__ = "pid_loops"
    noun = "PID certificate"

    model_id: Mapped[str] = mapped_column(ForeignKey("models.id", ondelete="CASCADE"), index=True)
    result: Mapped[PidCertificate] = mapped_column(Document(PidCertificate))
