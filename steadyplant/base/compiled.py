"""numba's `njit`, with a cache on disk that is never stale and never needed.

numba's own cache notices only a change to the file that defines a kernel, though the machine code also holds
what the kernel inlines from other files. And it refuses to work where it cannot write. Here each compiled
kernel is one file, named by a hash of all that went into it, so versions and installations share a folder.
"""

import contextlib
import hashlib
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.misc.appdirs import user_cache_dir


def compiled(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Use as `@compiled` or `@compiled(**options)`, with the options of `numba.njit` other than `cache`.

    The kernel releases the GIL, and division by zero gives inf or NaN as in NumPy. Import what it uses from
    other modules by name, so that the cache sees it.
    """
    if function is None:
        return partial(compiled, **options)
    options = {"nogil": True, "error_model": "numpy"} | options
    kernel = numba.njit(**options)(function)
    if isinstance(kernel, Dispatcher) and Path(function.__globals__.get("__file__", "")).is_file():
        kernel._cache = _Cache(function, options)  # type: ignore[attr-defined]
    return kernel


def _folders() -> list[Path]:
    """Where kernels are looked for. They are saved in the first of these that can be written."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR)]
    return [Path(user_cache_dir("steadyplant", appauthor=False)), Path(__file__).parent / "__pycache__"]


def _ingredients(namespace: dict[str, Any], seen: set[str]) -> Iterator[bytes]:
    """A module's source, its constants, and the same of each module from which it has compiled code."""
    seen.add(namespace["__name__"])
    yield Path(namespace["__file__"]).read_bytes()
    for name, value in list(namespace.items()):
        if isinstance(value, Dispatcher | _Intrinsic) and value.__module__ not in seen:
            yield from _ingredients(vars(sys.modules[value.__module__]), seen)
        elif isinstance(value, type):
            yield repr(getattr(value, "_fields", "")).encode()
        elif _is_constant(value) and not name.startswith("__"):
            yield repr(value.tolist() if isinstance(value, np.ndarray) else value).encode()


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, int | float | str | np.number | np.ndarray)


class _Cache(caching.NullCache):
    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._name = function.__name__.strip("<>")
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        settings = numba.__version__, sys.version, options, numba.config.OPT, numba.config.BOUNDSCHECK
        # Taken now, since an upgrade may replace the files before the kernel is first called.
        self._hash = hashlib.sha256(repr((function.__code__.co_firstlineno, settings)).encode())
        for ingredient in (serialize.dumps(closure), *_ingredients(function.__globals__, set())):
            self._hash.update(ingredient)

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        key = self._hash.copy()
        key.update(repr((str(signature), codegen.magic_tuple())).encode())
        return [folder / f"{self._name}-{key.hexdigest()[:32]}.nbc" for folder in _folders()]

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for path in self._paths(signature, context.codegen()):
            with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
                return compiler.CompileResult._rebuild(context, *pickle.loads(path.read_bytes()))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:
            return
        for path in self._paths(signature, result.codegen):
            with contextlib.suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                # Another process may be reading or writing the same kernel.
                draft = path.with_name(uuid.uuid4().hex)
                draft.write_bytes(serialize.dumps(result._reduce()))
                draft.replace(path)
                return
