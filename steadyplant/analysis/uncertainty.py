"""How far a model's responses may be from the plant's, as draws of plant less model.

The draws are process models from the posterior, less the one that they scatter around. A network adds the
scatter of its peers, which are other fits of the same log.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from steadyplant.analysis.equilibrium import Equilibrium, Undelayed
from steadyplant.analysis.posterior import Posterior
from steadyplant.analysis.responses import frequency_response, unit_steps
from steadyplant.analysis.steady import usual_inputs
from steadyplant.base.arrays import Array, Indices, Weights
from steadyplant.families.family import as_part, part_of
from steadyplant.families.process.response import DELAY, GAIN, LOG_TIME, frequency_responses, step_responses
from steadyplant.models.core import ModelCore

Grade = Literal["A", "B", "C", "D"]
GRADES: dict[Grade, float] = {"A": 0.15, "B": 0.3, "C": 0.6, "D": np.inf}
"""The relative error of a step response that each allows, at 95 %."""

_PEER_DRAWS = 64
_MOST_ROWS = 2e8
"""Of all the sections' responses together, beyond which fewer draws are used."""


def grade(error: float) -> Grade:
    return next((name for name, limit in GRADES.items() if error <= limit), "D")


def to_extras(posteriors: list[Posterior], peers: list[Weights], around_model: bool) -> Weights:
    """Unless `around_model`, the plant is taken to be near the first posterior, wherever the model is."""
    extras = {"posterior.around_model": np.array([float(around_model)])}
    for index, posterior in enumerate(posteriors):
        extras |= as_part(vars(posterior), f"posterior.{index}")
    for index, weights in enumerate(peers):
        extras |= as_part(weights, f"peer.{index}")
    return {name: np.ascontiguousarray(array, float) for name, array in extras.items()}


def posteriors_of(model: ModelCore) -> list[Posterior]:
    """Independent sources of error: the model's own log, and what it kept of its parents."""
    found: list[Posterior] = []
    while arrays := part_of(model.extras, f"posterior.{len(found)}"):
        found.append(Posterior.read(arrays, len(model.definition.outputs), len(model.definition.inputs)))
    return found


@dataclass(frozen=True)
class Uncertainty:
    """For small steps of unit size, in the plant's units, at one operating point."""

    model: ModelCore
    inputs: Array
    posteriors: list[Posterior]

    @classmethod
    def of(cls, model: ModelCore, inputs: Array | None = None) -> Self | None:
        """At rest under these inputs (nu,), or the usual ones. None for weights trained elsewhere."""
        posteriors = posteriors_of(model)
        if not (posteriors or model.report.peers):
            return None
        return cls(model, usual_inputs(model) if inputs is None else inputs, posteriors)

    @cached_property
    def draws(self) -> int:
        return min((len(posterior.sections) - 1 for posterior in self.posteriors), default=_PEER_DRAWS)

    @cached_property
    def point(self) -> Equilibrium:
        return Undelayed(self.model).at(self.inputs)

    @cached_property
    def sections(self) -> list[Array]:
        """Of each posterior, linearised, with gains in the plant's units."""
        definition, found = self.model.definition, []
        (offset, u_scale), (_, y_scale) = map(definition.scaling, (definition.inputs, definition.outputs))
        for posterior in self.posteriors:
            found.append(posterior.linearised((self.inputs - offset) / u_scale))
            outputs, inputs = posterior.pairs
            found[-1][..., GAIN] *= y_scale[outputs] / u_scale[inputs]
        return found

    @cached_property
    def settling(self) -> int:
        """Samples in which the median draw of every path has mostly settled."""
        times = [
            np.ma.median(
                np.ma.array(own[..., DELAY] + 3 * np.exp(own[..., LOG_TIME]), mask=own[..., GAIN] == 0),
                axis=0,
            )
            for own in self.sections
        ]
        return int(np.ma.concatenate([np.ones(1), *times]).max() + self.model.definition.delays.max())

    @cached_property
    def _peers(self) -> list[Equilibrium]:
        points, peers = [], self.model.report.peers
        for index, architecture in enumerate(peers.architectures if peers else ()):
            definition = self.model.definition.model_copy(update={"architecture": architecture})
            weights = part_of(self.model.extras, f"peer.{index}")
            definition.check_weights(weights)
            points.append(Undelayed.of(definition, weights).at(self.inputs))
        return [point for point in points if point.settles]

    def gain_errors(self) -> Array:
        """(draws, ny, nu). For an integrating output, of its change per sample."""
        return self._errors(lambda sections, *_: sections[:, GAIN], lambda point: point.settled_gain)

    def step_errors(self, rows: int, times: Indices | None = None) -> Array:
        """(draws, rows, ny, nu), from the row in which the input steps, or only at those of the rows."""
        definition, times = self.model.definition, np.arange(rows) if times is None else times

        def of_sections(sections: Array, output: int, input: int) -> Array:
            responses = step_responses(sections, rows, definition.feedthrough)
            responses = responses.cumsum(axis=0) if output in definition.levels else responses
            late = times - definition.delays[input]
            return (responses[np.maximum(late, 0)] * (late >= 0)[:, None]).T

        work = rows * sum(len(posterior.places) for posterior in self.posteriors)
        draws = int(np.clip(_MOST_ROWS / max(work, 1), 40, self.draws))
        return self._errors(of_sections, lambda point: unit_steps(point, rows)[times], draws)

    def frequency_errors(self, omega: Array) -> Array:
        """(draws, frequencies, ny, nu), complex, at angles in radians per sample."""
        definition = self.model.definition

        def of_sections(sections: Array, output: int, input: int) -> Array:
            late = np.exp(-1j * omega * definition.delays[input])
            late = late / (1 - np.exp(-1j * omega)) if output in definition.levels else late
            return frequency_responses(sections, omega, definition.feedthrough).T * late

        return self._errors(of_sections, lambda point: frequency_response(point, omega))

    def _errors(
        self,
        of_sections: Callable[[Array, int, int], Array],
        of_point: Callable[[Equilibrium], Array],
        draws: int | None = None,
    ) -> Array:
        """From a response (n, ...) of n sections of one path, and that (..., ny, nu) of a whole model."""
        draws, ports = min(draws or self.draws, self.draws), self.model.definition.ports
        errors = np.zeros((draws, 1, 1))
        for index, (posterior, sections) in enumerate(zip(self.posteriors, self.sections, strict=True)):
            # Neighbouring draws of one posterior come from different chains, and another's are shifted.
            picked = np.r_[0, 1 + (np.arange(draws) + 37 * index) % (len(sections) - 1)]
            nothing = of_sections(np.zeros((len(picked), sections.shape[2])), 0, 0)
            responses = np.zeros((*nothing.shape, ports.ny, ports.nu), nothing.dtype)
            for place, (i, j) in enumerate(zip(*posterior.pairs, strict=True)):
                responses[..., i, j] += of_sections(sections[picked, place], i, j)
            apart = index == 0 and not np.all(self.model.extras.get("posterior.around_model", 1.0))
            own = responses[1:] - (np.nan_to_num(of_point(self.point)) if apart else responses[0])
            errors = errors + own if index else own
        if not self._peers:
            return errors if self.posteriors else np.full((draws, *of_point(self.point).shape), np.nan)
        scatter = np.array([of_point(peer) for peer in self._peers]) - of_point(self.point)
        mixes = np.random.default_rng(0).normal(size=(draws, len(scatter))) / np.sqrt(len(scatter))
        return np.tensordot(mixes, scatter, 1) + (errors if self.posteriors else 0.0)
