"""Runs a function block of Structured Text: parsed by a public grammar, and translated into Python."""

import math
import re

import tree_sitter
import tree_sitter_iec61131_3_st

_PARSER = tree_sitter.Parser(tree_sitter.Language(tree_sitter_iec61131_3_st.language()))
_WORDS = {"AND": "and", "OR": "or", "NOT": "not", "TRUE": "True", "FALSE": "False"}
_ZEROS = {"LREAL": 0.0, "DINT": 0, "BOOL": False}


class Array(dict):
    """Refuses an index out of bounds, which a list would not if it is negative."""

    def __setitem__(self, index, value):
        assert type(index) is int and type(value) is type(self[index])
        super().__setitem__(index, value)


class FunctionBlock:
    def __init__(self, code):
        root = _PARSER.parse(code.encode("ascii")).root_node
        assert not root.has_error
        [block] = [node for node in root.named_children if not node.is_extra]
        self.name = _field(block, "name")
        self.variables = {}
        for section in (node for node in block.named_children if node.type.startswith("var_")):
            for declaration in (node for node in section.named_children if not node.is_extra):
                self._declare(declaration)
        lines = [line for node in block.children_by_field_name("body") for line in self._statement(node)]
        self._code = compile("\n".join(lines), "block", "exec")

    def __call__(self, **inputs):
        assert inputs.keys() <= self.variables.keys()
        self.variables |= inputs
        exec(self._code, {"EXP": math.exp, "ABS": abs}, self.variables)
        return self.variables

    def _declare(self, node):
        name, kind = _field(node, "names"), _field(node, "type")
        assert re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", name)
        assert name.lower() not in map(str.lower, self.variables)
        zero = _ZEROS[kind.split()[-1]]
        values = [eval(_python(n)) for n in node.children_by_field_name("initial_value") if n.is_named]
        assert all(type(value) is type(zero) for value in values)
        if bounds := re.fullmatch(r"ARRAY \[0\.\.(\d+)\] OF \w+", kind):
            size = int(bounds[1]) + 1
            self.variables[name] = Array(zip(range(size), values or [zero] * size, strict=True))
        else:
            [self.variables[name]] = values or [zero]

    def _statement(self, node):
        def inside(field):
            return [f" {line}" for n in node.children_by_field_name(field) for line in self._statement(n)]

        if node.type == "assignment_statement":
            assert _field(node, "left").partition("[")[0] in self.variables
            return [f"{_field(node, 'left')} = {_field(node, 'right')}"]
        if node.type == "if_statement":
            return [f"if {_field(node, 'condition')}:", *inside("consequence")]
        if node.type == "for_statement":
            index, first, last = (_field(node, field) for field in ("control", "start", "end"))
            return [f"for {index} in range({first}, {last} + 1):", *inside("body")]
        assert node.type in ("empty_statement", ";") or node.is_extra, node.type
        return []


def _field(node, name):
    return _python(node.child_by_field_name(name))


def _python(node):
    """The expressions that the export uses read the same in both languages, but for a few words."""
    text = node.text.decode()
    assert not re.search(r"(?<![\w.])\d+E", text), "A real needs a decimal point."
    return re.sub(r"\w+", lambda word: _WORDS.get(word[0], word[0]), text)


def run_structured_text(code, inputs):
    """(steps, ny) from the block's own initial state."""
    block = FunctionBlock(code)
    u, y = ([name for name in block.variables if re.match(rf"{letter}\d", name)] for letter in "uy")
    rows = (block(**dict(zip(u, row, strict=True))) for row in inputs.tolist())
    return [[row[name] for name in y] for row in rows]
