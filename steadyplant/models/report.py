"""What is known of a model besides its certificate: how it was chosen, and how well it follows the plant."""

from typing import Any, Literal

from steadyplant.base.schema import Range, Schema
from steadyplant.families.registry import AnyArchitecture
from steadyplant.logs import DataUsage, Selection

Verdict = Literal["fit", "doubtful", "unfit"]
Sign = Literal["positive", "negative", "none"]


class OutputScores(Schema):
    """Of free-run simulation, for one output."""

    rows: int
    rmse: float | None
    """In the output's unit. Null if the simulation diverged."""
    fit: float | None
    """100 (1 - ||y - model|| / ||y - mean(y)||), with 2-norms over time. Null if y is constant."""
    autocorrelation: list[float]
    """Of the residual, at lags 1, 2, ..."""
    input_correlation: dict[str, list[float]]
    """Of the residual with each input at lags 0, 1, ..."""
    correlation_limit: float
    """White residuals would keep 99 % of those correlations below this."""


class KStepOutput(Schema):
    rmse: float | None
    fit: float | None
    persistence_fit: float | None
    """Of repeating the last measurement."""
    linear_fit: float | None
    """Of the linear baseline, corrected in the same way. On validation rows only."""


class KStepScores(Schema):
    """Of predicting each row from the measurements up to `horizon` rows before it, and all the inputs."""

    horizon: int
    fit: float | None
    """The mean over outputs, as are the next two."""
    persistence_fit: float | None
    linear_fit: float | None
    outputs: dict[str, KStepOutput]


class Scores(Schema):
    fit: float | None
    """The mean over outputs."""
    outputs: dict[str, OutputScores]
    k_step: list[KStepScores] = []


class ModelScores(Schema):
    training: Scores | None = None
    validation: Scores | None = None
    """On rows that were held out while the model was chosen, before it was refitted on them too."""
    test: Scores | None = None
    """On rows that were used for nothing but scores and the width of intervals."""


class Entry(Schema):
    """A row of the league table."""

    architecture: AnyArchitecture
    constrained: bool
    """Whether it was trained to be certified."""
    validation_fit: float | None
    parameters: int
    steps: int
    seconds: float
    chosen: bool


class Violation(Schema):
    """What is left of an inequality's violation: on the test rows, or without any on the training rows."""

    largest: float
    share_of_rows: float


class Baselines(Schema):
    """The free-run FIT of simple rivals on the validation rows."""

    mean: float | None
    """Of the training rows' mean."""
    persistence: float | None
    """Of holding the last value that was measured before each stretch."""
    linear: float | None
    """Of the best least-squares ARX model."""


class Feedback(Schema):
    inputs: list[str]
    """Those that react to the outputs."""
    excitation: dict[str, float]
    """For each, the share of its own or an output's variance that its independent moves cause."""


class SignCheck(Schema):
    """Whether one of the spec's `gain_signs` holds over the range of the data."""

    output: str
    input: str
    sign: Sign
    holds: bool
    proved: bool = False
    """By the certificate, over the whole of `input_range`."""
    gain: Range | None
    """The least and the greatest steady-state gain found. Null if the model does not settle everywhere."""


class Fitness(Schema):
    verdict: Verdict
    reasons: list[str]
    """The gravest first, after any word that a time limit cut training short."""
    step_error: dict[str, float | None] = {}
    """For each output, the relative RMS error of its step responses that it stays below, at 90 %."""
    horizon: int | None = None
    """That the model was chosen for, if not for free runs."""
    baselines: Baselines | None = None
    feedback: Feedback | None = None
    inputs_together: list[list[str]] = []
    """Groups whose effects the log cannot tell apart."""
    inputs_still: list[str] = []
    gain_signs: list[SignCheck] = []


class Peers(Schema):
    """Other fits of the same log, whose scatter widens the intervals. Their weights are in the model file."""

    kind: Literal["folds", "candidates"]
    """Without folds: the model before its refit, and the seeds and architectures that came close to it."""
    architectures: list[AnyArchitecture]


class Restart(Schema):
    """Of a flow: how far a run that is started again half way, from its own state, strays from the first."""

    rms: dict[str, float]
    largest: dict[str, float]


class Span(Schema):
    """Rows of one run, both ends included, in seconds from the run's first row."""

    run: str
    start: float
    end: float


class HeldOut(Schema):
    """The rows that were scored. Those of a validation or test log are in that log's time."""

    validation: list[Span]
    test: list[Span]


class Report(Schema):
    version: str
    """Of the program that made the model."""
    scores: ModelScores = ModelScores()
    fitness: Fitness
    peers: Peers | None = None
    league: list[Entry] = []
    violations: list[Violation] = []
    restart: Restart | None = None
    training: dict[str, Any] = {}
    """The settings that training ended up with."""
    data: DataUsage | None = None
    selection: Selection | None = None
    split: HeldOut | None = None
    data_range: dict[str, Range] = {}
    data_sha256: str | None = None
    parent_sha256: str | None = None
