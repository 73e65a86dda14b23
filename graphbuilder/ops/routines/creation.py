"""Values from nothing. They need no builder, and without a `dtype` take the one that they meet."""

from __future__ import annotations

import math
from typing import Any, cast

import numpy as np

from graphbuilder.core import dtypes
from graphbuilder.core.arguments import as_flag
from graphbuilder.core.dim import Dim, larger, same
from graphbuilder.core.dlpack import to_array
from graphbuilder.core.dtypes import DType, DTypeLike, as_dtype
from graphbuilder.core.errors import ArgumentError
from graphbuilder.core.free import FREE
from graphbuilder.core.host import has_dtype
from graphbuilder.core.nesting import within_stack
from graphbuilder.core.node import LooseNode, Node, Operand, WeakNode
from graphbuilder.core.operand import Int, Real
from graphbuilder.core.shape import Ints, as_dims, as_int, as_size, as_sizes, shape_of
from graphbuilder.ops import define
from graphbuilder.ops.arithmetic import floor, power
from graphbuilder.ops.arranging import diagonal_offsets
from graphbuilder.ops.define import (
    as_float,
    as_node,
    as_nodes,
    builder_of,
    common_dtype,
    is_weak,
    op,
)
from graphbuilder.ops.elementwise import aligned
from graphbuilder.ops.layout import broadcast_to, moveaxis, stack, zeros_like
from graphbuilder.ops.logic import where
from graphbuilder.ops.loose import DEFAULTS, converted


def _made(x: Node, dtype: DTypeLike | None) -> Node:
    """`x`, which has a default dtype, in the one that was asked for."""
    if dtype is None:
        return LooseNode(x) if x.dtype in DEFAULTS else x
    return converted(x, as_dtype(dtype))


def _filled(shape: Ints, value: Any, dtype: DTypeLike | None) -> Node:
    if dtype is not None:
        return define.full(FREE, value, as_dtype(dtype), as_dims(shape))
    return _made(define.full(FREE, value, common_dtype([value]), as_dims(shape)), None)


def count_up(count: int, dtype: DType = dtypes.int64) -> Node:
    """0, 1 and so on, as a free node."""
    return FREE.iota(shape_of(dtype, (count,)))


@op
def zeros(shape: Ints, dtype: DTypeLike | None = None) -> Node:
    """Zeros, which take no memory until the graph runs."""
    return _filled(shape, 0.0 if dtype is None else 0, dtype)


@op
def ones(shape: Ints, dtype: DTypeLike | None = None) -> Node:
    """Ones."""
    return _filled(shape, 1.0 if dtype is None else 1, dtype)


@op
def empty(shape: Ints, dtype: DTypeLike | None = None) -> Node:
    """`zeros`, since a graph has no memory that is not set."""
    return zeros(shape, dtype)


@op
def empty_like(x: Node, dtype: DTypeLike | None = None, *, shape: Ints | None = None) -> Node:
    """`zeros_like`."""
    return zeros_like(x, dtype, shape=shape)


@op
def full(shape: Ints, fill_value: Operand, dtype: DTypeLike | None = None) -> Node:
    """One value everywhere, or an array that is broadcast."""
    if type(fill_value) in (bool, int, float, complex):
        return _filled(shape, fill_value, dtype)
    return broadcast_to(asarray(fill_value, dtype), shape)


def _offsets(rows: Int, columns: Int | None) -> Node:
    return diagonal_offsets(zeros((rows, rows if columns is None else columns)))


def _marked(mask: Node, dtype: DTypeLike | None) -> Node:
    return _made(mask.astype(dtypes.float64), None) if dtype is None else mask.astype(dtype)


@op
def eye(N: Int, M: Int | None = None, k: Int = 0, dtype: DTypeLike | None = None) -> Node:
    """A matrix of `N` rows with ones on its `k`-th diagonal."""
    return _marked(_offsets(N, M) == as_size(k, "k"), dtype)


@op
def identity(n: Int, dtype: DTypeLike | None = None) -> Node:
    """The identity matrix."""
    return eye(n, dtype=dtype)


@op
def tri(N: Int, M: Int | None = None, k: Int = 0, dtype: DTypeLike | None = None) -> Node:
    """A matrix with ones up to its `k`-th diagonal."""
    return _marked(_offsets(N, M) <= as_size(k, "k"), dtype)


@op
def arange(
    start: Real | None = None,
    stop: Real | None = None,
    step: Real | None = 1,
    dtype: DTypeLike | None = None,
) -> Node:
    """From `start` in steps, short of `stop`. They decide its size, so are numbers or Dims."""
    given = (0, start) if stop is None else (0 if start is None else start, stop)
    numbers: list[Any] = [*given, 1 if step is None else step]
    if all(isinstance(x, int | np.integer | Dim) for x in numbers):
        first, end = as_sizes(numbers[:2], "a bound")
        stride = as_int(numbers[2], "the step")
        count, own = stride and larger(-((first - end) // stride), 0), dtypes.int64
    else:
        first, end, stride = (cast(int, as_float(x, "a bound or step")) for x in numbers)
        if stride and not math.isfinite((end - first) / stride):
            raise ArgumentError(f"cannot count from {first} to {end} in steps of {stride}")
        count, own = stride and max(math.ceil((end - first) / stride), 0), dtypes.float64
    if not stride:
        raise ArgumentError("the step cannot be 0")
    values = count_up(count, own) if stride == 1 else count_up(count, own) * stride
    return _made(values if same(first, 0) else values + first, dtype)


@op
def linspace(
    start: Operand,
    stop: Operand,
    num: Int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: Int = 0,
) -> Any:
    """`num` evenly spaced values along a new axis, and with `retstep` their distance too."""
    first, last = aligned(start, stop, builder=builder_of([start, stop, zeros(())]))
    own = first.dtype if first.dtype in dtypes.INEXACT else dtypes.float64
    first, last = (x.astype(dtypes.accumulator(own)) for x in (first, last))
    (count,), endpoint = as_dims([num]), as_flag(endpoint, "endpoint")
    places = count_up(count).reshape(count, *(1,) * first.ndim)
    step = (last - first) / larger(count - endpoint, 1)
    values = first + places.astype(first.dtype) * step
    if endpoint:
        values = where((places == count - 1) & (places > 0), last, values)
    values, step = moveaxis(values.astype(own), 0, axis), step.astype(own)
    if dtype is not None:
        is_whole = as_dtype(dtype) in dtypes.INTEGER
        values = (floor(values) if is_whole else values).astype(dtype)
    elif not any(has_dtype(x) and not is_weak(x) for x in (start, stop)):
        values, step = LooseNode(values), LooseNode(step)
    return (values, step) if as_flag(retstep, "retstep") else values


@op
def logspace(
    start: Operand,
    stop: Operand,
    num: Int = 50,
    endpoint: bool = True,
    base: Operand = 10.0,
    dtype: DTypeLike | None = None,
    axis: Int = 0,
) -> Node:
    """`base` to the power of `linspace`."""
    values = power(base, linspace(start, stop, num, endpoint, axis=axis))
    return values if dtype is None else values.astype(dtype)


def _holds_nodes(value: object) -> bool:
    if not isinstance(value, list | tuple):
        return isinstance(value, Node | Dim)
    return any(map(_holds_nodes, value))


@op
def asarray(a: Any, dtype: DTypeLike | None = None, *, copy: bool | None = None) -> Node:
    """A node of data, or of nested lists that hold nodes. A node stays as it is."""
    if isinstance(a, Node):
        if type(a) is WeakNode and dtype is not None:  # it must fit, as a Python scalar must
            return as_node(a.builder, a, as_dtype(dtype)).astype(dtype)
        return a if dtype is None else a.astype(dtype)
    with within_stack():
        if isinstance(a, list | tuple) and _holds_nodes(a):
            return stack([asarray(item, dtype) for item in a])
    if has_dtype(a):
        return asarray(FREE.constant(a), dtype)
    if dtype is not None and as_dtype(dtype) in dtypes.INTEGER:  # it must fit
        return FREE.constant(a, dtype)
    return _made(FREE.constant(a), None) if dtype is None else FREE.constant(a).astype(dtype)


@op
def from_dlpack(x: Any) -> Node:
    """A constant with a copy of any object that has `__dlpack__`."""
    if isinstance(x, Node):
        return x
    if not hasattr(x, "__dlpack__"):
        raise ArgumentError(f"a {type(x).__name__} has no __dlpack__ method")
    return FREE.constant(to_array(x))


def as_inexact(*values: Operand) -> list[Node]:
    """Nodes of one dtype that has fractions. Integers and bools become float64, as in numpy."""
    builder = builder_of(values)
    given = [x if is_weak(x) or not has_dtype(x) else as_node(builder, x) for x in values]
    firm = [x.dtype for x in given if type(x) is Node and x.dtype in dtypes.INEXACT]
    weak = [x for x in given if type(x) is not Node]
    dtype = firm[0] if firm else common_dtype([0.0, *weak])
    nodes = [as_node(builder, x, dtype) for x in given]
    return as_nodes(*[x if x.dtype in dtypes.INEXACT else x.astype(dtype) for x in nodes])
