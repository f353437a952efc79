"""Small models with known weights, and a loop to run controllers in."""

from dataclasses import replace
from functools import cache

import numpy as np

from steadyplant.control.controller import Controller
from steadyplant.control.spec import ControllerSpec, StepRequest
from steadyplant.families.process.equations import Process, Section
from steadyplant.models.certify import certify
from steadyplant.models.definition import Definition
from steadyplant.models.importing import WeightsSpec, from_weights
from steadyplant.models.initial_state import StatePrior


def imported(family, weights, inputs=("u",), outputs=("y",), **fields):
    return from_weights(WeightsSpec(family=family, weights=weights, inputs=inputs, outputs=outputs, **fields))


def lag(pole=0.9, gain=2.0, **fields):
    """y+ = pole y + (1 - pole) gain u, for u in [-1, 1]."""
    return imported("linear", {"A": [[pole]], "B": [[(1 - pole) * gain]], "C": [[1.0]]}, **fields)


def coupled(gains=((1.0, 0.4), (0.3, 1.0)), **fields):
    """A lag to each output, with these steady gains from the inputs a, b, ..."""
    ny, nu = np.shape(gains)
    poles = np.array([0.8, 0.9])[:ny]
    weights = {"A": np.diag(poles), "B": (1 - poles)[:, None] * gains, "C": np.eye(ny)}
    return imported("linear", weights, tuple("abc"[:nu]), tuple("yz"[:ny]), **fields)


def process(gains, lags=5.0, delays=0, integrating=None, inputs=None, outputs=None):
    """A lag and a dead time, in samples, on each path whose gain is not 0. A level's gain is its rate's."""
    gains, lags, delays = np.broadcast_arrays(np.array(gains, float), lags, delays)
    paths, (ny, nu) = gains != 0, gains.shape
    inputs, outputs = inputs or [f"u{j}" for j in range(nu)], outputs or [f"y{i}" for i in range(ny)]
    sections = [Section(output=i, input=j, lag=delays[i, j]) for i, j in np.argwhere(paths)]
    definition = Definition(
        architecture=Process(sections=sections),
        inputs=inputs,
        outputs=outputs,
        sample_time=1,
        feedthrough=False,
        input_range=dict.fromkeys(inputs, (-1, 1)),
        integrating=integrating,
    )
    none = np.zeros(len(sections))
    weights = {"fraction": none, "damping": none + 1, "lead": none, "offset": np.zeros(ny)}
    weights |= {"gain": gains[paths], "stiffness": 1 - np.exp(-1 / lags[paths])}
    prior, certificate = StatePrior.vague(2 * len(sections), np.ones(ny)), certify(definition, weights)
    return replace(lag(), definition=definition, weights=weights, certificate=certificate, prior=prior)


@cache
def network(family, feedthrough=False, delay=0, inputs=1):
    """A certified model of u -> y whose recurrence runs mostly through y, so that measuring y helps."""
    rng, n = np.random.default_rng(1), 3
    C = rng.uniform(0.3, 0.6, (1, n))

    def through_y(size):
        return size * rng.uniform(0.5, 1, (n, 1)) @ C + 0.01 * rng.normal(size=(n, n))

    def layer(gates, sizes, width):
        weights = {f"b{gate}": 0.1 * rng.normal(size=n) for gate in gates}
        weights |= {f"W{gate}": 0.05 * rng.normal(size=(n, width)) for gate in gates}
        weights[f"W{gates[-1]}"] = rng.uniform(0.5, 1, (n, width)) / width
        return weights | {f"U{gate}": through_y(size) for gate, size in zip(gates, sizes, strict=True)}

    weights = {
        "gru": {"layers": [layer("zfr", (0.5, 0.3, 0.2), inputs)], "C": C},
        "lstm": {"layers": [layer("fioc", (0.05, 0.05, 0.05, 0.9), inputs)], "C": C},
        "linear": {"A": 0.3 * np.eye(n) + through_y(0.5), "B": np.full((n, 1), 0.1), "C": C},
        "esn": {
            "Wx": 0.2 * np.eye(n),
            "Wu": np.full((n, 1), 0.4),
            "Wy": np.full((n, 1), 0.45),
            "Wout1": C,
            "Wout2": [[0.1]],
        },
        "nnarx": {
            "Uy": 0.1 * rng.normal(size=(n, 2)),
            "Uu": rng.uniform(0.2, 0.4, (n, 3)),
            "b1": np.zeros(n),
            "U0": 0.02 * C,
            "Ay": [[-0.64, 1.6]],
        },
    }[family]
    model = imported(family, weights, tuple("ud"[:inputs]), feedthrough=feedthrough, delay={"u": delay})
    assert model.certificate.delta_iss.certified
    return model


def controller(model, **spec):
    return Controller(model, ControllerSpec(**spec))


class Loop:
    """A controller and a model as its plant, which starts at rest. `u` and `y` have a row for each step."""

    def __init__(self, controller, plant=None, start=0.0):
        self.controller, self.plant = controller, plant or controller.model
        self.names = self.plant.definition
        self.applied = dict(zip(self.names.inputs, start + np.zeros(len(self.names.inputs)), strict=True))
        self.x = self.plant.rest(np.array(list(self.applied.values())))
        self.state, self.steps, self._u, self._y = None, [], [], []
        self._advance()

    def _advance(self):
        u = np.array(list(self.applied.values()))
        outputs, states = self.plant.simulator.trajectory(np.array([u, u]), self.x)
        self.output, self.x = outputs[int(not self.names.feedthrough)], states[1]

    def run(self, count, reference, offset=0.0, true_disturbances=None, **fields):
        """The last step. `offset` is added to the outputs, and `fields` go into each request."""
        for _ in range(count):
            y = self.output + offset
            measurement = dict(zip(self.names.outputs, y, strict=True))
            known = {"measurement": measurement, "applied": self.applied, "state": self.state}
            step = self.controller.step(StepRequest(reference=reference, **known | fields))
            now = {name: np.ravel(value)[0] for name, value in fields.get("disturbances", {}).items()}
            self.applied, self.state = self.applied | step.input | (true_disturbances or now), step.state
            self.steps.append(step)
            self._u.append(list(self.applied.values()))
            self._y.append(y)
            self._advance()
        return step

    @property
    def u(self):
        return np.array(self._u)

    @property
    def y(self):
        return np.array(self._y)
