"""One step as a function block in IEC 61131-3 Structured Text, for a PLC.

It keeps to the second edition of the standard: no pointers, no arrays of variable length, and of the
standard functions only EXP and ABS.
"""

import re
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from steadyplant.engine.graph import Kind
from steadyplant.errors import InputError
from steadyplant.export.nameplate import Nameplate
from steadyplant.export.names import DEFAULT_NAME, identifier
from steadyplant.export.rendering import listed, render
from steadyplant.export.step import Assignment, Slice, Step
from steadyplant.models.core import ModelCore

_LONGEST_PIN = 24
# The standard has no tanh. Each exponent is kept from overflowing, which would stop some PLCs.
_CLIPPED = "z := {a}; IF z > 40.0 THEN z := 40.0; END_IF; IF z < -40.0 THEN z := -40.0; END_IF; "
_STATEMENTS = {
    Kind.ADD: "{y} := {a} + {b};",
    Kind.SUBTRACT: "{y} := {a} - {b};",
    Kind.MULTIPLY: "{y} := {a} * {b};",
    Kind.DIVIDE: "{y} := {a} / {b};",
    Kind.MAXIMUM: "{y} := {a}; IF {a} < {b} THEN {y} := {b}; END_IF;",
    Kind.SIGMOID: _CLIPPED + "{y} := 1.0 / (1.0 + EXP(-z));",
    Kind.TANH: _CLIPPED + "{y} := 1.0 - 2.0 / (1.0 + EXP(2.0 * z));",
    Kind.EXP: "{y} := EXP({a});",
}


def to_structured_text(
    model: ModelCore, start: Mapping[str, float] | None = None, name: str = DEFAULT_NAME
) -> str:
    """The block is called FB_ and then `name`. Its pins have names like u1_qa and y2_level."""
    if "__" in f"{identifier(name)}_":
        raise InputError(
            f"Structured Text allows no name like {name!r}. Put each underscore between letters or digits."
        )
    step, nameplate = Step(model.simulator), Nameplate.of(model, start)
    return render(
        "step.st.jinja",
        {"real": _real, "numbers": _numbers, "text": _text},
        name=name,
        nameplate=nameplate,
        step=step,
        inputs=_pins("u", nameplate.inputs),
        outputs=_pins("y", nameplate.outputs),
        statements=[line for assignment in step.assignments for line in _statements(assignment, step)],
    )


def _pins(letter: str, signals: list[str]) -> dict[str, str]:
    """Each signal's identifier. Its number keeps it apart from the others and from every reserved word."""
    words = (re.findall(r"[A-Za-z0-9]+", f"{letter}{i + 1} {signal}") for i, signal in enumerate(signals))
    return dict(zip(signals, ("_".join(parts)[:_LONGEST_PIN].rstrip("_") for parts in words), strict=True))


def _statements(assignment: Assignment, step: Step) -> Iterator[str]:
    def element(part: Slice, index: str = "i") -> str:
        return f"{part.vector}[{part.start} + {index}]" if part.start else f"{part.vector}[{index}]"

    def loop(size: int, body: str, index: str = "i") -> str:
        return f"FOR {index} := 0 TO {size - 1} DO {body} END_FOR;"

    target, operands, size = assignment.name, assignment.operands, step.sizes[assignment.name]
    if assignment.gathers:
        yield loop(size, f"j := {element(operands[1])}; {target}[i] := {element(operands[0], 'j')};")
    elif assignment.kind is None:
        for start, part in assignment.placed():
            yield loop(part.size, f"{element(Slice(target, start, part.size))} := {element(part)};")
    elif assignment.kind is Kind.AFFINE:
        x, matrix, bias = operands
        terms = loop(x.size, f"z := z + {matrix.vector}[{x.size} * i + j] * {element(x, 'j')};", "j")
        yield loop(size, f"z := {element(bias)}; {terms} {target}[i] := z;")
    else:
        places = dict(zip("ab", map(element, operands), strict=False))
        yield loop(size, _STATEMENTS[assignment.kind].format(y=f"{target}[i]", **places))


def _real(number: float) -> str:
    """With the digits that give back the float64 exactly, and always a decimal point."""
    digits, e, exponent = repr(float(number)).upper().partition("E")
    return f"{digits if '.' in digits else f'{digits}.0'}{e}{exponent}"


def _numbers(array: ArrayLike) -> str:
    numbers = np.ravel(array)
    return f"[{listed(map(str if numbers.dtype.kind == 'i' else _real, numbers.tolist()), '    ')}]"


def _text(text: str) -> str:
    """For a comment. What could end it, or start a pragma or another comment, becomes $ and its UTF-8."""
    plain = range(ord(" "), ord("~") + 1)
    escaped = "".join(chr(b) if b in plain and chr(b) not in "$*{}" else f"${b:02X}" for b in text.encode())
    return escaped.replace("//", "/$2F")
