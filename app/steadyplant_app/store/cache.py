"""Things from the store that a process keeps in memory, and yet never serves once they are gone.

What a process has read, it trusts for a tenth of a second; whoever deletes or revokes waits that long before
reporting success. So a busy route rarely asks the store, and processes need no channel between them.
"""

import time
from collections import OrderedDict
from collections.abc import Callable
from threading import Lock
from typing import Generic, TypeVar

from anyio import to_thread

T = TypeVar("T")

TRUST_SECONDS = 0.1


def outlast_caches() -> None:
    time.sleep(TRUST_SECONDS)


class Cache(Generic[T]):
    """The last few values used, by id. Both functions raise if there is no such thing.

    `confirm` is a cheap check that a value still stands; without it, a value is loaded anew each time.
    """

    def __init__(
        self, load: Callable[[str], T], confirm: Callable[[str], object] | None = None, size: int = 64
    ) -> None:
        self._load, self._confirm, self._size = load, confirm, size
        self._entries: OrderedDict[str, tuple[float, T]] = OrderedDict()
        self._lock = Lock()

    def get(self, id: str) -> T:
        """For code that runs in a thread."""
        asked = time.monotonic()
        entry = self._entries.get(id)
        if entry and asked < entry[0]:
            return entry[1]
        if entry and self._confirm:
            self._confirm(id)
            value = entry[1]
        else:
            value = self._load(id)
        with self._lock:
            self._entries[id] = asked + TRUST_SECONDS, value
            self._entries.move_to_end(id)
            if len(self._entries) > self._size:
                self._entries.popitem(last=False)
        return value

    async def aget(self, id: str) -> T:
        """For code on the event loop, which it leaves only to ask the store."""
        entry = self._entries.get(id)
        if entry and time.monotonic() < entry[0]:
            return entry[1]
        return await to_thread.run_sync(self.get, id)
