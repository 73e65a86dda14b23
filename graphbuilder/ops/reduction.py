"""Reductions over axes, with numpy's names."""

from __future__ import annotations

import math
from typing import Any, cast

from graphbuilder.core import dtypes
from graphbuilder.core.arguments import as_flag
from graphbuilder.core.dim import Dim, larger
from graphbuilder.core.dtypes import BITS, INEXACT, NUMBER, ORDERED, DType, DTypeLike, check_dtype
from graphbuilder.core.errors import ShapeError
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.operand import Int, Real
from graphbuilder.core.primitive import PRIMITIVES, Primitive
from graphbuilder.core.requirements import fits
from graphbuilder.core.shape import (
    Dims,
    Ints,
    Shape,
    as_axes,
    as_axis,
    check_axes,
    other_axes,
    pick,
    replaced,
    shape_of,
)
from graphbuilder.ops import logic
from graphbuilder.ops.arithmetic import divide
from graphbuilder.ops.define import as_float, as_node, op
from graphbuilder.ops.layout import expand_dims, ravel, stretch
from graphbuilder.ops.loose import fractional
from graphbuilder.ops.transcendental import sqrt

#: For each elementwise op that has a reduction of its own, that reduction.
REDUCTIONS: dict[str, Primitive] = {}


def identity(combiner: str, dtype: DType) -> Any:
    """The value that a combiner of `REDUCTIONS` leaves others unchanged by."""
    if combiner in ("maximum", "minimum"):
        return dtypes.bounds(dtype)[combiner == "minimum"]
    if combiner == "bitwise_and":
        return -1 if dtype in dtypes.SIGNED else dtypes.bounds(dtype)[1]
    return int(combiner == "multiply")


def reduced(x: Shape, axes: Dims) -> Shape:
    """The shape that is left when `axes` are reduced away."""
    check_axes(axes, x.rank)
    return shape_of(x.dtype, pick(x.dims, other_axes(x.rank, axes)))


def _reduction(name: str, combiner: str, allowed: frozenset[DType]) -> Primitive:
    def rule(x: Shape, *, axes: Dims) -> Shape:
        """Combines the elements of `x` along `axes`, and removes those axes. The dtype stays.

        `axes` may be empty. Sums and products take numbers, and wrap on integers. Maxima and minima
        take any dtype but complex, and NaN propagates. And, or and xor work on the bits of bools
        and integers.
        """
        check_dtype(x.dtype, allowed)
        return reduced(x, axes)

    REDUCTIONS[combiner] = Primitive(name, rule, widens=True)
    return REDUCTIONS[combiner]


sum_p = _reduction("reduce_sum", "add", NUMBER)
prod_p = _reduction("reduce_prod", "multiply", NUMBER)
max_p = _reduction("reduce_max", "maximum", ORDERED)
min_p = _reduction("reduce_min", "minimum", ORDERED)
and_p = _reduction("reduce_and", "bitwise_and", BITS)
or_p = _reduction("reduce_or", "bitwise_or", BITS)
xor_p = _reduction("reduce_xor", "bitwise_xor", BITS)


def _reduce(primitive: Primitive, x: Node, axis: Ints | None, keepdims: bool) -> Node:
    axes = tuple(sorted(as_axes(axis, x.ndim)))
    result = primitive(x, axes=axes)
    return expand_dims(result, axes) if as_flag(keepdims, "keepdims") else result


def _folded(
    combiner: str,
    x: Node,
    axis: Ints | None,
    keepdims: bool,
    initial: Operand | None,
    mask: Operand | None,
) -> Node:
    if mask is not None:
        x = stretch(logic.where(mask, x, identity(combiner, x.dtype)), x.shape.dims)
    result = _reduce(REDUCTIONS[combiner], x, axis, keepdims)
    if initial is None:
        return result
    start = stretch(as_node(x.builder, initial, x.dtype), result.shape.dims)
    return PRIMITIVES[combiner](start, result)


def counted(x: Node, dtype: DTypeLike | None) -> Node:
    """`x` in the dtype that is given for its sum. Without one, bools are counted in int64."""
    if dtype is None:
        return x.astype(dtypes.int64) if x.dtype == dtypes.bool_ else x
    return x.astype(dtype)


@op
def sum(
    x: Node,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: Operand | None = None,
) -> Node:
    """The sum, by default in the dtype of `x`; 0 over nothing. Bools are counted in int64."""
    return _folded("add", counted(x, dtype), axis, keepdims, initial, where)


@op
def prod(
    x: Node,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: Operand | None = None,
) -> Node:
    """The product, in the dtype that `sum` has; 1 over nothing."""
    return _folded("multiply", counted(x, dtype), axis, keepdims, initial, where)


@op
def max(
    x: Node,
    axis: Ints | None = None,
    *,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: Operand | None = None,
) -> Node:
    """The largest element; the dtype's lowest value over nothing. NaN propagates."""
    return _folded("maximum", x, axis, keepdims, initial, where)


@op
def min(
    x: Node,
    axis: Ints | None = None,
    *,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: Operand | None = None,
) -> Node:
    """The smallest element; the dtype's highest value over nothing. NaN propagates."""
    return _folded("minimum", x, axis, keepdims, initial, where)


@op
def all(
    x: Node, axis: Ints | None = None, *, keepdims: bool = False, where: Operand | None = None
) -> Node:
    """Whether every element is non-zero; true over nothing."""
    return _folded("bitwise_and", x.astype(dtypes.bool_), axis, keepdims, None, where)


@op
def any(
    x: Node, axis: Ints | None = None, *, keepdims: bool = False, where: Operand | None = None
) -> Node:
    """Whether some element is non-zero; false over nothing."""
    return _folded("bitwise_or", x.astype(dtypes.bool_), axis, keepdims, None, where)


def _averaged(x: Node, dtype: DTypeLike | None) -> Node:
    """`x` in the dtype of its mean."""
    x = cast(Node, fractional(x))
    if dtype is not None or x.dtype == dtypes.bool_:
        x = x.astype(dtypes.float64 if dtype is None else dtype)
    check_dtype(x.dtype, INEXACT)
    return x


def _count(x: Node, axes: Dims, keepdims: bool, mask: Operand | None) -> int | Node:
    """How many elements each result is made of: a size, or with a mask a node."""
    if mask is None:
        return math.prod(pick(x.shape, axes))
    chosen = stretch(as_node(x.builder, mask), x.shape.dims)
    return sum(chosen, axes, keepdims=keepdims).astype(x.dtype)


@op
def mean(
    x: Node,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    where: Operand | None = None,
) -> Node:
    """The average; NaN over nothing. That of bools is float64, and integers need a `dtype`."""
    x = _averaged(x, dtype)
    axes, wide = as_axes(axis, x.ndim), x.astype(dtypes.accumulator(x.dtype))
    total = sum(wide, axes, keepdims=keepdims, where=where)
    return divide(total, _count(wide, axes, keepdims, where)).astype(x.dtype)


@op
def var(
    x: Node,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: Real = 0,
    keepdims: bool = False,
    where: Operand | None = None,
    correction: Real | None = None,
) -> Node:
    """The variance, over the count less `ddof`, alias `correction`; NaN over nothing."""
    x = _averaged(x, dtype)
    axes, wide = as_axes(axis, x.ndim), x.astype(dtypes.accumulator(x.dtype))
    deviation = wide - mean(wide, axes, keepdims=True, where=where)
    if where is not None:  # before squaring, so that a NaN that is left out has no gradient
        deviation = logic.where(where, deviation, 0)
    squares = (abs(deviation) if x.dtype in dtypes.COMPLEX else deviation) ** 2
    count, lost = _count(squares, axes, keepdims, where), ddof if correction is None else correction
    variance = sum(squares, axes, keepdims=keepdims) / _freedom(squares, count, lost)
    return variance.astype(dtypes.real_dtype(x.dtype))


def _freedom(like: Node, count: int | Node, ddof: Real) -> Operand:
    """`count - ddof`, or 0 if that is not positive."""
    if isinstance(count, Node):
        return logic.where(count > ddof, count - ddof, 0)
    if type(ddof) is Dim:
        return larger(count - ddof, 0)
    lost = as_float(ddof, "ddof")
    if type(count) is not Dim:
        return count - lost if count > lost else 0
    if lost.is_integer():
        return larger(count - int(lost), 0)
    rest = like.builder.constant(count, dtypes.float64) - lost
    return logic.where(rest > 0, rest, 0).astype(like.dtype)


@op
def std(
    x: Node,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: Real = 0,
    keepdims: bool = False,
    where: Operand | None = None,
    correction: Real | None = None,
) -> Node:
    """The square root of `var`."""
    x = _averaged(x, dtype)
    wide = x.astype(dtypes.accumulator(x.dtype))
    variance = var(wide, axis, ddof=ddof, keepdims=keepdims, where=where, correction=correction)
    return level_root(variance).astype(dtypes.real_dtype(x.dtype))


def level_root(x: Node) -> Node:
    """`sqrt` with a slope of 0 at 0, where an infinite one would make gradients NaN."""
    flat = x == 0
    return logic.where(flat, 0, sqrt(logic.where(flat, 1, x)))


@op
def reduce_and(x: Node, axis: Ints | None = None, *, keepdims: bool = False) -> Node:
    """The bits that every element has."""
    return _reduce(and_p, x, axis, keepdims)


@op
def reduce_or(x: Node, axis: Ints | None = None, *, keepdims: bool = False) -> Node:
    """The bits that some element has."""
    return _reduce(or_p, x, axis, keepdims)


@op
def reduce_xor(x: Node, axis: Ints | None = None, *, keepdims: bool = False) -> Node:
    """The bits that an odd number of elements have."""
    return _reduce(xor_p, x, axis, keepdims)


def _position_rule(x: Shape, *, axis: int) -> Shape:
    """The int64 index of the largest or smallest element of `x` along `axis`, which is removed.

    The first NaN wins, or else the first of equal elements. Any dtype but complex.
    """
    check_dtype(x.dtype, ORDERED)
    check_axes((axis,), x.rank)
    if not fits(1, x[axis]):
        raise ShapeError(f"axis {axis} of {x} is empty, so no index can be the answer")
    return shape_of(dtypes.int64, replaced(x.dims, axis))


def _position(name: str, extreme: Primitive) -> Primitive:
    def decompose(x: Node, *, axis: int) -> Node:
        found = (x == _reduce(extreme, x, axis, keepdims=True)) | logic.isnan(x)
        positions = x.builder.iota(shape_of(dtypes.int64, x.shape.dims), axis)
        return min(logic.where(found, positions, x.shape[axis] - 1), axis)

    return Primitive(name, _position_rule, decompose=decompose, widens=True)


argmax_p = _position("argmax", max_p)
argmin_p = _position("argmin", min_p)


def _locate(primitive: Primitive, x: Node, axis: Int | None, keepdims: bool) -> Node:
    if axis is None:
        result = primitive(ravel(x), axis=0)
    else:
        result = primitive(x, axis=as_axis(axis, x.ndim))
    return expand_dims(result, as_axes(axis, x.ndim)) if as_flag(keepdims, "keepdims") else result


@op
def argmax(x: Node, axis: Int | None = None, *, keepdims: bool = False) -> Node:
    """The int64 index of the first largest element, or of the first NaN."""
    return _locate(argmax_p, x, axis, keepdims)


@op
def argmin(x: Node, axis: Int | None = None, *, keepdims: bool = False) -> Node:
    """The int64 index of the first smallest element, or of the first NaN."""
    return _locate(argmin_p, x, axis, keepdims)
