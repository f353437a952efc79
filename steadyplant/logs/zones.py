"""What zone names such as CET and CEST mean, according to the time zone database."""

from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

_GERMAN = {"MEZ": "CET", "MESZ": "CEST"}


def meanings(names: list[str], year: int, zone: str | None) -> list[dict[str, int]]:
    """The seconds east of UTC that the names stand for, in each zone that uses them all. CST has several."""
    for keys in [zone] if zone else [], sorted(available_timezones()):
        found = [
            {name: offsets[_GERMAN.get(name, name)] for name in names}
            for offsets in (_offsets(key, year) for key in keys)
            if all(_GERMAN.get(name, name) in offsets for name in names)
        ]
        if found:
            return found
    return []


@lru_cache(maxsize=2000)
def _offsets(key: str, year: int) -> dict[str | None, int]:
    dates = (datetime(year, month, 15, tzinfo=ZoneInfo(key)) for month in (1, 7))
    return {
        date.tzname(): int(offset.total_seconds())
        for date in dates
        if (offset := date.utcoffset()) is not None
    }
