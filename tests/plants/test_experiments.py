"""Excitation signals and the logs made with them."""

import io

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from steadyplant.errors import InputError
from steadyplant.plants import FITZHUGH_NAGUMO, PH, PLANTS, QUADRUPLE_TANK, REACTORS, VAN_DER_POL, make_log
from steadyplant.plants.excitation import Multilevel
from steadyplant.plants.van_der_pol import sinusoid


def switches(signal):
    return np.flatnonzero(np.diff(signal)) + 1


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    steps=st.integers(1, 300), shortest=st.integers(1, 20), extra=st.integers(0, 20), levels=st.integers(2, 9)
)
def test_multilevel_signals_keep_to_their_levels_and_holds(steps, shortest, extra, levels):
    ranges = {"free": (1, levels), "gradual": (1, levels)}
    excitation = Multilevel(ranges, (shortest, shortest + extra), levels, gradual=("gradual",))
    inputs = excitation(np.random.default_rng(steps), steps)

    assert inputs.shape == (steps, 2)
    assert set(inputs.flat) <= set(range(1, levels + 1))
    free, gradual = (np.diff(switches(signal), prepend=0) for signal in inputs.T)
    assert np.all(free >= shortest)
    assert np.all((gradual >= shortest) & (gradual <= shortest + extra))
    assert np.all(np.abs(np.diff(inputs[:, 1])) <= 1)


def test_each_reactor_input_covers_its_range_on_its_own_clock():
    inputs = REACTORS.excitation(np.random.default_rng(0), 30_000)
    for signal, (low, high) in zip(inputs.T, REACTORS.input_range.values(), strict=True):
        assert_allclose(np.unique(signal), np.linspace(low, high, 9))
    recycle = inputs[:, REACTORS.inputs.index("Fr")]
    holds = np.diff(switches(recycle))
    assert set(np.diff(recycle)) == {-3, 0, 3}
    assert (holds.min(), holds.max()) == (10, 100)
    assert np.isin(switches(inputs[:, 0]), switches(inputs[:, 1])).mean() < 0.1


@pytest.mark.parametrize(
    ("plant", "hold", "scale", "mean", "deviation"),
    [(VAN_DER_POL, 5, np.asarray, 0, 1), (FITZHUGH_NAGUMO, 40, np.log, np.log(0.2), 0.5)],
    ids=["van-der-pol", "fitzhugh-nagumo"],
)
def test_oscillator_training_inputs(plant, hold, scale, mean, deviation):
    signal = scale(plant.excitation(np.random.default_rng(0), 4000 * hold)[:, 0])
    assert set(np.diff(switches(signal), prepend=0)) == {hold}
    assert (signal.mean(), signal.std()) == pytest.approx((mean, deviation), abs=0.04)


def test_sinusoids_have_lognormal_amplitudes_and_uniform_frequencies():
    rng = np.random.default_rng(0)
    waves = np.array([sinusoid(rng, 500)[:, 0] for _ in range(1000)])
    log_amplitudes = np.log(np.abs(waves).max(axis=1))
    frequencies = np.fft.rfftfreq(500, 0.2)[np.abs(np.fft.rfft(waves)).argmax(axis=1)]
    assert (log_amplitudes.mean(), log_amplitudes.std()) == pytest.approx((1, 1), abs=0.1)
    assert_allclose(np.quantile(frequencies, [0, 0.5, 1]), [0, 0.5, 1], atol=0.05)


@pytest.mark.parametrize("name", PLANTS)
def test_a_log_is_seeded_and_survives_csv(name):
    plant = PLANTS[name]
    log = make_log(plant, runs=2, steps=50, noise=0.01, seed=3)

    assert log.columns == ["time", "run", *plant.inputs, *plant.outputs]
    assert log.filter(time=0)["run"].to_list() == [1, 2]
    assert log.select((pl.col("time").diff().over("run") > 0).all()).item()
    assert pl.read_csv(io.StringIO(log.write_csv())).equals(log)
    assert make_log(plant, runs=3, steps=50, noise=0.01, seed=3).head(len(log)).equals(log)
    assert not make_log(plant, runs=2, steps=50, noise=0.01, seed=4).equals(log)


def test_a_log_is_the_simulation_plus_noise():
    plant = QUADRUPLE_TANK
    log = make_log(plant, noise=[0.01, 0.03])
    noise = log.select(plant.outputs).to_numpy() - plant.simulate(log.select(plant.inputs).to_numpy())
    assert_array_equal(log["time"], 15 * np.arange(2000))
    assert_allclose(noise.std(axis=0), [0.01, 0.03], rtol=0.05)


def test_reactor_logs_stay_physical():
    log = make_log(REACTORS, runs=20)
    assert log["H3"].min() > 1.3
    assert (log["xA1"] + log["xB1"]).max() < 1
    assert 313.6 < log["T1"].min() < log["T3"].max() < 316.6


@pytest.mark.parametrize(
    ("plant", "excitation", "measurements"),
    [(VAN_DER_POL, None, 200), (VAN_DER_POL, sinusoid, 200), (FITZHUGH_NAGUMO, None, 300)],
    ids=["van-der-pol", "sinusoid", "fitzhugh-nagumo"],
)
def test_an_irregular_log_holds_all_that_is_needed_to_replay_it(plant, excitation, measurements):
    log = make_log(plant, excitation=excitation)
    grid = pl.DataFrame({"time": plant.sample_times(plant.run_length)})
    inputs = grid.join_asof(log, on="time").select(plant.inputs).to_numpy()
    measured = log.drop_nulls()
    times, states = measured["time"].to_numpy(), measured.select(plant.outputs).to_numpy()

    assert_allclose(plant.states_at(times, inputs, states[0]), states, atol=1e-9)
    assert_array_equal(log.filter(pl.col("u").diff() != 0)["time"], grid["time"][switches(inputs[:, 0])])
    spacing = plant.run_length * plant.sample_time / measurements
    assert_array_equal(times[1:] // spacing, np.arange(measurements))


def test_noise_spares_the_initial_state():
    clean, noisy = (make_log(VAN_DER_POL, runs=5, noise=noise).drop_nulls() for noise in (0, 0.1))
    assert noisy.filter(time=0).equals(clean.filter(time=0))
    assert (noisy["x1"] - clean["x1"]).std() == pytest.approx(0.1, rel=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runs": 0}, "at least one"),
        ({"steps": 0}, "at least one"),
        ({"seed": -1}, "from 0 up"),
        ({"noise": -0.1}, "0 or more"),
        ({"noise": np.nan}, "0 or more"),
        ({"noise": [0.1, 0.1]}, "one for each of"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(InputError, match=message):
        make_log(PH, **options)
