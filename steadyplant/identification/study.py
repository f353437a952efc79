"""What all the candidates of one training share."""

from dataclasses import dataclass

from steadyplant.analysis.split import Parts
from steadyplant.base.arrays import Array
from steadyplant.families.family import Architecture
from steadyplant.families.recipe import Survey
from steadyplant.identification.spec import ModelSpec
from steadyplant.models.definition import Definition


@dataclass(frozen=True)
class Weighting:
    """How each output's free-run errors r count: as e[k] = r[k] - share m[k], with m+ = pole m + r.

    Under drift, m is a running mean that takes out what is slower than the plant. For a level, whose r are
    errors of its rate, it adds them up again over the plant's memory.
    """

    poles: Array
    shares: Array


@dataclass(frozen=True)
class Study:
    spec: ModelSpec
    template: Definition
    """With feedthrough, dead times and levels settled."""
    parts: Parts
    """Normalised, with the inputs already delayed, and each level's rate in its place."""
    survey: Survey
    feedback: bool = False
    """Whether the inputs react to the outputs, so that models are trained and ranked on prediction errors."""
    weighting: Weighting | None = None
    undisturbed: Parts | None = None
    """The same parts less the noise that the process model's noise model predicts, if there is much of it."""

    @property
    def tie(self) -> float:
        """Validation errors that differ by less than this share count as equal.

        Prediction errors are mostly noise that no model can lessen, so a small difference means more.
        """
        return 0.002 if self.feedback else 0.02

    def whole(self, architecture: Architecture) -> Definition:
        return self.template.model_copy(update={"architecture": architecture})

    def bare(self, architecture: Architecture) -> Definition:
        """As it is trained on `parts`: with no dead times and no sums."""
        return self.whole(architecture).of_rates().model_copy(update={"delay": {}})
