"""Matching the names in a request to the names of columns and signals."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from unicodedata import normalize

from steadyplant.errors import InputError

_LISTED = 12

_SYMBOL = (
    r"(?:[nuµμmcdhkMG]?(?:m|g|s|l|L|A|V|W|Wh|VA|J|N|Nm|Pa|Hz|S|bar|mol|Ω)|K|C|F|t|h|d|1|[°º]\s?[CFK]?|%|‰"
    r"|(?i:deg(?:rees?)?[ _.]?[CFK]?|celsius|kelvin|bar[ag]?|psi[ag]?|atm|mmHg|mmH2O"
    r"|rpm|rad|pp[mb]|pct|percent|lbs?|ft|gal|gpm|[lk]p[mh]|tph"
    r"|m?sec(?:ond)?s?|min(?:ute)?s?|hrs?|hours?|days?|volts?|amps?|watts?|ohms?"
    r"|s?cfm|bbl|btu|kcal|ntu|wt ?%|vol ?%|%RH)|pH)(?:\^?-?[1-4]|[²³])?"
)
_UNIT = re.compile(rf"{_SYMBOL}(?:[/*·. ]{_SYMBOL}){{0,3}}|-")
_BRACKETED = re.compile(r"(.*?)\s*(?:\[([^\[\]]*)\]|[(\uff08]([^()]*)[)\uff09])")


def plain(name: str) -> str:
    """The name without case and stray spaces."""
    return " ".join(normalize("NFC", name).casefold().split())


def is_unit(text: str) -> bool:
    """Whether the text is a common engineering unit, such as `m3/h`, `deg C` or `-`."""
    return _UNIT.fullmatch(text) is not None


def same_unit(one: str, other: str) -> bool:
    """Whether two units differ only in spelling, as `°C`, `deg C` and `C` do."""
    spelt = {
        re.sub(r"(?i)[\s^°º]|deg(rees?)?(?=.*[CFK])", "", normalize("NFKC", unit.replace("º", "°")))
        for unit in (one, other)
    }
    return len({unit.replace("L", "l") for unit in spelt}) == 1


def split_unit(name: str) -> tuple[str, str | None]:
    """`Flow [t/h]` -> (`Flow`, `t/h`). The brackets of `x[2]` and `CO(GT)` are part of the name."""
    found = _BRACKETED.fullmatch(name) if len(name) < 200 else None
    if found and found[1]:
        square = found[2] is not None
        unit = (found[2] if square else found[3]).strip()
        if not unit.isdigit() and (square or is_unit(unit)):
            return found[1], unit
    return name, None


def find_name(name: str, known: Sequence[str]) -> list[str]:
    """The known names that could be meant: as spelt, else but for case and spaces, else but for a unit."""
    if name in known:
        return [name]
    for spelling in plain(name), plain(split_unit(name.strip())[0]):
        if found := [other for other in known if plain(other) == spelling]:
            return found
    return []


def match_names(asked: Sequence[str], known: Sequence[str], what: str) -> list[str]:
    """The known name meant by each asked one. `what` names the kind in errors: "column", "input"."""
    return [_match(name, known, what) for name in asked]


def _match(name: str, known: Sequence[str], what: str) -> str:
    found = find_name(name, known)
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"The {what} {name!r} could be any of {listing(found)}. Spell it exactly.")
    spellings = {plain(other): other for other in known}
    nearest = get_close_matches(plain(name)[:200], spellings, n=1, cutoff=0.5)
    hint = f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
    raise InputError(f"There is no {what} {name!r}.{hint} Choose from: {listing(known) or 'none'}.")


def listing(names: Sequence[str]) -> str:
    """The first few names, quoted, for a message."""
    rest = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(map(repr, names[:_LISTED])) + rest
