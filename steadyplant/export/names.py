"""Users' names, where another tool's rules apply."""

import re
from collections.abc import Iterable

from steadyplant.errors import InputError

DEFAULT_NAME = "plant"


def identifier(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", name):
        raise InputError(
            f"The name {name[:60]!r} cannot start an identifier. "
            "Use up to 40 ASCII letters, digits and underscores, beginning with a letter."
        )
    return name


def distinct(names: Iterable[str]) -> list[str]:
    """A name that an earlier one has taken gets underscores."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken or not name:
            name += "_"
        taken[name] = None
    return list(taken)
