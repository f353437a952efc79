"""What each mode makes of a sample. A mode only advises: the runner decides what reaches the plant."""

from dataclasses import dataclass, field

import numpy as np

from steadyplant.base.columns import unused_name
from steadyplant.base.names import listing
from steadyplant.client.session import Session
from steadyplant.control.controller import Controller
from steadyplant.control.spec import Step, StepRequest
from steadyplant.errors import InputError
from steadyplant.estimation.predictor import Predictor
from steadyplant.estimation.schemas import Prediction, PredictionRequest
from steadyplant.logs import as_log, read_signals
from steadyplant.model import load
from steadyplant.models.core import History, ModelCore
from steadyplant.opcua.config import Config
from steadyplant.opcua.log import Values

_SOUND_STEPS = ("ok", "unreachable", "manual", "no_measurement")


@dataclass
class Advice:
    moves: dict[str, float] = field(default_factory=dict)
    estimates: dict[str, float] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    """With any of these, nothing is written."""
    notes: list[str] = field(default_factory=list)


class Mode:
    """The mode `record`, and the base of the others. Samples come one sample time apart, with no gap."""

    def __init__(self, config: Config, sample_time: float | None = None) -> None:
        self.config = config
        self.sample_time = sample_time or config.sample_time or 0.0
        if config.sample_time and not np.isclose(config.sample_time, self.sample_time, rtol=1e-3):
            raise InputError(
                f"`sample_time` is {config.sample_time:g} s, and the {config.mode} mode's model or plan has "
                f"{self.sample_time:g} s. Remove it."
            )
        self.moved: list[str] = []
        self.estimated: list[str] = []
        self.status: Values = {}
        """Further columns of the log, as they stand."""
        self.caveats: list[str] = []
        self.finished = False
        self.forget()

    def column(self, name: str) -> str:
        return unused_name(name, [*self.config.inputs, *self.config.outputs])

    def forget(self) -> None:
        """Start afresh, as if the plant had been at rest."""
        self._state: str | None = None

    def follow(self, values: Values) -> None:
        """Take in a past sample."""

    def advise(self, values: Values) -> Advice:
        return Advice()

    def acted(self) -> None:
        """The last advice was given in full, and written if it was to be."""


class PlantTest(Mode):
    """Plays a plan row by row. It waits while it may not write, so no row is left out."""

    def __init__(self, config: Config) -> None:
        assert config.plan is not None
        log = as_log(config.plan)
        if not (sample_time := log.summary.sample_time or config.sample_time):
            raise InputError(f"{config.plan} has no time column. Give `sample_time`.")
        super().__init__(config, sample_time)
        self.moved = [column.name for column in log.summary.columns]
        _require_nodes(self.moved, config, "inputs", "plan")
        self._rows = read_signals(log, self.moved, [], sample_time).inputs
        for name, levels in zip(self.moved, self._rows.T, strict=True):
            low, high = config.inputs[name].limits or (-np.inf, np.inf)
            if levels.min() < low or levels.max() > high:
                raise InputError(
                    f"The plan moves {name!r} from {levels.min():g} to {levels.max():g}, beyond its limits "
                    f"{low:g} to {high:g}. Plan the test with these limits."
                )
        if (left := set(self.moved) - set(config.written)) and config.written:
            raise InputError(
                f"The plan moves {min(left)!r}, which has no `write`. Write all its inputs or none."
            )
        self._played = self.column("rows_played")
        self._advance_to(0)

    def follow(self, values: Values) -> None:
        if (played := values.get(self._played)) is not None:
            self._advance_to(int(played))

    def advise(self, values: Values) -> Advice:
        advice = Advice(dict(zip(self.moved, self._rows[self._row].tolist(), strict=True)))
        for name, output in self.config.outputs.items():
            value = values.get(name)
            if output.limits and (value is None or not output.limits[0] <= value <= output.limits[1]):
                advice.doubts.append(f"The test waits until {name} is seen inside its limits.")
        return advice

    def acted(self) -> None:
        self._advance_to(self._row + 1)

    def _advance_to(self, row: int) -> None:
        self._row, self.status, self.finished = row, {self._played: row}, row >= len(self._rows)


class SoftSensor(Mode):
    def __init__(self, config: Config, model: ModelCore) -> None:
        super().__init__(config, model.definition.sample_time)
        self._predictor, self.estimated = Predictor(model), model.definition.outputs
        self._names = model.definition.inputs
        self._before: Values = {}
        self._held: dict[str, float] = {}
        """The latest sound value of each input."""

    def follow(self, values: Values) -> None:
        """What is read back now completes the row before."""
        self._held |= {name: value for name in self._names if (value := values.get(name)) is not None}
        if len(self._held) == len(self._names):
            self._state = self._predict(self._before if self._state else {}).state
        self._before = values

    def advise(self, values: Values) -> Advice:
        self.follow(values)
        if any(values.get(name) is None for name in self._names):
            return Advice(doubts=["There is no estimate without every input."])
        prediction = self._predict(values)
        outside = [f"{name} is outside the data of the model." for name in prediction.outside_data]
        return Advice(estimates=prediction.estimate, notes=outside)

    def _predict(self, measured: Values) -> Prediction:
        row = History(
            inputs={name: [value] for name, value in self._held.items()},
            outputs={name: [measured.get(name)] for name in self.estimated},
        )
        return self._predictor.predict(PredictionRequest(history=row, state=self._state, max_lateness=0))


class Control(Mode):
    def __init__(self, config: Config, model: ModelCore) -> None:
        super().__init__(config, model.definition.sample_time)
        self._names, self._outputs = model.definition.inputs, model.definition.outputs
        controlled = [
            name for name, each in config.outputs.items() if each.reference is not None or each.limits
        ]
        for name in controlled:
            if name not in self._outputs:
                raise InputError(
                    f"The model has no output {name!r}, so it can have no `reference` or `limits`."
                )
        if not controlled:
            raise InputError("There is nothing to control. Give an output a `reference`.")
        free = {
            name: config.inputs[name] for name in self._names if name not in config.controller.disturbances
        }
        limits = {
            "input_limits": {name: signal.limits for name, signal in free.items() if signal.limits},
            "rate_limits": {name: signal.rate for name, signal in free.items() if signal.rate},
            "output_limits": {
                name: signal.limits for name, signal in config.outputs.items() if signal.limits
            },
        }
        self._controller = Controller(model, config.controller.model_copy(update=limits))
        self._free = self._controller.design.inputs
        if idle := set(config.written) - set(self._free):
            raise InputError(f"The controller does not move {min(idle)!r}. Remove its `write`.")
        # Beside inputs that are written, the others are the operator's, and the plan must not count on them.
        self.moved = [name for name in self._free if name in config.written or not config.written]
        self._alarm = self.column("plant_changed")
        self.status = {self._alarm: 0}
        self._missed = dict.fromkeys([*self._names, *controlled], 0)

    def follow(self, values: Values) -> None:
        self._step(values, moved=[])

    def advise(self, values: Values) -> Advice:
        step = self._step(values, self.moved)
        if step is None:
            return Advice(doubts=["The controller needs every input and reference."])
        advice = Advice({name: step.input[name] for name in self.moved}, notes=step.notes)
        ignored = {each.signal for each in step.ignored if each.reason != "frozen"}
        for name, missed in self._missed.items():
            self._missed[name] = missed + 1 if name in ignored or values.get(name) is None else 0
            if self._missed[name] > self._controller.design.max_missed:
                advice.doubts.append(f"{name} has been missing for too long.")
        if ignored & set(self.config.written):
            advice.doubts.append("The controller does not know what is applied.")
        for name, output in self.config.outputs.items():
            aim = values.get(self.column(f"{name}_reference"))
            if aim is not None and output.limits and not output.limits[0] <= aim <= output.limits[1]:
                advice.doubts.append(f"The set point of {name} is outside its limits.")
        if step.status not in _SOUND_STEPS:
            advice.doubts.append(f"The controller's status is {step.status}.")
        if not step.within_certificate:
            advice.doubts.append("The inputs are outside the model's certified range.")
        return advice

    def _step(self, values: Values, moved: list[str]) -> Step | None:
        """None if it can give no advice. Once it has seen all inputs, it still follows the plant."""
        inputs = {name: values.get(name) for name in self._names}
        if self._state is None and None in inputs.values():
            return None
        aims = {
            name: output.aim(values.get(self.column(f"{name}_reference")))
            for name, output in self.config.outputs.items()
            if output.reference is not None
        }
        reference = {name: aim for name, aim in aims.items() if aim is not None}
        request = StepRequest(
            measurement={name: values.get(name) for name in self._outputs},
            applied={name: inputs[name] for name in self._free},
            disturbances={name: value for name, value in inputs.items() if name not in self._free},
            reference=reference,
            manual={name: None for name in self._free if name not in moved},
            state=self._state,
        )
        step = self._controller.step(request)
        self._state, self.status = step.state, {self._alarm: int(step.plant_changed)}
        return step if len(reference) == len(aims) else None


def mode_of(config: Config) -> Mode:
    if config.mode == "record":
        return Mode(config)
    if config.mode == "test":
        return PlantTest(config)
    assert config.model is not None
    model = _load(config.model)
    _require_nodes(model.definition.inputs, config, "inputs", "model")
    _require_nodes(model.definition.outputs, config, "outputs", "model")
    verdict = model.report.fitness.verdict
    if verdict == "unfit" and any(output.estimate for output in config.outputs.values()):
        raise InputError("This model is unfit, so its estimates may not go to the plant. Fit a better one.")
    mode = SoftSensor(config, model) if config.mode == "predict" else Control(config, model)
    mode.caveats = [f"The model is {verdict}."] if verdict in ("doubtful", "unfit") else []
    return mode


def _load(source: str) -> ModelCore:
    """A stored model is fetched once and checked like any file, so the service is not needed afterwards."""
    if "://" not in source:
        return load(source)
    with Session(source) as session:
        return load(session.request("GET", "/file").content)


def _require_nodes(names: list[str], config: Config, table: str, owner: str) -> None:
    if absent := [name for name in names if name not in getattr(config, table)]:
        raise InputError(f"The {owner} has the {table} {listing(absent)}. Give each a table [{table}.NAME].")
