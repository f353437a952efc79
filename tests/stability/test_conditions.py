"""Each condition against its formula, worked by hand, and on both sides of its limit."""

import numpy as np
import pytest
from scipy.special import expit as sig

from steadyplant.models.checker import issue
from tests.stability.cells import condition, esn, gru, linear, lstm, nnarx

# A large Wr or Wc fills the box of states, so that tightening it changes nothing.
GRU = {"Wr": 40.0, "Wz": 0.3, "Uz": 0.1, "bz": 0.2, "Wf": 0.5, "Uf": 0.6, "bf": 0.25, "Ur": 0.4}
LSTM = {"Wc": 40.0, "Uf": 0.1, "bf": -0.3, "Ui": 0.2, "Uo": 0.3, "Wo": 0.2, "Uc": 0.25}


def margin(model, name):
    return pytest.approx(condition(model, name).margin, abs=2e-3)


def test_gru_margins():
    F, Z = sig(1.35), sig(0.6)
    model = gru(**GRU)
    assert margin(model, "A.5") == 1 - F * 0.4
    assert margin(model, "A.6") == 1 - 0.4 * (F + 0.6 / 4) - 2 * 0.1 / (4 * (1 - Z))
    assert margin(model, "comparison matrix") == 1 - 0.4 * (F + 0.6 / 4) - 2 * Z * 0.1
    after = gru(reset="after", bh=0.5, **GRU)
    assert margin(after, "comparison matrix") == 1 - 0.4 * F - 0.9 * 0.6 / 4 - 2 * Z * 0.1
    assert "A.6" not in [each.name for each in after.certificate.conditions]


def test_lstm_margins():
    F, i, o = sig(0.4), sig(0.2), sig(0.5)  # A.3 and A.4 drop the sign of bf.
    c = i / (1 - F)
    model = lstm(**LSTM)
    assert 1 - o * i * 0.25 / (1 - F) == margin(model, "A.3")
    assert 1 - o * (c * 0.1 / 4 + i * 0.25 + 0.2 / 4) / (1 - F) - np.tanh(c) * 0.3 / 4 == margin(model, "A.4")


def test_lstm_comparison_matrix():
    h = 1.0
    for _ in range(50):
        f, i, o = sig(0.1 * h - 0.3), sig(0.2 * h), sig(0.2 + 0.3 * h)
        c = i / (1 - f)
        h = o * np.tanh(c)
    K = [[0, c * f * 0.1 + (0.2 / 4 + i * 0.25) / (1 - f)], [o, np.tanh(c) * 0.3 / 4]]
    assert 1 - np.abs(np.linalg.eigvals(K)).max() == margin(lstm(**LSTM), "comparison matrix")


def rotation(radius, angle=0.3):
    return radius * np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("comparison matrix", lambda s: gru(Wr=1, Ur=2 * s)),
        ("A.6", lambda s: gru(Wr=1, Ur=2 * s)),
        ("comparison matrix", lambda s: lstm(Wc=1, Uc=2 * s)),
        ("A.4", lambda s: lstm(Wc=1, Uc=2 * s)),
        ("A.2", lambda s: esn([[0.5 * s]], Wy=0.5 * s)),
        ("scaled norm", lambda s: esn([[0, 4 * s], [s / 4, 0]])),
        ("A.1", lambda s: nnarx([0.5 * s], U0=2)),
        ("LMI", lambda s: nnarx([0.25 * s], U0=2, Ay=[[0.5 * s]])),
        ("Lyapunov", lambda s: linear(rotation(s))),
    ],
)
def test_the_limit_is_where_stability_ends(name, build):
    """In each of these, the linearisation at rest has the spectral radius 1 at s = 1."""
    inside, outside = build(0.99), build(1.01)
    assert condition(inside, name).holds and inside.certificate.delta_iss.certified
    assert not condition(outside, name).holds and not outside.certificate.delta_iss.certified
    A = outside.simulator.linearize(np.zeros(1), np.zeros(outside.simulator.nx))[0]
    assert np.abs(np.linalg.eigvals(A)).max() > 1
    assert not issue(
        outside.definition, outside.weights, inside.certificate.witness_arrays()
    ).delta_iss.certified


def test_a1_counts_the_lags():
    assert 1 - np.sqrt(2) * 0.5 * 0.9 == margin(nnarx([0.3, 0.4], U0=0.9), "A.1")


def test_a4_certifies_what_absolute_values_cannot():
    hadamard = np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]])
    model = lstm(units=4, Wc=1, Uc=0.8 * hadamard)
    assert not condition(model, "comparison matrix").holds
    assert model.certificate.delta_iss.condition == "A.4"


def test_a_slow_gate_costs_the_comparison_matrix_nothing():
    model = gru(Wr=1, Ur=1, Uz=0.1, bz=6)
    assert not condition(model, "A.6").holds
    assert model.certificate.delta_iss.certified


def test_a_gate_that_rounds_to_one_is_not_certified():
    claim = gru(Wr=1, bz=40).certificate.delta_iss
    assert not claim.certified and "too narrowly" in claim.reason


def test_a_resonance_is_certified_through_the_bypass():
    assert nnarx([0.01, 0.01], U0=0.05, Ay=[[-0.96, 1.96 * np.cos(0.3)]]).certificate.delta_iss.certified


def test_figures_are_tight_and_in_plant_units():
    scalers = {"u": {"offset": 5, "scale": 4}, "y": {"offset": -7, "scale": 10}}
    claim = linear([[0.9]], scalers=scalers, sample_time=3, input_range={"u": (0, 9)}).certificate.delta_iss
    assert 25 <= claim.gain["y"]["u"] < 25.01
    assert 0.9 < claim.rate < 0.905
    assert claim.settling_time == 3 * claim.settling_samples
    assert 0 <= claim.settling_samples - np.ceil(np.log(0.02) / np.log(0.9)) <= 1
    claim = gru(Wr=1, Ur=0.5).certificate.delta_iss
    assert 4 / 3 <= claim.gain["y"]["u"] < 1.334
    assert 0.625 <= claim.rate < 0.63


def test_a_dead_time_shows_in_the_settling_time_and_not_in_the_gain():
    prompt, late = (linear([[0.5]], delay={"u": delay}).certificate.delta_iss for delay in (0, 40))
    assert late.gain["y"]["u"] == pytest.approx(prompt.gain["y"]["u"])
    assert late.settling_samples >= prompt.settling_samples + 40


@pytest.mark.parametrize(
    "forgery",
    [
        {"rate": 0.6},
        {"rate": 1.0},
        {"layers.0.v": [-1.0]},
        {"layers.0.v": [0.0]},
        {"layers.0.v": [np.nan]},
        {"layers.0.v": [1.0, 1.0]},
        {"layers.0.high": [0.5]},
        {"layers.0.low": [0.1]},
    ],
)
def test_a_false_witness_proves_nothing(forgery):
    model = gru(Wr=1, Ur=0.5)
    witness = model.certificate.witness_arrays()
    assert issue(model.definition, model.weights, witness).delta_iss == model.certificate.delta_iss
    forged = witness | {name: np.array(entry) for name, entry in forgery.items()}
    assert not issue(model.definition, model.weights, forged).delta_iss.certified


@pytest.mark.parametrize("forgery", [{"lmi.Lam": [-1.0]}, {"lmi.P": [[-1.0]]}, {"lmi.rate": 0.5}])
def test_a_false_quadratic_witness_proves_nothing(forgery):
    model = nnarx([0.4], U0=2)
    forged = model.certificate.witness_arrays() | {name: np.array(entry) for name, entry in forgery.items()}
    assert not issue(model.definition, model.weights, forged).delta_iss.certified
