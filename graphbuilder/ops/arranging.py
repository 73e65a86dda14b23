"""numpy's helpers that cut, repeat and mask, built from the layout primitives."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from graphbuilder.core import dtypes
from graphbuilder.core.arguments import require_items
from graphbuilder.core.dim import Dim, larger, same
from graphbuilder.core.dtypes import DTypeLike
from graphbuilder.core.errors import ShapeError
from graphbuilder.core.node import Node
from graphbuilder.core.operand import Int
from graphbuilder.core.requirements import agree
from graphbuilder.core.shape import (
    Ints,
    as_axis,
    as_dims,
    as_int,
    as_ints,
    as_sizes,
    replaced,
    shape_of,
)
from graphbuilder.ops.define import check_min_rank, full, op
from graphbuilder.ops.gather import take
from graphbuilder.ops.layout import concatenate, expand_dims, matched, ravel, stretch, zeros_like
from graphbuilder.ops.logic import where
from graphbuilder.ops.slicing import INDEX_BYTES, as_index, has_dims, slice_axis

#: The least that the ops of one part of a split take.
PART_BYTES = 512


@op
def split(x: Node, indices_or_sections: Ints, axis: Int = 0) -> list[Node]:
    """Cuts an axis into a number of equal parts, or at the given indices."""
    axis = as_axis(axis, x.ndim)
    length = x.shape[axis]
    if isinstance(indices_or_sections, Iterable):
        cuts = [0, *as_sizes(indices_or_sections, "an index"), length]
        return [x[(slice(None),) * axis + (slice(start, stop),)] for start, stop in pairwise(cuts)]
    count = as_int(indices_or_sections, "the number of parts")
    if count < 1 or not agree(length % count, 0):
        raise ShapeError(f"cannot cut axis {axis} of {x.shape} into {count} equal parts")
    require_items(count, "the list of parts", PART_BYTES)
    each = length // count
    x = matched(x, replaced(x.shape, axis, each * count))
    return [slice_axis(x, axis, each * i, each * (i + 1)) for i in range(count)]


def _repeated(x: Node, axis: int, count: int, *, each: bool) -> Node:
    if same(count, 1):
        return x
    column = expand_dims(x, axis + each)
    copies = stretch(column, replaced(column.shape, axis + each, count))
    return copies.reshape(replaced(x.shape, axis, x.shape[axis] * count))


@op
def tile(x: Node, reps: Ints) -> Node:
    """Repeats the whole value along each axis."""
    counts = as_dims(reps)
    x = x.reshape((1,) * (len(counts) - x.ndim) + x.shape)
    for axis, count in enumerate(counts, x.ndim - len(counts)):
        x = _repeated(x, axis, count, each=False)
    return x


@op
def repeat(x: Node, repeats: Ints, axis: Int | None = None) -> Node:
    """Repeats each element, all by one count or each by its own."""
    x, axis = (ravel(x), 0) if axis is None else (x, as_axis(axis, x.ndim))
    counts = as_dims(repeats)
    if len(counts) == 1:
        return _repeated(x, axis, counts[0], each=True)
    if not agree(len(counts), x.shape[axis]):
        raise ShapeError(f"got {len(counts)} counts for axis {axis} of {x.shape}")
    if x.shape.is_static and not x.size:
        return full(x.builder, 0, x.dtype, replaced(x.shape, axis, sum(counts)))
    x = matched(x, replaced(x.shape, axis, len(counts)))
    if has_dims(counts):
        pieces = [slice_axis(x, axis, i, i + 1) for i in range(len(counts))]
        return concatenate(map(repeat, pieces, counts, [axis] * len(counts)), axis)
    require_items(sum(counts), "the table of indices", INDEX_BYTES)
    return take(x, np.repeat(np.arange(len(counts)), counts), axis)


@op
def roll(x: Node, shift: Ints, axis: Ints | None = None) -> Node:
    """Shifts elements along axes; those that fall off the end come back at the start."""
    if axis is None:
        return roll(ravel(x), shift, 0).reshape(x.shape)
    shifts, axes = as_sizes(shift, "the shift"), as_ints(axis, "an axis")
    if 1 in (len(shifts), len(axes)):
        shifts, axes = shifts * len(axes), axes * len(shifts)
    if len(shifts) != len(axes):
        raise ShapeError(f"got {len(shifts)} shifts for {len(axes)} axes")
    for each, along in zip(shifts, axes, strict=True):
        x = _rolled(x, each, as_axis(along, x.ndim))
    return x


def _rolled(x: Node, shift: int, axis: int) -> Node:
    length = x.shape[axis]
    cut = -shift % larger(length, 1)
    if type(cut) is Dim:  # spares the graph two values whose sizes jump with the remainder
        return slice_axis(concatenate([x, x], axis), axis, cut, cut + length)
    return concatenate([slice_axis(x, axis, cut, length), slice_axis(x, axis, 0, cut)], axis)


@op
def one_hot(
    x: Node, num_classes: Int, *, dtype: DTypeLike = dtypes.float32, axis: Int = -1
) -> Node:
    """A new axis with 1 at each index and 0 elsewhere. An index out of range gives all zeros."""
    axis = as_axis(axis, x.ndim + 1)
    column = expand_dims(as_index(x, x), axis)
    dims = as_dims((*column.shape[:axis], num_classes, *column.shape[axis + 1 :]))
    return (column == x.builder.iota(shape_of(dtypes.int64, dims), axis)).astype(dtype)


def diagonal_offsets(x: Node) -> Node:
    """For each element of the last two axes, its column minus its row."""
    check_min_rank(x.shape, 2)
    grid = shape_of(dtypes.int64, x.shape[-2:])
    return x.builder.iota(grid, 1) - x.builder.iota(grid, 0)


@op
def tril(x: Node, k: Int = 0) -> Node:
    """Zeroes what lies above the `k`-th diagonal of the last two axes."""
    return where(diagonal_offsets(x) <= k, x, zeros_like(x))


@op
def triu(x: Node, k: Int = 0) -> Node:
    """Zeroes what lies below the `k`-th diagonal of the last two axes."""
    return where(diagonal_offsets(x) >= k, x, zeros_like(x))
