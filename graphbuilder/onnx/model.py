"""A model as plain Python values. It holds no protobuf, whose arena would pin all the weights."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from graphbuilder.core.dtypes import DType
from graphbuilder.onnx.tensors import Tensor


def canonical(domain: str) -> str:
    """The standard domain has two names. Here it always has the empty one."""
    return "" if domain == "ai.onnx" else domain


@dataclass(frozen=True)
class NodeArg:
    """An input or output, as ONNX Runtime describes it."""

    name: str
    #: Such as "tensor(float)".
    type: str
    #: A size, a symbolic name or None for each axis.
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    """What a model says of itself, as ONNX Runtime gives it."""

    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


class Declaration(NamedTuple):
    """What a model says of one of its inputs or outputs."""

    arg: NodeArg
    dtype: DType | None
    #: False if the model leaves even the rank open.
    ranked: bool


class Reference(NamedTuple):
    """Inside a function: the value of one of the function's own attributes."""

    name: str


@dataclass
class Call:
    """An ONNX node."""

    op_type: str
    domain: str
    overload: str
    #: The version of its domain that the model or function imports.
    version: int
    name: str
    inputs: list[str]
    outputs: list[str]
    attrs: dict[str, Any]

    @property
    def title(self) -> str:
        return f"{self.domain}.{self.op_type}" if self.domain else self.op_type

    @property
    def callee(self) -> tuple[str, str, str]:
        """Its key in `Model.functions`, if it calls one of those."""
        return self.domain, self.op_type, self.overload


@dataclass
class Body:
    """A graph, a subgraph or a function."""

    inputs: list[str]
    outputs: list[str]
    calls: list[Call]
    initializers: dict[str, Tensor] = field(default_factory=dict)
    #: A function's attributes that have defaults.
    defaults: dict[str, Any] = field(default_factory=dict)
    #: What a graph declares for each input.
    ranks: list[int | None] = field(default_factory=list)


@dataclass
class Model:
    name: str
    metadata: ModelMetadata
    body: Body
    inputs: dict[str, Declaration]
    outputs: dict[str, Declaration]
    #: The model's own functions, by domain, name and overload.
    functions: dict[tuple[str, str, str], Body]
    opsets: dict[str, int]
    op_counts: Counter[str]
    #: Everything that keeps the model from running here.
    unsupported: list[str]
    #: Whether a node may draw random numbers.
    draws: bool = False

    @property
    def required_inputs(self) -> list[NodeArg]:
        """An input that has an initializer may be fed, but need not be."""
        return [d.arg for name, d in self.inputs.items() if name not in self.body.initializers]
