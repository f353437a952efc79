"""A form's controls, made from the schema of the request that it sends, so that it has every option.

A control's path is its place in the request. `static/forms.js` reads its text by its kind.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel

from steadyplant.plots.wording import number
from steadyplant_app.pages.labels import HINTS, SIGNALS_OF, option_label, value_label

Node = dict[str, Any]
"""Of a JSON schema."""
Chosen = tuple[tuple[str, ...], str]
"""The path of a choice, and the value that it must have."""
Kind = Literal["text", "number", "range", "series", "lines", "numbers", "choice", "flag", "member", "json"]


@dataclass(frozen=True)
class Control:
    path: tuple[str, ...]
    kind: Kind
    label: str
    value: Any = None
    default: Any = None
    """What applies if it is left empty."""
    hint: str = ""
    choices: Mapping[Any, str] = field(default_factory=dict)
    required: bool = False
    only_if: Chosen | None = None

    @property
    def text(self) -> str:
        """The value, as it would be typed."""
        if self.value is None:
            return ""
        if self.kind in ("lines", "numbers"):
            return "\n".join(map(typed, self.value))
        return json.dumps(self.value) if self.kind == "json" else typed(self.value)


@dataclass(frozen=True)
class Table:
    """A row for each signal, and a column for each option. A cell is None where the option does not apply."""

    noun: str
    headings: list[Control]
    rows: dict[str, list[Control | None]]
    only_if: Chosen | None = None


class Form:
    """`values` are filled in. `signals` has lists of names, under keys such as "inputs" and "outputs"."""

    def __init__(
        self,
        request: type[BaseModel],
        values: Mapping[str, Any] | None = None,
        units: Mapping[str, str | None] | None = None,
        **signals: Sequence[str],
    ) -> None:
        self.schema, self.values = _schema(request), dict(values or {})
        self.units, self.signals = units or {}, signals
        self._placed: set[tuple[str, ...]] = set()

    def field(self, option: str, **changes: Any) -> Control:
        """The control of an option such as `training.seed`."""
        path = self._place(option)
        return replace(self._control(path, self._node(path)), **changes)

    def table(self, noun: str, *options: str, **columns: Node) -> Table:
        """`columns` changes an option's controls. Its `default` is by signal, and `only` lists signals."""
        names = self.signals.get(f"{noun.lower()}s", [])
        changes = [dict(columns.get(option.split(".")[-1], {})) for option in options]
        by_signal = [(change.pop("default", {}), change.pop("only", names)) for change in changes]
        headings = [self.field(option, **change) for option, change in zip(options, changes, strict=True)]
        used = [(heading, *rest) for heading, rest in zip(headings, by_signal, strict=True) if rest[1]]
        rows = {
            name: [
                self._cell(heading, name, defaults.get(name)) if name in only else None
                for heading, defaults, only in used
            ]
            for name in names
        }
        return Table(noun, [heading for heading, _, _ in used], rows)

    def matrix(self, option: str, **changes: Any) -> Table:
        """Of an option with a value for each output and input."""
        path, inputs = self._place(option), self.signals["inputs"]
        node = self._resolved(self._node(path)["additionalProperties"]["additionalProperties"])

        def cell(y: str, u: str) -> Control:
            return replace(self._control((*path, y, u), node), label=f"Effect of {u} on {y}", **changes)

        headings = [Control(path, "text", f"Effect of {name}") for name in inputs]
        return Table("Output", headings, {y: [cell(y, u) for u in inputs] for y in self.signals["outputs"]})

    def omit(self, *options: str) -> str:
        """Keep these out of `others`."""
        for option in options:
            self._place(option)
        return ""

    def others(self) -> list[Control]:
        """The options that have no place yet, but for those with a value for each signal."""
        return [control for control in self._unplaced((), self.schema) if control.path[-1] not in SIGNALS_OF]

    def other_tables(self) -> list[Table]:
        groups: dict[tuple, list[str]] = defaultdict(list)
        for control in self._unplaced((), self.schema):
            if side := SIGNALS_OF.get(control.path[-1]):
                groups[side, control.only_if].append(".".join(control.path))
        return [
            replace(self.table(side[:-1].capitalize(), *options), only_if=only_if)
            for (side, only_if), options in groups.items()
        ]

    def value(self, *path: str) -> Any:
        found: Any = self.values
        for key in path:
            found = found.get(key) if isinstance(found, dict) else None
        return found

    def suggest(self, settings: Sequence[str]) -> "Form":
        """Fill in settings as messages write them: `option=value`, or `option=` to clear one."""
        for option, _, text in (setting.partition("=") for setting in settings if "=" in setting):
            if option in self.schema["properties"]:
                self.values[option] = self._read((option,), text) if text else None
        return self

    def _read(self, path: tuple[str, ...], text: str) -> Any:
        """The value that a message means. A list gains it."""
        control = self._control(path, self._node(path))
        if control.kind == "lines":
            return list(dict.fromkeys([*(control.value or []), text]))
        if control.choices:
            return next((choice for choice in control.choices if str(choice).lower() == text), None)
        return text if control.kind in ("text", "number") else control.value

    def _place(self, option: str) -> tuple[str, ...]:
        path = tuple(option.split("."))
        self._placed.add(path)
        return path

    def _unplaced(self, path: tuple[str, ...], node: Node) -> Iterator[Control]:
        if path in self._placed:
            return
        if "discriminator" in node:
            tag = (*path, node["discriminator"]["propertyName"])
            if tag not in self._placed:
                yield self._control(tag, self._node(tag))
            for name, variant in self._variants(node).items():
                for control in self._unplaced(path, variant):
                    if control.path != tag:
                        value = control.value if self.value(*tag) == name else None
                        yield replace(control, only_if=(tag, name), value=value)
        elif "properties" in node:
            for key, child in node["properties"].items():
                yield from self._unplaced((*path, key), self._resolved(child))
        elif "const" not in node:
            yield self._control(path, node)

    def _variants(self, node: Node) -> dict[str, Node]:
        return {name: self._resolved({"$ref": ref}) for name, ref in node["discriminator"]["mapping"].items()}

    def _node(self, path: tuple[str, ...]) -> Node:
        node = self.schema
        for key in path:
            if "discriminator" not in node:
                node = self._resolved(node["properties"][key])
            elif key == node["discriminator"]["propertyName"]:
                node = {"enum": list(self._variants(node)), "default": node.get("default", {}).get(key)}
            else:
                owners = (v["properties"] for v in self._variants(node).values() if key in v["properties"])
                node = self._resolved(next(owners)[key])
        return node

    def _resolved(self, node: Node) -> Node:
        """Without references. Of several types the first, which is the usual one, stands for all."""
        outer = {key: value for key, value in node.items() if key not in ("$ref", "anyOf")}
        if "$ref" in node:
            return self._resolved(self.schema["$defs"][node["$ref"].rpartition("/")[2]]) | outer
        if "anyOf" not in node:
            return node
        first, *others = (self._resolved(one) for one in node["anyOf"] if one.get("type") != "null")
        series = first.get("type") == "number" and any(one.get("type") == "array" for one in others)
        # An option may take one value, or one for each signal.
        each = {key: value for one in others for key, value in one.items() if key == "additionalProperties"}
        return first | each | outer | ({"type": "series"} if series else {})

    def _control(self, path: tuple[str, ...], node: Node) -> Control:
        choices = node.get("enum") or ([True, False] if node.get("type") == "boolean" else [])
        kind, default, value = self._kind(node), node.get("default"), self.value(*path)
        return Control(
            path,
            kind,
            option_label(*path),
            value=None if value in (default, [], {}) else value,
            default=None if default in ([], {}) else default,
            hint=HINTS.get(path[-1], str(node.get("description", ""))),
            choices={choice: value_label(choice) for choice in choices},
            required=len(path) == 1 and path[0] in self.schema.get("required", []),
        )

    def _kind(self, node: Node) -> Kind:
        kind = node.get("type", "")
        if kind == "boolean" and node.get("default") is False:
            return "flag"
        if kind == "boolean" or "enum" in node:
            return "choice"
        if kind == "array":
            kind = "range" if "prefixItems" in node else f"{self._resolved(node['items']).get('type')}s"
        return _KINDS.get(kind, "json")

    def _cell(self, heading: Control, signal: str, default: Any) -> Control:
        node, label = self._node(heading.path), f"{heading.label} of {signal}"
        if node["type"] == "array":
            return Control((*heading.path, signal), "member", label, signal in (heading.value or []))
        cell = self._control((*heading.path, signal), self._resolved(node["additionalProperties"]))
        return replace(cell, label=label, default=default, hint="")


_KINDS: dict[str, Kind] = {
    "string": "text",
    "number": "number",
    "integer": "number",
    "series": "series",
    "range": "range",
    "strings": "lines",
    "numbers": "numbers",
    "integers": "numbers",
}


@cache
def _schema(request: type[BaseModel]) -> Node:
    return request.model_json_schema()


def typed(value: Any) -> str:
    """A number, a zone such as `1 to 2`, or a series such as `0; 0.5 at 40`."""
    if isinstance(value, dict):
        return f"{typed(value.get('low'))} to {typed(value.get('high'))}".strip()
    if isinstance(value, list):
        changes = (f"{typed(now)} at {k}" for k, now in enumerate(value) if k and now != value[k - 1])
        return "; ".join([typed(value[0]), *changes])
    return "" if value is None else repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def hinted(value: Any, rounding: str = "nearest") -> str:
    """A default, short and as it could be typed. The ends of a range round inwards, so they are accepted."""
    if isinstance(value, float):
        return number(value, 4, rounding).replace(",", "").replace("\N{MINUS SIGN}", "-")
    return typed(value)
