from dataclasses import dataclass

from fastapi import Request, Response

from steadyplant.plots.chart import Chart
from steadyplant.plots.envelope import envelope_chart
from steadyplant_app.models.queries import models, summary
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.pages.jobs import job_in_place_of
from steadyplant_app.pages.rendering import render
from steadyplant_app.pages.routing import page_router
from steadyplant_app.store.queries import fetch
from steadyplant_app.verifications.queries import detail
from steadyplant_app.verifications.schemas import (
    MismatchDetail,
    ReachableSetDetail,
    RobustnessDetail,
    VerificationSummary,
)
from steadyplant_app.verifications.tables import VerificationRow

router = page_router()


@dataclass(frozen=True)
class Verified:
    """A finished verification, ready to show."""

    result: ReachableSetDetail | RobustnessDetail | MismatchDetail
    chart: Chart

    @classmethod
    def of(cls, verification_id: str) -> "Verified":
        result = detail(verification_id)
        assert not isinstance(result, VerificationSummary)
        return cls(result, envelope_chart(models.get(result.model_id), result))


@router.get("/verifications/{verification_id}")
def verification_page(request: Request, verification_id: str) -> Response:
    row = fetch(VerificationRow, verification_id)
    if waiting := job_in_place_of(request, row):
        return waiting
    return render(
        request,
        "verification.html",
        verified=Verified.of(verification_id),
        summary=summary(fetch(ModelRow, row.model_id)),
        definition=models.get(row.model_id).definition,
    )
