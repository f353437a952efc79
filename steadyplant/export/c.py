"""One step as a C99 file that needs nothing but <math.h>."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import ArrayLike

from steadyplant.engine.graph import Kind
from steadyplant.errors import InputError
from steadyplant.export.plate import Plate
from steadyplant.export.step import INPUT, STATE, Assignment, Slice, Step
from steadyplant.models.core import ModelCore

DEFAULT_NAME = "plant"

_NUMBERS_IN_A_LINE = 4
_EXPRESSIONS = {
    Kind.ADD: "{} + {}",
    Kind.SUBTRACT: "{} - {}",
    Kind.MULTIPLY: "{} * {}",
    Kind.DIVIDE: "{} / {}",
    # Unlike fmax, this passes on a NaN in the signal, so that a limit does not hide a failed sensor.
    Kind.MAXIMUM: "{0} < {1} ? {1} : {0}",
    Kind.SIGMOID: "0.5 + 0.5 * tanh(0.5 * {})",
    Kind.TANH: "tanh({})",
    Kind.EXP: "exp({})",
}


def to_c(model: ModelCore, start: Mapping[str, float] | None = None, name: str = DEFAULT_NAME) -> str:
    """Every identifier starts with `name`, so that several models can share a program."""
    return source(Step(model.simulator), Plate.of(model, start), identifier(name), private=False)


def identifier(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", name):
        raise InputError(
            f"The name {name[:60]!r} cannot start identifiers in C. "
            "Use up to 40 ASCII letters, digits and underscores, beginning with a letter."
        )
    return name


def source(step: Step, plate: Plate, name: str, private: bool) -> str:
    """If `private`, nothing has external linkage: the file is for another to include."""
    templates = Environment(
        loader=PackageLoader("steadyplant.export"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"numbers": _numbers, "text": _text}
    vectors = {vector: size for vector, size in step.sizes.items() if vector not in (INPUT, STATE)}
    return templates.get_template("step.c.jinja").render(
        name=name,
        NAME=name.upper(),
        private=private,
        plate=plate,
        step=step,
        stack_bytes=8 * sum(vectors.values()),
        has_affine=any(assignment.kind is Kind.AFFINE for assignment in step.assignments),
        statements=[line for assignment in step.assignments for line in _statements(assignment, step, name)],
    )


def _statements(assignment: Assignment, step: Step, prefix: str) -> Iterator[str]:
    def vector(part: Slice) -> str:
        return f"{prefix}_{part.vector}" if part.vector in step.constants else part.vector

    def pointer(part: Slice) -> str:
        return f"{vector(part)} + {part.start}" if part.start else vector(part)

    def element(part: Slice) -> str:
        return f"{vector(part)}[{part.start} + i]" if part.start else f"{vector(part)}[i]"

    target, operands, size = assignment.name, assignment.operands, step.sizes[assignment.name]
    yield f"double {target}[{size}];"
    if assignment.kind is None:
        start = 0
        for part in operands:
            yield f"{prefix}_copy({pointer(Slice(target, start, part.size))}, {pointer(part)}, {part.size});"
            start += part.size
    elif assignment.kind is Kind.AFFINE:
        x, matrix, bias = map(pointer, operands)
        yield f"{prefix}_affine({target}, {matrix}, {x}, {bias}, {size}, {operands[0].size});"
    else:
        expression = _EXPRESSIONS[assignment.kind].format(*map(element, operands))
        yield f"for (long i = 0; i < {size}; i++) {target}[i] = {expression};"


def _numbers(array: ArrayLike) -> str:
    """An initialiser, with the digits that give back each float64 exactly."""
    words = list(map(repr, np.asarray(array, dtype=float).ravel().tolist()))
    lines = [", ".join(words[i : i + _NUMBERS_IN_A_LINE]) for i in range(0, len(words), _NUMBERS_IN_A_LINE)]
    return f"{{{lines[0]}}}" if len(lines) == 1 else "{\n    " + ",\n    ".join(lines) + "\n}"


def _text(text: str | None) -> str:
    """A string literal of UTF-8. A question mark could start a trigraph, and a star end a comment."""
    plain = range(ord(" "), ord("~") + 1)
    letters = (
        chr(b) if b in plain and chr(b) not in '"\\?*' else f"\\{b:03o}" for b in (text or "").encode()
    )
    return f'"{"".join(letters)}"'
