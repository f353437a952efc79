"""What a reachable set and a robustness bound share: a sweep, then a search, then the account of both."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyplant import __version__
from steadyplant.base.arrays import Array
from steadyplant.stability.intervals import Box
from steadyplant.verification.certified import as_limits
from steadyplant.verification.counts import epsilon_supported, paper_scenarios
from steadyplant.verification.experiment import Experiment, box_of
from steadyplant.verification.search import Found, search, search_cost
from steadyplant.verification.setting import as_ranges, outside_data, scenario_count
from steadyplant.verification.spec import ScenarioSpec
from steadyplant.verification.sweep import Measure, Progress, Sweep, Swept


@dataclass(frozen=True)
class Sample:
    experiment: Experiment
    spec: ScenarioSpec
    free_parameters: int
    scenarios: int
    swept: Swept
    found: list[Found]

    @classmethod
    def take(
        cls,
        experiment: Experiment,
        spec: ScenarioSpec,
        free_parameters: int,
        threads: int,
        progress: Progress,
        measure: Measure | None = None,
        limits: Array | None = None,
    ) -> "Sample":
        count = scenario_count(spec, free_parameters)
        share = count / (count + search_cost(experiment.model.simulator.ny))
        sweep = Sweep(experiment, count, measure, limits)
        swept = sweep.run(threads, lambda done, stage: progress(share * done, stage))
        progress(share, "search")
        found = search(
            experiment, swept, threads, lambda done, stage: progress(share + (1 - share) * done, stage)
        )
        return cls(experiment, spec, free_parameters, count, swept, found)

    @property
    def epsilon(self) -> float:
        if self.spec.scenarios is None:
            return self.spec.epsilon
        return epsilon_supported(self.scenarios, self.spec.beta, self.free_parameters)

    @property
    def drawn(self) -> Array:
        """How far the random scenarios went on each side."""
        return self.swept.tally.records[: len(self.found)]

    @property
    def searched(self) -> Array:
        return np.maximum([found.reach for found in self.found], self.drawn)

    @property
    def ceilings(self) -> Array:
        """Above every scenario's figures: those of the sides, then those of the measure."""
        return self.swept.tally.records + self.swept.rounding

    def account(self, zero: Array, unit: Array, inputs: Box, outputs: Box, certified: Box) -> dict[str, Any]:
        """Most fields of a `Sampled`. The worst side is the one with the greatest (reach - zero) / unit."""
        experiment, model = self.experiment, self.experiment.model
        names, outside = model.definition.outputs, outside_data(model, inputs, outputs)
        drawn, searched = (int(np.argmax((reach - zero) / unit)) for reach in (self.drawn, self.searched))
        return {
            "fitness": model.report.fitness.verdict,
            "spec": self.spec,
            "epsilon": self.epsilon,
            "beta": self.spec.beta,
            "horizon": self.spec.horizon,
            "scenarios": self.scenarios,
            "free_parameters": self.free_parameters,
            "paper_scenarios": paper_scenarios(self.epsilon, self.spec.beta),
            "precision": "float64" if self.swept.exact else "float32",
            "rounding": dict(zip(names, self.swept.rounding[: len(names)].tolist(), strict=True)),
            "within_certificate": model.certificate.of_rates.iss.certified and inputs in model.input_set,
            "within_data": not outside,
            "outside_data": outside,
            "envelope": self.swept.envelope.described(names),
            "worst_scenario": experiment.case(experiment.draw(self.swept.tally.holders[[drawn]]), drawn),
            "worst_found": experiment.case(self.found[searched].scenario, searched),
            "found_bounds": as_ranges(box_of(self.searched), names),
            "certified_bounds": as_limits(certified, names),
            "model_sha256": model.certificate.model_sha256,
            "version": __version__,
        }
