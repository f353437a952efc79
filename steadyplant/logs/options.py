"""What a user can say about a file: one override for every guess of the reader."""

from typing import Annotated, Literal
from zoneinfo import available_timezones

from pydantic import AfterValidator, Field

from steadyplant.base.names import find_name, match_names, plain
from steadyplant.base.schema import Schema

NONE = "none"
"""In place of a column's name: the file has no such column."""

SampleTime = Annotated[float, Field(ge=1e-12, le=1e12)]


def _zone(name: str) -> str:
    """`Rome` is `Europe/Rome`."""
    zones = sorted(available_timezones())
    cities = [zone for zone in zones if plain(zone).endswith("/" + plain(name).replace(" ", "_"))]
    return (
        cities[0]
        if len(cities) == 1 and not find_name(name, zones)
        else match_names([name], zones, "zone")[0]
    )


Zone = Annotated[str, AfterValidator(_zone)]


class ReadOptions(Schema):
    """Everything is optional. What is not given is found from the file and reported in the notes."""

    sample_time: SampleTime | None = Field(None, description="Seconds between rows, if no stamps say it.")
    time_column: str | None = Field(None, description="The column with the time, or `none` to count rows.")
    time_unit: Literal["ns", "us", "ms", "s", "min", "h", "d"] | None = Field(
        None, description="The unit of a numeric time, or of the last part of a time like `12:30`."
    )
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(None, description="How to read `01/02/03`.")
    timezone: Zone | None = Field(None, description="The zone of stamps without an offset: `Europe/Rome`.")
    run_column: str | None = Field(None, description="The column that tells runs apart, or `none`.")
    repeated: Literal["first", "last"] | None = Field(
        None, description="Which value of a repeated stamp counts."
    )
    backward_time: Literal["cut", "sort"] | None = Field(
        None, description="Where time steps back: start a new run, or sort the rows."
    )

    sheet: str | None = Field(None, description="The sheet of a workbook, or an array of a MATLAB file.")
    encoding: Literal["utf_8", "utf_16", "utf_16_le", "cp1250", "cp1251", "cp1252", "cp932", "gbk"] | None = (
        Field(None, description="The encoding of the text.")
    )
    separator: Literal["comma", "semicolon", "tab", "pipe", "space"] | None = Field(
        None, description="What stands between cells."
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark. The other mark then groups thousands."
    )
    header_line: int | None = Field(None, ge=0, le=10_000, description="The line with the names; 0 for none.")
    unit_line: int | None = Field(None, ge=0, le=10_000, description="The line with the units; 0 for none.")
    data_line: int | None = Field(None, ge=1, le=10_000, description="The first line of data.")
    skip_damaged: bool = Field(False, description="Leave out broken lines and numbers instead of refusing.")

    layout: Literal["wide", "long", "pairs"] | None = Field(
        None, description="A column per tag; a row per tag and instant; or a time column before each tag."
    )
    tag_column: str | None = Field(None, description="Long layout: the column that names the tag.")
    value_column: str | None = Field(None, description="Long layout: the column with the values.")
    quality_column: str | None = Field(
        None, description="Long layout: the column with the quality, or `none`."
    )
    good_quality: list[str] = Field([], max_length=100, description="The quality codes of good values.")

    text_columns: list[str] = Field([], max_length=2_000, description="Columns to keep as text.")
    number_columns: list[str] = Field(
        [], max_length=2_000, description="Columns whose words are all missing."
    )
    missing_values: list[str] = Field(
        [],
        max_length=100,
        description="Values that mean no measurement: `-9999`, or `NAME=0` for one column.",
    )
    stuck: Literal["keep", "missing"] = Field("keep", description="What becomes of a stuck sensor's values.")
