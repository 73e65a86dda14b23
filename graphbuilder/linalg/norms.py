"""Norms of vectors and matrices. That of nothing is 0."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from graphbuilder.core import dtypes
from graphbuilder.core.arguments import as_flag
from graphbuilder.core.dtypes import DTypeLike
from graphbuilder.core.errors import ArgumentError, ShapeError
from graphbuilder.core.node import Node
from graphbuilder.core.operand import Int, Real
from graphbuilder.core.shape import Dims, Ints, as_axes
from graphbuilder.linalg.decompositions import svdvals
from graphbuilder.linalg.matrices import squared
from graphbuilder.linalg.square import inv
from graphbuilder.ops.define import as_float, check_choice, check_min_rank, op
from graphbuilder.ops.layout import expand_dims, moveaxis
from graphbuilder.ops.logic import isfinite, isnan, where
from graphbuilder.ops.reduction import level_root
from graphbuilder.ops.routines import products
from graphbuilder.ops.routines.creation import as_inexact


def _in_parts(function: Callable[[Node], Node], x: Node) -> Node:
    """A real function of `x`, which half precision rounds once."""
    (x,) = as_inexact(x)
    return function(x.astype(dtypes.accumulator(x.dtype))).astype(dtypes.real_dtype(x.dtype))


def _along(x: Node, axes: Dims, order: float) -> Node:
    if order == 2:
        return level_root(squared(x).sum(axes))
    sizes = abs(x)
    if order == 0:
        return (x != 0).sum(axes, sizes.dtype)
    if math.isinf(order):
        return sizes.max(axes, initial=0) if order > 0 else sizes.min(axes)
    if order == 1:
        return sizes.sum(axes)
    total = (sizes**order).sum(axes)
    return where(
        total == 0, 0 if order > 0 else math.inf, where(total == 0, 1, total) ** (1 / order)
    )


@op
def vector_norm(
    x: Node, *, axis: Ints | None = None, keepdims: bool = False, ord: Real = 2
) -> Node:
    """The norm of the elements along some axes, or of all."""
    axes = as_axes(axis, x.ndim)
    result = _in_parts(partial(_along, axes=axes, order=as_float(ord, "ord")), x)
    return expand_dims(result, axes) if as_flag(keepdims, "keepdims") else result


def _of_matrices(x: Node, order: Any) -> Node:
    if order in ("fro", "f"):
        return _along(x, (-2, -1), 2)
    if order == "nuc":
        return svdvals(x).sum(-1)
    candidates = svdvals(x) if abs(order) == 2 else abs(x).sum(-2 if abs(order) == 1 else -1)
    return candidates.max(-1, initial=0) if order > 0 else candidates.min(-1)


@op
def matrix_norm(x: Node, *, keepdims: bool = False, ord: Real | str = "fro") -> Node:
    """A norm of each matrix: "fro", "nuc", or 1, 2 or inf with either sign."""
    if isinstance(ord, Node):
        raise ArgumentError("ord must be known while building")
    check_choice("ord", ord, ("fro", "f", "nuc", 1, -1, 2, -2, math.inf, -math.inf))
    check_min_rank(x.shape, 2)
    result = _in_parts(partial(_of_matrices, order=ord), x)
    return result[..., None, None] if as_flag(keepdims, "keepdims") else result


@op
def norm(x: Node, ord: Any = None, axis: Ints | None = None, keepdims: bool = False) -> Node:
    """`vector_norm` over one axis and `matrix_norm` over two; by default Euclid's, over all."""
    axes = as_axes(axis, x.ndim)
    if ord is None or len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    if len(axes) != 2:
        raise ShapeError(f"a norm with an ord is over one axis or two, not {len(axes)}")
    result = matrix_norm(moveaxis(x, axes, (-2, -1)), ord=ord)
    return expand_dims(result, axes) if as_flag(keepdims, "keepdims") else result


@op
def cond(x: Node, p: Any = None) -> Node:
    """The condition number in the norm `p`, by default 2. With other norms, inf if singular."""
    if p is not None and not (isinstance(p, int | float) and abs(p) == 2):
        number = matrix_norm(x, ord=p) * matrix_norm(inv(x), ord=p)
    else:
        values = svdvals(x)
        largest, smallest = values.max(-1, initial=0), values.min(-1)
        number = smallest / largest if p == -2 else largest / smallest
    return where(isnan(number) & isfinite(x).all((-2, -1)), math.inf, number)


@op
def diagonal(x: Node, *, offset: Int = 0) -> Node:
    """A diagonal of each matrix."""
    return products.diagonal(x, offset, -2, -1)


@op
def trace(x: Node, *, offset: Int = 0, dtype: DTypeLike | None = None) -> Node:
    """The sum of a diagonal of each matrix."""
    return products.trace(x, offset, -2, -1, dtype)
