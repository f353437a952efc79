"""How columns of time and their units are named."""

import re

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}

_SPELLINGS = {
    "ns": "ns|nanosec(ond)?s?",
    "us": "[uµμ]s|[uµμ]sec|micros|microsec(ond)?s?",
    "ms": "ms|msecs?|millis|millisec(ond)?s?",
    "s": "s|secs?|seconds?|sek(unden)?",
    "min": "mins?|minutes?|minuten",
    "h": "h|hrs?|hours?|std|stunden",
    "d": "d|days?|tage",
}
_TIME = re.compile(
    r"((elapsed|relative|rel|sim|simulation|unix|epoch|utc|local|log) ?)?"
    r"(time ?(stamp|string)?|date ?(time)?|zeit(stempel)?|datum|temps|tempo|tiempo|fecha|tijd|tid|x value)"
    r"( (utc|local|elapsed))?|elapsed|epoch"
)


def time_unit(text: str) -> str | None:
    """The key of `SECONDS` that the text spells."""
    return next((unit for unit, pattern in _SPELLINGS.items() if re.fullmatch(pattern, text.lower())), None)


def parts(name: str) -> tuple[str, str | None]:
    """`TimeMs`, `time_ms` or `Time in ms #2` -> (`time`, `ms`)."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r" #\d+$", "", name))
    words = [word for word in re.findall(r"[^\W_]+", spaced.lower()) if word != "in"]
    unit = time_unit(words[-1]) if words and (len(words) > 1 or len(words[0]) > 1) else None
    return " ".join(words[:-1] if unit else words), unit


def is_time_name(name: str) -> bool:
    """Whether the name can only mean the time of the row."""
    return _TIME.fullmatch(parts(name)[0]) is not None


def may_be_time_name(name: str) -> bool:
    """`T` may be a temperature, and `run time` or `hours` a counter."""
    stem, unit = parts(name)
    return stem in ("t", "ts") or "time" in stem.split() or (not stem and unit is not None)
