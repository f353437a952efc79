"""What all simulated plants have in common."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from steadyplant.base.arrays import Array
from steadyplant.errors import InputError
from steadyplant.plants.excitation import Excitation


@dataclass(frozen=True, kw_only=True)
class Plant:
    """x' = f(x, u, d), y = g(x), with the input u and the disturbance d held over each sample.

    Arrays have their signals on the last axis, in the order of the names here, and in their own units.
    A disturbance that is not given stays at its nominal value.
    """

    name: str
    inputs: tuple[str, ...]
    states: tuple[str, ...]
    outputs: tuple[str, ...]
    disturbances: Mapping[str, float] = field(default_factory=dict)
    """The nominal value of each."""
    units: Mapping[str, str] = field(default_factory=dict)
    """By signal name. Signals without dimension have no entry."""
    sample_time: float
    """Seconds."""
    nominal_input: tuple[float, ...]
    input_range: Mapping[str, tuple[float, float]]
    """Where the plant is meant to run. Inputs are not clipped to it."""

    derivative: Callable[[Array, Array, Array], None]
    """(x, u and d, dx) writes f into dx, and NaN where f has no meaning. numba compiles it."""
    equilibrium: Callable[[Array], Array]
    """From u and d to an x where f is zero."""
    measure: Callable[[Array], Array] = np.array
    """g, from (..., states) to (..., outputs). By default the whole state is measured."""

    excitation: Excitation
    """Draws the inputs of one identification run."""
    run_length: int
    """Samples in such a run."""
    measurements_per_sample: float | None = None
    """If set, such a run starts from a random state and is measured at random times, this densely."""

    def rest(self, input: ArrayLike | None = None, disturbance: ArrayLike | None = None) -> Array:
        """The equilibrium (states,) under a constant input, by default the nominal one."""
        held = self._held(self.nominal_input if input is None else input, disturbance, ndim=1)
        state = self.equilibrium(held)
        if not np.isfinite(state).all():
            raise InputError(f"The {self.name} plant has no rest state under this input. {self._advice}")
        return state

    def output(self, state: ArrayLike) -> Array:
        """The noise-free measurement (..., outputs) of a state (..., states)."""
        return self.measure(_signals(state, self.states, "state"))

    def step(self, state: ArrayLike, input: ArrayLike, disturbance: ArrayLike | None = None) -> Array:
        """The state (states,) one sample later."""
        held = self._held(input, disturbance, ndim=1)
        return self._integrate(state, np.array([self.sample_time]), held[None])[-1]

    def simulate(
        self, inputs: ArrayLike, state: ArrayLike | None = None, disturbances: ArrayLike | None = None
    ) -> Array:
        """Outputs (..., steps, outputs) for inputs (..., steps, inputs); leading axes are runs.

        As in a log, row k is measured at the instant when input k starts to act. Each run starts from
        `state` (..., states), or else at rest under its first input.
        """
        held = self._held(inputs, disturbances)
        if held.ndim < 2 or held.shape[-2] == 0:
            raise InputError(f"The inputs have shape {np.shape(inputs)}. Give one row for each sample.")
        runs, steps = held.shape[:-2], held.shape[-2]
        if state is not None:
            starts = _broadcast(_signals(state, self.states, "state"), runs, "state")

        durations = np.full(steps - 1, self.sample_time)
        states = np.empty((*runs, steps, len(self.states)))
        for run in np.ndindex(runs):
            start = self.rest(*np.split(held[run][0], [len(self.inputs)])) if state is None else starts[run]
            states[run] = self._integrate(start, durations, held[run])
        return self.measure(states)

    def states_at(
        self, times: ArrayLike, inputs: ArrayLike, state: ArrayLike, disturbances: ArrayLike | None = None
    ) -> Array:
        """States (times, states) of one run from `state` under inputs (steps, inputs).

        `times` are in seconds, in any order, from 0 to the end of the last input's sample.
        """
        held = self._held(inputs, disturbances, ndim=2)
        times = np.asarray(times, float)
        grid = self.sample_times(len(held) + 1)
        # A caller's own product of steps and sample time may round to just past the end.
        if not np.all((times >= 0) & (times <= grid[-1] * (1 + 1e-12))):
            raise InputError(f"The inputs last {grid[-1]:g} s. Ask for times from 0 to that, or add inputs.")
        times = np.minimum(times, grid[-1])

        knots = np.union1d(grid[grid <= times.max(initial=0)], times)
        acting = np.searchsorted(grid, knots[:-1], side="right") - 1
        return self._integrate(state, np.diff(knots), held[acting])[np.searchsorted(knots, times)]

    def sample_times(self, steps: int) -> Array:
        """When each of `steps` samples starts, rounded as a log would print it: 0.6, not 3 * 0.2."""
        return np.round(np.arange(steps, dtype=float) * self.sample_time, 9)

    def _held(self, inputs: ArrayLike, disturbances: ArrayLike | None, ndim: int | None = None) -> Array:
        """Inputs and disturbances side by side, as the equations take them."""
        u = _signals(inputs, self.inputs, "input", ndim)
        if disturbances is None:
            disturbances = list(self.disturbances.values())
        d = _signals(disturbances, tuple(self.disturbances), "disturbance")
        return np.concatenate([u, _broadcast(d, u.shape[:-1], "disturbance")], axis=-1)

    def _integrate(self, state: ArrayLike, durations: Array, held: Array) -> Array:
        # Imported late, so that listing the plants does not wait for numba.
        from steadyplant.plants.integrator import integrate

        states = integrate(self.derivative, _signals(state, self.states, "state", ndim=1), durations, held)
        failed = np.isnan(states[1:, 0])
        if failed.any():
            raise InputError(
                f"The {self.name} plant leaves the domain of its equations within "
                f"{durations[: failed.argmax() + 1].sum():g} s: a vessel runs dry or the state diverges. "
                f"{self._advice} Move them in smaller steps."
            )
        return states

    @property
    def _advice(self) -> str:
        ranges = ", ".join(f"{name} {low:g} to {high:g}" for name, (low, high) in self.input_range.items())
        return f"Keep the inputs in range ({ranges})."


def _signals(values: ArrayLike, names: tuple[str, ...], role: str, ndim: int | None = None) -> Array:
    """`values` as floats, checked because the compiled equations index them blindly."""
    array = np.atleast_1d(np.asarray(values, float))
    if array.shape[-1] != len(names) or ndim not in (None, array.ndim):
        axes = "" if ndim is None else f"a {ndim}-D array with "
        raise InputError(
            f"The {role} has shape {array.shape}. Give {axes}a last axis of {len(names)}, for {list(names)}."
        )
    if not np.isfinite(array).all():
        raise InputError(f"The {role} holds NaN or infinity. Give finite numbers.")
    return array


def _broadcast(signals: Array, leading: tuple[int, ...], role: str) -> Array:
    shape = (*leading, signals.shape[-1])
    try:
        return np.broadcast_to(signals, shape)
    except ValueError:
        raise InputError(
            f"The {role} has shape {signals.shape}, which does not match the inputs. "
            f"Give one row, or shape {shape}."
        ) from None
