"""From the rows as logged to the records that a model learns from."""

import numpy as np
import pytest

from steadyplant.base.names import match_names
from steadyplant.errors import InputError, LimitError
from steadyplant.logs import read_signals, write_csv
from tests.logs.files import lag, log_of, notes, prepared, read, steps

ROWS = 2000
TIME = np.arange(ROWS, dtype=float)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def experiments():
    rng = np.random.default_rng(1)
    u, noise = steps(rng, ROWS), rng.normal(size=ROWS)
    rests = np.where((TIME < 200) | ((TIME > 900) & (TIME < 1200)), 0, u)
    step, pulse = 50.0 * (TIME >= 200), 50.0 * ((TIME < 800) | (TIME > 1100))
    switched = 100.0 * (steps(rng, ROWS, hold=(100, 200)) > 50)
    periodic = np.repeat(rng.uniform(-1, 1, ROWS // 20), 20)
    low = np.where(TIME > 500, u / 5, u)
    bursts = noise * (TIME % 500 < 250)
    return {
        "noisy": (u, lag(u) + 0.1 * noise),
        "one step": (step, lag(step).round(4)),
        "one noisy pulse": (pulse + 0.1 * noise[::-1], lag(pulse) + 0.1 * noise),
        "steps with rests": (rests, lag(rests).round(6)),
        "from cold": (u * (TIME >= 100), 20 + lag(u * (TIME >= 100)) + 0.1 * noise),
        "on and off": (switched, lag(switched, 0.5) + noise),
        "two loads": (u - 200 * (TIME > 1200), lag(u) - 900 + 300 * (TIME > 1200) + noise),
        "mostly at low load": (low, lag(low) + 0.02 * noise),
        "titration": (u / 4, 7.5 + 1.5 * np.tanh(lag(u) - 44) + 0.02 * noise),
        "coarse sensor": (u, lag(u, 0.99).round()),
        "coarse ramp": (TIME, (TIME / 20).round()),
        "saturated": (u, np.minimum(lag(u) + 0.1 * noise, 50)),
        "static": (periodic, np.roll(periodic, 3) ** 3),
        "integrator": (periodic, np.cumsum(periodic)),
        "bursts": (bursts, (3 + lag(bursts, 0.6)).round(5)),
        "slow sine": (np.sin(TIME / 200), (50 * np.sin(TIME / 200 - 1)).round(3)),
    }


@pytest.mark.parametrize(("u", "y"), experiments().values(), ids=experiments())
def test_an_ordinary_experiment_passes_through_untouched(u, y):
    result = prepared(log_of(time=TIME, u=u, y=y))
    [record] = result.records
    np.testing.assert_array_equal(np.c_[record.time, record.inputs, record.outputs], np.c_[TIME, u, y])
    assert (result.usage.rows_used, result.usage.notes) == (ROWS, [])


@pytest.mark.parametrize(
    ("step", "digits", "jitter"), [(1 / 51200, 5, 0), (1 / 3, 1, 0), (1.5, 0, 0), (3, 3, 0.1)]
)
def test_rounded_or_jittered_stamps_lose_no_row(rng, step, digits, jitter):
    u, y = rng.normal(size=(2, ROWS))
    result = prepared(log_of(time=((TIME + rng.uniform(0, jitter, ROWS)) * step).round(digits), u=u, y=y))
    [record] = result.records
    np.testing.assert_array_equal(np.c_[record.inputs, record.outputs], np.c_[u, y])
    assert result.sample_time == pytest.approx(step, rel=1e-3)


def test_a_few_skipped_samples_are_bridged_and_a_long_gap_cuts():
    time = np.delete(TIME[:200], [10, 30, 31, *range(100, 150)])
    first, second = prepared(log_of(time=time, u=time, y=-time)).records
    assert (first.time.tolist(), second.time.tolist()) == (list(range(100)), list(range(150, 200)))
    assert first.inputs[29:33, 0].tolist() == [29, 29, 29, 32]
    assert np.flatnonzero(np.isnan(first.outputs)).tolist() == [10, 30, 31]
    assert len(prepared(log_of(time=time, u=time, y=-time), max_gap=50).records) == 1


@pytest.mark.parametrize("cell", ["", "Bad Input", "-9999"])
def test_an_input_that_fails_for_long_cuts_the_run(cell):
    rows = [f"{i},{cell if i == 20 or 50 <= i < 70 else i},{i % 7}\n" for i in range(100)]
    result = prepared(read("time,u,y\n" + "".join(rows)))
    assert [len(record) for record in result.records] == [50, 30]
    assert result.records[0].inputs[20, 0] == 19
    assert (result.usage.rows_used, result.usage.left_out) == (80, {"an input is missing": 20})


def test_an_input_logged_on_change_is_held_and_never_taken_from_the_future(rng):
    changes = 10 * np.cumsum(rng.integers(2, 30, 30)) + rng.uniform(1, 9, 30).round(1) - 400
    rows = [f"u,{t + 1000},{i}\n" for i, t in enumerate(changes)] + [
        f"y,{t + 1000},{t % 70}\n" for t in range(0, 4000, 10)
    ]
    result = prepared(read("tag,time,value\n" + "".join(rows)))
    [record] = result.records
    assert result.sample_time == 10
    expected = np.searchsorted(changes - changes[0], record.time + 1e-6) - 1
    np.testing.assert_array_equal(record.inputs[:, 0], expected)


def test_outputs_are_filtered_without_lag_before_decimation():
    slow, hum = np.sin(TIME / 100), np.cos(2 * np.pi * TIME * 0.095)
    [record] = prepared(log_of(time=TIME, u=TIME, y=slow + hum), sample_time=10).records
    np.testing.assert_array_equal(record.inputs[:, 0], TIME[::10])
    np.testing.assert_allclose(record.outputs[1:, 0], slow[10::10], atol=0.01)


def test_a_finer_sample_time_invents_no_measurements():
    [record] = prepared(log_of(time=TIME[:20] * 2, u=TIME[:20], y=TIME[:20] % 3), sample_time=1).records
    assert record.inputs[:4, 0].tolist() == [0, 0, 1, 1]
    assert np.isnan(record.outputs[1::2]).all()
    with pytest.raises(LimitError, match="Raise `sample_time`"):
        prepared(log_of(time=TIME, u=TIME, y=TIME), sample_time=0.00021)


@pytest.mark.parametrize("digits", [2, 12])
@pytest.mark.parametrize("filling", ["held", "interpolated"])
@pytest.mark.parametrize("spread", [0, 10])
def test_only_the_real_samples_of_a_lab_value_are_used(rng, filling, digits, spread):
    u = steps(rng, ROWS)
    taken = np.arange(7, ROWS - 10, 30) + rng.integers(0, spread + 1, 67)
    lab = (lag(u)[taken] + rng.normal(0, 0.1, len(taken))).round(digits)
    y = (
        np.interp(TIME, taken, lab)
        if filling == "interpolated"
        else lab[(np.searchsorted(taken, TIME, "right") - 1).clip(0)]
    )
    log = log_of(time=TIME, u=u, y=y.round(digits))
    result = prepared(log, analyser_delay={"Y": 4})
    [record] = result.records
    found = np.flatnonzero(np.isfinite(record.outputs[:, 0])) + 4
    assert set(found) <= set(taken) and len(found) > 0.8 * len(taken)
    np.testing.assert_array_equal(record.outputs[found - 4, 0], y.round(digits)[found])
    assert f"'y' is {filling}" in result.usage.notes[0]
    assert prepared(log, logged_as={"y": "measured"}).usage.measurements == {"y": ROWS}


@pytest.mark.parametrize("kind", ["cools down", "reads zero", "only the output"])
@pytest.mark.parametrize("start", [700, 1800])
def test_a_shutdown_is_left_out_and_reported(rng, kind, start):
    u, off = steps(rng, ROWS), (start <= TIME) & (start + 200 > TIME)
    y = 20 + lag(u * ~off) if kind == "cools down" else (100 + lag(u)) * ~off
    log = log_of(time=TIME, u=u if kind == "only the output" else u * ~off, y=y + rng.normal(0, 0.5, ROWS))
    result = prepared(log)
    [shutdown] = result.usage.shutdowns
    assert shutdown.start == start and 200 <= shutdown.rows < 240
    assert result.usage.left_out == {"shutdown": shutdown.rows}
    assert not off[np.concatenate([record.time for record in result.records]).astype(int)].any()
    assert prepared(log, shutdowns="keep").usage.rows_used == ROWS


@pytest.mark.parametrize("kind", ["cools down", "reads zero"])
@pytest.mark.parametrize("rows", [1200, 1650])
def test_a_shutdown_may_fill_most_of_the_log(rng, kind, rows):
    u, off = steps(rng, ROWS, hold=(10, 20)), (TIME >= 300) & (300 + rows > TIME)
    y = 20 + lag(u * ~off) if kind == "cools down" else (100 + lag(u)) * ~off
    [shutdown] = prepared(log_of(time=TIME, u=u * ~off, y=y + rng.normal(0, 0.5, ROWS))).usage.shutdowns
    assert 300 <= shutdown.start < 305 and rows <= shutdown.rows < rows + 40


@pytest.mark.parametrize("inputs_stop", [False, True])
def test_a_shutdown_is_found_when_zero_is_an_ordinary_input(rng, inputs_stop):
    u, off = steps(rng, ROWS, 0, 1), (TIME >= 1700) & (TIME < 1900)
    y = lag(np.where(off, 20, 150 + 30 * u)) + rng.normal(0, 3, ROWS)
    [shutdown] = prepared(log_of(time=TIME, u=u * ~(off & inputs_stop), y=y)).usage.shutdowns
    assert 1700 <= shutdown.start < 1705 and 1900 < shutdown.end < 1940


def test_a_stuck_sensor_is_named_and_not_learned_from(rng):
    u = steps(rng, ROWS)
    y = lag(u) + rng.normal(0, 0.1, ROWS)
    y[500:700] = y[499]
    content = write_csv({"time": TIME, "u": u, "y": y})
    assert "'y' looks stuck in 200 rows" in notes(read(content))
    assert [column.missing for column in read(content, stuck="missing").summary.columns] == [0, 200]
    assert np.flatnonzero(np.isnan(prepared(read(content)).records[0].outputs)).tolist() == list(
        range(500, 700)
    )


@pytest.fixture(scope="module")
def plant_log():
    rows = [
        f"2024-05-01 {10 + i // 60}:{i % 60:02},{i},{i % 7},{'Auto' if i < 80 else 'Manual'}\n"
        for i in range(120)
    ]
    return read("time,u,y,mode\n" + "".join(rows), timezone="Europe/Rome")


@pytest.mark.parametrize(
    ("selection", "pieces"),
    [
        ({"use": [{"column": "U ", "op": ">", "value": 50}]}, [(51, 119)]),
        ({"use": [{"column": "mode", "op": "==", "value": "auto"}, {"start": 600}]}, [(10, 79)]),
        ({"use": [{"end": 1200}, {"start": "2024-05-01T11:30:00"}]}, [(0, 19), (90, 119)]),
        ({"leave_out": [{"start": "2024-05-01T08:30Z", "end": "2024-05-01T09:00Z"}]}, [(0, 29), (60, 119)]),
        ({"leave_out": [{"column": "u", "op": "in", "value": [40, 45]}]}, [(0, 39), (46, 119)]),
    ],
)
def test_rows_are_chosen_by_time_and_condition(plant_log, selection, pieces):
    result = prepared(plant_log, **selection)
    assert [(record.inputs[0, 0], record.inputs[-1, 0]) for record in result.records] == pieces
    assert result.usage.rows_used == sum(last - first + 1 for first, last in pieces)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"inputs": ["uu"]}, "Did you mean 'u'"),
        ({"inputs": ["mode"]}, "holds text"),
        ({"inputs": ["Y"]}, "named twice"),
        ({"use": [{"column": "mode", "op": "==", "value": "Atuo"}]}, "Did you mean 'Auto'"),
        ({"use": [{"column": "mode", "op": ">", "value": 1}]}, "cannot be compared"),
        ({"use": [{"column": "u", "op": ">", "value": 500}]}, "leave no row"),
        ({"use": [{"run": 2}]}, "no run '2'"),
        ({"analyser_delay": {"u": 1}}, "no output 'u'"),
    ],
)
def test_a_bad_request_names_its_cause(plant_log, request_, message):
    with pytest.raises(InputError, match=message):
        prepared(plant_log, **request_)


def test_counted_samples_are_not_resampled_as_if_they_were_seconds():
    log = log_of(u=TIME % 7, y=TIME % 5)
    assert prepared(log).sample_time == 1
    with pytest.raises(InputError, match="Read it again with `sample_time`"):
        prepared(log, sample_time=10)


def test_names_match_where_that_is_unique():
    assert match_names([" FLOW  1", "t", "Level (m)"], ["Flow 1", "t", "T", "Level"], "column") == [
        "Flow 1",
        "t",
        "Level",
    ]
    with pytest.raises(InputError, match="could be any of 'pH', 'PH'"):
        match_names(["ph"], ["pH", "PH"], "column")


def test_signals_to_simulate_go_through_the_same_reader():
    record = read_signals(b"Y;U\n1,5;2\n;3\n", ["u"], ["z", "y"], 10.0)
    np.testing.assert_array_equal(
        np.c_[record.time, record.inputs, record.outputs], [[0, 2, np.nan, 1.5], [10, 3, np.nan, np.nan]]
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time,u\n0,1\n5,2\n10,3\n", "sample time of 5 s, but the model's is 10 s"),
        ("time,u\n0,1\n10,2\n20,3\n40,4\n", "Rows 3 and 4 of the data are 20 s apart"),
        ("time,u\n0,1\n10,2\n0,3\n10,4\n", "2 runs"),
        ("time,u\n0,1\n10,Bad\n20,3\n", "'u' has no value in row 2"),
        ("time,u [kg/h]\n0,1\n10,2\n", "in kg/h, but the model in t/h"),
    ],
)
def test_signals_are_never_run_on_another_time_base(content, message):
    with pytest.raises(InputError, match=message):
        read_signals(content.encode(), ["u"], ["y"], 10.0, units={"u": "t/h"})
