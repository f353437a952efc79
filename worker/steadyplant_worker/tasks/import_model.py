from steadyplant.models.importing import SignalsSpec, from_file, from_state_dict, from_weights
from steadyplant_app.models.queries import result
from steadyplant_app.models.schemas import WeightsRequest
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.store.database import reading
from steadyplant_worker.job import Job


def run(job: Job) -> None:
    row = job.row(ModelRow)
    with reading() as db:
        source = db.get_one(ModelRow, row.id).source
    assert source is not None
    job.report(0, "certifying")
    if row.origin == "file":
        model = from_file(source)
    elif row.origin == "weights":
        model = from_weights(WeightsRequest.model_validate_json(source))
    else:
        model = from_state_dict(source, SignalsSpec.model_validate(row.spec))
    job.finish(ModelRow, **result(model))
