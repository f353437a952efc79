"""Simulated logs of one small plant, in open loop and under PI control, whose true gain is known."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.signal import lfilter

from steadyplant.estimation.schemas import PredictionRequest
from steadyplant.identification import ModelSpec, Monitor, pose, train
from steadyplant.logs import ReadOptions, read_log
from steadyplant.models.core import History

FIRST_ORDER = {"family": "linear", "order": 1, "lags": 2, "refine": True}


def steps(rng, rows, hold=(30, 120)):
    """Levels in [-1, 1], each held for a random number of rows."""
    return np.repeat(rng.uniform(-1, 1, rows), rng.integers(*hold, rows))[:rows]


def coloured(rng, rows, pole):
    """Noise of deviation 1."""
    return lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.normal(size=rows))


@dataclass(frozen=True)
class Loop:
    """y = gain (1 - pole) / (z - pole) u[k - dead_time] + coloured noise + white noise."""

    gain: float = 2.0
    pole: float = 0.9
    dead_time: int = 0
    noise: float = 0.3
    colour: float = 0.95
    white: float = 0.0
    kp: float = 0.6
    ki: float = 0.08
    lag: int = 0
    """Rows that the controller takes to act on a measurement."""
    set_point: float = 1.0
    """The size of its changes."""
    hold: tuple[int, int] = (30, 120)
    rows: int = 3000

    def _draw(self, seed):
        rng = np.random.default_rng(seed)
        noise = self.noise * coloured(rng, self.rows, self.colour) + self.white * rng.normal(size=self.rows)
        return self.set_point * steps(rng, self.rows, self.hold), noise

    def response(self, u):
        late = np.r_[np.zeros(self.dead_time + 1), self.gain * (1 - self.pole)]
        return lfilter(late, [1, -self.pole], u)

    def open(self, seed=0):
        u, noise = self._draw(seed)
        return {"u": u, "y": self.response(u) + noise}

    def closed(self, seed=0, reference=None):
        drawn, noise = self._draw(seed)
        r = drawn if reference is None else reference
        law = np.r_[np.zeros(self.lag), self.kp + self.ki, -self.kp]
        plant = np.r_[np.zeros(self.dead_time + 1), self.gain * (1 - self.pole)]
        # u = C / (1 + C G) (r - noise), in powers of 1 / z.
        poles = np.polynomial.polynomial.polyadd(
            np.convolve([1, -1], [1, -self.pole]), np.convolve(law, plant)
        )
        u = lfilter(np.convolve(law, [1, -self.pole]), poles, r - noise)
        return {"u": u, "y": self.response(u) + noise}


def as_log(signals):
    return read_log([("log.csv", pl.DataFrame(signals).write_csv().encode())], ReadOptions(sample_time=1))


def trained(signals, family="linear", parent=None, **spec):
    """Signals whose names start with y are the outputs."""
    outputs = [name for name in signals if name.startswith("y")]
    architecture = family if isinstance(family, dict) else {"family": family}
    inputs = [name for name in signals if name not in outputs]
    spec = ModelSpec(inputs=inputs, outputs=outputs, architecture=architecture, **spec)
    return train(pose(spec, as_log(signals), parent=parent), Monitor(threads=1))


def history(log, rows, inputs=("u",), outputs=("y",)):
    measured = {name: [None if np.isnan(y) else y for y in log[name][rows].tolist()] for name in outputs}
    return History(inputs={name: log[name][rows].tolist() for name in inputs}, outputs=measured)


class Forecasts(NamedTuple):
    """Each is (calls, horizon), of the first output."""

    truth: np.ndarray
    outputs: np.ndarray
    low: np.ndarray
    high: np.ndarray


def forecasts(predictor, log, horizon, stride, shown=None, first=60):
    """A log played to a predictor, `stride` rows a call. It sees only the measurements in `shown`."""
    inputs, outputs = predictor.model.definition.inputs, predictor.model.definition.outputs
    name, state, sent, calls = outputs[0], None, 0, []
    for now in range(first, len(log[name]) - horizon + 1, stride):
        rows = history(shown or log, slice(sent, now), inputs, outputs)
        plan = {signal: log[signal][now : now + horizon].tolist() for signal in inputs}
        reply = predictor.predict(PredictionRequest(history=rows, inputs=plan, state=state, max_lateness=0))
        state, sent = reply.state, now
        calls.append([log[name][now : now + horizon], reply.outputs[name], reply.low[name], reply.high[name]])
    return Forecasts(*np.array(calls).transpose(1, 0, 2))
