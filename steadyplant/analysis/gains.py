"""Gains, dead times, time constants, step and frequency responses, with 95 % intervals."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import Field

from steadyplant.analysis.assurance import Assurance, has_full_rank, relative_gains
from steadyplant.analysis.equilibrium import Undelayed
from steadyplant.analysis.responses import frequency_response, interval, settling_rows
from steadyplant.analysis.steady import normalised, usual_inputs
from steadyplant.analysis.transfer import TransferFunction, dead_times, transfer_functions
from steadyplant.analysis.uncertainty import Grade, Uncertainty, grade
from steadyplant.base.arrays import Array
from steadyplant.base.schema import Range, Schema
from steadyplant.base.signals import by_name
from steadyplant.errors import InputError
from steadyplant.families.process.response import GAIN
from steadyplant.models.core import ModelCore

MAX_ROWS = 20_000
_MAX_WORK = 4e9
"""Rows times coefficients over all the responses, which is about a second."""
_POINTS, _ALL_POINTS = 400, 100_000
"""That are shown of one response, and of all together."""
_FREQUENCIES, _LEVELS = 40, 9
_STEP = 0.1
_SETTLED = 0.05
_NO_EFFECT = 0.01
"""Of the largest response of the same output."""


class GainsRequest(Schema):
    operating_point: dict[str, float] = Field(
        {}, description="Constant inputs. By default their means in the training rows."
    )
    step: dict[str, float] = Field(
        {}, description="Of each input, in its unit. By default a tenth of its range, towards the middle."
    )
    horizon: int | None = Field(
        None, ge=2, le=MAX_ROWS, description="Samples of each response. By default until all have settled."
    )


class Gain(Schema):
    """From one input to one output. A spread, and a band from low to high, is a 95 % interval."""

    gain: float | None
    """The signed slope of the steady state, in the output's unit per the input's. Null if it never rests."""
    gain_spread: Range | None = None
    ramp_rate: float | None = None
    """Of a level: its change per second, for each unit of the input."""
    ramp_rate_spread: Range | None = None
    dead_time: float | None
    """Seconds, beyond the sample that any response takes. Null for no effect."""
    dead_time_spread: Range | None = None
    time_constant: float | None = None
    """Seconds from the dead time until the response, or a level's rate, is at 63 % of its end."""
    time_constant_spread: Range | None = None
    settling_time: float | None
    """Seconds until the response, or a level's rate, stays within 5 % of its end. Null if that is later."""
    grade: Grade | None = None
    """At 95 %, the error of the step response is under 15 % (A), 30 % (B), 60 % (C), or more."""
    transfer_function: list[TransferFunction] | None = None
    """Of a process model: the terms whose sum is this path. Empty for no effect."""
    response: list[float]
    """The change of the output at each of `time`."""
    response_low: list[float] | None = None
    response_high: list[float] | None = None
    magnitude: list[float] | None = None
    """At each of `frequencies`, in the unit of the gain."""
    magnitude_low: list[float] | None = None
    magnitude_high: list[float] | None = None
    phase: list[float] | None = None
    """Degrees."""
    phase_low: list[float] | None = None
    phase_high: list[float] | None = None
    gain_over_range: list[float] | None = None
    """The gain or ramp rate with this input at each of its `input_levels`. Null if it does not change."""


class Gains(Schema):
    operating_point: dict[str, float]
    outputs: dict[str, float]
    """At rest there. A level has no value of rest, and is given its mean in the training rows."""
    integrating: list[str] = []
    step: dict[str, float]
    time: list[float]
    """Seconds since the step."""
    frequencies: list[float] = []
    """Radians per second."""
    input_levels: dict[str, list[float]] = {}
    gains: dict[str, dict[str, Gain]]
    """By output, then input."""
    relative_gain_array: dict[str, dict[str, float]] | None
    """G times the transpose of its inverse, entry by entry. Null if G is singular."""
    relative_gain_spread: dict[str, dict[str, Range]] | None = None
    smallest_singular_value: float | None = None
    """Of the gains, in deviations of the outputs per deviation of the inputs."""
    smallest_singular_value_spread: Range | None = None
    """It starts at 0 if the log does not tell the gains from singular ones."""
    spread_over: Literal["posterior", "folds", "candidates"] | None
    """Null, as every spread is, for weights that were trained elsewhere. Models of release 0.1 have only the
    scatter of their folds or candidates, which is narrower than a 95 % interval."""
    within_data: bool
    """Whether the operating point, the steps and the outputs at rest lie in the training data's range."""


@np.errstate(all="ignore")
def gains(model: ModelCore, request: GainsRequest | None = None) -> Gains:
    return _Analysis(model, request or GainsRequest()).result()


class _Analysis:
    def __init__(self, model: ModelCore, request: GainsRequest) -> None:
        self.model, self.definition, self.seconds = model, model.definition, model.definition.sample_time
        ranges = self.definition.input_range | model.report.data_range
        low, high = np.array([ranges[name] for name in self.definition.inputs]).T
        self.u, self.steps = _operating_point(model, request, low, high)
        self.input_levels = np.linspace(low, high, _LEVELS).T
        model.check_settles()
        self.point = Undelayed(model).at(self.u)
        self.uncertainty = Uncertainty.of(model, self.u) if self.point.settles else None
        if self.uncertainty and not np.isfinite(self.uncertainty.gain_errors()).all():
            self.uncertainty = None
        self.assurance = self.uncertainty and Assurance(self.uncertainty)
        affordable = int(_MAX_WORK / (len(self.u) * (self.point.system.core.coefficients.size + 100)))
        self.rows = max(min(request.horizon or settling_rows(self.point, MAX_ROWS), affordable), 2)
        points = min(_POINTS, _ALL_POINTS // (len(self.u) * len(self.point.y)))
        self.shown = np.arange(0, self.rows, -(-self.rows // max(points, 2)))
        self.omega = np.geomspace(min(0.3 / self.rows, 0.01), np.pi, min(_FREQUENCIES, max(points, 8)))

    def result(self) -> Gains:
        definition, peers = self.definition, self.model.report.peers
        at_rest, levels = self.point.y.copy(), definition.levels
        at_rest[levels] = definition.scaling(definition.outputs)[0][levels]
        visited = np.vstack([self.u, self.u + np.diag(self.steps)])
        kind = "posterior" if self.uncertainty and self.uncertainty.posteriors else peers and peers.kind
        return Gains(
            operating_point=dict(zip(definition.inputs, self.u.tolist(), strict=True)),
            outputs=dict(zip(definition.outputs, at_rest.tolist(), strict=True)),
            integrating=definition.integrating or [],
            step=dict(zip(definition.inputs, self.steps.tolist(), strict=True)),
            time=(self.shown * self.seconds).tolist(),
            frequencies=(self.omega / self.seconds).tolist(),
            input_levels=dict(zip(definition.inputs, self.input_levels.tolist(), strict=True)),
            gains=self._by_name(
                [[self._gain(i, j) for j in range(len(self.u))] for i in range(len(at_rest))]
            ),
            spread_over=kind if self.uncertainty else None,
            within_data=not self.model.outside_data(visited, np.tile(at_rest, (len(visited), 1))),
            **self._directions(),
        )

    def _by_name(self, table: Any) -> dict[str, dict[str, Any]]:
        rows = (dict(zip(self.definition.inputs, row, strict=True)) for row in table)
        return dict(zip(self.definition.outputs, rows, strict=True))

    def _directions(self) -> dict[str, Any]:
        if not self.point.settles:
            return {"relative_gain_array": None}
        G, regular = normalised(self.definition, self.point.gain), has_full_rank(self.point)
        found: dict[str, Any] = {
            "relative_gain_array": self._by_name(relative_gains(G).tolist()) if regular else None,
            "smallest_singular_value": np.linalg.svd(G, compute_uv=False)[-1],
        }
        if self.assurance:
            value, drawn, _ = self.assurance.weakest
            found["smallest_singular_value"] = value
            found["smallest_singular_value_spread"] = tuple(
                np.maximum(interval(np.array(value), drawn - value), 0)
            )
        if self.assurance and regular:
            ends = interval(relative_gains(G), relative_gains(self.assurance.gains) - relative_gains(G))
            found["relative_gain_spread"] = self._by_name(np.stack(ends, axis=2).tolist())
        return found

    @cached_property
    def _responses(self) -> Array:
        """(rows, ny, nu) from the model's own nonlinear runs."""
        runs = [self.point.step_response(j, size, self.rows) for j, size in enumerate(self.steps)]
        for name, run in zip(self.definition.inputs, runs, strict=True):
            if not np.abs(run).max() < 1e100:
                raise InputError(
                    f"The model diverges after a step in {name!r}. Check the operating point's units, "
                    "shorten "
                    "the horizon, or use a certified model."
                )
        return np.stack(runs, axis=2)

    @cached_property
    def _ends(self) -> Array:
        """(ny, nu) where each response, or a level's rate, ends."""
        return np.array([self.point.moved(u).y - self.point.y for u in self.u + np.diag(self.steps)]).T

    @cached_property
    def _spectrum(self) -> Array | None:
        return frequency_response(self.point, self.omega) if self.point.settles else None

    @cached_property
    def _errors(self) -> tuple[Array, Array, Array] | None:
        """Draws for the gains, the responses that are shown, and the frequency responses."""
        if (own := self.uncertainty) is None:
            return None
        return (
            own.gain_errors(),
            own.step_errors(self.rows, self.shown) * self.steps,
            own.frequency_errors(self.omega),
        )

    @cached_property
    def _over_range(self) -> Array:
        """(nu, levels, ny) the gains of each input as it alone moves over its range."""
        moves = (self.input_levels - self.u[:, None])[..., None] * np.eye(len(self.u))[:, None]
        # A difference of two equilibria costs far less than a Jacobian.
        nudges = 1e-4 * np.diag(self.definition.scaling(self.definition.inputs)[1])
        at = self.point.moved
        return np.array(
            [
                [
                    (at(self.u + move + nudge).y - at(self.u + move - nudge).y) / (2 * nudge.sum())
                    for move in own
                ]
                for own, nudge in zip(moves, nudges, strict=True)
            ]
        )

    @cached_property
    def _terms(self) -> dict[tuple[int, int], list[TransferFunction]]:
        return transfer_functions(self.point, self.model.weights)

    def _gain(self, i: int, j: int) -> Gain:
        level, response, slope = (
            i in self.definition.levels,
            self._responses[:, i, j],
            self.point.settled_gain[i, j],
        )
        name, unit = ("ramp_rate", 1 / self.seconds) if level else ("gain", 1.0)
        fields: dict[str, Any] = {"gain": None, "dead_time": None, "settling_time": None}
        fields |= {
            name: slope * unit if np.isfinite(slope) else None,
            "response": response[self.shown].tolist(),
        }
        if self.definition.architecture.family == "process":
            fields["transfer_function"] = self._terms.get((i, j), [])
        if self.point.settles:
            over = self._over_range[j, :, i] * unit
            changes = np.ptp(over) > 1e-3 * np.abs(over).max() > 0
            fields["gain_over_range"] = over.tolist() if changes and np.isfinite(over).all() else None
            fields |= self._frequency_fields(i, j)
        if self._errors and self.assurance:
            low, high = interval(response[self.shown], self._errors[1][..., i, j])
            fields |= {"response_low": low.tolist(), "response_high": high.tolist()}
            fields[f"{name}_spread"] = tuple(unit * np.array(interval(slope, self._errors[0][:, i, j])))
            fields["grade"] = grade(self.assurance.path_errors[i, j])
        rising = np.diff(response, prepend=0.0) if level else response
        if np.abs(rising).max() > _NO_EFFECT * np.abs(self._ends[i]).max():
            fields |= self._time_fields(i, j, rising)
        return Gain(**fields)

    def _frequency_fields(self, i: int, j: int) -> dict[str, list[float]]:
        assert self._spectrum is not None
        own = self._spectrum[:, i, j]
        # Unwrapped with the dead time taken out, which would turn too far between two frequencies.
        late = self.omega * min(
            (t.dead_time / self.seconds for t in self._terms.get((i, j), [])),
            default=self.definition.delays[j],
        )
        curves = {
            "magnitude": np.abs(own),
            "phase": np.degrees(np.unwrap(np.angle(own * np.exp(1j * late))) - late),
        }
        if self._errors:
            drawn = own + self._errors[2][..., i, j]
            errors = {
                "magnitude": np.abs(drawn) - np.abs(own),
                "phase": np.angle(drawn * own.conj(), deg=True),
            }
            for name, error in errors.items():
                curves[f"{name}_low"], curves[f"{name}_high"] = interval(curves[name], error)
        return {name: values.tolist() for name, values in curves.items()}

    def _time_fields(self, i: int, j: int, response: Array) -> dict[str, Any]:
        """Of a response that ends at `_ends`."""
        end, feedthrough, terms = self._ends[i, j], self.definition.feedthrough, self._terms.get((i, j))
        dead = min(t.dead_time for t in terms) / self.seconds if terms else _delay(response, feedthrough)
        # A response that returns to where it began is measured against its peak.
        band = _SETTLED * max(abs(end), 0.2 * np.abs(response).max())
        settled = np.flatnonzero(np.abs(response - end) > band).max(initial=-1) + 1
        rise = _rise(np.arange(self.rows), response[None], np.array([end]))[0]
        found = {"dead_time": dead, "time_constant": max(rise - dead, 0.0), "settling_time": settled}
        fields: dict[str, Any] = {
            name: float(rows * self.seconds) if rows < self.rows else None for name, rows in found.items()
        }
        if not (self._errors and self.uncertainty):
            return fields
        errors = self._errors[1][..., i, j]
        if i in self.definition.levels:
            errors = np.gradient(errors, self.shown, axis=1)
        drawn = response[self.shown] + errors
        rises = _rise(self.shown, drawn, end + self.steps[j] * self._errors[0][: len(drawn), i, j])
        shifts = self._dead_time_errors(i, j)[: len(drawn)]
        stretches = rises - _rise(self.shown, response[None, self.shown], np.array([end])) - shifts
        for name, error in (("dead_time", shifts), ("time_constant", stretches)):
            if fields[name] is not None and (error := error[np.isfinite(error)]).size:
                fields[f"{name}_spread"] = tuple(
                    np.maximum(interval(fields[name], error * self.seconds), 0.0)
                )
        return fields

    def _dead_time_errors(self, i: int, j: int) -> Array:
        """(draws,) in samples, from the path's largest section. NaN where a draw has none."""
        assert self.uncertainty is not None
        if not self.uncertainty.posteriors:
            return np.full(self.uncertainty.draws, np.nan)
        own = self.uncertainty.sections[0][:, (self.uncertainty.posteriors[0].places == (i, j)).all(axis=1)]
        if not own.size:
            return np.full(self.uncertainty.draws, np.nan)
        dead = dead_times(own[:, np.abs(own[0, :, GAIN]).argmax()], self.definition.feedthrough)
        # Another family's dead time is in whole samples.
        rounding = 0.0 if self._terms else np.resize([-1.0, 1.0], len(dead) - 1)
        return dead[1:] - dead[0] + rounding


def _operating_point(model: ModelCore, request: GainsRequest, low: Array, high: Array) -> tuple[Array, Array]:
    """The inputs and their steps, (nu,) each."""
    names = model.definition.inputs
    asked, sizes = by_name(request.operating_point, names, "input"), by_name(request.step, names, "input")
    u = np.array([asked.get(name, usual) for name, usual in zip(names, usual_inputs(model), strict=True)])
    usual = _STEP * np.where(high > low, high - low, 1.0)
    usual = np.where(u + usual > high, -usual, usual)
    steps = np.array([sizes.get(name, size) for name, size in zip(names, usual, strict=True)])
    if (lost := np.flatnonzero(u + steps == u)).size:
        raise InputError(
            f"The step of {names[lost[0]]!r} does not move it. Give a larger one, or leave it out."
        )
    return u, steps


def _delay(response: Array, feedthrough: bool) -> float:
    """Whole samples until the steepest tangent towards the peak leaves zero. An inverse response counts."""
    rising = response * np.sign(response[np.abs(response).argmax()])
    moves = np.diff(rising, prepend=0.0)
    row = moves.argmax()
    return float(np.maximum(np.round(row - rising[row] / moves[row]) + feedthrough, 0.0))


def _rise(times: Array, responses: Array, ends: Array) -> Array:
    """(n,) when responses (n, times) first reach 63 % of their ends, or infinity."""
    shares = responses / ends[:, None] + np.expm1(-1)
    first = (shares >= 0).argmax(axis=1)
    before = np.maximum(first - 1, 0)
    low, high = (np.take_along_axis(shares, k[:, None], 1)[:, 0] for k in (before, first))
    crossing = times[first] - (times[first] - times[before]) * high / np.maximum(high - low, 1e-300) * (
        first > 0
    )
    return np.where(high >= 0, crossing, np.inf)
