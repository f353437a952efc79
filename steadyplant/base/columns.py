"""Names for the columns that a table has beside the user's signals."""

from collections.abc import Iterable

from steadyplant.base.names import plain


def unused_name(name: str, signals: Iterable[str]) -> str:
    """The name, with as many underscores after it as set it apart from every signal, whatever their case."""
    taken = set(map(plain, signals))
    while plain(name) in taken:
        name += "_"
    return name
