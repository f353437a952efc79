from typing import Literal

from fastapi import Request, Response
from pydantic import BaseModel

from steadyplant.report import Verified
from steadyplant_app.models.queries import models
from steadyplant_app.pages.jobs import job_in_place_of
from steadyplant_app.pages.model_forms import ask, mismatches, model_form, other_logs
from steadyplant_app.pages.names import link, next_name
from steadyplant_app.pages.rendering import render
from steadyplant_app.pages.routing import page_router
from steadyplant_app.store.queries import fetch
from steadyplant_app.verifications.queries import detail
from steadyplant_app.verifications.schemas import (
    MismatchRequest,
    ReachableSetRequest,
    RobustnessRequest,
    VerificationSummary,
)
from steadyplant_app.verifications.tables import VerificationRow

router = page_router()

_REQUESTS: dict[str, type[BaseModel]] = {
    "reachable_set": ReachableSetRequest,
    "robustness": RobustnessRequest,
    "mismatch": MismatchRequest,
}


def verified(verification_id: str) -> Verified:
    result = detail(verification_id)
    assert not isinstance(result, VerificationSummary)
    return Verified(models.get(result.model_id), result, link("verifications", verification_id).name)


@router.get("/models/{model_id}/verify")
def verify_page(
    request: Request,
    model_id: str,
    kind: Literal["reachable_set", "robustness", "mismatch"] = "reachable_set",
    like: str | None = None,
) -> Response:
    values = {"name": next_name(VerificationRow, "Verification", VerificationRow.model_id == model_id)}
    row = fetch(VerificationRow, like) if like else None
    earlier = row.spec | {"dataset_id": row.dataset_id, "mismatch_id": row.mismatch_id} if row else {}
    asked = row.kind if row else kind
    return ask(
        request,
        "verifications/ask.html",
        model_id,
        model_form(_REQUESTS[asked], model_id, earlier | values),
        kind=asked,
        logs=other_logs(model_id),
        mismatches=mismatches(model_id),
    )


@router.get("/verifications/{verification_id}")
def verification_page(request: Request, verification_id: str) -> Response:
    waiting = job_in_place_of(request, fetch(VerificationRow, verification_id))
    return waiting or render(request, "verifications/result.html", verified=verified(verification_id))
