"""What is drawn of a log, and how figures are written."""

import json
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadyplant.logs import ReadOptions, read_log
from steadyplant.plots import wording
from steadyplant.plots.chart import Panel, View, as_json
from steadyplant.plots.signals import signals_chart
from steadyplant.plots.thinning import COLUMNS, MOST_BREAKS, thinned


def chart_of(*files, **options):
    log = read_log([(f"{n}.csv", text.encode()) for n, text in enumerate(files)], ReadOptions(**options))
    return signals_chart(log, View())


def gaps(panel):
    return panel.traces[0].x.reshape(-1, 4)[:, [0, 2]].tolist()


def read_back(text):
    return Decimal(text.replace(",", "").replace("\N{MINUS SIGN}", "-"))


@pytest.mark.parametrize("seed", range(2))
def test_thinning_a_million_points_keeps_every_peak_where_it_is(seed):
    rng = np.random.default_rng(seed)
    x, y = np.cumsum(rng.exponential(size=1_000_000)), rng.normal(size=1_000_000)
    peaks = np.arange(0, len(y), 5000) + rng.integers(2000, size=200)
    y[peaks] = rng.choice([-1, 1], 200) * rng.uniform(10, 20, 200)

    trace = thinned("y", "signal", x, y, View(), breaks=rng.random(len(y)) < 0.01)

    assert len(trace.x) <= 2 * COLUMNS + 3 * MOST_BREAKS + 2
    assert set(zip(x[peaks], y[peaks], strict=True)) <= set(zip(trace.x, trace.y, strict=True))
    assert np.all(np.diff(trace.x) >= 0)
    assert (trace.x[0], trace.x[-1]) == (x[0], x[-1])


def test_a_narrow_view_has_every_point_and_one_more_on_each_side():
    x = np.arange(100_000.0)
    trace = thinned("y", "signal", x, -x, View(start=500, end=700))
    assert trace.y.tolist() == (-x[499:702]).tolist()


def test_of_too_many_breaks_the_widest_stay():
    x = np.r_[np.arange(50_000.0), 70_000 + np.arange(50_000.0)]
    trace = thinned("y", "signal", x, np.sin(x), View(), breaks=np.arange(len(x)) % 10 == 9)
    assert 49_999 in trace.x[np.isnan(trace.y)]


def test_failed_readings_and_skipped_rows_are_gaps_but_a_slow_signal_has_none():
    rows = [
        f"{t},{'Bad Input' if 20 <= t < 25 else t % 7},{t % 9 if t % 20 == 0 else ''}"
        for t in range(101)
        if not 61 < t < 70
    ]
    fast, lab = chart_of("\n".join(["time,fast,lab", *rows])).panels
    assert gaps(fast) == [[19, 25], [61, 70]]
    assert fast.traces[-1].x[np.isnan(fast.traces[-1].y)].tolist() == [19, 61]
    assert gaps(lab) == []
    assert lab.traces[-1].shape == "dots"


def test_runs_lie_end_to_end_and_are_not_joined():
    run = "time,y\n" + "\n".join(f"{t},{t % 4}" for t in range(10))
    chart = chart_of(run, run.replace(",3", ",5"))
    _, divider, line = chart.panels[0].traces
    assert chart.axis.title == "Time (s), runs end to end"
    assert divider.x[0] == 10
    assert line.x[np.isfinite(line.y)].tolist() == list(range(20))
    assert line.x[np.isnan(line.y)].tolist() == [9]


def test_dates_are_shown_on_the_clock_of_the_log():
    chart = chart_of(
        "time,y\n" + "\n".join(f"2026-03-02T06:0{k}:00,{k}" for k in range(5)), timezone="Asia/Dubai"
    )
    assert chart.axis.title == "Time (UTC+04:00)"
    assert np.datetime64(int(chart.panels[0].traces[-1].x[0]), "ms") == np.datetime64("2026-03-02T06:00")


@pytest.mark.parametrize("text", ["y\n1", "time,y\n0,1\n1,\n2,", "time,y\n0,5\n1,5", "y,note\n1,a\n2,b"])
def test_the_smallest_logs_are_drawn(text):
    assert np.isfinite(chart_of(text).panels[0].traces[-1].y).any()


def test_no_name_ends_the_script_element():
    name = "</script><!--<script>"
    text = as_json([Panel(name)])
    assert "<" not in text
    assert json.loads(text)[0]["title"] == name


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.floats(-1e200, 1e200), st.integers(1, 6))
def test_a_bound_stays_true_as_printed(value, digits):
    down, up = (read_back(wording.number(value, digits, way)) for way in ("down", "up"))
    assert down <= Decimal(repr(value)) <= up
    assert up - down <= abs(Decimal(value)) * Decimal(10) ** (1 - digits) * Decimal("1.01")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (wording.number(12345.678, 3), "12,346"),
        (wording.number(1.5e-7), "1.5e\N{MINUS SIGN}7"),
        (wording.rate(0.99999912345), "0.999999124"),
        (wording.span((0.12345, 0.98765), "inward"), "0.1235 to 0.9876"),
        (wording.span((0.12345, 0.98765), "outward"), "0.1234 to 0.9877"),
        (wording.span((101325.01, 101325.04)), "101,325.01 to 101,325.04"),
        (wording.duration(9001, "up"), "2.51\N{NO-BREAK SPACE}h"),
        (wording.percent(99.97), "99.97\N{NO-BREAK SPACE}%"),
    ],
)
def test_figures_are_written_as_an_engineer_would(written, expected):
    assert written == expected
