from typing import Annotated, Literal

from pydantic import Field

from steadyplant.base.schema import Range, Schema
from steadyplant.models.report import Verdict as FitnessVerdict
from steadyplant.verification.results import Mismatch, ReachableSet, Robustness, Verdict
from steadyplant.verification.spec import MismatchSpec, ReachableSetSpec, RobustnessSpec
from steadyplant_app.http.schemas import Name
from steadyplant_app.jobs.schemas import StoredOutcome


class Named(Schema):
    name: Name | None = None


class RobustnessRequest(RobustnessSpec, Named):
    pass


class ReachableSetRequest(ReachableSetSpec, Named):
    mismatch_id: str | None = Field(None, description="A mismatch of this model, to speak of the plant too.")


class MismatchRequest(MismatchSpec, Named):
    dataset_id: str = Field(description="Runs of the plant that the model has not seen.")


VerificationRequest = Annotated[
    ReachableSetRequest | RobustnessRequest | MismatchRequest, Field(discriminator="kind")
]


class Gist(Schema):
    """What a list shows of a result."""

    fitness: FitnessVerdict | None = None
    scenarios: int | None = None
    epsilon: float | None = None
    beta: float | None = None
    horizon: int | None = None
    bounds: dict[str, Range] | None = None
    safe: bool | None = None
    verdict: Verdict | None = None


class StoredVerification(StoredOutcome):
    model_id: str
    dataset_id: str | None
    mismatch_id: str | None


class VerificationSummary(Gist, StoredVerification):
    kind: Literal["reachable_set", "robustness", "mismatch"]


class ReachableSetDetail(ReachableSet, StoredVerification):
    pass


class RobustnessDetail(Robustness, StoredVerification):
    pass


class MismatchDetail(Mismatch, StoredVerification):
    pass


VerificationDetail = ReachableSetDetail | RobustnessDetail | MismatchDetail | VerificationSummary
"""The summary stands in until there is a result."""
