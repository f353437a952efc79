from typing import Annotated

from fastapi import Body

from steadyplant_app.http.idempotency import IdempotencyKey
from steadyplant_app.http.paging import Page, Paging, page
from steadyplant_app.http.routing import api_router
from steadyplant_app.jobs.schemas import Accepted
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.store.queries import delete, fetch
from steadyplant_app.verifications.queries import detail, submit_verification, summary
from steadyplant_app.verifications.schemas import VerificationDetail, VerificationRequest, VerificationSummary
from steadyplant_app.verifications.tables import VerificationRow

router = api_router("verifications")

_EXAMPLES = [
    {
        "kind": "reachable_set",
        "horizon": 200,
        "signal": {"kind": "steps", "hold": [10, 50], "range": {"qa": [1.2, 2.2]}},
        "safe_set": {"h1": [0, 1.36]},
    },
    {"kind": "robustness", "perturbation": {"qa": 0.05}},
    {"kind": "mismatch", "dataset_id": "..."},
]


@router.post("/models/{model_id}/verifications", status_code=202)
def verify_model(
    model_id: str, request: Annotated[VerificationRequest, Body(examples=_EXAMPLES)], key: IdempotencyKey
) -> Accepted:
    """Bound a model's outputs, their response to a perturbation, or their distance from the plant's."""
    return submit_verification(model_id, request, key)


@router.get("/models/{model_id}/verifications")
def list_model_verifications(model_id: str, paging: Paging) -> Page[VerificationSummary]:
    """List the verifications of one model, newest first."""
    return page(VerificationRow, summary, paging, VerificationRow.model_id == fetch(ModelRow, model_id).id)


@router.get("/verifications")
def list_verifications(paging: Paging) -> Page[VerificationSummary]:
    """List verifications, newest first."""
    return page(VerificationRow, summary, paging)


@router.get("/verifications/{verification_id}")
def get_verification(verification_id: str) -> VerificationDetail:
    """The bounds, what they guarantee, and the worst runs, once the job has succeeded."""
    return detail(verification_id)


@router.delete("/verifications/{verification_id}", status_code=204)
def delete_verification(verification_id: str) -> None:
    """Delete a verification. The model's file then no longer carries it."""
    delete(VerificationRow, verification_id)
