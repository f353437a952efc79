from sqlalchemy import select

from steadyplant.models import file
from steadyplant.models.core import ModelCore
from steadyplant.pid import PidCertificate, attach
from steadyplant_app.models.queries import models
from steadyplant_app.pid.tables import PidRow
from steadyplant_app.store.database import reading


def _stored(model_id: str) -> list[PidCertificate]:
    query = select(PidRow.result).filter_by(model_id=model_id).order_by(PidRow.created_at.desc(), PidRow.id)
    with reading() as db:
        return list(db.scalars(query))


def model_with_pid(model_id: str) -> ModelCore:
    """The model, with its certified loops in its certificate."""
    return attach(models.get(model_id), *_stored(model_id))


def with_pid(model_id: str, data: bytes) -> bytes:
    """The same for its file."""
    if not (stored := _stored(model_id)):
        return data
    model, attachments = file.unpack(data)
    return file.dumps(attach(model, *stored), attachments)
