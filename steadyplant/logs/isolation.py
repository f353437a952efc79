"""Compiled readers can crash on a damaged file. In a process of their own they take no service with them."""

import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

# Not multiprocessing, which would run the caller's script again on Windows and macOS.
_CHILD = """
import pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
function, arguments, keywords = pickle.load(sys.stdin.buffer)
try:
    outcome = function(*arguments, **keywords)
except Exception as error:
    outcome = error
pickle.dump(outcome, sys.stdout.buffer)
"""


def isolated(function: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    """The function's result or error. A crash is a `ChildProcessError`."""
    call = pickle.dumps(sys.path) + pickle.dumps((function, arguments, keywords))
    child = subprocess.run([sys.executable, "-P", "-c", _CHILD], input=call, capture_output=True)
    if child.returncode:
        raise ChildProcessError(child.stderr.decode(errors="replace")[-500:])
    outcome = pickle.loads(child.stdout)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
