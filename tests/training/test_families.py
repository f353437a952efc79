"""Every family learns a nonlinear plant, and ends certified."""

import numpy as np
import pytest

from steadyplant.engine import Graph, Simulator
from steadyplant.families.ensemble import merge
from steadyplant.families.family import Ports, Scope
from steadyplant.families.recipe import Goal, Survey
from steadyplant.families.registry import FAMILIES
from steadyplant.identification import evaluate
from steadyplant.models.core import History
from steadyplant.models.file import check, dumps
from steadyplant.stability.intervals import Box
from tests.models.claims import closest_approach
from tests.training.logs import linear_frame, log_of, ph_frame, trained

GRU, LSTM = {"family": "gru", "units": [4, 4]}, {"family": "lstm", "units": [4]}
REN = {"family": "ren", "order": 3, "neurons": 5}
NNARX = {"family": "nnarx", "lags": 2, "units": [6]}


@pytest.mark.parametrize(
    ("architecture", "fit"),
    [
        ({"family": "linear"}, 45),
        ({"family": "ssm", "layers": 2, "modes": 1, "hidden": 6, "width": 2}, 88),
        (REN, 85),
        (GRU, 85),
        (GRU | {"reset": "after"}, 80),
        (LSTM, 80),
        (NNARX, 60),
        (NNARX | {"units": [4, 3], "activation": "relu"}, 45),
        ({"family": "esn", "units": 40}, 75),
    ],
    ids=str,
)
def test_it_learns_and_no_search_breaks_its_certificate(architecture, fit):
    model = trained(ph_frame(), architecture, steps=400)
    assert evaluate(model, log_of(ph_frame(seed=1))).fit > fit
    assert check(dumps(model)).passed and model.certificate.delta_iss.certified
    assert closest_approach(model, np.random.default_rng(0), tries=3, steps=36) <= 1


@pytest.mark.parametrize(
    ("architecture", "name", "stability"),
    [
        (GRU, "A.6", "delta_iss"),
        (GRU, "A.5", "iss"),
        (LSTM, "A.4", "delta_iss"),
        (LSTM, "A.3", "iss"),
        (NNARX, "A.1", "delta_iss"),
        ({"family": "esn", "units": 20, "feedback_scaling": 1.0}, "A.2", "delta_iss"),
    ],
    ids=str,
)
def test_it_trains_against_the_papers_condition_by_name(architecture, name, stability):
    model = trained(ph_frame(), architecture, condition=name, stability=stability)
    verdicts = [condition.holds for condition in model.certificate.conditions if condition.name == name]
    assert verdicts and all(verdicts)
    assert getattr(model.certificate, stability).certified
    assert model.report.scores.validation.fit > 10


@pytest.mark.parametrize("architecture", [GRU, LSTM, NNARX, REN, {"family": "linear"}], ids=str)
def test_an_integrator_and_a_wild_learning_rate_still_end_certified(architecture):
    frame = linear_frame([0, 1], [1, -1], hold=5)
    model = trained(
        frame,
        architecture,
        steps=60,
        integrating=[],
        training={"learning_rate": 1.0},
        input_range={"u": (-50, 50)},
    )
    assert model.certificate.delta_iss.certified
    assert model.certificate.input_range["u"] == (-50, 50)


def test_an_nnarx_starts_exactly_from_its_history():
    model, frame = trained(ph_frame(), NNARX, steps=20, feedthrough=False), ph_frame(seed=1)[:60]
    history = History(inputs={"u": frame["u"].to_list()}, outputs={"y": frame["y"].to_list()})
    (u0, y0), (su, sy) = model.definition.scaling(["u", "y"])
    V, Y, w = (frame["u"].to_numpy()[-3:] - u0) / su, (frame["y"].to_numpy()[-2:] - y0) / sy, model.weights
    y = w["U0"] @ np.tanh(w["Uy"] @ Y + w["Uu"] @ V + w["b1"]) + w["Ay"] @ Y + w["Au"] @ V + w["b0"]
    assert model.simulate({"u": [15.0]}, history=history).outputs["y"] == pytest.approx(
        y * sy + y0, rel=1e-12
    )


@pytest.mark.parametrize(
    "architecture", [{"family": "ssm", "layers": 1, "modes": 1, "hidden": 2}, REN], ids=str
)
def test_a_certified_model_resonates(architecture):
    frame = linear_frame([0, 0.1], [1, -1.96 * np.cos(0.4), 0.9604], rows=1500, noise=0.005)
    model = trained(frame, architecture, steps=300)
    assert model.report.scores.validation.fit > 95


@pytest.mark.parametrize("feedthrough", [False, True])
@pytest.mark.parametrize(
    "architecture",
    [
        GRU,
        GRU | {"reset": "after"},
        LSTM | {"units": [2, 3]},
        {"family": "ssm", "layers": 3, "modes": 2, "hidden": 3, "width": 2},
        REN,
    ],
    ids=str,
)
def test_a_widened_model_is_the_mean_of_its_members_and_can_be_trained_further(architecture, feedthrough):
    rng, ports = np.random.default_rng(0), Ports(("a", "b"), ("x", "y", "z"), feedthrough)
    family, goal = FAMILIES[architecture["family"]], Goal("none", Box.around_zero(2, 1.0))
    recipe, u = family.recipe(family.architecture(**architecture), ports, goal), rng.normal(size=(30, 2))

    def outputs(architecture, weights):
        graph = Graph()
        graph.output(architecture.step(Scope(graph), ports, graph.input(2)))
        return Simulator.of(graph, weights).run(u, np.zeros(len(graph.states))).outputs

    def member():
        start = recipe.parameters(recipe.initial([], Survey(100, 20, np.empty(0)), rng))
        return recipe.parametrise(
            {name: p + rng.normal(0, 0.1, p.shape) for name, p in start.items()}
        ).weights

    members = [member() for _ in range(3)]
    mean = np.mean([outputs(recipe.architecture, weights) for weights in members], axis=0)
    wide = family.recipe(recipe.widened(3), ports, goal)
    resumed = wide.parametrise(wide.parameters(merge(members, recipe.axes()))).weights
    # A REN's parametrisation adds 1e-7 to a diagonal, and the round trip shows it.
    tolerance = 1e-7 if architecture == REN else 1e-9
    np.testing.assert_allclose(outputs(wide.architecture, resumed), mean, atol=tolerance)


def test_only_sizes_that_were_left_open_grow_to_hold_the_mean_of_the_folds():
    def units(architecture):
        model = trained(ph_frame(), architecture, split={"folds": 3})
        assert check(dumps(model)).passed
        [chosen] = (entry for entry in model.report.league if entry.chosen)
        return model.definition.architecture.units[0] / chosen.architecture.units[0]

    assert units({"family": "gru"}) in (2, 3)
    assert units(GRU) == 1
