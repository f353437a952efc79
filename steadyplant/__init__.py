"""Recurrent models of plants, with stability certificates that anyone can re-check."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Loaded on first use, so that `import steadyplant`, the client and the commands do not wait for the compiler.
_HOMES = {
    "fit": "fitting",
    "load": "model",
    "from_torch": "model",
    "plan_test": "fitting",
    "Model": "model",
    "Controller": "results.control",
    "SteadyplantError": "errors",
    "InputError": "errors",
    "LimitError": "errors",
    "TrainingError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'steadyplant' has no attribute {name!r}")
    return getattr(import_module(f"steadyplant.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
