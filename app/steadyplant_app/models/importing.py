"""What `POST /v1/models/import` takes: a model file, JSON weights, or a state dict with a spec."""

from pydantic import Field

from steadyplant.base.schema import Schema
from steadyplant.errors import InputError
from steadyplant.models.file import is_model_file, loads
from steadyplant.models.importing import SignalsSpec, read_state_dict, read_weights
from steadyplant_app.http.bodies import parse
from steadyplant_app.http.schemas import Name
from steadyplant_app.models.schemas import WeightsRequest
from steadyplant_app.models.tables import ModelRow


class Fields(Schema):
    """Beside a file, in the form or the query."""

    spec: str | None = Field(None, description="For a state dict: JSON with `inputs`, `outputs` and so on.")
    name: Name | None = None


def row_to_import(content: bytes, fields: Fields) -> ModelRow:
    """Whatever can be seen to be wrong without certifying is refused here, before a job is queued."""
    # safetensors starts with a length of eight bytes, and JSON holds no zero byte.
    if b"\0" not in content[:8]:
        weights = parse(WeightsRequest, content)
        read_weights(weights)
        spec = weights.model_dump(mode="json", exclude={"name", "weights"})
        return ModelRow(origin="weights", name=weights.name or fields.name, spec=spec, source=content)
    if is_model_file(content):
        loads(content)
        return ModelRow(origin="file", name=fields.name, source=content)
    if fields.spec is None:
        raise InputError(
            "This is not a steadyplant model file. If it is a state dict, add a form field `spec` such as "
            '{"inputs": ["u"], "outputs": ["y"], "sample_time": 1, "input_range": {"u": [-1, 1]}}.'
        )
    signals = parse(SignalsSpec, fields.spec.encode())
    read_state_dict(content, signals)
    spec = signals.model_dump(mode="json")
    return ModelRow(origin="state_dict", name=fields.name, spec=spec, source=content)
