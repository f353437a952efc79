"""The model that `fit` and `load` return. Each method calls the layers below, and does no more."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from steadyplant import monitoring, pid, planning, report
from steadyplant.analysis.gains import GainsRequest, gains
from steadyplant.analysis.linearization import linearize
from steadyplant.base import files
from steadyplant.base.keywords import levels_of, spec_of
from steadyplant.base.record import Record
from steadyplant.base.schema import Range, Schema
from steadyplant.base.signals import to_columns
from steadyplant.control import controller as mpc
from steadyplant.control.spec import ControllerSpec
from steadyplant.estimation.predictor import Predictor
from steadyplant.estimation.schemas import PredictionRequest
from steadyplant.identification.origin import Origin, Watcher, timed_log
from steadyplant.identification.updating import update_spec
from steadyplant.logs import Data
from steadyplant.models import file as model_file
from steadyplant.models.certify import recertify
from steadyplant.models.core import History, ModelCore
from steadyplant.models.flow import FlowRun
from steadyplant.models.importing import from_file
from steadyplant.plots import fit as fit_plot
from steadyplant.plots.chart import View
from steadyplant.results.control import Controller, PidLoops
from steadyplant.results.exports import Destination, Exports
from steadyplant.results.quality import Certificate, Evaluation, Fitness, Scores, model_summary
from steadyplant.results.responses import Gains, Linearization
from steadyplant.results.result import drawn, require_model
from steadyplant.results.rows import history_of, rows_of
from steadyplant.results.runs import Prediction, Simulation, Trajectory
from steadyplant.results.summary import Shown, Summary
from steadyplant.results.upkeep import Comparison, PlantTest
from steadyplant.results.verifications import AnyKind, Mismatch, bound_of, verified
from steadyplant.verification.replay import attach, attached
from steadyplant.verification.results import AnyVerification

if TYPE_CHECKING:
    from plotly.graph_objects import Figure
    from torch.nn import Module

Options = Mapping[str, Any]


class _Ranges(Schema):
    input_range: dict[str, Range]


@dataclass(frozen=True, repr=False, eq=False)
class Model(Shown, Exports):
    """A model of a plant. Its equations and weights never change: training further gives a new model.

    Wherever a method takes rows, they may be a path, a polars or pandas frame, or a mapping from names to
    arrays, and `read` holds options of the reader. All values are in the plant's units.
    """

    certificate: Certificate
    """What is proved about the model's stability. It says nothing of whether the model is right."""
    verifications: list[AnyKind] = field(default_factory=list, init=False)
    """What `verify` has found since the model was fitted or loaded. `save` and `to_html` include them."""
    _origin: Origin | None = field(default=None, init=False)
    _stored: list[AnyVerification] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "certificate", Certificate.of(self.certificate))

    @classmethod
    def of(cls, core: ModelCore, origin: Origin | None = None) -> Self:
        model = cls(**{part.name: getattr(core, part.name) for part in fields(ModelCore)})
        object.__setattr__(model, "_origin", origin)
        return model

    def _summary(self) -> Summary:
        return model_summary(self, self.certificate)

    @property
    def inputs(self) -> list[str]:
        """The names of the inputs, in the model's order."""
        return list(self.definition.inputs)

    @property
    def outputs(self) -> list[str]:
        """The names of the outputs, in the model's order."""
        return list(self.definition.outputs)

    @property
    def sample_time(self) -> float:
        """Seconds from one row to the next."""
        return self.definition.sample_time

    @property
    def family(self) -> str:
        """The kind of equations, such as `linear` or `gru`. `definition.architecture` has their sizes."""
        return self.definition.architecture.family

    @property
    def input_range(self) -> dict[str, Range]:
        """The range of each input that was to be certified."""
        return dict(self.definition.input_range)

    @property
    def fitness(self) -> Fitness:
        """Whether the model is right: its `verdict` is `fit`, `doubtful` or `unfit`, with `reasons`."""
        return Fitness.of(self.report.fitness)

    @property
    def scores(self) -> Scores:
        """On the `training`, `validation` and `test` rows. `report` has the rest of what training found."""
        return Scores.of(self.report.scores)

    @property
    def notes(self) -> list[str]:
        """Which rows were left out and why; after `fit`, also every guess that the reader made."""
        guesses = self._origin.log.summary.notes if self._origin else []
        return [*guesses, *(self.report.data.notes if self.report.data else [])]

    def plot(self, data: Data | None = None, read: Options | None = None) -> "Figure":
        """Measured against simulated outputs, as a Plotly figure: on `data`, or else on the log of `fit`.

        Of that log it shows the test rows, or all rows if it was too short to spare any. A model file holds
        no data, so without `data` a loaded model shows its step responses.
        """
        if data is not None:
            return self.evaluate(data, read).plot()
        if self._comparison is None:
            return self.gains().plot()
        return drawn(fit_plot.fit_chart(self, self._comparison, View()))

    @cached_property
    def _comparison(self) -> fit_plot.Comparison | None:
        if self._origin is None:
            return None
        stretches, log = self._origin.to_show()
        return fit_plot.Comparison.of(self, stretches, log.summary, tested=self.scores.test is not None)

    def gains(self, **fields: Any) -> Gains:
        """Signed steady-state gains, dead times and step responses, with their uncertainty.

        The keywords are the fields of `POST /v1/models/{id}/gains`: `operating_point`, `step` and `horizon`.

        >>> model.gains(operating_point={"qa": 1.6, "qb": 2.0}).gains["h1"]["qb"].gain > 0
        True
        """
        return Gains.of(gains(self, spec_of(GainsRequest, fields)), model=self)

    def linearize(self, inputs: Mapping[str, float], dead_times_apart: bool = False) -> Linearization:
        """The equilibrium under these constant inputs, and A, B, C, D around it.

        Each sample of dead time is a state, unless `dead_times_apart`: then `taps` has the dead times.

        >>> model.linearize({"qa": 1.6, "qb": 2.0}).spectral_radius < 1
        True
        """
        return Linearization.of(linearize(self, levels_of(inputs), dead_times_apart), model=self)

    def simulate(
        self,
        inputs: Data,
        state: Sequence[float] | None = None,
        history: Data | History | None = None,
        initial: Mapping[str, float] | None = None,
        read: Options | None = None,
    ) -> Simulation:
        """Free-run outputs, row for row with the inputs.

        The run goes on from the `state` of an earlier one, or follows a `history` of inputs and measured
        outputs, or starts from the `initial` values of its levels (in continuous time, of all outputs). With
        none of these, rows that have measured outputs start from their first 50, and other rows start at rest
        under the first input.

        >>> run = model.simulate({"qa": [1.6] * 100, "qb": [2.0] * 100})
        >>> run.to_frame().columns, run.within_certificate
        (['time', 'qa', 'qb', 'h1', 'h2'], True)
        """
        rows = rows_of(self.definition, inputs, read)
        if state is None and history is None and initial is None and np.isfinite(rows.outputs).any():
            found = self.simulate_record(rows)
        else:
            past = None if history is None else history_of(self.definition, history, read)
            found = super().simulate(dict(zip(self.inputs, rows.inputs.T, strict=True)), state, past, initial)
        return Simulation.of(found, model=self, rows=rows)

    def predict(
        self,
        history: Data | None = None,
        inputs: Data | None = None,
        read: Options | None = None,
        **fields: Any,
    ) -> Prediction:
        """An estimate of the outputs now, from the rows just measured, and a forecast under planned `inputs`.

        With the `state` of the last prediction, `history` holds only the rows since then. Further keywords
        are the fields of `POST /v1/models/{id}/predict`.

        >>> forecast = model.predict("next_week.csv", inputs={"qa": [1.8] * 20, "qb": [2.0] * 20})
        >>> forecast.low["h1"][-1] < forecast.outputs["h1"][-1] < forecast.high["h1"][-1]
        True
        """
        plan = Record(np.empty(0), np.empty((0, len(self.inputs))), np.empty((0, len(self.outputs))))
        if inputs is not None:
            plan = rows_of(self.definition, inputs, read)
            fields["inputs"] = to_columns(plan.inputs, self.inputs)
        if history is not None:
            fields["history"] = history_of(self.definition, history, read)
        return Prediction.of(
            self._predictor.predict(spec_of(PredictionRequest, fields)), model=self, rows=plan
        )

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self)

    def flow(  # type: ignore[override]
        self, initial: Mapping[str, float], inputs: Data, times: Sequence[float]
    ) -> Trajectory:
        """For a model in continuous time: the outputs at any `times`, in seconds from the `initial` outputs.

        `inputs` has a row for each control period.
        """
        if not isinstance(inputs, Mapping):
            inputs = to_columns(rows_of(self.definition, inputs).inputs, self.inputs)
        run = spec_of(FlowRun, {"initial": initial, "inputs": inputs, "times": times})
        return Trajectory.of(super().flow(run), model=self, times=run.times)

    def evaluate(self, data: Data, read: Options | None = None) -> Evaluation:
        """Score a free run on another log, and see whether the plant has changed.

        The first 50 rows of each run only give the initial state.

        >>> found = model.evaluate("next_week.csv")
        >>> found.fit > 80, found.change.verdict
        (True, 'unchanged')
        """
        return Evaluation.on(self, timed_log(data, read, self.sample_time))

    def verify(
        self,
        kind: str = "reachable_set",
        data: Data | None = None,
        mismatch: Mismatch | None = None,
        read: Options | None = None,
        progress: bool = True,
        **spec: Any,
    ) -> AnyKind:
        """Bound what the model does, or how far the plant is from it.

        A `reachable_set` bounds the outputs, `robustness` their answer to a perturbation, and `mismatch`
        their distance from the plant's, on `data` that the model has not seen.
        Given a `mismatch`, a reachable set speaks of the plant too. Further keywords are the fields of
        `POST /v1/models/{id}/verifications`.

        >>> model.verify(horizon=100, safe_set={"h1": (-1, 5)}).safe
        True
        """
        log = None if data is None else timed_log(data, read, self.sample_time)
        seen = list(self._origin.seen()) if self._origin else []
        self.verifications.append(verified(self, kind, spec, log, seen, mismatch, progress))
        return self.verifications[-1]

    def controller(self, mismatch: Mismatch | None = None, **spec: Any) -> Controller:
        """A predictive controller. A `mismatch` from `verify` tightens its output limits.

        The keywords are the fields of `POST /v1/controllers`. What is left out is chosen from the model.

        >>> model.controller(input_limits={"qa": (1.0, 2.2)}).design.input_limits["qa"]
        (1.0, 2.2)
        """
        bound = bound_of(mismatch, self)
        return Controller(
            mpc.Controller(self, spec_of(ControllerSpec, spec), bound.bounds if bound else None)
        )

    def pid(self, loops: Sequence[Options] | None = None, derivative: bool = False) -> PidLoops:
        """PI or PID settings, proposed or your own, with a certificate of the loops around the model.

        Each of the `loops` has an `output` and an `input`, and may have a `gain`, an `integral_time` and a
        `derivative_time`, in seconds. Loops that are certified join `certificate.pid`, and so the file.
        """
        found = pid.tune(self, spec_of(pid.PidSpec, {"loops": loops, "derivative": derivative}))
        object.__setattr__(self, "certificate", pid.attach(self, found).certificate)
        return PidLoops.of(found, model=self)

    def certify(self, input_range: Mapping[str, Range] | None = None) -> "Model":
        """The same weights as a new model, certified afresh, for other ranges of any inputs that are named.

        >>> model.certify({"qa": (1.0, 2.0)}).input_range["qa"]
        (1.0, 2.0)
        """
        return Model.of(
            recertify(self, spec_of(_Ranges, {"input_range": input_range or {}}).input_range), self._origin
        )

    def train_further(
        self,
        data: Data,
        *,
        validation: Data | None = None,
        test: Data | None = None,
        read: Options | None = None,
        progress: Watcher = True,
        **spec: Any,
    ) -> "Model":
        """A new model with the same equations, trained on from these weights. Keywords are as in `fit`."""
        spec = {"inputs": self.inputs, "outputs": self.outputs} | spec
        origin = Origin.of(data, spec, read, validation, test, self, self._origin)
        return Model.of(origin.train(progress), origin)

    def update(self, data: Data, read: Options | None = None, progress: Watcher = True) -> "Model":
        """A new model of a plant that has changed, from this one and a log of the plant as it is now."""
        spec = update_spec(self).model_dump(exclude_unset=True)
        return self.train_further(data, read=read, progress=progress, **spec)

    def compare(self, old: ModelCore) -> Comparison:
        """This model's gains and verdict beside those of an `old` model of the same signals.

        >>> model.compare(model).gains["h1"]["qa"].ratio
        1.0
        """
        return Comparison.of(monitoring.compare(require_model(old), self), model=self, old=old)

    def plan_test(self, **spec: Any) -> PlantTest:
        """The plant test that would best improve this model.

        The keywords are the fields of `POST /v1/models/{id}/test-plan`.

        >>> model.plan_test(samples=200, input_limits={"qa": (1.4, 1.9)}).to_frame().shape
        (200, 5)
        """
        found = planning.plan_test(self, spec_of(planning.PlantTestSpec, spec))
        return PlantTest.of(found, units=self.definition.units)

    def save(self, path: Destination) -> Path:
        """Write the model, its certificate and verifications as one file, for `load` and `check`.

        >>> sp.load(model.save("copy.safetensors")).certificate == model.certificate
        True
        """
        newest_first = [*map(AnyVerification, reversed(self.verifications)), *self._stored]
        return files.write(path, attach(model_file.dumps(self), newest_first))

    def to_html(self, path: Destination | None = None, name: str | None = None) -> str:
        """The model's report, under this `name`: one page that opens in any browser, and loads nothing.

        >>> model.to_html(name="Tanks").count("Tanks") > 0
        True
        """
        verified = [report.Verified(self, found) for found in reversed(self.verifications)]
        return files.written(path, report.html(self, self._comparison, name, verifications=verified))


def load(file: files.File) -> Model:
    """The model in a file, given by its path or its content, once its certificate has been checked again.

    >>> sp.load("tank.safetensors").inputs
    ['qa', 'qb']
    """
    content = files.read(file)
    model = Model.of(from_file(content))
    model._stored.extend(attached(content))
    return model


def from_torch(module: "Module", head: "Module | None" = None, **signals: Any) -> Model:
    """Certify, as far as they can be, the weights that a PyTorch module has now.

    The module came from `Model.to_torch`, or is a `torch.nn.GRU` or `LSTM` with a `torch.nn.Linear` as its
    `head`. For those, the keywords are `inputs`, `outputs`, `sample_time`, `input_range` and `scalers`.
    """
    from steadyplant.export import torch  # An extra, and slow to load.

    return Model.of(torch.from_torch(module, head, **signals))
