"""The methods of a model that hand it to other tools. Each loads its tool only when it is called."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING

from steadyplant.base.files import written
from steadyplant.base.keywords import levels_of
from steadyplant.export.c import DEFAULT_NAME, to_c
from steadyplant.export.fmu import to_fmu
from steadyplant.export.python_control import to_control
from steadyplant.export.structured_text import to_structured_text
from steadyplant.models.core import ModelCore

if TYPE_CHECKING:
    from control import StateSpace
    from torch.nn import Module

Destination = str | PathLike[str]
Levels = Mapping[str, float] | None


class Exports(ModelCore):
    def to_torch(self) -> "Module":
        """A PyTorch module that simulates the model, differentiable in its inputs and weights.

        `outputs, state = module(u)` takes batch x time x inputs, in float64 and the plant's units. It starts
        at rest under the first input, unless it is given a state. `from_torch` takes trained weights back.
        It needs the extra `torch`.
        """
        from steadyplant.export.torch import to_torch

        return to_torch(self)

    def to_control(self, inputs: Levels = None) -> "StateSpace":
        """The python-control system of deviations from rest under these `inputs`, by default the usual ones.

        It needs the extra `control`.

        >>> model.to_control({"qa": 1.6}).input_labels
        ['qa', 'qb']
        """
        return to_control(self, levels_of(inputs))

    def to_c(self, path: Destination | None = None, start: Levels = None, name: str = DEFAULT_NAME) -> str:
        """One step as C99 source with no dependencies, written to `path` if that is given.

        It starts at rest under the inputs `start`, and every identifier in it begins with `name`.

        >>> "tank_step" in model.to_c(start={"qa": 1.6}, name="tank")
        True
        """
        return written(path, to_c(self, levels_of(start), name))

    def to_structured_text(
        self, path: Destination | None = None, start: Levels = None, name: str = DEFAULT_NAME
    ) -> str:
        """One step as a function block of IEC 61131-3, for a PLC. The arguments are those of `to_c`."""
        return written(path, to_structured_text(self, levels_of(start), name))

    def to_onnx(self, path: Destination | None = None, start: Levels = None) -> bytes:
        """One step as an ONNX graph, state in and state out. The arguments are those of `to_c`."""
        from steadyplant.export.onnx import to_onnx

        return written(path, to_onnx(self, levels_of(start)))

    def to_fmu(
        self,
        path: Destination | None = None,
        start: Levels = None,
        name: str = DEFAULT_NAME,
        version: int = 3,
        binaries: bool | None = None,
    ) -> bytes:
        """A co-simulation FMU, for FMI `version` 2 or 3. The first arguments are those of `to_c`.

        By default it has `binaries` if the extra `fmu` is installed.
        """
        return written(path, to_fmu(self, levels_of(start), name, version, binaries))
