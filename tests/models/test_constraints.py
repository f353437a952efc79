"""Constraints hold by construction, the certificate sees through them, and inequalities shape the loss."""

import numpy as np
import polars as pl
import pytest
from pydantic import TypeAdapter, ValidationError
from scipy.optimize import minimize

from steadyplant.engine import Graph, Simulator
from steadyplant.errors import InputError
from steadyplant.identification import ModelSpec, Monitor, pose, train
from steadyplant.logs import ReadOptions, read_log
from steadyplant.models import file
from steadyplant.models.constraints import Constraint, check_compatible, constrain, in_plant_units
from steadyplant.stability.composition import static
from steadyplant.stability.intervals import Box

NAMES = list("abcd")


def bounded(outputs, low=None, high=None):
    return {"kind": "bounded", "outputs": list(outputs), "low": low, "high": high}


def positive(outputs):
    return {"kind": "positive", "outputs": list(outputs)}


def ordered(outputs):
    return {"kind": "ordered", "outputs": list(outputs)}


def total(outputs, value):
    return {"kind": "sum", "outputs": list(outputs), "total": value}


SETS = {
    "bounded": [bounded("ac", -0.5, 1.0), bounded("b", high=0.2)],
    "positive": [positive("bd")],
    "ordered": [ordered("dab")],
    "sum": [total("abd", 2.0)],
    "bounds and an order": [bounded("abcd", -1.0, 1.0), ordered("abcd")],
    "bounds that the order passes on": [ordered("abcd"), bounded("b", low=0.5), bounded("c", high=0.8)],
    "mass fractions": [total("abcd", 1.0), bounded("abcd", 0.0, 1.0)],
    "a sum with some floors": [total("abc", 1.0), positive("a"), bounded("c", low=-0.3)],
    "an ordered positive sum": [positive("abcd"), total("abcd", 3.0), ordered("cab"), bounded("a", low=0.4)],
}
each_set = pytest.mark.parametrize("given", SETS.values(), ids=SETS)


def parsed(given):
    return TypeAdapter(list[Constraint]).validate_python(given)


def violation(y, given, names=NAMES):
    """Of each kind but the sum, which must hold exactly; and of the sum, which holds to rounding."""
    exact, rounded = [0.0], [0.0]
    for c in given:
        part = y[..., [names.index(name) for name in c["outputs"]]]
        if c["kind"] == "sum":
            rounded.append(np.abs(part.sum(-1) - c["total"]).max())
        elif c["kind"] == "ordered":
            exact.append(-np.diff(part).min())
        else:
            low = 0.0 if c["kind"] == "positive" else c["low"]
            exact.append(np.abs(np.clip(part, low, c.get("high")) - part).max())
    return max(exact), max(rounded)


def applied(given, rows):
    """By the compiled engine, as a model does it."""
    constraints, graph = parsed(given), Graph()
    check_compatible(constraints)
    graph.output(constrain(graph.input(len(NAMES)), constraints, NAMES))
    return Simulator.of(graph, {}).run(rows, np.empty(0)).outputs


@each_set
def test_any_outputs_come_to_obey_and_then_stay_as_they_are(given):
    rng = np.random.default_rng(0)
    y = applied(given, rng.normal(size=(2000, 4)) * rng.choice([0.3, 1, 30], (2000, 1)))
    exact, rounded = violation(y, given)
    assert exact == 0 and rounded < 1e-13
    np.testing.assert_allclose(applied(given, y), y, atol=1e-13)


@each_set
def test_the_order_of_listing_makes_no_difference(given):
    rows = np.random.default_rng(1).normal(size=(50, 4))
    assert (applied(given, rows) == applied(given[::-1], rows)).all()


@each_set
def test_the_certified_gain_and_range_hold(given):
    rng = np.random.default_rng(2)
    offset, scale = rng.normal(0, 0.3, 4), rng.uniform(0.2, 2, 4)
    with np.errstate(all="ignore"):
        proof = in_plant_units(
            static(np.eye(4), Box.around_zero(4, 1.0)), parsed(given), NAMES, offset, scale
        )
    first = rng.uniform(-1, 1, (5000, 4))
    second = np.where(
        rng.random((5000, 4)) < 0.4, np.clip(first + rng.normal(0, 0.1, (5000, 4)), -1, 1), first
    )
    y, other = (applied(given, rows * scale + offset) for rows in (first, second))
    assert (np.abs(y - other) <= np.abs(first - second) @ proof.response(1.0).gain.T + 1e-14).all()
    assert y in proof.outputs
    assert np.isfinite(proof.outputs.magnitude).all()


@pytest.mark.parametrize("name", ["sum", "mass fractions", "a sum with some floors"])
def test_a_sum_is_mended_by_the_smallest_change(name):
    given = SETS[name]
    summed = np.isin(NAMES, given[0]["outputs"])
    floors = {n: c.get("low", 0.0) for c in given[1:] for n in c["outputs"]}
    rows = np.random.default_rng(3).normal(size=(10, 4))
    for row, y in zip(rows, applied(given, rows), strict=True):
        nearest = minimize(
            lambda x, row=row: ((x - row) ** 2).sum(),
            row,
            method="SLSQP",
            bounds=[(floors.get(n), None) for n in NAMES],
            constraints={"type": "eq", "fun": lambda x: x[summed].sum() - given[0]["total"]},
            tol=1e-12,
        )
        np.testing.assert_allclose(y, nearest.x, atol=1e-5)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ([ordered("ab"), ordered("bc")], "'b' is named twice"),
        ([total("aab", 1)], "'a' is named twice"),
        ([bounded("a", high=-1), positive("a")], "leave 'a' no value"),
        ([ordered("ab"), bounded("a", low=2), bounded("b", high=1)], "leave 'a' no value"),
        ([ordered("ab"), total("bc", 1)], "could undo the order"),
        ([total("ab", 1), bounded("ab", low=0.6)], "leave no room"),
        ([total("ab", 1), bounded("ab", 0, 0.7)], "'a' is in a sum"),
    ],
)
def test_constraints_that_cannot_all_be_kept_are_refused(given, cause):
    with pytest.raises(ValueError, match=cause):
        check_compatible(parsed(given))


@pytest.mark.parametrize("given", [bounded("a"), bounded("a", 1, 1), bounded("a", 2, 1), ordered("a")])
def test_an_empty_constraint_is_refused(given):
    with pytest.raises(ValidationError):
        parsed([given])


@pytest.fixture(scope="module")
def log():
    """Three noisy mass fractions that follow one input."""
    rng = np.random.default_rng(0)
    u = np.repeat(rng.uniform(-1, 1, 60), 10)
    x = np.convolve(u, 0.3 * 0.7 ** np.arange(30))[: len(u)]
    a, b = 0.3 + 0.25 * x, 0.3 - 0.1 * x
    signals = np.column_stack([a, b, 1 - a - b]) + rng.normal(0, 0.005, (len(u), 3))
    text = pl.DataFrame({"u": u} | dict(zip("abc", signals.T, strict=True))).write_csv()
    return read_log([("log.csv", text.encode())], ReadOptions())


def trained(log, family="increment", steps=150, **spec):
    spec = ModelSpec(
        inputs=["u"],
        outputs=list("abc"),
        architecture={"family": family, "units": [4]},
        split={"validation": 0.2, "test": 0},
        training={"steps": steps, "batch": 16, "learning_rate": 0.01},
        **spec,
    )
    return train(pose(spec, log), Monitor(threads=1))


def test_a_trained_model_keeps_its_constraints_far_outside_the_data(log):
    given = [total("abc", 1.0), positive("abc")]
    model = trained(log, constraints=[total("ABC", 1.0), positive("abc")])
    assert model.report.scores.validation.fit > 80
    u = np.repeat([0.0, 50.0, -50.0], 40)[:, None]
    y = model.simulator.run(u, model.rest(u[0])).outputs
    exact, rounded = violation(y, given, list("abc"))
    assert exact == 0 and rounded < 1e-12 and y.min() == 0
    assert model.certificate.output_range["a"] == pytest.approx((0, 1))
    assert file.check(file.dumps(model)).passed


def test_a_spec_names_the_constraint_at_fault(log):
    with pytest.raises(InputError, match="no output 'z'"):
        trained(log, constraints=[positive("z")])
    with pytest.raises(InputError, match="'a' is in a sum"):
        trained(log, constraints=[total("abc", 1), bounded("abc", 0, 0.5)])
    with pytest.raises(InputError, match="no output 'z'"):
        trained(log, inequalities=[{"coefficients": {"z": 1}, "at_most": 1}])


def test_an_inequality_pulls_as_hard_as_its_weight_and_what_is_left_is_reported(log):
    """The data reach a + b = 0.75, so they and the inequality disagree."""

    def left(weight):
        wish = {"coefficients": {"a": 1, "b": 1}, "at_most": 0.65, "weight": weight}
        [violation] = trained(log, "gru", 500, stability="none", inequalities=[wish]).report.violations
        return violation

    weak, strong = left(1e-6), left(100)
    assert weak.largest == pytest.approx(0.09, abs=0.025) and 0.15 < weak.share_of_rows < 0.5
    assert strong.largest < weak.largest / 3
