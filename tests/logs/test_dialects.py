"""Files as people and programs write them give the numbers of the clean file, or a clear refusal."""

import gzip
from datetime import datetime, time, timedelta
from io import BytesIO

import numpy as np
import pytest
import xlsxwriter

from steadyplant.errors import InputError, LimitError
from steadyplant.logs import Log, limits, write_csv
from tests.logs.files import log_of, notes, prepared, read

CLEAN = "time,flow,temp\n0,1.5,-20.25\n2,2.5,21\n4,3.5,1022.5\n6,4.5,23\n"
BODY = CLEAN.partition("\n")[2]
VALUES = {"flow": [1.5, 2.5, 3.5, 4.5], "temp": [-20.25, 21, 1022.5, 23]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "spaces and decimal commas": EUROPEAN.replace(";", "   "),
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "a space before quotes": '"' + EUROPEAN.replace(";", '", "').replace("\n", '"\n"')[:-1],
    "pipes": CLEAN.replace(",", " | "),
    "numpy": "# " + CLEAN.replace(",", " "),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Boiler 2, March\n\n" + CLEAN,
    "padded preamble": "Exported,2024-01-05,\nGain,5,\nRate,0.5,\nOffset,1,\nSpan,2,\n,,\n" + CLEAN,
    "a count above": "4\n" + CLEAN,
    "a table above": "Logger,Serial,Firmware\nA,123,5\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "types": "#NAMES\ntime,flow,temp\n#TYPES\nI,D,D\n#ROWS,4\n" + BODY,
    "a rule": "time,flow,temp\n----,----,----\n" + BODY,
    "descriptions": "time,flow,temp\nsince start,feed flow,outlet\n" + BODY,
    "blank rows": CLEAN.replace("\n2", "\n\n  \n,,\n2") + ",,\n\n",
    "a remark": CLEAN.replace("\n4,", "\npump restarted\n# 3 alarms, 2\n4,"),
    "the header again": CLEAN.replace("\n4,", "\ntime,flow,temp\n4,"),
    "footer": CLEAN + "Total,12,1046.25\nEnd of report\n",
    "cut short": CLEAN + "8,5",
    "no last line end": CLEAN.rstrip(),
    "an end-of-file mark": CLEAN + "\x1a",
    "power cut": CLEAN + "\0" * 40,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows": "time,flow,temp\n" + BODY.replace("\n", ",\n"),
    "one trailing separator": CLEAN.replace("21\n", "21,\n"),
    "stray spaces": CLEAN.replace(",", " , "),
    "thousands": CLEAN.replace("1022.5", '"1,022.5"'),
    "european thousands": EUROPEAN.replace("1022,5", "1.022,5"),
    "spaced thousands": EUROPEAN.replace("1022,5", "1\u00a0022,5"),
    "one decimal comma": CLEAN.replace("2.5,21", '"2,5",21'),
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "bracketed minus": CLEAN.replace("-20.25", "(20.25)"),
    "fortran": CLEAN.replace("1022.5", "1.0225D+03"),
    "units in cells": "time,flow,temp\n0 s,1.5,-20.25°C\n2 s,2.5,21°C\n4 s,3.5,1022.5°C\n6 s,4.5,23°C\n",
    "a break in a name": 'time,"flow\n[t/h]",temp\n' + BODY,
    "newest first": "time,flow,temp\n" + "\n".join(BODY.split()[::-1]),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_it_gives_the_numbers_of_the_clean_file(content):
    log = read(content)
    assert log.data().model_dump() == {"time": [0, 2, 4, 6], "run": ["1"] * 4, "values": VALUES}
    assert log.summary.sample_time == 2


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("header", ["time,Füllung [m³/h],temp (°C)", "time,Füllung,temp\ns,m³/h,°C"])
def test_units_come_from_the_names_or_from_their_own_row(header, encoding):
    columns = read(f"{header}\n{BODY}".encode(encoding)).summary.columns
    assert [(column.name, column.unit) for column in columns] == [("Füllung", "m³/h"), ("temp", "°C")]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("time,x[1],CO(GT)", ["x[1]", "CO(GT)"]),
        ("time,T (K),T (degC)", ["T (K)", "T (degC)"]),
        ("time,PV,PV", ["PV", "PV #2"]),
        (",TIC1,TIC2\ntime,PV,PV", ["TIC1 PV", "TIC2 PV"]),
        ("time,FI1,TI2\nDescription,Feed flow,Outlet", ["FI1", "TI2"]),
        ("time,101,102", ["101", "102"]),
        ("Run 5,Bench A,Monday\nt,V,A", ["V", "A"]),
        ("time,^a.*$,*", ["^a.*$_", "*_"]),
    ],
)
def test_names_stay_distinct_and_whole(header, names):
    log = read(f"{header}\n{BODY}")
    stored = Log.from_parquet(log.to_parquet().values(), log.summary)
    assert stored.data().values == dict(zip(names, VALUES.values(), strict=True))


def test_names_with_spaces_above_aligned_columns():
    log = read("Time (s)   Heater 1   Temp 1\n0   1   2\n1   Bad Input   4\n")
    assert log.data().values == {"Heater 1": [1, None], "Temp 1": [2, 4]}


def test_a_logger_with_four_header_rows():
    log = read(
        '"TOA5","Mast","CR6","77","OS9","CPU:a","12","Fast"\n"TIMESTAMP","RECORD","Wind"\n"TS","RN","m/s"\n'
        '"","","Avg"\n"2022-02-01 00:00:00",0,3.5\n"2022-02-01 00:10:00",1,"NAN"\n'
    )
    assert log.data().values == {"RECORD": [0, 1], "Wind": [3.5, None]}
    assert log.summary.columns[1].unit == "m/s"


def test_a_sample_time_in_the_preamble_is_used():
    log = read(
        "Channels\t2\t\t\nDelta_X\t2,5E-1\t2,5E-1\t\nX_Value\tF\tA\tComment\n\t1,5\t2\n\t2,5\t3\n\t3,5\t4\n"
    )
    assert log.data().time == [0, 0.25, 0.5]
    assert log.data().values == {
        "X_Value": [None] * 3,
        "F": [1.5, 2.5, 3.5],
        "A": [2, 3, 4],
        "Comment": [None] * 3,
    }


def test_without_a_header_the_first_row_is_data():
    assert read(BODY).data().values == {"column_2": VALUES["flow"], "column_3": VALUES["temp"]}
    counted = read("  1.5e0  7\n  0.5e0  8\n  2.5e0  6\n")
    assert counted.data().values == {"column_1": [1.5, 0.5, 2.5], "column_2": [7, 8, 6]}
    assert counted.summary.sample_time is None
    assert "samples are counted" in notes(counted)


@pytest.mark.parametrize("content", ["Heater 1\n1.5\n2\n0.5\n", "Heater 1\n1,5\n2\n0,5\n"])
def test_a_single_column(content):
    assert read(content).data().values == {"Heater 1": [1.5, 2, 0.5]}


def test_state_words_are_missing_and_counted():
    cells = ["Bad Input", "1", "I/O Timeout", "Bad Input", "#N/A", "1e30", "NaN", "", "Off", "Shutdown", "7"]
    log = read("time,u,y\n" + "".join(f"{i},{i % 3},{cell}\n" for i, cell in enumerate(cells)))
    assert log.data().values["y"] == [None, 1, *[None] * 8, 7]
    y = log.summary.columns[1]
    assert (y.missing, y.min, y.max) == (9, 1, 7)
    assert y.states == {"Bad Input": 2} | dict.fromkeys(
        ["I/O Timeout", "#N/A", "1e30", "NaN", "Off", "Shutdown"], 1
    )


@pytest.mark.parametrize("row", ["Bad Input,Bad Input", "-,-", "Scan Lost,Scan Lost", "NaN,NaN"])
def test_a_row_of_states_is_still_a_sample(row):
    assert read(f"u,y\n1,2\n{row}\n3,4\n5,6\n").data().values["u"] == [1, None, 3, 5]


def test_switches_are_numbers_and_other_words_are_text():
    log = read(
        'time,pump,ok,mode,lab\n0,On,TRUE,Off,wait\n1,off,false,2" line,wait\n2,ON,,Auto,4\n3,Bad,true,On,5\n'
    )
    assert log.data().values == {
        "pump": [1, 0, 1, None],
        "ok": [1, 0, None, 1],
        "mode": ["Off", '2" line', "Auto", "On"],
        "lab": [None, None, 4, 5],
    }


def test_a_quality_column_fails_its_tag():
    log = read("time,TI1,TI1 Quality\n0,5,Good\n1,0,Bad\n2,6,Good\n")
    assert log.data().values["TI1"] == [5, None, 6]


def test_a_sentinel_is_named_and_an_option_marks_it():
    content = "time,u,y\n" + "".join(f"{i},{i % 2},{-200 if i % 9 == 4 else 7 + i}\n" for i in range(30))
    assert "'y' is -200 in 3 row(s)" in notes(read(content))
    assert read(content).data().values["y"][4] == -200
    marked = read(content, missing_values=["-200", "U=0"]).summary.columns
    assert [column.states for column in marked] == [{"0": 15}, {"-200": 3}]


def test_a_lost_decimal_mark_is_named():
    ph = [f"{10 + i / 1000:.3f}" for i in range(30)]
    ph[7] = "100.07"
    assert "leaps by a power of ten, first to 100.07 in row 8" in notes(read("ph\n" + "\n".join(ph)))


@pytest.mark.parametrize(
    ("content", "message", "options", "flow"),
    [
        (
            CLEAN.replace("2,2.5,21", "2,21"),
            "Line 3 has fewer cells",
            {"skip_damaged": True},
            [1.5, 3.5, 4.5],
        ),
        (CLEAN.replace("2.5,21", "2,5,21"), "Line 3 has more cells", {"skip_damaged": True}, [1.5, 3.5, 4.5]),
        (
            CLEAN.replace("3.5", "3.5.1"),
            "Line 4, column 'flow'",
            {"skip_damaged": True},
            [1.5, 2.5, None, 4.5],
        ),
        (CLEAN.replace("\n4,", "\nsoon,"), "Line 4, column 'time'", {"skip_damaged": True}, [1.5, 2.5, 4.5]),
        (
            'time,flow\n0,987\n1,"1,234"\n',
            "Line 3, column 'flow'.*`decimal=point`",
            {"decimal": "point"},
            [987, 1234],
        ),
        ('time,flow\n0,987\n1,"1,234"\n', "thousands", {"decimal": "comma"}, [987, 1.234]),
        ("time,flow,temp, in\n" + BODY, "Line 1 has 4 names", {"header_line": 1}, VALUES["flow"]),
    ],
)
def test_what_is_in_doubt_is_refused_until_an_option_settles_it(content, message, options, flow):
    with pytest.raises(InputError, match=message):
        read(content)
    assert read(content, **options).data().values["flow"] == flow


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("time,flow\n", "no rows"),
        (CLEAN.replace("\n0,", "\nNaN,"), "Line 2, column 'time'"),
        (CLEAN.replace("\n0,", "\nabout 0,"), "Line 2, column 'time'"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "gzip file is damaged"),
        ("time,flow,temp\n0,1,5,20,5\n1,2,5,21,5\n2,3,5,22,5\n", "3 names, but the rows have 5 cells"),
        (CLEAN.replace("2.5", '"2.5', 1), "Line 3 opens a quote"),
        ("".join(f"{k}\ta\t{k}\tb\n" for k in ("Name", "Type", "Port", "Unit")) + "0\t1\t0\t2\n", "TwinCAT"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(content, message):
    with pytest.raises(InputError, match=f"log1.csv: .*{message}"):
        read(content)


def test_every_guess_about_the_layout_can_be_overridden():
    content = "a;b;c\nx;y;z\nu1;u2;u3\n9;9;9\n1;2;3\n2;3;4\n"
    log = read(content, separator="semicolon", header_line=1, unit_line=3, data_line=5, text_columns=["C"])
    assert log.data().values == {"a": [1, 2], "b": [2, 3], "c": ["3", "4"]}
    assert log.summary.columns[1].unit == "u2"
    assert "Расход" in read(f"time,Расход,temp\n{BODY}".encode("cp1251"), encoding="cp1251").frame.columns


def workbook(*sheets):
    file = BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for cells in sheets:
            sheet = book.add_worksheet()
            for (row, column), value in cells.items():
                sheet.write(row, column, value)
    return file.getvalue()


def grid(rows):
    return {(i + 2, j + 1): cell for i, row in enumerate(rows) for j, cell in enumerate(row)}


def test_a_workbook_keeps_every_digit():
    start = datetime(2024, 2, 1)
    values = [1.2345678912345e-9, "Bad Input", 1 / 3]
    rows = [[start + timedelta(seconds=10 * i), value, i == 1] for i, value in enumerate(values)]
    log = read(workbook({(0, 0): "Read me"}, grid([["when", "y", "on"], *rows])))
    assert log.data().time == [0, 10, 20]
    assert log.data().values == {"y": [values[0], None, pytest.approx(1 / 3, rel=1e-15)], "on": [0, 1, 0]}
    assert log.summary.runs[0].start == "2024-02-01T00:00:00"
    assert "separator" not in notes(log)


def test_a_workbook_with_date_and_time_in_two_columns():
    rows = [[datetime(2024, 2, 1), time(8, minute), minute] for minute in range(3)]
    log = read(workbook(grid([["Date", "Time", "y"], *rows])))
    assert (log.data().time, log.summary.runs[0].start) == ([0, 60, 120], "2024-02-01T08:00:00")


def test_limits_hold_after_decompression(monkeypatch):
    with pytest.raises(LimitError, match="columns"):
        read(workbook({(0, 0): 1, (1_000_000, 16_000): 2}))
    with pytest.raises(LimitError, match="2,000 columns"):
        read("1," * 3000 + "1\n")
    monkeypatch.setattr(limits, "MAX_ROWS", 50)
    with pytest.raises(LimitError, match="50 rows"):
        read("u,y\n" + "1,2\n" * 60)
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(LimitError, match="1,000 bytes unpacked"):
        read(gzip.compress(b"1,2\n" * 10_000))


def test_a_download_stays_text_in_a_spreadsheet_and_reads_back():
    columns = {"=cmd()": [1.5, None], "-a": [1e-300, 2.0], "'+b": [3.0, 4.0], 'c,"d"': [5.0, 6.0]}
    content = write_csv(
        {name: [float("nan") if x is None else x for x in values] for name, values in columns.items()}
    )
    assert content.startswith(b"""'=cmd(),'-a,''+b,"c,""d""\"\n""")
    assert read(content).data().values == columns
    assert write_csv({"run": ["@a", "b"], "y": [-1, 2]}) == b"run,y\n'@a,-1\nb,2\n"


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", ["Расход", "Температура"]),
        ("cp1252", ["Débit", "Größe"]),
        ("utf-8", ["Δp", "温度"]),
        ("utf-8", ["MZ1", "y"]),
    ],
)
def test_names_keep_their_letters(encoding, names):
    rows = "".join(f"{i};{i % 7},5;-{i % 3}\n" for i in range(500))
    log = read(f"time;{';'.join(names)}\n{rows}".encode(encoding))
    assert log.frame.columns == names
    assert ("`encoding`" in notes(log)) == (encoding != "utf-8")


@pytest.mark.parametrize("options", [{}, {"header_line": 1}])
@pytest.mark.parametrize(
    "content",
    [
        '"time","flow"\n"1",0,40\n"2",60,45\n"3",120,50\n',
        '"time" "flow"\n"7" 0 40\n"8" 60 45\n"11" 120 50\n',
        "time\tflow\n1\t2024-03-18 08:00\t40\n2\t2024-03-18 08:01\t45\n3\t2024-03-18 08:02\t50\n",
        "flow;time\n1;40;0\n2;45;60\n3;50;120\n",
    ],
)
def test_row_labels_without_a_name_move_no_other_name(content, options):
    data = read(content, **options).data()
    assert (data.time, data.values["flow"]) == ([0, 60, 120], [40, 45, 50])


@pytest.mark.parametrize(
    ("title", "separator"),
    [("\tRig run (a,b)", "  "), ("Data of the rig taken on a Monday in May", " "), ("Rig,May", ",")],
)
def test_a_title_above_bare_numbers(title, separator):
    rows = np.c_[1 + np.arange(8) / 7, np.arange(40).reshape(8, 5) % 7 + 0.5].round(4)
    log = read(title + "\n" + "".join(separator.join(map(str, row)) + "\n" for row in rows))
    np.testing.assert_array_equal(log.frame.to_numpy(), rows)
    assert "`time_column=column_1`" in notes(log)


@pytest.mark.parametrize(
    ("header", "units"),
    [
        ("Energy Wh (C),Temp (C),Motor (A)", {"Energy Wh (C)": None, "Temp": "C", "Motor": "A"}),
        ("U (A),U (B),U (C)", {"U (A)": None, "U (B)": None, "U (C)": None}),
    ],
)
def test_a_phase_is_no_unit(header, units):
    assert {column.name: column.unit for column in read(f"{header}\n1,2,3\n2,1,0\n").summary.columns} == units


@pytest.mark.parametrize(
    ("cells", "missing"),
    [
        ([3.1, 2.5e24, 4, -7.7e27, 6.4, 4.3e12, 0, 5], 3),
        ([0, 0, 2e12, 3e12, 0, 1e12], 0),
        ([10.0**power for power in range(0, 20, 2)], 0),
    ],
)
def test_garbage_of_any_huge_size_is_missing(cells, missing):
    assert read("y\n" + "".join(f"{cell}\n" for cell in cells)).summary.columns[0].missing == missing


def test_several_sentinels_in_one_column_are_all_left_out():
    y = np.arange(300) % 17 + 20.0
    y[50:80], y[100:130], y[200:230] = -9999, -999, 32767
    log = log_of(u=np.arange(300) % 5, y=y)
    assert sorted(log.summary.columns[1].sentinels) == [-9999, -999, 32767]
    assert prepared(log).usage.measurements == {"y": 210}


def test_lab_values_beyond_a_limit_do_not_vanish():
    content = "time;lab;dew\n0;<0,1;-20\n1;0,4;< -40\n2;>5;<4\n3;<0,1;-31\n"
    log = read(content)
    assert log.data().values == {"lab": [0.05, 0.4, 5, 0.05], "dew": [-20, -40, 4, -31]}
    assert "'lab' says <0,1 (2), >5 (1)" in notes(log)
    assert read(content, missing_values=["lab=<0,1"]).data().values["lab"] == [None, 0.4, 5, None]


@pytest.mark.parametrize(("cut", "last"), [(0, 59.25), (1, 59.25), (2, None), (4, None), (5, None)])
def test_a_last_number_that_is_cut_short_is_left_out(cut, last):
    content = "time,u,y\n" + "".join(f"{i},1,{30.25 + i}\n" for i in range(30))
    log = read(content[: len(content) - cut])
    assert (log.data().values["y"][-2:], "cut short" in notes(log)) == ([58.25, last], last is None)
