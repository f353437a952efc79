"""One candidate model: how it starts, takes steps, is held to its certificate and is validated."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from steadyplant.analysis.split import Fold
from steadyplant.base.arrays import Array, Weights
from steadyplant.base.record import Record
from steadyplant.engine import Program, Simulator
from steadyplant.errors import TrainingError
from steadyplant.families.family import Architecture
from steadyplant.families.recipe import Goal
from steadyplant.families.registry import family_of
from steadyplant.families.tightness import GainPenalty
from steadyplant.identification.descent import Descent
from steadyplant.identification.marquardt import Marquardt
from steadyplant.identification.objective import Objective
from steadyplant.identification.parametrisation import Parametrisation
from steadyplant.identification.study import Study
from steadyplant.identification.validation import Validation, validate
from steadyplant.identification.windows import Batching
from steadyplant.models.certify import holds
from steadyplant.stability.search import bisect


class Learner:
    def __init__(self, study: Study, architecture: Architecture, goal: Goal) -> None:
        self.study, self.architecture, self.goal = study, architecture, goal
        self.definition = study.bare(architecture)
        self.recipe = family_of(architecture).recipe(architecture, self.definition.ports, goal)
        self.optimiser = self.recipe.optimiser and (study.spec.training.optimiser or self.recipe.optimiser)
        self.batching = Batching.of(study)
        self._parametrisation: Parametrisation | None = None

    @cached_property
    def objective(self) -> Objective:
        return Objective(self.definition, self.study)

    @cached_property
    def _program(self) -> Program:
        return Program(self.definition.normalised_graph())

    def initial(self, fold: int | None, seed: int = 0) -> Weights:
        """From one fold's training rows, or from all rows."""
        study, parts = self.study, self.study.parts
        # A least-squares fit of free runs has no noise model of its own, as an ARX model has.
        if self.optimiser is None and not self.recipe.plain:
            parts = study.undisturbed or parts
        records = parts.records if fold is None else parts.folds[fold].training
        return self.recipe.initial(
            records, study.survey, np.random.default_rng([study.spec.training.seed, seed])
        )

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
        return sum(slots.size for slots in self.definition.core_graph().weights.values())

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
        tight = GainPenalty.applies(self.recipe)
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
            penalty=GainPenalty(self.recipe, study.survey.memory, self.objective.program, rng)
            if tight
            else None,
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
        simulator, spec = Simulator(self._program, self._program.graph.coefficients(weights)), self.study.spec
        handicap = self.objective.handicap(simulator) if spec.gain_signs or spec.inequalities else 0.0
        return validate(self.study, simulator, fold, handicap)
