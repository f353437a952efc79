"""One candidate model: how it starts, takes steps, is held to its certificate and is validated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from steadyplant.analysis.split import Fold
from steadyplant.base.arrays import Array, Weights
from steadyplant.base.record import Record
from steadyplant.engine import Program, Simulator
from steadyplant.errors import TrainingError
from steadyplant.families.recipe import Goal
from steadyplant.families.registry import family_of
from steadyplant.identification.descent import Descent
from steadyplant.identification.habits import observe
from steadyplant.identification.marquardt import Marquardt
from steadyplant.identification.objective import Objective
from steadyplant.identification.parametrisation import Parametrisation
from steadyplant.identification.study import Study
from steadyplant.identification.windows import Batching
from steadyplant.models.certify import holds
from steadyplant.models.definition import Definition
from steadyplant.models.initial_state import follow
from steadyplant.stability.intervals import Box
from steadyplant.stability.search import bisect


@dataclass(frozen=True)
class Validation:
    """Of one set of weights on one fold."""

    simulated: list[Array]
    """The outputs of each stretch's scored rows."""
    squares: Array
    counts: Array
    lagged: Array
    """For each output, the sum of the products of neighbouring errors."""

    @classmethod
    def of(cls, simulated: list[Array], errors: Array) -> "Validation":
        """errors (rows, ny), NaN where nothing was measured."""
        squares, lagged = np.nansum(errors**2, axis=0), np.nansum(errors[1:] * errors[:-1], axis=0)
        return cls(simulated, squares, (~np.isnan(errors)).sum(axis=0), lagged)

    @staticmethod
    def independent(validations: Sequence["Validation"]) -> float:
        """How many independent errors these are worth: n (1 - r^2) / (1 + r^2) at an autocorrelation r."""
        squares, counts, lagged = np.sum([(v.squares, v.counts, v.lagged) for v in validations], axis=0)
        r2 = np.nan_to_num(lagged / (squares + 1e-300)) ** 2
        return float(np.mean(counts * (1 - r2) / (1 + r2)))

    @staticmethod
    def error(validations: Sequence["Validation"]) -> float:
        """The mean over outputs of the RMS error; over folds, the geometric mean of that.

        A fold that alone holds some part of the plant's range defeats every candidate, and must not
        drown what the other folds show.
        """
        errors = [np.sqrt(v.squares / np.maximum(v.counts, 1))[v.counts > 0].mean() for v in validations]
        return float(np.nan_to_num(np.exp(np.log(np.add(errors, 1e-300)).mean()), nan=np.inf))


class Learner:
    def __init__(self, study: Study, definition: Definition, goal: Goal) -> None:
        """The definition has no dead times, as the study's inputs are already delayed."""
        self.study, self.definition, self.goal = study, definition, goal
        self.recipe = family_of(definition.architecture).recipe(
            definition.architecture, definition.ports, goal
        )
        self.optimiser = self.recipe.optimiser and (study.spec.training.optimiser or self.recipe.optimiser)
        self.objective, self.batching = self._objective(), Batching.of(study)
        self._program = Program(definition.normalised_graph())
        self._parametrisation: Parametrisation | None = None

    def _objective(self) -> Objective:
        return Objective(self.definition, self.study)

    def initial(self, records: Sequence[Record], seed: int = 0) -> Weights:
        rng = np.random.default_rng([self.study.spec.training.seed, seed])
        return self.recipe.initial(records, self.study.survey, rng)

    def parameters(self, weights: Weights) -> Array:
        if self._parametrisation is None:
            self._parametrisation = Parametrisation(self.recipe, self.objective, weights)
        return self._parametrisation.flatten(weights)

    @property
    def parametrisation(self) -> Parametrisation:
        assert self._parametrisation is not None, "parameters() comes first"
        return self._parametrisation

    @property
    def size(self) -> int:
        return sum(slots.size for slots in self._program.graph.weights.values())

    def step_cost(self) -> float:
        if self.optimiser == "levenberg_marquardt":
            return Marquardt.cost(
                self.objective, self.parametrisation, sum(map(len, self.study.parts.records))
            )
        return Descent.cost(self.objective, self.parametrisation, self.batching)

    def stepper(
        self,
        records: Sequence[Record],
        parameters: Array,
        rng: np.random.Generator,
        pace: float = 1.0,
        blocks: int = 1,
        threads: int = 1,
    ) -> Descent | Marquardt:
        """`pace` scales the learning rate, and `blocks` the batch unless the user chose it."""
        study, settings = self.study, self.study.spec.training
        if self.optimiser == "levenberg_marquardt":
            return Marquardt(
                self.objective,
                self.parametrisation,
                records,
                parameters,
                memory=study.survey.memory,
            )
        return Descent(
            self.objective,
            self.parametrisation,
            records,
            parameters,
            kind=str(self.optimiser),
            learning_rate=pace * (settings.learning_rate or self.recipe.learning_rate),
            batching=replace(self.batching, batch=settings.batch or blocks * self.batching.batch),
            rng=rng,
            threads=threads,
        )

    def secured(self, weights: Weights) -> Weights:
        """These weights if they reach the goal, and else the least shrunk ones that do."""

        def certified(factor: float) -> bool:
            return holds(self.definition, self.recipe.shrink(weights, factor), self.goal.stability)

        if holds(self.definition, weights, self.goal.stability):
            return weights
        failed = 1.0
        for factor in (0.9999, 0.999, 0.99, 0.9, 0.6, 0.3, 0.03, 1e-3, 0.0):
            if certified(factor):
                return self.recipe.shrink(weights, bisect(certified, factor, failed, steps=2))
            failed = factor
        raise TrainingError("No certified model was found. Narrow input_range, or choose another family.")

    def validate(self, weights: Weights, fold: Fold) -> Validation:
        simulator = Simulator(self._program, self._program.graph.coefficients(weights))
        prior, seen = observe(simulator, fold.training, self.study.survey.memory, np.ones(simulator.ny))
        anywhere = Box.around_zero(simulator.nx)
        simulated, held_out = [], []
        for stretch in fold.validation:
            record, lead = stretch.record, stretch.lead
            first = follow(simulator, prior, anywhere, record.inputs[:lead], record.outputs[:lead])
            simulated.append(simulator.run(record.inputs[lead:], first.state).outputs)
            outputs = np.nan_to_num(np.concatenate([first.outputs, simulated[-1]]), nan=1e100).clip(
                -1e100, 1e100
            )
            held_out.append((record.outputs - outputs, lead))
        errors = np.concatenate(self.objective.selection_errors(seen, held_out, simulator))
        return Validation.of(simulated, errors)
