"""A planned test keeps to its limits, and teaches more than steps do."""

from dataclasses import replace

import numpy as np
import pytest

from steadyplant.errors import InputError
from steadyplant.monitoring.paths import Paths
from steadyplant.planning import PlantTestSpec, noise, plan_test
from steadyplant.planning.design import Design
from steadyplant.planning.information import Knowledge
from steadyplant.planning.spec import Limits
from tests.control.systems import coupled, network
from tests.models.test_levels import with_level
from tests.monitoring.column import LIMITS, ROUGH, model

OUTPUTS = {"top": (-1.0, 0.6), "bottom": (-0.8, 0.8)}


def table(columns):
    return np.transpose(list(columns.values()))


def run(plant, test):
    """With the time that it takes to settle afterwards."""
    u = np.pad(table(test.inputs), ((0, 300), (0, 0)), mode="edge")
    return plant.run(u, plant.rest(u[0])).outputs


@pytest.mark.parametrize(
    "rate, hold", [({}, 1), ({"R": 0.03}, 1), ({"R": 0.15, "S": 0.07}, {"R": 7, "S": 3})]
)
def test_every_limit_is_kept_even_if_each_gain_is_a_fifth_off(rate, hold):
    point = {"top": 0.0, "R": 0.05}
    spec = PlantTestSpec(
        input_limits=LIMITS, output_limits=OUTPUTS, operating_point=point, rate=rate, hold=hold, samples=400
    )
    test = plan_test(ROUGH, spec)
    for name, u in test.inputs.items():
        assert LIMITS[name][0] <= min(u) < max(u) <= LIMITS[name][1]
        assert u[0] == u[-1] == point.get(name, 0)
        assert np.abs(np.diff(u)).max() <= rate.get(name, np.inf) + 1e-12
        holds = np.diff(np.r_[-1, np.flatnonzero(np.diff(u)), len(u) - 1])
        assert holds.min() >= (hold if hold == 1 else hold[name])
    plant, (low, high) = ROUGH.model(spec), table(OUTPUTS)
    assert run(plant, test)[:400] == pytest.approx(table(test.outputs))
    wrong = [
        replace(plant, weights=plant.weights | {"gain": plant.weights["gain"] * np.tile(f, 2)})
        for f in ([0.8, 1.2], [1.2, 0.8], [1.2, 1.2])
    ]
    reach = np.array([np.maximum(y / low, y / high).max() for y in (run(each, test) for each in wrong)])
    assert 0.95 < reach.max() <= 1.001


def test_a_nonlinear_model_is_moved_over_its_range_and_kept_in_its_limits():
    plant = network("gru")
    free = plan_test(plant, PlantTestSpec(samples=600))
    assert np.histogram(free.inputs["u"], 4, (-1, 1))[0].min() > 20
    high = np.quantile(free.outputs["y"], 0.75)
    limited = plan_test(plant, PlantTestSpec(samples=600, output_limits={"y": (None, high)}, margin=0))
    assert high - 0.02 < run(plant, limited).max() <= high


def test_a_level_stays_in_its_limits():
    plant = with_level(coupled(delay={"b": 3}))
    test = plan_test(plant, PlantTestSpec(output_limits={"z": (49.5, 50.5)}, samples=400))
    assert 0.2 < np.abs(run(plant, test)[:, 1] - 50).max() <= 0.5


def test_a_better_grade_or_more_noise_takes_longer():
    def planned(grade, size):
        noisy = ROUGH.model_copy(update={"noise": dict.fromkeys(OUTPUTS, size)})
        return plan_test(noisy, PlantTestSpec(input_limits=LIMITS, grade=grade))

    best, quieter, rougher = planned("A", 0.12), planned("A", 0.06), planned("B", 0.12)
    assert best.samples > max(quieter.samples, rougher.samples)
    assert {grade for row in best.grades.values() for grade in row.values()} == {"A"}


def test_an_input_that_is_held_still_is_not_waited_for():
    test = plan_test(ROUGH, PlantTestSpec(input_limits=LIMITS | {"S": (1, 1)}))
    assert (set(test.inputs["S"]), test.samples) == ({1}, 300)
    assert test.grades["top"] == {"R": "A", "S": "D"}


def test_under_control_the_signal_is_small_and_about_zero():
    test = plan_test(coupled(), PlantTestSpec(under_control=True, amplitude={"a": 0.02}, samples=300))
    assert np.abs(table(test.inputs)).max(axis=0) == pytest.approx([0.02, 0.1])
    assert test.to_csv().startswith(b"time,a,b\n0.0,0.0,0.0\n")


def design(plant, outputs, under_control=False, known=None):
    paths = Paths.of(plant)
    vars(paths)["covariance"] = known
    limits = Limits.of(plant, PlantTestSpec(output_limits=outputs, under_control=under_control))
    margins = np.full(paths.lags.shape, 0.2)
    return Design(
        Knowledge(paths, 0.05, np.ones(2, bool)),
        noise.guessed(paths, {}, {}),
        limits,
        margins,
        300,
        under_control,
    )


@pytest.mark.parametrize("under_control", [False, True])
def test_the_gradient_is_the_costs(under_control):
    planned = design(model(), OUTPUTS, under_control)
    steps, direction = np.random.default_rng(0).normal(0, 3, (2, len(planned._staircase[1])))
    (cost, slope), (moved, _) = (planned._cost(x, 10.0, 0.0) for x in (steps, steps + 1e-7 * direction))
    assert (moved - cost) / 1e-7 == pytest.approx(slope @ direction, rel=1e-3)


def test_the_least_certain_input_is_moved_to_teach_the_most():
    right, wrong = (
        design(coupled([[1.0, 1.0]]), {"y": (-0.5, 0.5)}, known=np.diag(np.repeat(deviations, 3) ** 2)[None])
        for deviations in ([0.5, 0.005], [0.005, 0.5])
    )
    aimed, astray = (right.information(planned.best(0))[0, 0, 0] for planned in (right, wrong))
    assert aimed > 1.1 * astray


@pytest.mark.parametrize(
    "fields, complaint",
    [
        ({"input_limits": {"R": (0, 1)}}, "every input needs `input_limits`"),
        ({"output_limits": {"top": (None, 1)}}, "'top' has one limit"),
        ({"output_limits": OUTPUTS, "operating_point": {"top": 5}}, "'top' is 5, which is not inside"),
        ({"rate": {"R": 1e-4}, "samples": 500}, "'R' cannot go up and down"),
        ({"input_limits": {"R": (1, 1), "S": (0, 0)}}, "hold every input still"),
        ({"amplitude": {"R": 0.1}}, "under_control"),
    ],
)
def test_what_cannot_be_planned_is_refused(fields, complaint):
    with pytest.raises(InputError, match=complaint):
        plan_test(ROUGH, PlantTestSpec(**{"input_limits": LIMITS} | fields))
