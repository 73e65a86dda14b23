"""What elementwise ops share: their shape rule, broadcasting, and Python scalars."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphbuilder.core import dtypes
from graphbuilder.core.builder import Builder
from graphbuilder.core.dtypes import DType, check_dtype
from graphbuilder.core.node import LooseNode, Node, Operand, WeakNode
from graphbuilder.core.primitive import Primitive
from graphbuilder.core.recording import add_op
from graphbuilder.core.scalars import chosen, computed
from graphbuilder.core.shape import Shape, broadcast_dims, shape_of
from graphbuilder.ops.define import (
    SCALARS,
    as_nodes,
    check_same_dims,
    check_same_dtype,
    full,
    is_weak,
    known_of,
)
from graphbuilder.ops.layout import stretch
from graphbuilder.ops.loose import fractional

#: The names of those that take floats and no integers.
_OF_FRACTIONS: set[str] = set()


def aligned(*values: Operand, builder: Builder | None = None) -> list[Node]:
    """Nodes of one shape for the operands of an elementwise op."""
    nodes = as_nodes(*values, builder=builder)
    dims = broadcast_dims(*[node.shape.dims for node in nodes])
    return [stretch(node, dims) for node in nodes]


def elementwise(
    name: str,
    allowed: frozenset[DType],
    *,
    arity: int,
    result: Callable[[DType], DType] | None = None,
    doc: str | None = None,
    **traits: Any,
) -> Primitive:
    """A primitive of one operand, or two of one shape. `result` maps their dtype to the result's.

    It needs a `doc` only if no public function of its name says what it gives.
    """

    def unary(x: Shape) -> Shape:
        if x.dtype not in allowed:
            check_dtype(x.dtype, allowed)
        return x if result is None else shape_of(result(x.dtype), x.dims)

    def binary(x: Shape, y: Shape) -> Shape:
        if y is not x:
            check_same_dtype(x, y)
            check_same_dims(x, y)
        return unary(x)

    if dtypes.float64 in allowed and dtypes.int64 not in allowed:
        _OF_FRACTIONS.add(name)
    rule = unary if arity == 1 else binary
    rule.__doc__ = doc
    return Primitive(name, rule, elementwise=True, **traits)


def apply_unary(primitive: Primitive, x: Node) -> Node:
    """Adds an elementwise op of one operand."""
    if type(x) is Node:
        return add_op(x.builder, primitive, (x,), {})[0]
    return _on_scalars(primitive, x)


def apply_binary(primitive: Primitive, x: Operand, y: Operand) -> Node:
    """Adds one of two, with short cuts for the operands that are by far the most common."""
    if type(x) is Node and type(y) is Node and x.shape.dtype is y.shape.dtype:
        if x.shape is not y.shape:
            dims = broadcast_dims(x.shape.dims, y.shape.dims)
            x, y = stretch(x, dims), stretch(y, dims)
    elif type(x) is Node and isinstance(y, SCALARS):
        y = full(x.builder, y, x.shape.dtype, x.shape.dims)
    elif type(y) is Node and isinstance(x, SCALARS):
        x = full(y.builder, x, y.shape.dtype, y.shape.dims)
    elif is_weak(x) and is_weak(y):
        return _on_scalars(primitive, x, y)
    else:
        x, y = aligned(x, y)
    return add_op(x.builder, primitive, (x, y), {})[0]


def _on_scalars(primitive: Primitive, *operands: Operand) -> Node:
    """Arithmetic on Python scalars alone still gives something that acts as a Python scalar."""
    if primitive.name in _OF_FRACTIONS:
        operands = tuple(map(fractional, operands))
    result = primitive(*aligned(*operands))
    return WeakNode(result, computed(primitive.name, result.dtype, *map(known_of, operands)))


def weak_if(result: Node, x: Operand, y: Operand, condition: Operand) -> Node:
    """A choice between two Python scalars acts as one too."""
    if is_weak(x) and is_weak(y):
        if LooseNode in (type(x), type(y)):
            return LooseNode(result)
        return WeakNode(result, chosen(known_of(condition), known_of(x), known_of(y)))
    return result


def to_bool(dtype: DType) -> DType:
    """The result dtype of a test."""
    return dtypes.bool_
