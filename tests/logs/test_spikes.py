"""Spikes are left out and named, and what the plant really did stays."""

import numpy as np
import pytest
from scipy.signal import lfilter

from steadyplant.logs import as_log
from tests.logs.files import lag, prepared, steps

ROWS = 1200
TIME = np.arange(ROWS, dtype=float)
RNG = np.random.default_rng(0)
NOISE = 0.1 * RNG.normal(size=ROWS)
INPUTS = {
    "steps": steps(RNG, ROWS),
    "PRBS": 40 + 20.0 * (np.cumsum(RNG.random(ROWS) < 0.1) % 2),
    "white noise": RNG.normal(50, 4, ROWS),
}


def used(u, y, **selection):
    result = prepared(as_log({"time": TIME, "u": u, "y": y}), **selection)
    [record] = result.records
    return record.inputs[:, 0], record.outputs[:, 0], result.usage


def with_values(signal, rows, value):
    signal = signal.copy()
    signal[rows] = value
    return signal


@pytest.mark.parametrize("value", [0, 5000, -1e6])
@pytest.mark.parametrize("u", INPUTS.values(), ids=INPUTS)
def test_outputs_become_missing_and_inputs_are_bridged(u, value):
    y = lag(u) + NOISE
    in_u, in_y = [100, 500, 501, 502, 900], [0, 130, *range(700, 708), 900, ROWS - 1]
    inputs, outputs, usage = used(with_values(u, in_u, value), with_values(y, in_y, value))
    np.testing.assert_array_equal(inputs, with_values(u, in_u, u[[99, 499, 499, 499, 899]]))
    np.testing.assert_array_equal(outputs, with_values(y, in_y, np.nan))
    assert usage.spike_rows == {"u": 5, "y": 12}
    burst = next(spike for spike in usage.spikes if spike.rows == 3)
    assert (burst.signal, burst.start, burst.end, burst.value) == ("u", 500, 502, value)


def test_a_spike_within_the_range_of_a_slow_output_is_found():
    u = INPUTS["steps"]
    y = lag(u, 0.97) + NOISE
    row = int(np.argmin(y))
    assert used(u, with_values(y, row, y[row] + 4))[2].spike_rows == {"y": 1}


PULSED = {
    "one pulse": with_values(np.full(ROWS, 50.0), slice(300, 303), 90) + NOISE[::-1],
    "doses": 30.0 * (TIME % 100 == 50) * (1 + TIME // 300),
    "pulses among steps": with_values(INPUTS["steps"], [200, 201, 202, 800, 801], 120),
}
PLANTS = {
    "lag": lag,
    "dead time": lambda u: lag(np.r_[np.full(30, u[0]), u[:-30]], 0.8),
    "static": lambda u: 2 * u,
    "fast": lambda u: lag(u, 0.1),
    "washout": lambda u: lfilter([1, -1], [1, -0.2], u - u[0]),
    "resonant": lambda u: lfilter([0, 1], [1, -0.5, 0.8], u - u[0]),
}


@pytest.mark.parametrize("plant", PLANTS.values(), ids=PLANTS)
@pytest.mark.parametrize("u", (INPUTS | PULSED).values(), ids=INPUTS | PULSED)
def test_what_the_plant_really_did_stays(u, plant):
    assert used(u, plant(u) + NOISE)[2].spikes == []


def test_a_glitch_goes_and_an_answered_pulse_stays():
    u = PULSED["pulses among steps"]
    inputs, _, usage = used(with_values(u, 500, 700), lag(u) + NOISE)
    assert (inputs.max(), usage.spike_rows) == (120, {"u": 1})


def test_the_user_can_keep_all_spikes_or_one():
    u = INPUTS["steps"]
    y = with_values(lag(u) + NOISE, [300, 301, 600], 500)
    assert "'y' has 2 spike(s), such as 500 in row 301" in used(u, y)[2].notes[0]
    np.testing.assert_array_equal(used(u, y, spikes="keep")[1], y)
    np.testing.assert_array_equal(
        used(u, y, keep=[{"start": 301, "end": 302}])[1], with_values(y, 600, np.nan)
    )


def test_a_long_log_with_many_spikes_and_an_input_that_does_nothing():
    rng, rows = np.random.default_rng(1), 30_000
    columns = {"u": steps(rng, rows), "idle": steps(rng, rows)}
    columns["y"] = lag(columns["u"]) + rng.normal(0, 0.1, rows)
    for values in columns.values():
        values[rng.choice(rows, 60, replace=False)] = 10 ** rng.uniform(2.1, 4, 60)
    usage = prepared(as_log(columns), inputs=["u", "idle"]).usage
    assert (usage.spike_rows, len(usage.spikes)) == ({"u": 60, "idle": 60, "y": 60}, 100)
