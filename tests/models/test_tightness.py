"""The figures of a certificate are near the truth, and training brings them nearer."""

import numpy as np
import pytest

from steadyplant.engine import Program
from steadyplant.families.recipe import Goal
from steadyplant.families.registry import family_of
from steadyplant.families.tightness import GainPenalty
from steadyplant.models.certificate import input_box
from steadyplant.models.certify import certify, looseness, recertify
from steadyplant.models.definition import Definition
from steadyplant.models.file import loads
from tests.releases.test_releases import HERE
from tests.stability.cells import imported
from tests.stability.test_pid import process


def slack(certificate, figure="gain"):
    claim, found = getattr(certificate.claim, figure), getattr(certificate.of_rates.found, figure)
    return max(claim[y][u] / found[y][u] for y in claim for u in claim[y])


def test_a_process_model_is_bracketed_closely_and_an_absent_path_is_exactly_zero():
    certificate = process([[1.0, 0.3], [-0.2, 1.0]], lag=40, bend=0.1).certificate
    assert slack(certificate) < 1.25 and slack(certificate, "l2_gain") < 1.4
    assert 0 <= certificate.claim.settling_samples - certificate.found.settling_samples <= 6
    assert certificate.claim.steady_gain["z"]["b"] == pytest.approx((0.8**2, 1.2**2), rel=1e-4)
    sparse = process([[1.0, 0.0]]).certificate.claim
    assert (sparse.gain["y"]["b"], sparse.steady_gain["y"]["b"]) == (0, (0, 0))


def test_a_sign_is_proved_over_the_range_in_which_it_holds_and_no_further():
    """At rest y = 2 tanh(u) - u, whose slope turns at |u| = 0.88."""
    weights = {"Uy": [[0]], "Uu": [[0, 1]], "b1": [0], "U0": [[1]], "Ay": [[0.5]], "Au": [[0, -0.5]]}
    model = imported("nnarx", weights, reach=0.8)
    assert model.certificate.claim.steady_gain["y"]["u"] == pytest.approx(
        (2 / np.cosh(0.8) ** 2 - 1, 1), abs=0.01
    )
    assert recertify(model, {"u": (-0.9, 0.9)}).certificate.claim.steady_gain["y"]["u"][0] < 0


def test_a_released_model_gets_tighter_figures_and_keeps_all_else():
    old = loads((HERE / "0.1.0" / "ren.safetensors").read_bytes())
    new = recertify(old)
    assert slack(new.certificate) < 3
    assert slack(old.certificate.with_found(new.certificate.found)) > 10
    assert new.report == old.report and new.extras is old.extras


@pytest.mark.parametrize(
    "architecture",
    [{"family": "ssm", "layers": 2, "modes": 1, "hidden": 3, "width": 2}, {"family": "gru", "units": [3]}],
)
def test_the_penalty_takes_slack_away_and_leaves_the_gain(architecture):
    definition = Definition(
        architecture=architecture,
        inputs=["u"],
        outputs=["y"],
        sample_time=1,
        feedthrough=False,
        input_range={"u": (-1, 1)},
    )
    graph, rng = definition.normalised_graph(), np.random.default_rng(0)
    recipe = family_of(definition.architecture).recipe(
        definition.architecture, definition.ports, Goal("delta_iss", input_box(definition))
    )
    weights = {
        name: rng.normal(0, 0.3 if name[-2:] in (".A", "Ur", "Uz") else 0.8, s.shape)
        for name, s in graph.weights.items()
    }
    penalty, coefficients = GainPenalty(recipe, 20, Program(graph), rng), graph.coefficients(weights)
    for _ in range(400):
        coefficients -= 0.1 * penalty.gradient(coefficients)
    trained = {name: coefficients[slots] for name, slots in graph.weights.items()}
    before, after = (certify(definition, w, seconds=0.01) for w in (weights, trained))
    assert GainPenalty.applies(recipe)
    assert slack(after) < 0.7 * slack(before)
    assert after.found.gain["y"]["u"] > 0.9 * before.found.gain["y"]["u"]
    assert looseness(definition, trained) == pytest.approx(after.claim.gain["y"]["u"], rel=1e-4)
