"""The increment family: its equation, its certificate and its training."""

import numpy as np
import polars as pl
import pytest

from steadyplant.identification import ModelSpec, Monitor, pose, train
from steadyplant.logs import ReadOptions, read_log
from steadyplant.models import file
from steadyplant.models.importing import WeightsSpec, from_weights
from tests.models.claims import closest_approach


def imported(weights, **fields):
    weights = {name: np.asarray(w).tolist() for name, w in weights.items()}
    outputs = ["x1", "x2"][: len(weights["U0"])]
    return from_weights(
        WeightsSpec(family="increment", inputs=["u"], outputs=outputs, weights=weights, **fields)
    )


def random_weights(rng, size):
    shapes = {"Uy": (3, 2), "Uu": (3, 1), "b1": 3, "U2": (3, 3), "b2": 3, "U0": (2, 3), "Au": (2, 1), "b0": 2}
    weights = {name: rng.normal(0, size, shape) for name, shape in shapes.items()}
    return weights | {"Ay": rng.normal(0, 0.15, (2, 2)) - 0.4 * np.eye(2)}


@pytest.mark.parametrize("feedthrough", [False, True])
def test_the_state_moves_by_the_documented_increment(feedthrough):
    rng = np.random.default_rng(0)
    w, u, states = random_weights(rng, 0.5), rng.normal(size=(20, 1)), [np.array([0.3, -0.2])]
    for row in u:
        x = states[-1]
        hidden = np.tanh(w["U2"] @ np.tanh(w["Uy"] @ x + w["Uu"] @ row + w["b1"]) + w["b2"])
        states.append(x + w["U0"] @ hidden + w["Ay"] @ x + w["Au"] @ row + w["b0"])
    outputs = imported(w, feedthrough=feedthrough).simulator.run(u, states[0]).outputs
    np.testing.assert_allclose(outputs, states[1:] if feedthrough else states[:-1], atol=1e-12)


def test_only_a_linear_term_makes_it_certifiable():
    """x+ = x + tanh(u - x) / 2 does converge, but ever more slowly from further away."""
    weights = {"Uy": [[-1]], "Uu": [[1]], "b1": [0], "U0": [[0.5]]}
    assert not imported(weights).certificate.iss.certified
    claim = imported(weights | {"Ay": [[-0.1]]}).certificate.delta_iss
    assert claim.condition == "LMI" and 0.9 <= claim.rate < 0.93


def test_no_two_runs_break_a_certificate():
    rng = np.random.default_rng(1)
    models = [
        imported(random_weights(rng, 0.5), feedthrough=bool(i % 2), activation=("tanh", "relu")[i % 3 == 0])
        for i in range(14)
    ]
    certified = [model for model in models if model.certificate.delta_iss.certified]
    assert 4 <= len(certified) < len(models)
    assert 0.3 < max(closest_approach(model, rng, tries=4) for model in certified) <= 1


def test_it_learns_a_damped_pendulum_that_a_linear_model_cannot():
    rng = np.random.default_rng(2)
    torque, states = np.repeat(rng.uniform(-2.5, 2.5, 100), 15), [(0.0, 0.0)]
    for u in torque[:-1]:
        angle, speed = states[-1]
        states.append((angle + 0.3 * speed, speed + 0.3 * (u - angle - np.sin(angle) - 1.8 * speed)))
    frame = pl.DataFrame(states, schema=["angle", "speed"], orient="row").with_columns(torque=torque)
    spec = ModelSpec(
        inputs=["torque"],
        outputs=["angle", "speed"],
        architecture={"family": "increment", "units": [6]},
        split={"validation": 0.2},
        training={"steps": 600, "batch": 16, "learning_rate": 0.01},
    )
    model = train(
        pose(spec, read_log([("log.csv", frame.write_csv().encode())], ReadOptions())), Monitor(threads=1)
    )
    learned, linear = model.report.league
    assert learned.chosen and 100 - learned.validation_fit < (100 - linear.validation_fit) / 2
    assert file.check(file.dumps(model)).claims == ["ISS", "incremental ISS"]
    assert closest_approach(model, rng) <= 1
