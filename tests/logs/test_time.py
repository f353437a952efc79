"""Time stamps, runs and the long layout."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from steadyplant.errors import InputError
from tests.logs.files import notes, read


def stamped(stamps, header="when"):
    return f"{header};y\n" + "".join(f"{stamp};{i}\n" for i, stamp in enumerate(stamps))


def every(start, seconds, count):
    return [datetime.fromisoformat(start) + timedelta(seconds=seconds * i) for i in range(count)]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H.%M.%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%y %H:%M:%S,000",
        "%y-%m-%d %H:%M:%S",
        "%d-%b-%y %H:%M:%S",
        "%B %d, %Y %H:%M",
        "%a, %d %b %Y %H:%M:%S",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H%M%S",
        "%Y-%m-%d %H:%M:%S CST",
        "%a %b %d %H:%M:%S %Y",
        "%d/%m/%Y;%H:%M:%S",
        "%d/%m/%Y;%H.%M.%S",
        "%H:%M:%S;%Y-%m-%d",
    ],
)
def test_stamps_through_midnight(form):
    stamps = [stamp.strftime(form) for stamp in every("2024-02-01T23:40", 600, 5)]
    log = read(stamped(stamps, "a;b" if ";" in form else "timestamp"))
    assert log.data().model_dump(exclude={"run"}) == {
        "time": [0, 600, 1200, 1800, 2400],
        "values": {"y": [0, 1, 2, 3, 4]},
    }
    assert log.summary.runs[0].start == "2024-02-01T23:40:00"


@pytest.mark.parametrize(
    ("header", "cells", "step"),
    [
        ("Time (min)", [5, 6, 7], 60),
        ("time_ms", [0, 100, 200], 0.1),
        ("t [h]", [0, 0.5, 1], 1800),
        ("Seconds", [100.0, 100.1, 100.2], 0.1),
        ("timestamp", [1700000000000, 1700000000250, 1700000000500], 0.25),
        ("time", [45000.5, 45000.50069444, 45000.50138889], 60),
        ("time", [45000.5, 45001, 45001.5], 0.5),
        ("clock", ["23:59:58", "00:00:00", "00:00:02"], 2),
        ("clock", ["59:59.5", "00:00.0", "00:00.5"], 0.5),
        ("when", ["2024-03-31T01:30+01:00", "2024-03-31T03:00+02:00", "2024-03-31T01:30Z"], 1800),
        (
            "when",
            ["2024-01-01 00:00:00.000000100", "2024-01-01 00:00:00.000000200", "2024-01-01 00:00:00.0000003"],
            1e-7,
        ),
        ("when", ["12/01/24", "13/01/24", "14/01/24"], 86400),
    ],
)
def test_other_kinds_of_time(header, cells, step):
    log = read(stamped(cells, header))
    assert log.summary.sample_time == step
    assert log.data().time == [0, step, 2 * step]


def test_a_rising_temperature_is_not_the_time():
    assert read("T,u\n20,1\n25,1\n27,1\n28,1\n").frame.columns == ["T", "u"]


def test_a_date_order_that_changes_the_times_is_asked_for():
    content = stamped(["01/02/2024", "02/02/2024", "03/02/2024"])
    with pytest.raises(InputError, match=r"Line 2, column 'when'.*`date_order=dmy`"):
        read(content)
    assert read(content, date_order="dmy").data().time == [0, 86400, 172800]
    assert read(content, date_order="mdy").data().time == [0, 31 * 86400, 60 * 86400]


def test_within_one_day_the_date_is_left_unknown():
    log = read(stamped(["01/02/2024 10:00", "01/02/2024 10:01"]))
    assert (log.data().time, log.summary.runs[0].start) == ([0, 60], None)
    assert "`date_order`" in notes(log)


def test_the_sample_time_option():
    assert read("u,y\n1,2\n3,4\n2,1\n", sample_time=180).data().time == [0, 180, 360]
    assert read(stamped([0, 1, 2], "t"), sample_time=5).data().time == [0, 5, 10]
    with pytest.raises(InputError, match="60 s apart"):
        read(stamped(every("2024-01-01", 60, 3)), sample_time=5)


def test_repeated_stamps_are_asked_about():
    content = stamped(["2024-01-01 10:00"] * 3 + ["2024-01-01 10:01"] * 3)
    with pytest.raises(InputError, match=r"Line 3, column 'when'.*`sample_time=20.0`.*`repeated=last`"):
        read(content)
    assert read(content, sample_time=20).data().time == [0, 20, 40, 60, 80, 100]
    assert read(content, repeated="last").data().values == {"y": [2, 5]}


def test_rows_of_one_instant_that_agree_are_merged():
    log = read("time,u,y\n0,1,\n0,,5\n1,2,6\n1,2,6\n")
    assert log.data().values == {"u": [1, 2], "y": [5, 6]}


@pytest.mark.parametrize("minutes", [1, 15, 60])
@pytest.mark.parametrize("newest_first", [False, True])
def test_the_repeated_hour_of_autumn(minutes, newest_first):
    first, second = (
        every("2023-10-29T00:00", 60 * minutes, 180 // minutes),
        every("2023-10-29T02:00", 60 * minutes, 180 // minutes),
    )
    header, *rows = stamped(first + second).splitlines()
    content = "\n".join([header, *(rows[::-1] if newest_first else rows)])
    cut, joined = read(content), read(content, timezone="europe/rome")
    assert [run.rows for run in cut.summary.runs] == [len(first), len(second)]
    assert "`timezone`" in notes(cut)
    assert joined.data().time == [60 * minutes * i for i in range(len(rows))]
    assert cut.data().values == joined.data().values == {"y": list(range(len(rows)))}


def test_the_skipped_hour_of_spring():
    assert read(stamped(["2024-03-31 01:30", "2024-03-31 03:00"]), timezone="Europe/Rome").data().time == [
        0,
        1800,
    ]
    with pytest.raises(InputError, match=r"Line 3.*does not exist in Europe/Rome"):
        read(stamped(["2024-03-31 01:30", "2024-03-31 02:30"]), timezone="Europe/Rome")


def test_time_that_starts_again_starts_a_run_and_shuffled_rows_are_asked_about():
    assert read(stamped([0, 1, 2, 0, 1], "time")).data().run == ["1", "1", "1", "2", "2"]
    order = np.random.default_rng(0).permutation(50)
    with pytest.raises(InputError, match="`backward_time=sort`"):
        read(stamped(order, "time"))
    assert read(stamped(order, "time"), backward_time="sort").data().values["y"] == np.argsort(order).tolist()


def test_runs_by_column():
    assert read("run,time,y\nB,5,1\nB,6,2\nA,5,3\nA,6,4\n").data().run == ["B", "B", "A", "A"]
    log = read("time,unit,y\n0,01,1\n0,02,2\n1,01,3\n1,02,4\n", run_column="Unit")
    assert log.data().model_dump() == {
        "time": [0, 1, 0, 1],
        "run": ["01", "01", "02", "02"],
        "values": {"y": [1, 3, 2, 4]},
    }
    assert read("time,run,y\n0,0,1\n1,0,2\n2,1,3\n3,1,4\n").data().values["run"] == [0, 0, 1, 1]


def test_runs_by_file_match_their_columns_by_name():
    log = read("time,u,y\n0,1,2\n1,3,4\n", "Y ;time;extra;U\n6;7;0;5\n8;8;0;7\n")
    assert log.data().run == ["1", "1", "2", "2"]
    assert log.data().values == {"u": [1, 3, 5, 7], "y": [2, 4, 6, 8], "extra": [None, None, 0, 0]}
    assert log.data(1, 2, ["Y"]).model_dump() == {"time": [1, 0], "run": ["1", "2"], "values": {"y": [4, 6]}}
    with pytest.raises(InputError, match="'t/h', 'kg/h'"):
        read("time,u [t/h]\n0,1\n1,2\n", "time,u [kg/h]\n0,1\n1,2\n")


def test_irregular_sparse_rows_stay_as_logged():
    log = read("run,t,u,x\n1,0,1,0.5\n1,0.07,,0.6\n1,0.2,2,\n1,0.53,,0.7\n2,0,3,0.1\n2,0.31,,0.2\n")
    assert log.data().time == [0, 0.07, 0.2, 0.53, 0, 0.31]
    assert log.data().values == {"u": [1, None, 2, None, 3, None], "x": [0.5, 0.6, None, 0.7, 0.1, 0.2]}
    assert not log.summary.regular


def test_a_long_log_with_markers_validity_and_a_serial_date():
    log = read(
        '"VarName";"TimeString";"VarValue";"Validity";"Time_ms"\n'
        '"A";"02/03/2024 6:00:00";1,5;1;45353250000\n"B";"02/03/2024 6:00:01";7;1;45353250011,5741\n'
        '"A";"02/03/2024 6:02:00";0;0;45353251388,8889\n"B";"02/03/2024 6:02:00";8;1;45353251388,8889\n'
        '"$RT_OFF$";"02/03/2024 6:03:00";0;2;45353252083,3333\n'
        '"A";"02/03/2024 6:04:00";2,5;1;45353252777,7778\n"$RT_COUNT$";6;;;\n'
    )
    assert log.data().model_dump() == {
        "time": [0, 120, 0],
        "run": ["1", "1", "2"],
        "values": {"A": [1.5, None, 2.5], "B": [7, 8, None]},
    }
    assert log.summary.runs[0].start == "2024-03-02T06:00:00"
    assert log.summary.columns[0].states == {"quality 0": 1}


@pytest.mark.parametrize("header", ["tag,time,value\n", "what,time,how much\n"])
def test_tags_at_their_own_instants_and_rates(header):
    log = read(header + "u,0,1\nu,10,2\nu,20,3\ny,3,Bad Input\ny,23,5\npump,0,On\n")
    assert log.data().time == [0, 3, 10, 20, 23]
    assert log.data().values == {"u": [1, None, 2, 3, None], "y": [None] * 4 + [5], "pump": [1, *[None] * 4]}
    assert log.summary.sample_time == 10


def test_quality_codes_that_depend_on_the_vendor_are_asked_about():
    content = "tag,time,value,status\nu,0,1,0\nu,1,2,2\nu,2,3,0\n"
    with pytest.raises(InputError, match=r"Line 3, column 'status'.*`good_quality=0`"):
        read(content)
    assert read(content, good_quality=["0"]).data().values == {"u": [1, None, 3]}


def test_a_long_log_through_the_repeated_hour():
    stamps = every("2023-10-29T01:00", 1200, 6) + every("2023-10-29T02:00", 1200, 6)
    content = "tag,time,value\n" + "".join(
        f"{tag},{stamp},{i}\n" for i, stamp in enumerate(stamps) for tag in "uy"
    )
    cut, joined = read(content), read(content, timezone="Europe/Rome")
    assert cut.data().values == joined.data().values == {"u": list(range(12)), "y": list(range(12))}
    assert (len(cut.summary.runs), joined.data().time[-1]) == (2, 11 * 1200)


def test_a_time_column_per_tag_is_asked_about():
    content = "A Time,A,B Time,B\n10:00:00,1,10:00:01,5\n10:00:01,2,10:00:03,6\n10:00:02,3,,\n"
    with pytest.raises(InputError, match=r"Line 2, column 'B Time'.*`layout=pairs`"):
        read(content)
    assert read(content, layout="pairs").data().values == {"A": [1, 2, 3, None], "B": [None, 5, None, 6]}


@pytest.mark.parametrize("form", [" %m/%d  %H:%M:%S", "%d.%m. %H:%M", "%b %d %H:%M:%S", "%d-%b %H:%M"])
@pytest.mark.parametrize("start", ["2023-01-21T01:00", "2023-12-31T20:00", "2024-02-28T20:00"])
def test_dates_without_a_year(form, start):
    log = read(stamped([stamp.strftime(form) for stamp in every(start, 3600, 40)]))
    assert (log.data().time, log.summary.runs[0].start) == ([3600 * i for i in range(40)], None)


@pytest.mark.parametrize("day", ["12/31", "2023-12-31"])
def test_the_day_may_end_at_24(day):
    after = {"12/31": "01/01", "2023-12-31": "2024-01-01"}[day]
    assert read(stamped([f"{day} 23:00:00", f"{day} 24:00:00", f"{after} 01:00:00"])).data().time == [
        0,
        3600,
        7200,
    ]


@pytest.mark.parametrize(
    ("zone", "start"),
    [
        ("Europe/Rome", "2023-10-28T22:00"),
        ("America/Chicago", "2023-11-05T04:00"),
        ("America/Chicago", "2023-03-12T05:00"),
    ],
)
@pytest.mark.parametrize("minutes", [15, 60])
@pytest.mark.parametrize("way", ["names", "names and zone", "ends of intervals", "sorted by local time"])
def test_a_clock_change_however_it_is_stamped(zone, start, minutes, way):
    true = [stamp.replace(tzinfo=UTC) for stamp in every(start, 60 * minutes, 360 // minutes)]
    back = timedelta(seconds=way == "ends of intervals")
    local = [(stamp - back).astimezone(ZoneInfo(zone)) for stamp in true]
    written = [f"{stamp + back:%Y-%m-%d %H:%M:%S} {stamp.tzname() * ('names' in way)}" for stamp in local]
    rows = [(when, i) for i, when in enumerate(written)]
    content = "when;y\n" + "".join(f"{when};{i}\n" for when, i in (sorted(rows) if "sorted" in way else rows))
    data = read(content, timezone=None if way == "names" else zone.partition("/")[2]).data()
    assert (data.time, data.values) == ([60 * minutes * i for _, i in rows], {"y": list(range(len(rows)))})


@pytest.mark.parametrize("end", [" CET", " MEZ", "+01:00[Europe/Rome]", " +0100 CET"])
def test_a_zone_name_gives_the_offset(end):
    log = read(stamped([f"2024-01-05 10:0{i}:00{end}" for i in range(3)]))
    assert log.summary.runs[0].start == "2024-01-05T10:00:00+01:00"


def test_a_second_clock_of_another_form_is_not_a_time_per_tag():
    rows = "".join(f"18.03.2024 09:{i:02};{i};9:{i};20240318\n" for i in range(8, 12))
    assert read("Stamp;y;Device time;Device day\n" + rows).data().time == [0, 60, 120, 180]


def test_a_time_is_known_by_its_unit_if_it_rises_evenly():
    log = read("hold,x-axis,y\ns,ms,V\n1,-4,1\n5,-2,2\n6,0,1\n20,2,3\n")
    assert (log.summary.sample_time, log.frame.columns) == (0.002, ["hold", "y"])


@pytest.mark.parametrize("order", ["words last", "words first", "by time"])
@pytest.mark.parametrize("more", ["", ",plant"])
def test_a_long_log_under_any_names_with_words_for_values(order, more):
    room = [(f"08:{5 * i:02}:01", "room", 20 + i) for i in range(12)]
    heater = [(f"08:{10 * i:02}:33", "heater", ["off", "on"][i % 2]) for i in range(6)]
    rows = {"words last": room + heater, "words first": heater + room, "by time": sorted(room + heater)}[
        order
    ]
    lines = (f"{tag},{value},2024-03-18T{time}Z{more and ',north'}\n" for time, tag, value in rows)
    log = read(f"entity,state,changed{more}\n" + "".join(lines))
    values = {column.name: column.drop_nulls().to_list() for column in log.frame}
    assert values == {"room": list(range(20, 32)), "heater": [0, 1] * 3}


def test_a_mode_beside_one_signal_is_no_tag():
    rows = "".join(f"{i},{['Auto', 'Hand'][i // 5 % 2]},{i % 7}\n" for i in range(30))
    assert read("time,mode,y\n" + rows).frame.columns == ["mode", "y"]
