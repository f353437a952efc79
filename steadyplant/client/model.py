"""A model that a service keeps, with the methods of a local one."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from steadyplant.base.files import File, write, written
from steadyplant.base.frames import Table
from steadyplant.client.controller import Controller
from steadyplant.client.replies import (
    Certificate,
    Dataset,
    Evaluation,
    Fitness,
    Gains,
    ModelScores,
    Prediction,
    Ranges,
    Reply,
    Simulation,
    Stored,
    Trajectory,
    Verification,
)
from steadyplant.client.session import route

if TYPE_CHECKING:
    from steadyplant.client.client import Client

Data = Dataset | Table | File | list[Table | File]
Options = Mapping[str, Any] | None
Destination = str | PathLike[str]


class Model(Stored):
    """A model on a service. Its methods have the names and keywords of `steadyplant.Model`'s.

    Where one needs a log, it takes a `Dataset`, or uploads what it is given. Results are the service's
    replies, with no `plot()`: for figures and torch, `sp.load(model.save(path))` makes the model a local one.
    """

    family: str
    architecture: dict[str, Any]
    inputs: list[str]
    outputs: list[str]
    sample_time: float
    input_range: Ranges
    scores: ModelScores
    fitness: Fitness

    _client: "Client"

    @classmethod
    def of(cls, reply: Mapping[str, Any], client: "Client") -> "Model":
        model = cls(**reply)
        model._client = client
        return model

    def __repr_args__(self) -> Any:
        brief = [(name, getattr(self, name)) for name in ("id", "family", "inputs", "outputs")]
        return [*brief, ("verdict", self.fitness.verdict)]

    @property
    def certificate(self) -> Certificate:
        return self._client.certificate(self)

    def gains(self, **fields: Any) -> Gains:
        return self._client.gains(self, **fields)

    def linearize(self, inputs: Mapping[str, float], **fields: Any) -> Reply:
        return Reply(**self._client.post(self._route("linearize"), inputs=dict(inputs), **fields))

    def simulate(
        self,
        inputs: Table | File,
        state: Sequence[float] | None = None,
        history: Table | None = None,
        initial: Mapping[str, float] | None = None,
        read: Options = None,
    ) -> Simulation:
        start = {} if initial is None else {"initial": dict(initial)}
        return self._client.simulate(self, inputs, state, history, **start, **read or {})

    def predict(self, history: Table | None = None, inputs: Table | None = None, **fields: Any) -> Prediction:
        return self._client.predict(self, history, inputs, **fields)

    def flow(self, initial: Mapping[str, float], inputs: Table, times: ArrayLike) -> Trajectory:
        return self._client.flow(self, initial, inputs, times)

    def evaluate(self, data: Data, read: Options = None) -> Evaluation:
        found = self._client.run(self._route("evaluations"), **self._client.stored(read, dataset=data))
        return Evaluation(**found.pop("scores"), **found)

    def verify(
        self,
        kind: str = "reachable_set",
        data: Data | None = None,
        mismatch: Verification | None = None,
        read: Options = None,
        **spec: Any,
    ) -> Verification:
        ids = self._client.stored(read, dataset=data) | ({"mismatch_id": mismatch.id} if mismatch else {})
        return self._client.verify(self, kind, **ids, **spec)

    def controller(self, mismatch: Verification | None = None, **spec: Any) -> Controller:
        return self._client.control(self, **{"verification_id": mismatch.id} if mismatch else {}, **spec)

    def pid(self, loops: Sequence[Mapping[str, Any]] | None = None, derivative: bool = False) -> Reply:
        return Reply(**self._client.post(self._route("pid"), loops=loops, derivative=derivative))

    def certify(self, input_range: Mapping[str, Sequence[float]] | None = None) -> "Model":
        return Model.of(
            self._client.run(self._route("certify"), input_range=dict(input_range or {})), self._client
        )

    def train_further(self, data: Data, **spec: Any) -> "Model":
        return self._client.fit(data, self.inputs, self.outputs, parent_id=self.id, **spec)

    def update(self, data: Data, read: Options = None) -> "Model":
        found = self._client.run(self._route("update"), **self._client.stored(read, dataset=data))
        return Model.of(found, self._client)

    def compare(self, old: Stored) -> Reply:
        return Reply(**self._client.get(self._route("comparison"), against=old.id))

    def plan_test(self, **spec: Any) -> Reply:
        return Reply(**self._client.post(self._route("test-plan"), **spec))

    def save(self, path: Destination) -> Path:
        return write(path, self._client.content(self))

    def to_html(self, path: Destination | None = None) -> str:
        return written(path, self._client.content(self, "report").decode())

    def to_c(self, path: Destination | None = None, **options: Any) -> str:
        return written(path, self._client.content(self, "c", **options).decode())

    def to_onnx(self, path: Destination | None = None, **options: Any) -> bytes:
        return written(path, self._client.content(self, "onnx", **options))

    def to_fmu(self, path: Destination | None = None, **options: Any) -> bytes:
        return written(path, self._client.content(self, "fmu", **options))

    def to_structured_text(self, path: Destination | None = None, **options: Any) -> str:
        return written(path, self._client.content(self, "st", **options).decode())

    def _route(self, action: str) -> str:
        return route("models", self, action)
