"""Reading windows and elements at computed positions."""

from __future__ import annotations

import math

from graphbuilder.core.dim import larger, same, smaller
from graphbuilder.core.dtypes import int64
from graphbuilder.core.errors import IndexingError, ShapeError
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.operand import Int
from graphbuilder.core.primitive import Primitive
from graphbuilder.core.requirements import agree, all_agree, fits
from graphbuilder.core.shape import (
    Dims,
    Ints,
    Shape,
    as_axes,
    as_axis,
    as_dims,
    as_int,
    broadcast_dims,
    check_axes,
    check_lengths,
    other_axes,
    pick,
    replaced,
    shape_of,
    show,
)
from graphbuilder.ops.define import as_node, builder_of, check_choice, full, op
from graphbuilder.ops.layout import concatenate, matched, moveaxis, ravel, stack, stretch
from graphbuilder.ops.logic import where
from graphbuilder.ops.slicing import as_index


def check_starts(x: Shape, starts: Shape, axes: Dims, sizes: Dims) -> None:
    """Checks the form that gather and scatter share: a row of starts along `axes` per window."""
    check_axes(axes, x.rank)
    check_lengths(x.rank, the_window=sizes)
    if not axes or starts.dtype != int64 or not all_agree(starts.dims[1:], (len(axes),)):
        raise ShapeError(f"the starts must be int64[N,{len(axes)}], not {starts}")


def _gather_rule(x: Shape, starts: Shape, *, axes: Dims, sizes: Dims) -> Shape:
    """N windows of `x`, each with the dimensions `sizes`, as `[N, *sizes]`.

    `starts` is `int64[N, len(axes)]`. Window `n` begins at `starts[n, k]` on axis `axes[k]`, and at
    0 on the other axes. Each start is clamped so that the window fits, and so a negative one is 0.
    `axes` are in any order.
    """
    check_starts(x, starts, axes, sizes)
    for axis, size in enumerate(sizes):
        if not fits(size, larger(x[axis], 1 - starts[0])):  # no windows of 1 fit even nothing
            raise IndexingError(f"a window of {show(sizes)} does not fit axis {axis} of {x}")
    return shape_of(x.dtype, (starts[0], *sizes))


gather_p = Primitive("gather", _gather_rule)


def from_end(indices: Node, size: int) -> Node:
    """Makes negative indices count from the end."""
    return where(indices < 0, indices + size, indices)


def _take_rule(x: Shape, indices: Shape, *, axis: int) -> Shape:
    """The entries of `x` along `axis` at the int64 `indices`, whose axes take that axis's place.

    A negative index has the axis's size added. Every index is then clamped to the axis.
    """
    check_axes((axis,), x.rank)
    if indices.dtype != int64:
        raise ShapeError(f"the indices must be int64, not {indices}")
    if not fits(smaller(indices.size, 1), x[axis]):
        raise IndexingError(
            f"cannot take {indices.size} elements from the empty axis {axis} of {x}"
        )
    return shape_of(x.dtype, replaced(x.dims, axis, *indices.dims))


def _take(x: Node, indices: Node, *, axis: int) -> Node:
    starts = from_end(indices, x.shape[axis]).reshape(indices.size, 1)
    rows = gather_p(x, starts, axes=(axis,), sizes=replaced(x.shape, axis, 1))
    rows = moveaxis(rows.reshape(indices.size, *replaced(x.shape, axis)), 0, axis)
    return rows.reshape(replaced(x.shape, axis, *indices.shape))


take_p = Primitive("take", _take_rule, decompose=_take)


@op
def take(x: Operand, indices: Operand, axis: Int | None = None, *, mode: str | None = None) -> Node:
    """The entries at `indices` along an axis. Negative ones count from the end; all are clamped.

    The modes "clip" and "wrap" treat those outside the axis as numpy does.
    """
    check_choice("mode", mode, (None, "clip", "wrap"))
    x = as_node(builder_of((x, indices)), x)
    if axis is None:
        x, axis = ravel(x), 0
    indices, axis = as_index(x, indices), as_axis(axis, x.ndim)
    if mode == "clip":
        indices = where(indices < 0, 0, indices)
    elif mode == "wrap":
        indices %= larger(x.shape[axis], 1)
    return take_p(x, indices, axis=axis)


@op
def take_along_axis(x: Operand, indices: Operand, axis: Int | None = -1) -> Node:
    """For each position of `indices`, the element at that index along the axis, as in `take`."""
    x = as_node(builder_of((x, indices)), x)
    x, axis = (ravel(x), 0) if axis is None else (x, as_axis(axis, x.ndim))
    indices = as_index(x, indices)
    if indices.ndim != x.ndim:
        raise ShapeError(f"the indices {indices.shape} must have the rank of {x.shape}")
    dims = broadcast_dims(replaced(x.shape, axis, 1), indices.shape.dims)
    others = tuple(1 if same(own, 1) else size for own, size in zip(x.shape, dims, strict=True))
    x = stretch(x, replaced(others, axis, x.shape[axis]))
    grid, count = shape_of(int64, dims), math.prod(dims)
    columns = [x.builder.iota(grid, i) for i in range(x.ndim)]  # clamping broadcasts sizes of 1
    columns[axis] = stretch(from_end(indices, x.shape[axis]), dims)
    starts = stack(columns, -1).reshape(count, x.ndim)
    return gather_p(x, starts, axes=tuple(range(x.ndim)), sizes=(1,) * x.ndim).reshape(dims)


def rows_of_starts(
    x: Node,
    indices: Operand,
    vector_axis: Int,
    index_map: Ints,
    collapsed: Ints,
    batching: Ints,
    indices_batching: Ints,
) -> tuple[Node, Dims, Dims, Dims]:
    """StableHLO's indices for gather and scatter, in the form that the primitives take.

    Gives the starts, the axes that they index, the dimensions that their rows came from, and the
    axes of `x` on which a window has one element and no axis of its own.
    """
    starts = as_index(x, indices)
    if as_int(vector_axis, "index_vector_dim") == starts.ndim:
        starts = starts[..., None]
    vector_axis = as_axis(vector_axis, starts.ndim)
    mapped, paired = as_axes(index_map, x.ndim), as_axes(batching, x.ndim)
    partners, unit = as_axes(indices_batching, starts.ndim), as_axes(collapsed, x.ndim) + paired
    check_axes(unit, x.ndim)
    check_axes((*partners, vector_axis), starts.ndim)
    if not agree(starts.shape[vector_axis], len(mapped)):
        raise ShapeError(
            f"axis {vector_axis} of {starts.shape} must have a start for each of {mapped}"
        )
    if not all_agree(pick(x.shape, paired), pick(starts.shape, partners)):
        raise ShapeError(
            f"batching axes {paired} of {x.shape} and {partners} of {starts.shape} differ"
        )
    known = dict(zip(partners, pick(x.shape, paired), strict=True)) | {vector_axis: len(mapped)}
    starts = matched(starts, tuple(known.get(i, size) for i, size in enumerate(starts.shape)))
    column = shape_of(int64, replaced(starts.shape, vector_axis, 1))
    columns, axes = [starts, *(x.builder.iota(column, axis) for axis in partners)], mapped + paired
    if not axes:
        columns, axes = [full(x.builder, 0, int64, column.dims)], (0,)
    rows = moveaxis(concatenate(columns, vector_axis), vector_axis, -1)
    return rows.reshape(column.size, len(axes)), axes, rows.shape[:-1], unit


@op
def gather(
    operand: Operand,
    start_indices: Operand,
    *,
    offset_dims: Ints,
    collapsed_slice_dims: Ints,
    start_index_map: Ints,
    slice_sizes: Ints,
    index_vector_dim: Int = -1,
    operand_batching_dims: Ints = (),
    start_indices_batching_dims: Ints = (),
) -> Node:
    """StableHLO's gather. Each start is clamped so that its window fits."""
    x = as_node(builder_of((operand, start_indices)), operand)
    starts, axes, batch, unit = rows_of_starts(
        x, start_indices, index_vector_dim, start_index_map,
        collapsed_slice_dims, operand_batching_dims, start_indices_batching_dims,
    )  # fmt: skip
    sizes = as_dims(slice_sizes)
    check_lengths(x.ndim, slice_sizes=sizes)
    if any(as_int(sizes[axis], f"the slice size of axis {axis}") > 1 for axis in unit):
        raise ShapeError(f"slice sizes {sizes} must be 1 on the collapsed and batching axes {unit}")
    window = pick(sizes, other_axes(x.ndim, unit))
    offsets = as_axes(offset_dims, len(batch) + len(window))
    check_lengths(len(window), offset_dims=offsets)
    sizes = tuple(1 if axis in unit else size for axis, size in enumerate(sizes))
    rows = gather_p(x.reshape(x.shape.dims or (1,)), starts, axes=axes, sizes=sizes or (1,))
    return moveaxis(rows.reshape(batch + window), range(-len(window), 0), offsets)
