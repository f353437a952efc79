"""The loop in the frequency domain, while no limit binds and every output has a set point.

The controller sees only the residual e, so it is a linear map u = -Q e. On a plant G + E, with G the model,
e = E u + loads. That loop is stable if det(I + Q E) makes no turn about 0 over all frequencies. Its
sensitivity is (I + Q E)^-1 (I - Q G). The margin is one over the largest eigenvalue of that: how near the
Nyquist curves come to the point of instability, on the worst of the plants allowed for. All is in spans.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyplant.analysis.uncertainty import Uncertainty
from steadyplant.base.arrays import Array
from steadyplant.control.blocking import Blocking
from steadyplant.control.target import Uncertain
from steadyplant.estimation.observer import LoadFilter

GAIN_ERROR = DELAY_ERROR = 0.3
"""How far the plant may have moved since its test, besides what the test left uncertain."""
_SLIP = 0.6
"""Samples of dead time on top of that: a model cannot place a short one more exactly."""
_UNTESTED = 0.1
"""And this share of the time constant, for a model that comes with no uncertainty."""
_LEVEL_FIRST = 1e4
"""The weight that stands in for the rank of a level's balance."""


@dataclass(frozen=True)
class Regulator:
    """From each bias and each slope to minus the inputs, both (frequencies, manipulated, ny)."""

    from_bias: Array
    from_slope: Array
    pole: Array
    """(ny,) of the load filter."""


@dataclass(frozen=True)
class LinearLoop:
    blocking: Blocking
    output_weights: Array
    uncertain: Uncertain
    uncertainty: Uncertainty | None

    @cached_property
    def omega(self) -> Array:
        """Radians per sample. The first stands for the steady state."""
        behaviour, many = self.blocking.behaviour, len(self.blocking.manipulated) > 10
        slowest = 0.01 / behaviour.delay[behaviour.effect > 0].max(initial=1.0)
        return np.r_[1e-3 / self.blocking.length, np.geomspace(slowest, np.pi, 32 if many else 64)]

    def model_at(self, omega: Array) -> Array:
        """(frequencies, ny, manipulated): from the input to the next measurement."""
        behaviour = self.blocking.behaviour
        impulses = np.diff(behaviour.steps[:, :, self.blocking.manipulated], axis=0, prepend=0.0)
        response = _transform(omega, np.arange(len(impulses)), impulses)
        response[:, behaviour.level] /= 1 - np.exp(-1j * omega)[:, None, None]
        return response

    @cached_property
    def _model(self) -> Array:
        return self.model_at(self.omega)

    @cached_property
    def _errors(self) -> Array:
        """(cases, frequencies, ny, manipulated): plant less model, from the input to this measurement.

        In one case the dead times are longer, with the gains half way up. In the others the inputs' gains
        are all up, all down, up and down by turns, or so at random. Each case also has one draw of the
        model's own error.
        """
        behaviour, moved = self.blocking.behaviour, self.blocking.manipulated
        turns = np.arange(len(moved)) % 2 == 0
        raised = np.array(
            [turns | True, turns & False, turns, ~turns, np.random.default_rng(0).permutation(turns)]
        )
        gains = np.where(raised, np.maximum(1 + GAIN_ERROR, behaviour.curvature[moved]), 1 - GAIN_ERROR)
        extra = DELAY_ERROR * behaviour.delay + _SLIP + (self.uncertainty is None) * _UNTESTED * behaviour.lag
        later = np.exp(-1j * self.omega[:, None, None] * extra[:, moved])
        back = np.exp(-1j * self.omega)[:, None, None]
        errors = np.array(
            [(factor - 1) * self._model * back for factor in ((1 + GAIN_ERROR / 2) * later, *gains)]
        )
        if self.uncertainty is not None:
            drawn = self.uncertainty.frequency_errors(self.omega)[: len(errors), :, :, moved]
            drawn = drawn * behaviour.input_span[moved] / behaviour.output_span[:, None]
            feedthrough = behaviour.survey[0].system.definition.feedthrough
            errors[: len(drawn)] += drawn * back if feedthrough else drawn
        return errors

    @cached_property
    def _free_response(self) -> Array:
        """(rows * ny, frequencies * manipulated): the prediction, if an input exp(i omega k) stopped now."""
        blocking, omega = self.blocking, self.omega
        steps = blocking.behaviour.responses(blocking.length)[:, :, blocking.manipulated]
        impulses, to_come, parts, done = np.diff(steps, axis=0, prepend=0.0), self._model, [], 0
        for row in blocking.rows:
            to_come = to_come - _transform(omega, np.arange(done, row + 1), impulses[done : row + 1])
            ahead, back = (np.exp(1j * omega * shift)[:, None, None] for shift in (row, -1))
            parts.append((ahead * to_come + back * steps[row]).swapaxes(0, 1))
            done = row + 1
        return np.reshape(parts, (-1, len(omega) * steps.shape[2]))

    @cached_property
    def _weighted(self) -> tuple[Array, Array]:
        """W J and J' W J, where J includes the target's columns."""
        J = self.blocking.jacobian.reshape(len(self._free_response), -1)
        weighted = np.outer(self.blocking.widths, self.output_weights).reshape(-1, 1) * J
        return weighted, J.T @ weighted

    @cached_property
    def _targets(self) -> tuple[Array, Array]:
        """From the lasting loads: to the target's inputs, and to its outputs."""
        behaviour = self.blocking.behaviour
        gain = behaviour.gain[:, self.blocking.manipulated]
        root = np.sqrt(self.output_weights) * np.where(behaviour.level, _LEVEL_FIRST, 1)
        inverse = np.linalg.pinv(root[:, None] * self.uncertain.trusted(gain), rcond=1e-9) * root
        inputs = -inverse * behaviour.output_span / behaviour.steady_span
        return inputs, ~behaviour.level[:, None] * (gain @ inputs + np.eye(len(gain)))

    def regulator(self, move_weights: Array, pull: Array, pole: Array) -> Regulator:
        """The first move of the plan's least-squares solution, with the loop through past inputs closed."""
        blocking, n, ny = self.blocking, len(move_weights), len(pole)
        weighted, gram = self._weighted
        hessian = gram[:-n, :-n] + blocking.input_hessian(move_weights, pull)
        first = np.linalg.solve(hessian, np.eye(len(hessian), n)).T
        on_errors = first @ weighted[:, :-n].T
        ties = np.kron(blocking.basis[-1:].T, np.diag(move_weights))
        ties += np.kron(blocking.basis.sum(axis=0)[:, None], np.diag(pull))
        on_target = first @ (gram[:-n, -n:] - ties)

        by_row, plain = on_errors.reshape(n, -1, ny), LoadFilter(pole, np.zeros(ny))
        on_bias = by_row.sum(axis=1)
        on_slope = (by_row * plain.growth(blocking.length)[blocking.rows]).sum(axis=1)
        on_lasting = on_target @ self._targets[0] - on_bias @ self._targets[1]
        on_bias = on_bias + on_lasting * plain.lasting(np.ones(ny), np.zeros(ny))
        on_slope = on_slope + on_lasting * plain.lasting(np.zeros(ny), np.ones(ny))

        back = np.exp(-1j * self.omega)[:, None, None]
        past = (on_errors @ self._free_response.view(float)).view(complex).reshape(n, -1, n).swapaxes(0, 1)
        closed = np.linalg.inv((1 - back) * np.eye(n) + past - back * on_target)
        return Regulator(closed @ on_bias, closed @ on_slope, pole)

    def controller(self, regulator: Regulator, gains: Array) -> Array:
        """Q (frequencies, manipulated, ny), for these gains of the load filter."""
        bias, slope = LoadFilter(regulator.pole, gains).frequency_response(self.omega)
        return regulator.from_bias * bias[:, None] + regulator.from_slope * slope[:, None]

    def margin(self, Q: Array, enough: float = 0.0) -> float:
        """0 if the loop may be unstable. One below `enough` is returned without asking that."""
        model = self._model * np.exp(-1j * self.omega)[:, None, None]
        wide = Q.shape[1] > Q.shape[2]
        strayed, closed = (self._errors @ Q, model @ Q) if wide else (Q @ self._errors, Q @ model)
        identity = np.eye(closed.shape[1])
        inverse = np.linalg.inv(identity + strayed)
        margin = 1 / np.abs(np.linalg.eigvals(inverse @ (identity - closed))).max(initial=1.0)
        if margin < enough:
            return margin
        # From one frequency to the next, the determinant of a large matrix may turn by more than a half.
        turns = np.angle(np.linalg.eigvals(inverse[:, :-1] @ (identity + strayed[:, 1:]))).sum(axis=(1, 2))
        return margin if (np.abs(turns) < np.pi / 2).all() else 0.0

    def load_error(self, Q: Array) -> float:
        """The weighted sum of squared errors after a step at each input of the model."""
        back = np.exp(-1j * self.omega)[:, None, None]
        errors = (self._model - back * self._model @ Q @ self._model) / (1 - back)
        power = (np.abs(errors) ** 2).sum(axis=2) @ self.output_weights
        return float(np.trapezoid(power[1:], self.omega[1:]) / np.pi)

    def noise_gains(self, Q: Array) -> tuple[Array, Array]:
        """(manipulated, ny) twice: the deviation of the inputs, and of their moves, for white noise of 1."""
        power, change = np.abs(Q) ** 2, np.abs(1 - np.exp(-1j * self.omega))[:, None, None] ** 2
        inputs, moves = (np.trapezoid(part, self.omega, axis=0) / np.pi for part in (power, power * change))
        return np.sqrt(inputs), np.sqrt(moves)


def _transform(omega: Array, times: Array, impulses: Array) -> Array:
    angles = np.outer(omega, times)
    return np.tensordot(np.cos(angles), impulses, 1) - 1j * np.tensordot(np.sin(angles), impulses, 1)
