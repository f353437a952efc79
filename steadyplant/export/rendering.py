"""Source code from the package's templates."""

from collections.abc import Callable, Iterable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_NUMBERS_IN_A_LINE = 4


def render(template: str, filters: dict[str, Callable[..., str]], **fields: Any) -> str:
    """Nothing is escaped by itself: users' text must go through one of the language's filters."""
    templates = Environment(
        loader=PackageLoader("steadyplant.export"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= filters
    return templates.get_template(template).render(fields)


def listed(numbers: Iterable[str], indent: str = "") -> str:
    """What goes between the brackets of an initialiser."""
    words = list(numbers)
    lines = [", ".join(words[i : i + _NUMBERS_IN_A_LINE]) for i in range(0, len(words), _NUMBERS_IN_A_LINE)]
    return (
        lines[0] if len(lines) == 1 else ",".join(f"\n{indent}    {line}" for line in lines) + f"\n{indent}"
    )
