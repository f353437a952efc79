"""Packages that only some exports need."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from steadyplant.errors import InputError


def required(package: str, extra: str) -> Any:
    if find_spec(package) is None:
        raise InputError(f"This export needs the package {package}: pip install 'steadyplant[{extra}]'.")
    return import_module(package)
