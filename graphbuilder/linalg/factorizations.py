"""LU and QR of stacks of matrices, with the pivots and signs that numpy and scipy choose."""

from __future__ import annotations

from graphbuilder.core.dtypes import int32
from graphbuilder.core.node import Node
from graphbuilder.core.shape import Shape
from graphbuilder.linalg.matrices import (
    adjoint,
    diagonal,
    grid,
    identity,
    line,
    norm,
    positions,
    repeat,
)
from graphbuilder.ops.arranging import tril, triu
from graphbuilder.ops.bits import copysign
from graphbuilder.ops.convert import conj
from graphbuilder.ops.gather import take, take_along_axis
from graphbuilder.ops.layout import zeros_like
from graphbuilder.ops.logic import where
from graphbuilder.ops.reduction import argmax
from graphbuilder.ops.triangular import triangular_solve


def rows_at(a: Node, order: Node) -> Node:
    """Each matrix with its rows in an order of its own."""
    if a.ndim == 2:
        return take(a, order, 0)
    return take_along_axis(a, order[..., None], -2)


def lu(a: Node) -> list[Node]:
    """The results of the op of that name."""

    def eliminate(k: Node, a: Node, pivots: Node, order: Node) -> list[Node]:
        rows, columns = grid(a)
        column = line(a, k, -1)
        sizes = where(positions(column, -2) >= k, abs(column.real) + abs(column.imag), -1)
        best = argmax(sizes, -2, keepdims=True).astype(int32)
        a, order = _swapped(a, k, best), _swapped(order, k, best)
        pivot_row = line(a, k, -2)
        pivot = line(pivot_row, k, -1)
        factors = line(a, k, -1) / where(pivot == 0, 1, pivot)
        below = where(columns == k, factors, a - factors * pivot_row)
        return [
            where((rows > k) & (columns >= k), below, a),
            where(positions(pivots, -1) == k, best[..., 0], pivots),
            order,
        ]

    pivots = zeros_like(diagonal(a), int32)
    order = a.builder.iota(Shape(int32, (*a.shape[:-1], 1)), -2)
    a, pivots, order = repeat(pivots.shape[-1], eliminate, [a, pivots, order])
    return [a, pivots, order[..., 0]]


def _swapped(a: Node, k: Node, other: Node) -> Node:
    rows = positions(a, -2)
    found = where(rows == other, a, 0).sum(-2, keepdims=True)
    return where(rows == k, found, where(rows == other, line(a, k, -2), a))


def _reflector(column: Node, k: Node) -> Node:
    """The Householder vector whose part below row `k` is stored in `column`."""
    rows = positions(column, -2)
    return where(rows > k, column, (rows == k).astype(column.dtype))


def householder(a: Node) -> tuple[Node, Node]:
    """R with the Householder vectors below it, and the scale of each reflection."""

    def reflect(k: Node, a: Node, scales: Node) -> list[Node]:
        rows, columns = grid(a)
        column = line(a, k, -1)
        head, depth = line(column, k, -2), positions(column, -2)
        is_done = ((depth <= k) | (column == 0)).all(-2, keepdims=True) & (head.imag == 0)
        length = norm(where(depth >= k, column, 0), -2)
        target = where(is_done, head, copysign(length, -head.real).astype(a.dtype))
        scale = (target - head) / where(is_done, 1, target)
        v = _reflector(column / where(is_done, 1, head - target), k)
        a = where(columns > k, a - conj(scale) * v * (adjoint(v) @ a), a)
        return [
            where((columns == k) & (rows >= k), where(rows == k, target, v), a),
            where(positions(scales, -1) == k, scale[..., 0], scales),
        ]

    scales = zeros_like(diagonal(a))
    a, scales = repeat(scales.shape[-1], reflect, [a, scales])
    return a, scales


def householder_product(reflectors: Node, scales: Node, columns: int) -> Node:
    """The first columns of the Q that `householder` encodes."""
    rows, count = reflectors.shape[-2], scales.shape[-1]
    v = tril(reflectors[..., :count], -1) + identity(reflectors, rows, count)
    # All reflections at once are `I - V T Vh`, for a triangular `T` that this system defines.
    system, sides = (
        scales[..., None] * (adjoint(v) @ v),
        scales[..., None] * adjoint(v[..., :columns, :]),
    )
    product = triangular_solve(system, sides, lower=False, unit_diagonal=True)
    return identity(reflectors, rows, columns) - v @ product


def unpacked_qr(packed: Node, scales: Node, *, complete: bool = False) -> tuple[Node, Node]:
    """Q and R from the results of `householder`. With `complete`, Q is square."""
    size = packed.shape[-2] if complete else scales.shape[-1]
    return householder_product(packed, scales, size), triu(packed[..., :size, :])
