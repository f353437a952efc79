"""Whatever option a refusal offers, reading with it succeeds."""

import pytest

from steadyplant.errors import InputError
from tests.logs.files import followed, read

ROWS = "time,u\n0,1\n1,2\n2,4\n"
QUALITY = "tag,time,value,status\nu,0,1,0\nu,1,2,2\n"
AUTUMN = ["01:30", "02:00", "02:00", "02:30", "02:30", "03:00"]

REFUSALS = [
    (ROWS.encode("utf_16_le"), {}, {"encoding": "utf_16_le"}),
    ("remark\n" * 400 + ROWS, {}, {"data_line": "402"}),
    (ROWS, {"separator": "tab"}, {"separator": "comma"}),
    (ROWS, {"header_line": 1, "unit_line": 3, "data_line": 2}, {"unit_line": None}),
    ("time,u,y, in\n0,1,2\n1,2,3\n", {}, {"header_line": "1"}),
    ("a,b,c\n0,1,5,20,5\n1,2,5,21,5\n", {}, {"header_line": "0"}),
    (ROWS + "3,1,5\n4,1\n", {}, {"skip_damaged": "true"}),
    (ROWS + "3,1.5.1\n", {}, {"skip_damaged": "true"}),
    ('time,u\n0,987\n1,"1,234"\n', {}, {"decimal": "comma"}),
    ("day,u\n01/02/2024,1\n02/02/2024,2\n", {}, {"date_order": "mdy"}),
    ("day,u\n13/02/2024,1\n14/02/2024,2\n", {"date_order": "mdy"}, {"date_order": "dmy"}),
    ("time,u\n0,1\nsoon,2\n2,4\n", {}, {"skip_damaged": "true"}),
    ("time,u\n2024-03-31 01:30,1\n2024-03-31 02:30,2\n", {"timezone": "Rome"}, {"timezone": None}),
    (
        "time,u\n" + "".join(f"2023-10-29 {t},{i}\n" for i, t in enumerate(AUTUMN)),
        {},
        {"timezone": "Europe/Berlin"},
    ),
    ("time,u\n" + "".join(f"{i * 7 % 30},{i}\n" for i in range(1, 31)), {}, {"backward_time": "sort"}),
    ("time,tank,u\n0,1,5\n0,2,6\n1,1,7\n1,2,8\n", {}, {"run_column": "tank"}),
    (QUALITY, {}, {"good_quality": "0"}),
    (QUALITY, {"good_quality": ["9"]}, {"good_quality": "0"}),
    ("time,a,b,c\n0,u,1,7\n0,y,2,8\n", {"layout": "long"}, {"tag_column": "a", "value_column": "b"}),
    ("u,y\n1,2\n0,4\n", {"layout": "pairs"}, {"layout": None}),
    ("A Time,A,B Time,B\n10:00:00,1,10:00:01,5\n10:00:01,2,10:00:03,6\n", {}, {"layout": "pairs"}),
    ("time [s],u\n0,1\n1,2\n2,4\n", {"sample_time": 5}, {"sample_time": None}),
    ("time\n0\n1\n2\n", {}, {"time_column": "none"}),
    ((ROWS, "u\n1\n0\n"), {}, {"sample_time": "1.0"}),
    (
        "day,u\n01/02/2024,1\n01/02/2024,3\n02/02/2024,2\n03/02/2024,2\n",
        {},
        {"date_order": "dmy", "repeated": "first"},
    ),
]


@pytest.mark.parametrize(
    ("content", "options", "expected"), REFUSALS, ids=[str(case[2]) for case in REFUSALS]
)
def test_each_refusal_offers_what_works(content, options, expected):
    contents = content if isinstance(content, tuple) else [content]
    with pytest.raises(InputError) as refusal:
        read(*contents, **options)
    assert expected in followed(refusal.value, contents, options)


def test_no_option_is_offered_where_none_helps():
    with pytest.raises(InputError, match=r"3 names, but the rows have 5 cells\. Put names"):
        read('a,b,c\n0,1,5,20,5\n1,2,5,21,5\n2,"2,5,21,5\n3,2,5,21,5\n')
