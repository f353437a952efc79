import re

import numpy as np
from anyio import to_thread
from fastapi import Request, Response
from pydantic import Field

from steadyplant.base.columns import unused_name
from steadyplant.base.schema import Schema
from steadyplant.logs import ReadOptions, read_signals, write_csv
from steadyplant.models.core import History, ModelCore, Simulation
from steadyplant_app.http.bodies import JSON, json_or_file, media_type, parse, read_file
from steadyplant_app.http.routing import READ, api_router
from steadyplant_app.http.schemas import example
from steadyplant_app.models.queries import models
from steadyplant_app.simulation.limits import check_size, work

router = api_router("simulation")

CSV = "text/csv"

# Up to about a millisecond of work is done on the event loop, as handing it to a thread takes as long.
_QUICK_BYTES = 100_000
_QUICK_WORK = 3_000_000
_ROWS_TO_REST = 1000


class SimulationRequest(Schema):
    model_config = example(inputs={"qa": [1.6, 1.8, 1.8], "qb": [2, 2, 2]})

    inputs: dict[str, list[float]]
    state: list[float] | None = Field(None, description="Of an earlier reply, to go on from.")
    history: History | None = None
    initial: dict[str, float] | None = Field(None, description="Of a flow model: the plant's state.")

    @property
    def rows(self) -> int:
        return max(map(len, self.inputs.values()), default=0)


@router.post(
    "/models/{model_id}/simulate",
    response_model=Simulation,
    responses={200: {"content": {CSV: {"schema": {"type": "string"}}}}},
    openapi_extra=READ | json_or_file(SimulationRequest, CSV, ReadOptions),
)
async def simulate(model_id: str, request: Request) -> Response:
    """Free-run outputs, row for row with the inputs: from `state`, after `history`, or else from rest.

    A CSV that also has the output columns is started from its first rows. The reply has the format of the
    request, unless `Accept` names the other.
    """
    model = await models.aget(model_id)
    accept = request.headers.get("accept", "")
    if media_type(request) != JSON:
        content, options = await read_file(request, ReadOptions)
        return await to_thread.run_sync(_from_file, model, content, options, JSON not in accept)

    body = await request.body()
    small = len(body) < _QUICK_BYTES
    asked = (
        parse(SimulationRequest, body) if small else await to_thread.run_sync(parse, SimulationRequest, body)
    )
    rows = asked.rows + (_ROWS_TO_REST if asked.state is None else 0)
    if small and asked.history is None and work(model, rows) < _QUICK_WORK:
        return _from_json(model, asked, CSV in accept)
    return await to_thread.run_sync(_from_json, model, asked, CSV in accept)


def _from_json(model: ModelCore, asked: SimulationRequest, as_csv: bool) -> Response:
    past = max(map(len, asked.history.inputs.values()), default=0) if asked.history else 0
    check_size(model, asked.rows + past)
    return _reply(model, model.simulate(asked.inputs, asked.state, asked.history, asked.initial), as_csv)


def _from_file(model: ModelCore, content: bytes, options: ReadOptions, as_csv: bool) -> Response:
    if re.match(rb'\s*\{\s*"', content):  # JSON, sent without saying so.
        return _from_json(model, parse(SimulationRequest, content), as_csv=False)
    known = model.definition
    record = read_signals(content, known.inputs, known.outputs, known.sample_time, options, known.units)
    check_size(model, len(record))
    return _reply(model, model.simulate_record(record), as_csv)


def _reply(model: ModelCore, simulation: Simulation, as_csv: bool) -> Response:
    if not as_csv:
        return Response(simulation.model_dump_json(), media_type=JSON)
    rows = len(simulation.outputs[model.definition.outputs[0]])
    time = np.round(np.arange(rows) * model.definition.sample_time, 12)
    # As columns, so that they stay with the numbers when the reply is saved to a file.
    outputs = simulation.outputs
    flags = {
        unused_name(flag, outputs): np.full(rows, int(getattr(simulation, flag)))
        for flag in ("within_certificate", "within_data")
    }
    table = write_csv({unused_name("time", outputs): time, **outputs, **flags})
    return Response(table, media_type=CSV, headers={"X-Start": simulation.start})
