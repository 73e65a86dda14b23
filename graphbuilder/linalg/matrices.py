"""Small tools for stacks of matrices, which the factorizations share."""

from __future__ import annotations

from collections.abc import Callable

from graphbuilder.core import dtypes
from graphbuilder.core.dim import Dim, same
from graphbuilder.core.dtypes import int32
from graphbuilder.core.errors import ShapeError
from graphbuilder.core.node import Node
from graphbuilder.core.requirements import agree
from graphbuilder.core.shape import Shape
from graphbuilder.ops.arithmetic import quotient, square
from graphbuilder.ops.convert import conj
from graphbuilder.ops.custom import stop_gradient
from graphbuilder.ops.define import check_min_rank
from graphbuilder.ops.layout import matched
from graphbuilder.ops.logic import where
from graphbuilder.ops.loops import scan
from graphbuilder.ops.reduction import level_root
from graphbuilder.ops.routines import products
from graphbuilder.ops.slicing import dynamic_slice, pad


def positions(x: Node, axis: int) -> Node:
    """For each element of `x`, its index along an axis."""
    return x.builder.iota(Shape(int32, x.shape.dims), axis)


def grid(a: Node) -> tuple[Node, Node]:
    """The row and the column of each element."""
    return positions(a, -2), positions(a, -1)


def identity(like: Node, rows: int, columns: int) -> Node:
    """Identity matrices with the dtype and the batch of `like`."""
    shape = Shape(int32, (*like.shape[:-2], rows, columns))
    return (like.builder.iota(shape, -2) == like.builder.iota(shape, -1)).astype(like.dtype)


def tridiagonal(below: Node, middle: Node, above: Node) -> Node:
    """The matrices with these three bands. Element `i` of each band belongs to row `i`."""
    size = middle.shape[-1]
    rows, columns = grid(a := identity(middle[..., None], size, size))
    for offset, band in enumerate((below, middle, above), -1):
        a = where(columns == rows + offset, band[..., None], a)
    return a


def diagonal(a: Node) -> Node:
    return products.diagonal(a, 0, -2, -1)


def as_square(a: Node) -> Node:
    check_min_rank(a.shape, 2)
    if not agree(a.shape[-1], a.shape[-2]):
        raise ShapeError(f"the last two axes of {a.shape} must have one size")
    return matched(a, (*a.shape[:-1], a.shape[-2]))


def squared(x: Node) -> Node:
    """The square of each magnitude, which unlike that of `abs` has all derivatives at 0."""
    return square(x.real) + square(x.imag) if x.dtype in dtypes.COMPLEX else square(x)


def adjoint(a: Node) -> Node:
    return conj(a.mT)


def line(a: Node, index: Node, axis: int) -> Node:
    """One row (axis -2) or column (axis -1) at a computed index, which keeps its axis."""
    axis %= a.ndim
    if type(a.shape[axis]) is Dim:  # a loop of no steps must not need a line to exist
        a = pad(a, [(0, int(i == axis)) for i in range(a.ndim)])
    starts = [index if i == axis else 0 for i in range(a.ndim)]
    return dynamic_slice(a, starts, [1 if i == axis else n for i, n in enumerate(a.shape)])


def norm(x: Node, axis: int | tuple[int, ...]) -> Node:
    """The Euclidean norm, with axes kept. It is scaled so that no square overflows."""
    sizes = abs(x)
    largest = stop_gradient(sizes.max(axis, keepdims=True))
    scale = where(largest > 0, largest, 1)
    return scale * level_root(square(quotient(sizes, scale)).sum(axis, keepdims=True))


def repeat(count: int, step: Callable[..., list[Node]], state: list[Node]) -> list[Node]:
    """The state after `step(k, *state)` for each int32 `k` below `count`, as one loop."""
    if same(count, 0):
        return state
    steps = state[0].builder.iota(Shape(int32, (count,)))
    return list(scan(lambda now, k: (step(k, *now), None), state, steps)[0])
