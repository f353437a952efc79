from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from steadyplant.control.design import Design
from steadyplant.control.spec import ControllerSpec
from steadyplant.verification.results import MismatchBound
from steadyplant_app.store.columns import Document
from steadyplant_app.store.tables import Resource


class ControllerRow(Resource):
    __tablename__ = "controllers"
    noun = "controller"

    name: Mapped[str] = mapped_column(nullable=False)
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"), index=True)
    verification_id: Mapped[str | None]
    """No foreign key: `mismatch` is a copy of all that the controller needs of it."""
    mismatch: Mapped[MismatchBound | None] = mapped_column(Document(MismatchBound))
    spec: Mapped[ControllerSpec] = mapped_column(Document(ControllerSpec))
    design: Mapped[Design] = mapped_column(Document(Design))
