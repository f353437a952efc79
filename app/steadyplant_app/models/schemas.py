from typing import Any, Literal, Self

from pydantic import Field, create_model, model_validator

from steadyplant.base.schema import Range, Schema
from steadyplant.identification import ModelSpec
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import Definition, Names
from steadyplant.models.importing import WeightsSpec
from steadyplant.models.report import Report
from steadyplant_app.http.schemas import Name, example
from steadyplant_app.jobs.schemas import StoredOutcome

Origin = Literal["training", "recertification", "file", "weights", "state_dict"]
Certified = Literal["delta_iss", "integrating", "iss", "none"]


class TrainingRequest(ModelSpec):
    model_config = example(dataset_id="...", inputs=["qa", "qb"], outputs=["h1", "h2"])

    dataset_id: str
    inputs: Names = Field([], description="Needed, unless there is a parent.")
    outputs: Names = Field([], description="Needed, unless there is a parent.")
    validation_dataset_id: str | None = Field(None, description="Instead of a share of the dataset.")
    test_dataset_id: str | None = Field(None, description="Instead of a share of the dataset.")
    parent_id: str | None = Field(None, description="A model to train further. It stays as it is.")
    name: Name | None = None

    @model_validator(mode="after")
    def _names_signals(self) -> Self:
        if self.parent_id is None and not (self.inputs and self.outputs):
            raise ValueError(f"{'outputs' if self.inputs else 'inputs'} is missing. List the columns by name")
        return self


class WeightsRequest(WeightsSpec):
    model_config = example(
        family="linear", inputs=["u"], outputs=["y"], weights={"A": [[0.9]], "B": [[0.1]], "C": [[1]]}
    )

    name: Name | None = None


class RangeRequest(Schema):
    model_config = example(input_range={"qa": [0.5, 3]})

    input_range: dict[str, Range] = Field({}, description="Inputs not named keep their range.")
    name: Name | None = None


class Brief(Schema):
    """What a list shows of a model, kept beside its file."""

    family: str | None = None
    inputs: list[str] | None = None
    outputs: list[str] | None = None
    sample_time: float | None = None
    certified: Certified | None = Field(None, description="The strongest claim of its certificate.")
    fit: float | None = Field(None, description="On the test rows, or without any on the validation rows.")
    fit_on: Literal["test", "validation"] | None = Field(None, description="Which rows `fit` is of.")
    verdict: str | None = Field(None, description="Of its fitness for use.")

    @classmethod
    def describing(cls, model: ModelCore) -> "Brief":
        definition, certificate, report = model.definition, model.certificate, model.report
        scores = report.scores.test or report.scores.validation
        weaker: Certified = "iss" if certificate.iss.certified else "none"
        if certificate.integrating and certificate.integrating.certified:
            weaker = "integrating"
        return cls(
            family=definition.architecture.family,
            inputs=definition.inputs,
            outputs=definition.outputs,
            sample_time=definition.sample_time,
            certified="delta_iss" if certificate.delta_iss.certified else weaker,
            fit=scores.fit if scores else None,
            fit_on="test" if report.scores.test else "validation" if scores else None,
            verdict=report.fitness.verdict,
        )


class ModelSummary(Brief, StoredOutcome):
    origin: Origin
    dataset_id: str | None
    validation_dataset_id: str | None
    test_dataset_id: str | None
    parent_id: str | None


def _until_trained(*schemas: type[Schema]) -> Any:
    """One schema with the fields of all these, each of which may be null."""
    fields: dict[str, Any] = {
        name: (field.rebuild_annotation() | None, Field(None, description=field.description))
        for schema in schemas
        for name, field in schema.model_fields.items()
    }
    return create_model("Findings", __base__=Schema, **fields)


class ModelDetail(_until_trained(Definition, Report), ModelSummary):  # type: ignore[misc]
    """With the model's definition and report, once its job has succeeded."""

    spec: dict[str, Any] = Field(description="What was asked for.")
