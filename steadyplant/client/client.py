"""From a log to a certified model, and what can be done with it."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl
from numpy.typing import ArrayLike

from steadyplant.base.columns import unused_name
from steadyplant.base.files import File, write
from steadyplant.base.frames import Table, to_frame
from steadyplant.base.names import find_name
from steadyplant.client.controller import Controller
from steadyplant.client.frames import CSV_DIALECT, is_file, to_columns, to_file
from steadyplant.client.model import Data, Model, Options
from steadyplant.client.replies import (
    Accepted,
    Certificate,
    Dataset,
    Gains,
    Prediction,
    Reply,
    Simulation,
    Trajectory,
    Verification,
)
from steadyplant.client.session import Session, route
from steadyplant.errors import InputError


class Client(Session):
    """Datasets and models are given as themselves or by id. Further keywords are fields of the request."""

    def upload(self, *logs: Table | File, **options: Any) -> Dataset:
        """One dataset of one or more experiments. Options, such as `sample_time`, override the reader."""
        files = [("file", to_file(log, f"log-{number}.csv")) for number, log in enumerate(logs, 1)]
        return Dataset(**self.request("POST", "/v1/datasets", files=files, data=_form(logs, options)).json())

    def dataset(self, id: str) -> Dataset:
        return Dataset(**self.get(route("datasets", id)))

    def data(self, dataset: Dataset | str, **query: Any) -> pl.DataFrame:
        """The rows as they were read, after the columns `time` (seconds into the run) and `run`."""
        data = self.get(route("datasets", dataset, "data"), **query)
        values = data["values"]
        index = {unused_name(name, values): data[name] for name in ("time", "run")}
        return pl.DataFrame(index | values)

    def stored(self, read: Options, **logs: Data | None) -> dict[str, str]:
        # The fields that name these logs in a request, once those that are no dataset yet are uploaded.
        def dataset(data: Data) -> Dataset:
            if isinstance(data, Dataset):
                return data
            return self.upload(*data if isinstance(data, list | tuple) else [data], **read or {})

        return {f"{role}_id": dataset(data).id for role, data in logs.items() if data is not None}

    def fit(
        self,
        data: Data,
        inputs: Sequence[str] | str,
        outputs: Sequence[str] | str,
        *,
        validation: Data | None = None,
        test: Data | None = None,
        read: Options = None,
        **spec: Any,
    ) -> Model:
        """As `steadyplant.fit`, on the service, which keeps the logs and the model."""
        ids = self.stored(read, dataset=data, validation_dataset=validation, test_dataset=test)
        inputs, outputs = ([names] if isinstance(names, str) else names for names in (inputs, outputs))
        return self.train(ids.pop("dataset_id"), inputs, outputs, **ids, **spec)

    def reread(self, dataset: Dataset | str, **options: Any) -> Dataset:
        """A new dataset of the same files, read with these options in place of the old ones."""
        return Dataset(**self.post(route("datasets", dataset, "readings"), **options))

    def plan_test(self, **spec: Any) -> Reply:
        """As `steadyplant.plan_test`."""
        return Reply(**self.post("/v1/test-plan", **spec))

    def train(
        self, dataset: Dataset | str, inputs: Sequence[str], outputs: Sequence[str], **spec: Any
    ) -> Model:
        """Train a model on a dataset, and wait for it."""
        id = dataset if isinstance(dataset, str) else dataset.id
        return Model.of(self.run("/v1/models", dataset_id=id, inputs=inputs, outputs=outputs, **spec), self)

    def import_model(self, source: File | Mapping[str, Any]) -> Model:
        """Certify a model file, or weights given as a mapping."""
        if isinstance(source, Mapping):
            return Model.of(self.run("/v1/models/import", **source), self)
        response = self.request("POST", "/v1/models/import", files={"file": to_file(source)})
        return Model.of(self.wait(Accepted(**response.json())), self)

    def model(self, model: Model | str) -> Model:
        """A model whose job has succeeded."""
        if isinstance(model, Model):
            return model
        found = self.get(route("models", model))
        if found["status"] != "succeeded":
            raise InputError(
                f"The model {model} cannot be used: its status is {found['status']}. "
                + (found["error"] or f"Call wait({found['job_id']!r}) first.")
            )
        return Model.of(found, self)

    def certificate(self, model: Model | str) -> Certificate:
        return Certificate(**self.get(route("models", model, "certificate")))

    def simulate(
        self,
        model: Model | str,
        inputs: Table | File,
        state: Sequence[float] | None = None,
        history: Table | None = None,
        **options: Any,
    ) -> Simulation:
        """Free-run outputs, row for row with the inputs: from `state`, after `history`, or else from rest.

        With neither, a file or a table with further columns is read as a log, with these `options`: its time
        must keep to the model's sample time, and if it has the outputs it is started from its first rows.
        """
        model = self.model(model)
        path = route("models", model, "simulate")
        started = state is not None or history is not None or "initial" in options
        if not isinstance(inputs, str | PathLike | bytes):
            inputs = to_frame(inputs)
            only_inputs = all(find_name(name, model.inputs) for name in inputs.columns)
            if only_inputs or started:
                past = None if history is None else _history(model, history)
                columns = to_columns(inputs, model.inputs)
                return Simulation(**self.post(path, inputs=columns, state=state, history=past, **options))
        if started:
            raise InputError(
                "A file cannot be started from a state or a history. Give its inputs as a table."
            )
        form = {"files": {"file": to_file(inputs)}, "data": _form([inputs], options)}
        return Simulation(**self.request("POST", path, headers={"Accept": "application/json"}, **form).json())

    def predict(
        self, model: Model | str, history: Table | None = None, inputs: Table | None = None, **fields: Any
    ) -> Prediction:
        """An estimate of the outputs now, from the rows just measured, and a forecast under planned inputs.

        With the `state` of the last reply, `history` holds only the rows since then.
        """
        model = self.model(model)
        past = None if history is None else _history(model, history)
        planned = {} if inputs is None else to_columns(inputs, model.inputs)
        return Prediction(
            **self.post(route("models", model, "predict"), history=past, inputs=planned, **fields)
        )

    def flow(
        self, model: Model | str, initial: Mapping[str, float], inputs: Table, times: ArrayLike
    ) -> Trajectory:
        """The states of a flow model, a row for each of the times. `inputs` has a row per control period."""
        if not isinstance(inputs, Mapping):
            inputs = to_columns(inputs, self.model(model).inputs)
        path = route("models", model, "flow")
        return Trajectory(**self.post(path, initial=dict(initial), inputs=dict(inputs), times=times))

    def gains(self, model: Model | str, **fields: Any) -> Gains:
        """Signed steady-state gains, dead times and step responses."""
        return Gains(**self.post(route("models", model, "gains"), **fields))

    def verify(self, model: Model | str, kind: str = "reachable_set", **spec: Any) -> Verification:
        """Run a verification and wait for it."""
        return Verification(**self.run(route("models", model, "verifications"), kind=kind, **spec))

    def control(self, model: Model | str, **spec: Any) -> Controller:
        """A new predictive controller."""
        details = self.post("/v1/controllers", model_id=model if isinstance(model, str) else model.id, **spec)
        return Controller(self, details["id"], details)

    def controller(self, id: str) -> Controller:
        return Controller(self, id, self.get(route("controllers", id)))

    def content(self, model: Model | str, what: str = "file", **query: Any) -> bytes:
        """The model's `file`, its `report`, or an export: `onnx`, `c`, `fmu` or `st`."""
        if isinstance(start := query.get("start"), Mapping):
            query["start"] = [f"{name}={level}" for name, level in start.items()]
        given = {name: value for name, value in query.items() if value is not None}
        return self.request("GET", route("models", model, what), params=given).content

    def download(self, model: Model | str, to: str | PathLike[str], what: str = "file", **query: Any) -> Path:
        """Save what `content` gives."""
        return write(to, self.content(model, what, **query))


def _form(sources: Sequence[Table | File], options: Mapping[str, Any]) -> dict[str, Any]:
    known = {} if any(map(is_file, sources)) else CSV_DIALECT
    return known | {name: value for name, value in options.items() if value is not None}


def _history(model: Model, rows: Table) -> dict[str, Any]:
    return {"inputs": to_columns(rows, model.inputs), "outputs": to_columns(rows, model.outputs)}
