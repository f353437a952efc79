from collections.abc import Iterator
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import select

from steadyplant.errors import InputError
from steadyplant.logs import Selection
from steadyplant.verification import Mismatch, ReachableSet, Robustness, plan
from steadyplant.verification.replay import attach
from steadyplant.verification.results import AnyVerification
from steadyplant.verification.spec import AllErrors, Spec
from steadyplant.verification.unseen import MEND
from steadyplant_app.datasets.queries import load_log
from steadyplant_app.jobs.queue import get_finished, submit
from steadyplant_app.jobs.schemas import Accepted
from steadyplant_app.jobs.tables import Lane
from steadyplant_app.models.queries import model_file, models
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.store.database import reading
from steadyplant_app.store.queries import Idempotency, fetch, get
from steadyplant_app.verifications.schemas import (
    Gist,
    MismatchDetail,
    ReachableSetDetail,
    RobustnessDetail,
    VerificationDetail,
    VerificationRequest,
    VerificationSummary,
)
from steadyplant_app.verifications.tables import VerificationRow

_SPEC: TypeAdapter[Spec] = TypeAdapter(Spec)
_DETAILS: dict[str, type[VerificationDetail]] = {
    "reachable_set": ReachableSetDetail,
    "robustness": RobustnessDetail,
    "mismatch": MismatchDetail,
}
_SHORT_WORK = 3e11
"""Samples times the model's coefficients: some ten seconds of one core."""


def submit_verification(model_id: str, request: VerificationRequest, key: Idempotency | None) -> Accepted:
    """Queue a verification, unless it would be refused."""
    model, ids = models.get(model_id), {"dataset_id", "mismatch_id", "name"}
    spec = request.model_dump(mode="json", exclude=ids)
    row = VerificationRow(kind=request.kind, model_id=model_id, spec=spec, **request.model_dump(include=ids))
    if row.mismatch_id is not None:
        row.mismatch = mismatch_of(row.mismatch_id, model_id).bound
    # Even the smallest model costs as much as a few hundred coefficients do.
    work = plan(model, **arguments(row)) * (len(model.simulator.coefficients) + model.taps.size + 500)
    return submit(row, "verify", Lane.SHORT if work < _SHORT_WORK else Lane.LONG, key)


def arguments(row: VerificationRow) -> dict[str, Any]:
    """Of `plan` and `verify`, besides the model."""
    spec = _SPEC.validate_python(row.spec)
    if row.dataset_id is None:
        return {"spec": spec, "mismatch": row.mismatch}
    seen = list(_datasets_seen(row.model_id))
    if row.dataset_id in dict(seen) and getattr(spec, "selection", None) == AllErrors():
        raise InputError(f"The model was trained or selected on dataset {row.dataset_id}. {MEND}")
    return {
        "spec": spec,
        "log": load_log(row.dataset_id),
        "seen": [(load_log(id), rows) for id, rows in seen],
    }


def _datasets_seen(model_id: str | None) -> Iterator[tuple[str, Selection]]:
    """With the rows that were used, by the model and by those that it came from."""
    while model_id is not None:
        row = fetch(ModelRow, model_id)
        for dataset_id in filter(None, (row.dataset_id, row.validation_dataset_id)):
            yield dataset_id, Selection(**{k: v for k, v in row.spec.items() if k in Selection.model_fields})
        model_id = row.parent_id


def columns(found: ReachableSet | Robustness | Mismatch) -> dict[str, Any]:
    """With which a job completes a verification's row."""
    return {"gist": _gist(found), "result": AnyVerification(found)}


def _gist(found: ReachableSet | Robustness | Mismatch) -> Gist:
    return Gist(**found.model_dump(include=set(Gist.model_fields)))


def _result(id: str) -> ReachableSet | Robustness | Mismatch:
    """Of a finished verification, with its model's fitness, which release 0.1 did not store with it."""
    with reading() as db:
        row = get(db, VerificationRow, id)
        result, brief = row.result, get(db, ModelRow, row.model_id).brief
    assert result is not None and brief is not None
    return result.root.model_copy(update={"fitness": brief.verdict})


def summary(row: VerificationRow) -> VerificationSummary:
    outdated = row.gist is not None and row.gist.fitness is None
    return VerificationSummary.of(row, _gist(_result(row.id)) if outdated else row.gist)


def detail(id: str) -> VerificationDetail:
    row = fetch(VerificationRow, id)
    # The gist is read with the status, so the two agree even if the job ends just now.
    return summary(row) if row.gist is None else _DETAILS[row.kind].of(row, _result(id))


def mismatch_of(id: str, model_id: str) -> Mismatch:
    """A finished mismatch bound of this model."""
    with reading() as db:
        row = get_finished(db, VerificationRow, id)
        found = row.result.root if row.result else None
    if not isinstance(found, Mismatch):
        raise InputError(f"Verification {id} is a {row.kind}. Give the id of one of kind mismatch.")
    if row.model_id != model_id:
        raise InputError(f"Mismatch {id} is of model {row.model_id}. Bound the mismatch of this model.")
    return found


def file_with_verifications(model_id: str) -> bytes:
    """The model's file, with its finished verifications, newest first."""
    data, table = model_file(model_id), VerificationRow
    query = select(table.result).filter_by(model_id=model_id).order_by(table.created_at.desc(), table.id)
    with reading() as db:
        return attach(data, filter(None, db.scalars(query.execution_options(yield_per=1))))
