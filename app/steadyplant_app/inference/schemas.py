"""The protocol's messages. It lets clients add parameters of their own, which are ignored."""

from math import prod
from typing import Any, Literal, Self

import numpy as np
from pydantic import ConfigDict, model_validator

from steadyplant.base.schema import Schema

Datatype = Literal[
    "FP64", "FP32", "FP16", "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64", "BOOL"
]


class Message(Schema):
    model_config = ConfigDict(extra="ignore", protected_namespaces=())


class Named(Message):
    name: str


class TensorMetadata(Named):
    datatype: Datatype = "FP64"
    shape: list[int]


class Tensor(TensorMetadata):
    """One signal or the state: a vector, which may come as a row or a column, flat or nested."""

    data: list[float]

    @model_validator(mode="before")
    @classmethod
    def _flat(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(data := given.get("data"), list) and data:
            return {**given, "data": np.ravel(data).tolist()} if isinstance(data[0], list) else given
        return given

    @model_validator(mode="after")
    def _is_a_vector(self) -> Self:
        rows = len(self.data)
        if len(self.shape) > 3 or prod(self.shape) != rows or max(self.shape, default=1) != rows:
            raise ValueError(f"it has {rows} values, so its shape must be [{rows}]. Send one run at a time")
        return self


class InferenceRequest(Message):
    id: str | None = None
    inputs: list[Tensor]
    outputs: list[Named] | None = None


class InferenceResponse(Message):
    model_name: str
    id: str | None
    parameters: dict[str, str | bool]
    outputs: list[Tensor]


class ModelMetadata(Named):
    platform: str = "steadyplant"
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]
