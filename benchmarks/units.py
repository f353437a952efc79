"""Random process units with known truth, and plant tests of them. Time is in samples.

    unit = Unit.random("drifting", seed)
    log = unit.test()                       # columns u0, u1, ..., y0, y1, ...
    unit.step_responses(rows)               # the truth
    run = unit.start(seed); run.measure(); run.step(u)

Each path is gain * numerator(s) / denominator(s) * exp(-dead_time s), sampled exactly. A nonlinear unit has
curves on its inputs and outputs, and in some the lags grow with the output, as in a tank.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import expm
from scipy.signal import lfilter, tf2ss

KINDS = (
    "drifting", "white", "high_order", "mild", "strong", "correlated", "closed_loop", "level", "spiky", "lab",
)  # fmt: skip
_ORDER = 5
_LAB_PERIOD = 8


@dataclass(frozen=True)
class Path:
    gain: float = 0.0
    """Of an integrating output, the change per sample."""
    lags: tuple[complex, ...] = (1.0,)
    lead: float = 0.0
    dead_time: float = 0.0

    @property
    def residence(self) -> float:
        return self.dead_time + float(np.sum(np.abs(self.lags)))

    def sampled(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A, B (states, 2) and C of x+ = A x + B (u[k - n], u[k - n - 1]), for n whole samples of delay."""
        denominator = np.real(np.poly(-1 / np.array(self.lags)))
        numerator = self.gain * denominator[-1] * np.array([self.lead, 1.0] if self.lead else [1.0])
        A, B, C, _ = tf2ss(numerator, denominator) if self.gain else (-np.eye(1), np.eye(1), 0 * np.eye(1), 0)
        n, fraction = len(A), self.dead_time % 1
        late, early = (expm(np.block([[A, B], [np.zeros(n + 1)]]) * t)[:n] for t in (1 - fraction, fraction))
        spare = (0, _ORDER - n)
        held = np.column_stack([late[:, n], late[:, :n] @ early[:, n]])
        return np.pad(late[:, :n] @ early[:, :n], spare), np.pad(held, (spare, (0, 0))), np.pad(C[0], spare)


def _curve(x: np.ndarray, bend: np.ndarray, saturation: np.ndarray) -> np.ndarray:
    """Slope 1 at 0: an equal-percentage law after a soft limit."""
    x = np.tanh(saturation * x) / saturation
    return np.expm1(bend * x) / bend


@dataclass(frozen=True)
class Unit:
    """Inputs move within about +-1, and outputs by about as much."""

    kind: str
    seed: int
    paths: list[list[Path]]
    """By output, then input."""
    integrating: np.ndarray
    rows: int
    drift: float
    noise: float
    """These two as shares of the deviation that the inputs cause in each output."""
    input_curves: np.ndarray = field(default_factory=lambda: np.full((2, 1), 1e-6))
    output_curves: np.ndarray = field(default_factory=lambda: np.full((2, 1), 1e-6))
    """(2, signals) bends and saturations."""
    slowing: float = 0.0
    """The share by which the lags grow for each unit of the output."""

    @classmethod
    def random(cls, kind: str, seed: int, shape: tuple[int, int] | None = None, rows: int = 0) -> "Unit":
        """`shape` is (outputs, inputs)."""
        rng = np.random.default_rng([KINDS.index(kind), seed])
        nu = int(rng.integers(2, 5))
        ny, nu = shape or (min(int(rng.integers(1, 4)), nu), nu)
        scale = _log_uniform(rng, 6, 25)
        paths = [
            [_path(rng, kind, scale, main=j == i % nu, present=min(0.8, 4 / nu)) for j in range(nu)]
            for i in range(ny)
        ]
        integrating = np.arange(ny) == (0 if kind == "level" else -1)
        if kind == "level":
            paths[0] = [
                replace(p, gain=p.gain / (2 * scale), lags=(p.lags[0] / 8,), dead_time=p.dead_time / 2)
                for p in paths[0]
            ]
        widest = kind in ("white", "high_order", "strong", "lab")
        rows = rows or int(_log_uniform(rng, *((300, 10_000) if widest else (500, 3000))))
        drift = {"white": 0.0, "strong": rng.uniform(0, 0.3), "mild": rng.uniform(0.05, 0.5)}.get(
            kind, rng.uniform(0.3, 0.8)
        )
        unit = cls(kind, seed, paths, integrating, rows, drift, _log_uniform(rng, 0.02, 0.2))
        if kind == "lab":
            return replace(unit, rows=max(rows, 1000), drift=drift / 2)
        if size := {"mild": 0.45, "strong": 1.2}.get(kind):
            inputs, outputs = (size * rng.uniform([[-1], [0]], 1, (2, n)) for n in (nu, ny))
            slowing = rng.choice([0, 0.3 * size])
            return replace(unit, input_curves=inputs, output_curves=0.6 * outputs, slowing=slowing)
        return unit

    @property
    def inputs(self) -> list[str]:
        return [f"u{j}" for j in range(len(self.paths[0]))]

    @property
    def outputs(self) -> list[str]:
        return [f"y{i}" for i in range(len(self.paths))]

    @property
    def settling(self) -> int:
        return int(max(p.dead_time + 4 * (p.residence - p.dead_time) for row in self.paths for p in row))

    def start(self, seed: int = 0, rows: int = 0, size: float = 0.6) -> "Run":
        """At rest under zero inputs, with `rows` of disturbances for outputs whose deviation is `size`."""
        loads, noise = self._disturbances(np.random.default_rng([self.seed, seed, 1]), rows or self.rows)
        return Run(self, size * loads, size * noise)

    def simulate(self, inputs: np.ndarray) -> np.ndarray:
        """(rows, ny) from rest under the first row, with no disturbance."""
        quiet = np.zeros((len(inputs), len(self.outputs)))
        return Run(self, quiet, quiet, inputs[0]).through(inputs)

    def step_responses(self, rows: int, at: np.ndarray | float = 0.0, size: float = 0.5) -> np.ndarray:
        """(rows, ny, nu) per unit of a step from rest under the inputs `at`, from the row of the step."""
        steady = np.zeros((rows + 1, len(self.inputs))) + at
        stepped = (steady + size * np.outer(np.arange(rows + 1) > 0, e) for e in np.eye(len(self.inputs)))
        responses = np.stack([self.simulate(u) for u in stepped], axis=2)
        return (responses - self.simulate(steady)[..., None])[1:] / size

    def test(self, seed: int = 0, inputs: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """A log of the kind's usual test, or of these inputs (rows, nu) in open loop."""
        rng = np.random.default_rng([self.seed, seed, 2])
        planned = self._steps(rng, len(self.inputs))
        if self.kind == "correlated":
            planned[:, 1] = 0.9 * planned[:, 0] + 0.3 * planned[:, 1]
        size = np.where(self.integrating, 0.5, self.simulate(planned).std(axis=0))
        u = planned if inputs is None else inputs
        loads, noise = self._disturbances(rng, len(u))
        run = Run(self, size * loads, size * noise, u[0])
        closed = inputs is None and self.kind in ("closed_loop", "level")
        u, y = self._under_control(run, u, rng) if closed else (u, run.through(u))
        if self.kind == "spiky":
            for signal, share in ((y, 0.004), (u, 0.0005)):
                hit = rng.random(signal.shape) < share
                signal[hit] += rng.choice([-1, 1], hit.sum()) * np.exp(rng.uniform(0, 7, hit.sum()))
        if self.kind == "lab":
            y[np.arange(len(y)) % _LAB_PERIOD > 0, 0] = np.nan
        signals = dict(zip(self.inputs + self.outputs, np.hstack([u, y]).T, strict=True))
        return {"time": np.arange(len(u), dtype=float)} | signals

    def _steps(self, rng: np.random.Generator, count: int, slower: float = 1.0) -> np.ndarray:
        usual = np.median([p.residence for row in self.paths for p in row])
        hold = slower * min(usual, self.rows / 25)
        holds = rng.uniform(0.4 * hold, 2.5 * hold, (count, self.rows)).astype(int) + 1
        levels = rng.uniform(-1, 1, (count, self.rows))
        return np.array([np.repeat(v, n)[: self.rows] for v, n in zip(levels, holds, strict=True)]).T

    def _disturbances(self, rng: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Loads that wander or step, through a lag or not, and white noise: (rows, ny) each."""
        loads = np.empty((rows, len(self.outputs)))
        for i, row in enumerate(self.paths):
            kicks = rng.normal(size=rows) * (rng.random(rows) < rng.choice([1, 1, 1, 0.02]))
            load = lfilter([1], [1, -np.exp(-1 / _log_uniform(rng, 50, 5000))], kicks)
            lag = np.exp(-1 / (rng.choice([0.01, 0.3, 1]) * row[i % len(row)].residence))
            load = lfilter([1], [1, -lag], load)
            loads[:, i] = self.drift * load / (load.std() + 1e-12)
            if self.integrating[i]:
                loads[:, i] = np.cumsum(0.5 * abs(row[0].gain) * loads[:, i])
        return loads, self.noise * rng.normal(size=loads.shape)

    def _under_control(self, run: "Run", planned: np.ndarray, rng: np.random.Generator) -> tuple:
        """PI loops on the diagonal, by slow SIMC rules, whose set points step. Other inputs go as given."""
        loops = 1 if self.kind == "level" else len(self.outputs)
        main = [self.paths[i][i] for i in range(loops)]
        lag, delay = np.array([(abs(p.lags[0]), p.residence - abs(p.lags[0]) + 1) for p in main]).T
        gains, closing = np.array([p.gain for p in main]), loops * (2 * delay + 0.5 * lag)
        if self.kind == "level":
            closing = 3 * (delay + lag) + 0.2 / abs(gains)
        kp, ti = (
            (1 / (gains * closing), 4 * closing) if self.kind == "level" else (lag / (gains * closing), lag)
        )
        references = 0.6 * self._steps(rng, loops, slower=2.5)
        u, y, total = planned.copy(), np.empty((len(planned), len(self.outputs))), planned[0, :loops].copy()
        for k in range(len(u)):
            y[k] = run.measure()
            error = references[k] - y[k, :loops]
            total = (total + kp * error / ti).clip(-3, 3)
            u[k, :loops] = (total + kp * error).clip(-3, 3)
            run.step(u[k])
        return u, y


class Run:
    """Call `measure` and then `step`, once a sample."""

    def __init__(self, unit: Unit, loads: np.ndarray, noise: np.ndarray, u: np.ndarray | float = 0.0) -> None:
        self.unit, self.loads, self.noise, self.k = unit, loads, noise, 0
        sampled = [[path.sampled() for path in row] for row in unit.paths]
        self._A, self._B, self._C = (np.array([[m[n] for m in row] for row in sampled]) for n in range(3))
        self._taps = np.array([[int(p.dead_time) for p in row] for row in unit.paths])[..., None] + [0, 1]
        self._columns = np.arange(len(unit.inputs))[:, None]
        v = _curve(np.zeros(len(unit.inputs)) + u, *unit.input_curves)
        self._past = np.tile(v, (self._taps.max() + 1, 1))
        self._x = np.linalg.solve(np.eye(_ORDER) - self._A, self._B.sum(axis=3)[..., None] * v[:, None, None])
        self._level = np.zeros(len(unit.outputs))

    def _sum(self) -> np.ndarray:
        return (self._C * self._x[..., 0]).sum(axis=(1, 2))

    def true(self) -> np.ndarray:
        curved = _curve(self._sum(), *self.unit.output_curves)
        return np.where(self.unit.integrating, self._level, curved) + self.loads[self.k]

    def measure(self) -> np.ndarray:
        return self.true() + self.noise[self.k]

    def step(self, u: np.ndarray) -> None:
        self._past[1:], self._past[0] = self._past[:-1].copy(), _curve(u, *self.unit.input_curves)
        before = self._sum()
        move = self._A @ self._x + self._B @ self._past[self._taps, self._columns][..., None] - self._x
        self._x = self._x + move / (1 + self.unit.slowing * np.tanh(before))[:, None, None, None]
        self._level, self.k = self._level + (before + self._sum()) / 2, self.k + 1

    def through(self, inputs: np.ndarray) -> np.ndarray:
        outputs = np.empty((len(inputs), len(self.unit.outputs)))
        for k, u in enumerate(inputs):
            outputs[k] = self.measure()
            self.step(u)
        return outputs


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _path(rng: np.random.Generator, kind: str, scale: float, main: bool, present: float) -> Path:
    lag = scale * _log_uniform(rng, 0.4, 2.5)
    gain = rng.choice([-1, 1]) * (rng.uniform(0.7, 1.3) if main else rng.uniform(0.15, 0.8))
    path = Path(gain * (main or rng.random() < present), (lag,), 0.0, rng.uniform(0, 0.8 * scale))
    shapes = {
        "first": path,
        "second": replace(path, lags=(lag, lag * rng.uniform(0.1, 0.7))),
        "lead": replace(path, lags=(lag, lag * rng.uniform(0.2, 0.5)), lead=lag * rng.uniform(0.3, 1.5)),
        "inverse": replace(path, lags=(lag, lag * rng.uniform(0.2, 0.6)), lead=-lag * rng.uniform(0.3, 1)),
        "chain": replace(path, lags=tuple(lag * rng.uniform(0.15, 0.5, rng.integers(3, 6)))),
        "resonant": replace(path, lags=(*(lag / 3 * np.exp([1j, -1j] * rng.uniform(1, 1.35, 1))), lag / 5)),
        "tail": replace(path, lags=(2 * lag, lag / 3, lag / 8), lead=lag * rng.uniform(0.8, 1.5)),
    }
    if kind == "high_order":
        return shapes[rng.choice(["inverse", "chain", "resonant", "tail"])]
    return shapes[rng.choice(["first", "second", "lead", "inverse"], p=[0.4, 0.44, 0.08, 0.08])]
