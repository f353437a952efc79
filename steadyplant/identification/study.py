"""What all the candidates of one training share."""

from dataclasses import dataclass

from steadyplant.analysis.split import Parts
from steadyplant.families.recipe import Survey
from steadyplant.identification.spec import ModelSpec


@dataclass(frozen=True)
class Study:
    spec: ModelSpec
    parts: Parts
    """Normalised, with the inputs already delayed."""
    survey: Survey
    feedback: bool = False
    """Whether the inputs react to the outputs, so that models are trained and ranked on prediction errors."""

    @property
    def tie(self) -> float:
        """A simpler model wins if its validation error is no more than this share above the best.

        Prediction errors are mostly noise that no model can lessen, so a small difference means more.
        """
        return 0.002 if self.feedback else 0.02
