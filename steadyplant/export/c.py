"""One step as a C99 file that needs nothing but <math.h>."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from steadyplant.engine.graph import Kind
from steadyplant.export.nameplate import Nameplate
from steadyplant.export.names import DEFAULT_NAME, identifier
from steadyplant.export.rendering import listed, render
from steadyplant.export.step import INPUT, STATE, Assignment, Slice, Step
from steadyplant.models.core import ModelCore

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
    return source(Step(model.simulator), Nameplate.of(model, start), identifier(name), private=False)


def source(step: Step, nameplate: Nameplate, name: str, private: bool) -> str:
    """If `private`, nothing has external linkage: the file is for another to include."""
    vectors = {vector: size for vector, size in step.sizes.items() if vector not in (INPUT, STATE)}
    return render(
        "step.c.jinja",
        {"numbers": _numbers, "text": _text},
        name=name,
        NAME=name.upper(),
        private=private,
        nameplate=nameplate,
        step=step,
        vectors=vectors,
        has_affine=any(assignment.kind is Kind.AFFINE for assignment in step.assignments),
        statements=[line for assignment in step.assignments for line in _statements(assignment, step, name)],
    )


def _statements(assignment: Assignment, step: Step, prefix: str) -> Iterator[str]:
    def vector(part: Slice) -> str:
        if part.vector in step.constants:
            return f"{prefix}_{part.vector}"
        return part.vector if part.vector in (INPUT, STATE) else f"w->{part.vector}"

    def pointer(part: Slice) -> str:
        return f"{vector(part)} + {part.start}" if part.start else vector(part)

    def element(part: Slice, index: str = "i") -> str:
        return f"{vector(part)}[{part.start} + {index}]" if part.start else f"{vector(part)}[{index}]"

    target, operands, size = assignment.name, assignment.operands, step.sizes[assignment.name]
    each = f"for (long i = 0; i < {size}; i++) w->{target}[i] ="
    if assignment.gathers:
        yield f"{each} {element(operands[0], element(operands[1]))};"
    elif assignment.kind is None:
        for start, part in assignment.placed():
            yield f"{prefix}_copy({pointer(Slice(target, start, part.size))}, {pointer(part)}, {part.size});"
    elif assignment.kind is Kind.AFFINE:
        x, matrix, bias = map(pointer, operands)
        yield f"{prefix}_affine(w->{target}, {matrix}, {x}, {bias}, {size}, {operands[0].size});"
    else:
        yield f"{each} {_EXPRESSIONS[assignment.kind].format(*map(element, operands))};"


def _numbers(array: ArrayLike) -> str:
    """An initialiser, with the digits that give back each float64 exactly."""
    return f"{{{listed(map(repr, np.ravel(array).tolist()))}}}"


def _text(text: str | None) -> str:
    """A string literal of UTF-8. A question mark could start a trigraph, and a star end a comment."""
    plain = range(ord(" "), ord("~") + 1)
    letters = (
        chr(b) if b in plain and chr(b) not in '"\\?*' else f"\\{b:03o}" for b in (text or "").encode()
    )
    return f'"{"".join(letters)}"'
