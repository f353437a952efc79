"""Writes reference.md from the docstrings of the public names: `python docs/make_reference.py`."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel

import steadyplant
from steadyplant import client
from steadyplant.analysis.gains import GainsRequest
from steadyplant.control.spec import ControllerSpec, StepRequest
from steadyplant.control.trial import Scenario
from steadyplant.estimation.schemas import PredictionRequest
from steadyplant.identification import ModelSpec
from steadyplant.identification.spec import Settings
from steadyplant.logs import ReadOptions
from steadyplant.planning import PlantTestSpec, RoughPlant
from steadyplant.results.exports import Exports
from steadyplant.results.quality import Certificate
from steadyplant.results.result import Result
from steadyplant.results.upkeep import Change
from steadyplant.verification import MismatchSpec, ReachableSetSpec, RobustnessSpec

PAGE = Path(__file__).with_name("reference.md")

OPENING = """# Python reference

```python
import steadyplant as sp

model = sp.load("tank.safetensors")
print(model.gains(step={"qa": 0.1}).to_frame())
```

Examples use this `model` and the logs of the [README](../README.md#on-a-log). Bad input raises `InputError`,
with its cause. This page is made from the docstrings by `python docs/make_reference.py`.
"""

KEYWORDS: dict[str, type[BaseModel]] = {
    "`fit` and `train_further`": ModelSpec,
    "`training={...}`": Settings,
    "`read={...}`": ReadOptions,
    "`gains`": GainsRequest,
    "`predict`": PredictionRequest,
    '`verify("reachable_set")`': ReachableSetSpec,
    '`verify("robustness")`': RobustnessSpec,
    '`verify("mismatch")`': MismatchSpec,
    "`controller`": ControllerSpec,
    "`step`": StepRequest,
    "`trial`": Scenario,
    "`plan_test`": PlantTestSpec,
    "`plan_test` with no model, besides those": RoughPlant,
}


def public() -> dict[str, Any]:
    """The functions and classes that the page describes with their members."""
    flat = {name: getattr(steadyplant, name) for name in steadyplant.__all__}
    return flat | {f"client.{name}": getattr(client, name) for name in ("connect", "Client", "Model")}


def members(kind: type) -> dict[str, Any]:
    """The documented methods and properties that the class itself defines, and a model's exports."""
    defined = vars(kind) | (vars(Exports) if issubclass(kind, Exports) else {})
    own = {name: getattr(member, "fget", member) for name, member in defined.items() if name[0] != "_"}
    return {
        name: member
        for name, member in own.items()
        if inspect.isfunction(member) and member.__doc__ and not name.startswith("model_")
    }


def attributes(kind: type) -> dict[str, str]:
    """The docstrings that follow annotated names in the class's body."""
    body = ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0].body
    return {
        ast.unparse(first.target): inspect.cleandoc(second.value.value)
        for first, second in pairwise(body)
        if isinstance(first, ast.AnnAssign) and isinstance(second, ast.Expr)
    }


def prose(thing: Any) -> str:
    return re.sub(r"(?ms)^>>> .*?(?=\n\n|\Z)", r"```pycon\n\g<0>\n```", inspect.getdoc(thing) or "")


def call(name: str, function: Any) -> str:
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    return f"{name}{inspect.Signature([p.replace(annotation=p.empty) for p in given])}"


def entries(name: str, thing: Any) -> Iterator[str]:
    if not inspect.isclass(thing):
        yield from (f"## `{name}`", f"`{call(name, thing)}`", prose(thing))
        return
    yield from (f"## `{name}`", prose(thing))
    found = members(thing)
    values = {
        key: prose(member) for key, member in found.items() if isinstance(getattr(thing, key), property)
    }
    if rows := attributes(thing) | values:
        yield table(["Attribute", "Meaning"], [[f"`{key}`", text] for key, text in rows.items()])
    for key, member in found.items():
        if key not in values:
            yield from (f"### `{name}.{key}`", f"`{call(key, member)}`", prose(member))


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [
        " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) for row in (header, *rows)
    ]
    return "\n".join([f"| {lines[0]} |", "|---" * len(header) + "|", *(f"| {line} |" for line in lines[1:])])


def keywords(schema: type[BaseModel]) -> str:
    def default(field: Any) -> str:
        if field.is_required():
            return "needed"
        return f"`{field.default!r}`" if isinstance(field.default, str | int | float) else ""

    fields = schema.model_fields.items()
    rows = [
        [f"`{name}`", default(field), field.description or ""] for name, field in fields if name != "kind"
    ]
    return table(["Keyword", "Default", "Meaning"], rows)


def results() -> str:
    classes = [thing for thing in public().values() if inspect.isclass(thing)]
    functions = [
        *filter(inspect.isfunction, public().values()),
        *(f for c in classes for f in members(c).values()),
    ]
    returned = [inspect.signature(function).return_annotation for function in functions]
    kinds = [
        Certificate,
        Change,
        *(k for r in returned for k in get_args(r) or [r]),
    ]
    rows = [
        [
            f"`{kind.__name__}`",
            prose(kind),
            ", ".join(f"`{name}`" for name in kind.model_fields),
            ", ".join(f"`{name}()`" for name in dir(kind) if name.startswith(("plot", "to_"))),
        ]
        for kind in dict.fromkeys(kinds)
        if inspect.isclass(kind) and issubclass(kind, Result)
    ]
    return table(["Result", "What it is", "Fields", "Methods"], rows)


def page() -> str:
    parts = [OPENING.strip()]
    for name, thing in public().items():
        parts += entries(name, thing)
    parts += ["## Results", prose(Result), results(), "## Keywords"]
    for title, schema in KEYWORDS.items():
        parts += [f"### Of {title}", keywords(schema)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
