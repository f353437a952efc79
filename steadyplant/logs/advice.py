"""Refusals that an option may settle. An option is offered only after the files were read with it."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from steadyplant.errors import InputError
from steadyplant.logs.options import ReadOptions

_OFFERS = 4
_TRIALS = 40
_SECONDS = 10
"""No further reading is begun after this long."""


class Remedy(NamedTuple):
    options: Mapping[str, Any]
    """None takes an option away."""
    when: str
    """Completes "Read it with these options ...". Of remedies that say the same, one is offered."""


class UnsettledError(InputError):
    """Its text is the cause alone. `mend` is what helps if no option does."""

    def __init__(self, cause: str, mend: str, remedies: Iterable[Remedy]) -> None:
        super().__init__(cause)
        self.mend, self.remedies = mend, list(remedies)


def advise(error: UnsettledError, options: ReadOptions, read: Callable[[ReadOptions], object]) -> str:
    """The whole message. A remedy that leads to another refusal is tried again with that one's remedies."""
    given = options.model_dump(exclude_defaults=True)
    waiting = deque((remedy.when, remedy) for remedy in error.remedies)
    offers: dict[str, Remedy] = {}
    single = {remedy.when for remedy in error.remedies}
    tried, deadline = [given], time.monotonic() + _SECONDS
    while waiting and len(offers) < _OFFERS and len(tried) <= _TRIALS and time.monotonic() < deadline:
        first, remedy = waiting.popleft()
        changed = {name: value for name, value in (given | dict(remedy.options)).items() if value is not None}
        # Two steps are advised only where one will not do.
        if changed in tried or remedy.when in offers or (remedy.when != first and offers.keys() & single):
            continue
        tried.append(changed)
        try:
            read(ReadOptions.model_validate(changed))
            offers[remedy.when] = remedy
        except UnsettledError as further:
            waiting += [
                (first, Remedy({**remedy.options, **more.options}, f"{remedy.when}, and {more.when}"))
                for more in further.remedies
                if remedy.when == first and not more.options.keys() & remedy.options.keys()
            ]
        except ValueError:
            continue
    if not offers:
        return f"{error} {error.mend}"
    clauses = [f"with {_spelt(remedy.options, given)} {when}" for when, remedy in offers.items()]
    return f"{error} Read it {'; or '.join(clauses)}."


def _spelt(options: Mapping[str, Any], given: Mapping[str, Any]) -> str:
    words = []
    for name, value in options.items():
        if value is not None:
            text = "true" if value is True else value[0] if isinstance(value, list) else value
            words.append(f"`{name}={text}`")
        elif name in given:
            words.append(f"no `{name}`")
    return " and ".join(words)
