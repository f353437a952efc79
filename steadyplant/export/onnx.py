"""One step as an ONNX graph: `input` (1, nu), `state` (1, nx) -> `output` (1, ny), `next_state` (1, nx).

It keeps to the few operators that small importers such as do-mpc's know: Relu stands in for Max, a product
for a division by a constant, and a product with columns of the identity for a slice of a short vector.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from steadyplant import __version__
from steadyplant.base.arrays import Array
from steadyplant.engine.graph import Kind
from steadyplant.export.nameplate import Nameplate
from steadyplant.export.step import INPUT, NEXT_STATE, OUTPUT, STATE, Assignment, Slice, Step
from steadyplant.models.core import ModelCore

OPERATOR_SET = 13

_SHORT_VECTOR = 512

_OPERATORS = {
    Kind.ADD: "Add",
    Kind.SUBTRACT: "Sub",
    Kind.MULTIPLY: "Mul",
    Kind.DIVIDE: "Div",
    Kind.SIGMOID: "Sigmoid",
    Kind.TANH: "Tanh",
    Kind.EXP: "Exp",
}


def to_onnx(model: ModelCore, start: Mapping[str, float] | None = None) -> bytes:
    """In float64. Each field of the nameplate is a metadata entry: text as it is, anything else as JSON."""
    step, nameplate = Step(model.simulator), Nameplate.of(model, start)
    writer = _Writer(step)
    for assignment in step.assignments:
        writer.write(assignment)
    graph = helper.make_graph(
        writer.nodes,
        "step",
        [_port(name, step) for name in (INPUT, STATE)],
        [_port(name, step) for name in (OUTPUT, NEXT_STATE)],
        writer.initializers,
    )
    proto: ModelProto = helper.make_model_gen_version(
        graph,
        opset_imports=[helper.make_opsetid("", OPERATOR_SET)],
        producer_name="steadyplant",
        producer_version=__version__,
        doc_string=f"One sample of a plant model, in the plant's units. {nameplate.claim}",
    )
    fields = nameplate.model_dump(mode="json")
    helper.set_model_props(
        proto, {key: v if isinstance(v, str) else json.dumps(v) for key, v in fields.items()}
    )
    return proto.SerializeToString()


def _port(name: str, step: Step) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.DOUBLE, [1, step.sizes[name]])


class _Writer:
    def __init__(self, step: Step) -> None:
        self.step = step
        self.nodes: list[NodeProto] = []
        self.initializers: list[TensorProto] = []
        self._slices: dict[Slice, str] = {}

    def write(self, assignment: Assignment) -> None:
        name, kind, operands = assignment.name, assignment.kind, assignment.operands
        constant = self.step.constants.get(operands[-1].vector)
        if assignment.gathers:
            self._node("Gather", self._read(operands[0]), self._initializer(constant), name=name, axis=1)
        elif kind is None:
            self._node("Concat", *map(self._read, operands), name=name, axis=1)
        elif kind is Kind.AFFINE:
            source, matrix, bias = operands
            transposed = self._constant(self.step.constants[matrix.vector].T)
            self._node("Gemm", self._read(source), transposed, self._read(bias), name=name)
        elif kind is Kind.MAXIMUM and constant is not None and not constant.any():
            self._node("Relu", self._read(operands[0]), name=name)
        elif kind is Kind.MAXIMUM:
            a, b = map(self._read, operands)
            self._node("Add", a, self._node("Relu", self._node("Sub", b, a)), name=name)
        elif kind is Kind.DIVIDE and constant is not None:
            self._node("Mul", self._read(operands[0]), self._constant(1 / constant), name=name)
        else:
            self._node(_OPERATORS[kind], *map(self._read, operands), name=name)

    def _read(self, part: Slice) -> str:
        if part.vector in self.step.constants:
            return self._constant(self.step.constants[part.vector])
        if part.size == self.step.sizes[part.vector]:
            return part.vector
        if part not in self._slices:
            self._slices[part] = self._slice(part)
        return self._slices[part]

    def _slice(self, part: Slice) -> str:
        if (length := self.step.sizes[part.vector]) <= _SHORT_VECTOR:
            return self._node("MatMul", part.vector, self._constant(np.eye(length, part.size, -part.start)))
        starts, ends = np.array([0, part.start]), np.array([1, part.start + part.size])
        return self._node("Slice", part.vector, self._initializer(starts), self._initializer(ends))

    def _constant(self, numbers: Array) -> str:
        return self._initializer(np.atleast_2d(numbers))

    def _initializer(self, numbers: Any) -> str:
        name = f"c{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(numbers, name))
        return name

    def _node(self, operator: str, *operands: str, name: str | None = None, **attributes: Any) -> str:
        name = name or f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, operands, [name], name, **attributes))
        return name
