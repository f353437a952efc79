"""Resources, tasks and commands are found by where they lie, so adding one edits no shared file."""

from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from types import ModuleType


def modules_of(package: str) -> list[ModuleType]:
    """Import every module that lies directly in a package."""
    found = iter_modules(import_module(package).__path__, f"{package}.")
    return [import_module(module.name) for module in found]


def resource_modules(name: str) -> list[ModuleType]:
    """Import the module of that name from every resource that has one."""
    found = iter_modules(import_module(__package__).__path__, f"{__package__}.")
    packages = [module.name for module in found if module.ispkg]
    return [import_module(f"{package}.{name}") for package in packages if find_spec(f"{package}.{name}")]
