"""Numbers, times and names as figures, tables and pages write them."""

from datetime import UTC, datetime
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from math import log10
from typing import Any

from pydantic import BaseModel

NOTHING = "\N{EN DASH}"
_SPACE = "\N{NO-BREAK SPACE}"
_TIME_UNITS = {"d": 86_400.0, "h": 3600.0, "min": 60.0, "s": 1.0, "ms": 1e-3, "\N{MICRO SIGN}s": 1e-6}
_ROUNDING = {"nearest": ROUND_HALF_EVEN, "up": ROUND_CEILING, "down": ROUND_FLOOR}
_INITIALS = {"gru", "lstm", "nnarx", "esn", "ssm", "ren"}


def number(value: float | None, digits: int = 4, rounding: str = "nearest") -> str:
    """To so many significant digits. A bound is rounded `up` or `down`, so that it stays true as printed."""
    if value is None:
        return NOTHING
    exact = Decimal(repr(float(value)))
    whole = exact.adjusted() + 1 if abs(value) < 1e7 else 0
    rounded = Context(max(digits, whole), _ROUNDING[rounding]).normalize(exact) if value else Decimal(0)
    text = f"{rounded:,f}" if value == 0 or 1e-4 <= abs(value) < 1e7 else f"{rounded:e}".replace("e+", "e")
    return text.replace("-", "\N{MINUS SIGN}")


def signed(value: float | None) -> str:
    return ("+" if value is not None and value > 0 else "") + number(value, 3)


def span(ends: tuple[float | None, float | None] | None, rounding: str = "nearest") -> str:
    """A range, with digits enough to tell its ends apart. `inward` suits a premise and `outward` a claim."""
    low, high = ends or (None, None)
    ways = {"nearest": ("nearest", "nearest"), "inward": ("up", "down"), "outward": ("down", "up")}[rounding]
    if low is None:
        return NOTHING if high is None else f"at most {number(high, 6, ways[1])}"
    if high is None:
        return f"at least {number(low, 6, ways[0])}"
    if low == high:
        return number(low, 12)
    digits = 4 + max(int(log10(max(abs(low), abs(high))) - log10(high - low)), 0)
    return f"{number(low, digits, ways[0])} to {number(high, digits, ways[1])}"


def rate(value: float) -> str:
    """A rate of convergence, rounded up, with three digits of its distance from 1."""
    return number(value, 2 - Decimal(1 - value).adjusted(), "up")


def percent(value: float | None) -> str:
    """With more decimals near 100, where FITs that differ would otherwise read the same."""
    if value is None:
        return NOTHING
    text = number(value, 3) if value < -999 else f"{value:.{2 if 99 < value < 100 else 1}f}"
    return f"{text}{_SPACE}%".replace("-", "\N{MINUS SIGN}")


def counted(value: int, noun: str = "") -> str:
    return f"{value:,}{_SPACE}{noun}{'' if value == 1 else 's'}" if noun else f"{value:,}"


def time_unit(seconds: float) -> tuple[str, float]:
    """The largest unit that suits this time, and its size in seconds."""
    fitting = ((unit, size) for unit, size in _TIME_UNITS.items() if seconds >= size * (2 if size > 1 else 1))
    return next(fitting, ("s", 1.0))


def duration(seconds: float | None, rounding: str = "nearest") -> str:
    if seconds is None:
        return NOTHING
    unit, size = time_unit(seconds)
    return f"{number(seconds / size, 3, rounding)}{_SPACE}{unit}"


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def names(items: list[str] | None, most: int = 4) -> str:
    items = items or []
    return (
        ", ".join(items)
        if len(items) <= most
        else f"{', '.join(items[: most - 1])} and {len(items) - most + 1} more"
    )


def words(identifier: str) -> str:
    """`reachable_set` as `Reachable set`, and `gru` as `GRU`."""
    text = identifier.replace("_", " ")
    return text.upper() if text in _INITIALS else text[:1].upper() + text[1:]


def sizes(architecture: BaseModel) -> str:
    """The fields of an architecture that differ from its family's defaults."""
    return settings(architecture.model_dump(exclude={"family"}, exclude_defaults=True))


def settings(fields: dict[str, Any]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {_setting(value)}" for name, value in fields.items())


def _setting(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, float):
        return number(value, 3)
    if isinstance(value, dict):
        return counted(len(value), "part")
    if isinstance(value, list | tuple):
        plain = all(isinstance(item, int | float | str) for item in value)
        joint = " to " if isinstance(value, tuple) else "+"
        return joint.join(map(_setting, value)) if plain else str(len(value))
    return str(value).replace("_", " ")


FILTERS = (number, signed, span, rate, percent, counted, duration, moment, names, words, sizes, settings)
