from sqlalchemy import select

from steadyplant.control.controller import Controller
from steadyplant_app.controllers.tables import ControllerRow
from steadyplant_app.models.queries import models
from steadyplant_app.store.cache import Cache
from steadyplant_app.store.database import reading
from steadyplant_app.store.queries import fetch, get


def build(row: ControllerRow) -> Controller:
    return Controller(models.get(row.model_id), row.spec, row.mismatch.bounds if row.mismatch else None)


def _confirm(id: str) -> None:
    """Reads only the id, since some steps of every control loop wait for this."""
    with reading() as db:
        if db.scalar(select(ControllerRow.id).filter_by(id=id)) is None:
            get(db, ControllerRow, id)  # Raises the usual 404.


controllers = Cache(lambda id: build(fetch(ControllerRow, id)), _confirm)
"""Built controllers by id."""
