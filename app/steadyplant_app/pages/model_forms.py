"""Pages with one form that asks something of a model."""

from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from pydantic import BaseModel

from steadyplant_app.datasets.tables import DatasetRow
from steadyplant_app.models.queries import models
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.pages.forms import Form
from steadyplant_app.pages.names import choices
from steadyplant_app.pages.rendering import render
from steadyplant_app.pages.sections import trained
from steadyplant_app.pages.training import remedies
from steadyplant_app.store.queries import fetch
from steadyplant_app.verifications.tables import VerificationRow


def model_form(request: type[BaseModel], model_id: str, values: Mapping[str, Any] | None = None) -> Form:
    definition = models.get(model_id).definition
    signals = {
        "inputs": definition.inputs,
        "outputs": definition.outputs,
        "levels": definition.integrating or [],
    }
    return Form(request, values, definition.units, **signals)


def ask(request: Request, template: str, model_id: str, form: Form, **context: Any) -> Response:
    model, first = models.get(model_id), trained(fetch(ModelRow, model_id))
    return render(
        request,
        template,
        model_id=model_id,
        model=model,
        form=form,
        usual_range=model.report.data_range or model.definition.input_range,
        remedies=remedies(first.dataset_id, first.id) if first.dataset_id else {},
        **context,
    )


def other_logs(model_id: str) -> dict[str, str]:
    return choices(DatasetRow, DatasetRow.id != trained(fetch(ModelRow, model_id)).dataset_id)


def mismatches(model_id: str) -> dict[str, str]:
    return choices(VerificationRow, VerificationRow.model_id == model_id, VerificationRow.kind == "mismatch")
