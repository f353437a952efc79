"""A changed plant is told from a disturbed one, in closed loop."""

from dataclasses import replace

import numpy as np
import pytest

from steadyplant.base.record import Record
from steadyplant.errors import InputError
from steadyplant.monitoring import Watch, change, compare
from steadyplant.planning import PlantTestSpec
from tests.control.systems import coupled, network
from tests.models.test_levels import with_level
from tests.monitoring.column import LIMITS, ROUGH, closed_loop, model


def verdicts(**plant):
    return {change(model(), [closed_loop(seed, **plant)]).verdict for seed in range(3)}


def test_fallen_gains_are_found_and_a_disturbance_or_an_offset_is_not():
    assert verdicts(gains=0.7) == {"changed"}
    assert verdicts(offset=5.0) == {"unchanged"}
    assert "changed" not in verdicts(wander=1.5)


@pytest.mark.parametrize("gains", [1.0, 0.7])
def test_a_log_with_no_excitation_cannot_tell(gains):
    assert verdicts(gains=gains, moves=0.0) == {"cannot_tell"}


def test_the_fault_is_named_and_each_ratio_has_an_interval():
    found = change(model(), [closed_loop(0, gains=np.array([1, 0.6]), offset=2.0, rows=2000)])
    assert "the gains from 'S' are about 0." in found.reasons[0]
    for ratios in found.gain_ratios.values():
        for name, true in (("R", 1), ("S", 0.6)):
            low, high = ratios[name].interval
            assert true - 0.25 < low < true < high < true + 0.25


def test_a_longer_dead_time_is_a_change():
    assert change(model(), [closed_loop(0, delay=5)]).verdict == "changed"


def open_loop(plant, rows=1500):
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, (rows // 25, plant.simulator.nu)).repeat(25, axis=0)
    y = plant.run(u, plant.rest(u[0])).outputs
    return Record(np.arange(rows, dtype=float), u, y + 0.002 * rng.normal(size=y.shape).cumsum(axis=0))


@pytest.mark.parametrize("kind", ["nonlinear", "level", "laboratory", "pieces"])
@pytest.mark.parametrize("factor, verdict", [(1.0, "unchanged"), (0.7, "changed")])
def test_other_models_and_logs(kind, factor, verdict):
    known = {"nonlinear": lambda: network("gru", delay=2), "level": lambda: with_level(coupled())}.get(
        kind, coupled
    )()
    record = open_loop(known)
    record = replace(record, outputs=factor * record.outputs)
    if kind == "level":
        record.outputs[:, 1] += 0.01 * record.time
    if kind == "laboratory":
        record.outputs[np.arange(len(record)) % 8 > 0, 0] = np.nan
    pieces = [record[first : first + 190] for first in range(0, 1400, 210)] if kind == "pieces" else [record]
    found = change(known, pieces)
    assert found.verdict == verdict
    ratios = [path.ratio for row in found.gain_ratios.values() for path in row.values()]
    assert ratios == pytest.approx([factor] * len(ratios), abs=0.05)


def test_a_smooth_input_is_excitation():
    time, known = np.arange(600.0), coupled([[1.0]])
    u = np.sin(time / 10)[:, None]
    y = 0.6 * known.run(u, np.zeros(1)).outputs + np.random.default_rng(0).normal(0, 0.01, u.shape)
    assert change(known, [Record(time, u, y)]).verdict == "changed"


@pytest.mark.parametrize("rows", [1, 30, 500])
def test_a_still_or_short_log_cannot_tell(rows):
    still = Record(np.arange(rows, dtype=float), np.zeros((rows, 2)), np.ones((rows, 2)))
    found = change(model(), [still])
    assert (found.verdict, found.outputs["top"].offset) == ("cannot_tell", 1.0)
    assert found.gain_ratios["top"] == {"R": None, "S": None}


def test_the_watch_is_quiet_until_the_plant_changes():
    watch, notes = Watch(model()), []
    memory = watch.start(np.zeros(2))
    for record in (closed_loop(1, rows=1500), closed_loop(2, gains=0.6, rows=1500)):
        record.outputs[300:320, 0] = np.nan
        for u, y in zip(record.inputs, record.outputs, strict=True):
            memory = watch.step(memory, u, y)
            notes.append(watch.note(memory))
    assert not any(notes[:1500])
    assert "all gains are about" in notes[-1]
    assert memory.shape == (watch.size,)


def test_two_models_are_compared_gain_by_gain():
    gains = {"top": {"R": 12.8, "S": -9.45}, "bottom": ROUGH.gains["bottom"]}
    found = compare(
        model(), ROUGH.model_copy(update={"gains": gains}).model(PlantTestSpec(input_limits=LIMITS))
    )
    assert [path.ratio for path in found.gains["top"].values()] == pytest.approx([1, 0.5])
    assert "from 'S' to 'top': from -18.9 to -9.45" in found.summary
    with pytest.raises(InputError, match="same inputs and outputs"):
        compare(model(), coupled())
