"""numpy's products besides `matmul`, and diagonals."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from graphbuilder.core import dtypes
from graphbuilder.core.dim import Dim, smaller
from graphbuilder.core.dtypes import DTypeLike
from graphbuilder.core.errors import ShapeError
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.operand import Int
from graphbuilder.core.requirements import agree
from graphbuilder.core.shape import Ints, as_int
from graphbuilder.ops.arranging import roll
from graphbuilder.ops.convert import conj
from graphbuilder.ops.define import as_nodes, op
from graphbuilder.ops.dot import dot_general
from graphbuilder.ops.layout import expand_dims, matched, moveaxis, swapaxes
from graphbuilder.ops.logic import where
from graphbuilder.ops.routines.creation import asarray, count_up, eye
from graphbuilder.ops.slicing import pad


def _times(x: Node, y: Node) -> Node:
    return x & y if x.dtype == dtypes.bool_ else x * y


@op
def tensordot(a: Operand, b: Operand, axes: Int | Sequence[Ints] = 2) -> Node:
    """Sums over so many last axes of `a` and first ones of `b`, or over a pair of lists of axes."""
    a, b = as_nodes(a, b)
    if isinstance(axes, Sequence):
        return dot_general(a, b, (axes, ((), ())))
    if not 0 <= (count := as_int(axes, "axes")) <= min(a.ndim, b.ndim):
        raise ShapeError(f"cannot sum over {count} axes of {a.shape} and {b.shape}")
    return dot_general(a, b, ((range(-count, 0), range(count)), ((), ())))


@op
def dot(a: Operand, b: Operand) -> Node:
    """Sums over the last axis of `a`, and the last but one of `b` or its only one."""
    a, b = as_nodes(a, b)
    return tensordot(a, b, (-1, max(b.ndim - 2, 0))) if a.ndim and b.ndim else _times(a, b)


@op
def inner(a: Operand, b: Operand) -> Node:
    """Sums over the last axis of each."""
    a, b = as_nodes(a, b)
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else _times(a, b)


@op
def vdot(a: Operand, b: Operand) -> Node:
    """The sum of all products of the conjugate of `a` and `b`."""
    a, b = as_nodes(a, b)
    return conj(a).ravel() @ b.ravel()


@op
def vecdot(x: Operand, y: Operand, *, axis: Int = -1) -> Node:
    """`vdot` along an axis, while the others broadcast."""
    x, y = (moveaxis(each, axis, -1) for each in as_nodes(x, y))
    return (conj(x)[..., None, :] @ y[..., None])[..., 0, 0]


@op
def outer(a: Operand, b: Operand) -> Node:
    """The matrix of each element of `a` times each of `b`."""
    a, b = as_nodes(a, b)
    return _times(a.ravel()[:, None], b.ravel())


@op
def kron(a: Operand, b: Operand) -> Node:
    """The Kronecker product: a block of `b` for each element of `a`."""
    a, b = as_nodes(a, b)
    rank = max(a.ndim, b.ndim)
    left, right = ((1,) * (rank - x.ndim) + x.shape for x in (a, b))
    blocks = _times(
        expand_dims(a.reshape(left), range(1, 2 * rank, 2)),
        expand_dims(b.reshape(right), range(0, 2 * rank, 2)),
    )
    return blocks.reshape(map(operator.mul, left, right))


@op
def cross(
    a: Operand,
    b: Operand,
    axisa: Int = -1,
    axisb: Int = -1,
    axisc: Int = -1,
    axis: Int | None = None,
) -> Node:
    """The cross product of vectors of 3, along `axis` or else along one for each value."""
    axes = (axisa, axisb, axisc) if axis is None else (axis,) * 3
    a, b = map(moveaxis, as_nodes(a, b), axes, (-1, -1))
    if not (agree(a.shape[-1], 3) and agree(b.shape[-1], 3)):
        raise ShapeError(f"needs vectors of 3, not of {a.shape[-1]} and {b.shape[-1]}")
    a, b = (matched(x, (*x.shape[:-1], 3)) for x in (a, b))
    return moveaxis(roll(a * roll(b, -1, -1) - roll(a, -1, -1) * b, -1, -1), -1, axes[2])


@op
def matrix_transpose(x: Node) -> Node:
    """Swaps the last two axes."""
    return swapaxes(x, -1, -2)


@op
def diagonal(x: Node, offset: Int = 0, axis1: Int = 0, axis2: Int = 1) -> Node:
    """A diagonal of the matrices that two axes span, as a new last axis."""
    x, k = moveaxis(x, (axis1, axis2), (-2, -1)), as_int(offset, "the offset")
    x = x[..., max(-k, 0) :, max(k, 0) :]
    *batch, rows, columns = x.shape
    count = smaller(rows, columns)
    if Dim in (type(rows), type(columns)):
        return x[..., (places := count_up(count)), places]
    return x.reshape(*batch, rows * columns)[..., :: columns + 1][..., :count]


@op
def trace(
    x: Node, offset: Int = 0, axis1: Int = 0, axis2: Int = 1, dtype: DTypeLike | None = None
) -> Node:
    """The sum of `diagonal`."""
    return diagonal(x, offset, axis1, axis2).sum(-1, dtype)


@op
def diag(x: Operand, k: Int = 0) -> Node:
    """The `k`-th diagonal of a matrix, or a matrix that has a vector there."""
    x, k = asarray(x), as_int(k, "k")
    if x.ndim == 2:
        return diagonal(x, k)
    if x.ndim != 1:
        raise ShapeError(f"needs a vector or a matrix, not {x.shape}")
    line = pad(x, (0, abs(k)))
    return where(eye(line.size, k=k, dtype=bool), line if k < 0 else line[:, None], 0)
