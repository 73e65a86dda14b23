"""`hstack` and its kin, the ways to cut that undo them, and grids."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from graphbuilder.core.arguments import as_flag, as_list, require_items
from graphbuilder.core.dim import smaller
from graphbuilder.core.dtypes import DTypeLike
from graphbuilder.core.errors import ArgumentError, ShapeError
from graphbuilder.core.nesting import within_stack
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.operand import Int
from graphbuilder.core.shape import (
    Ints,
    as_axes,
    as_axis,
    as_dims,
    as_int,
    broadcast_dims,
    check_lengths,
    other_axes,
)
from graphbuilder.ops.arranging import PART_BYTES, split
from graphbuilder.ops.define import builder_of, check_choice, check_min_rank, op
from graphbuilder.ops.layout import broadcast_to, concatenate, expand_dims, flip, moveaxis, swapaxes
from graphbuilder.ops.routines.creation import asarray


def _all(values: Iterable[Operand]) -> list[Node]:
    items = as_list(values, "the values")
    if not items:
        raise ShapeError("needs at least one value")
    builder_of(items)
    return list(map(asarray, items))


def _one_or_all(nodes: Sequence[Node]) -> Any:
    return nodes[0] if len(nodes) == 1 else tuple(nodes)


def _with_rank(x: Node, rank: int) -> Node:
    return x.reshape((1,) * (rank - x.ndim) + x.shape)


def _deep(x: Node) -> Node:
    return x if x.ndim > 2 else _with_rank(x, 2)[..., None]


@op
def atleast_1d(*arys: Operand) -> Any:
    """Each value, with an axis if it has none."""
    return _one_or_all([_with_rank(asarray(x), 1) for x in arys])


@op
def atleast_2d(*arys: Operand) -> Any:
    """Each value, as a row if it has fewer than two axes."""
    return _one_or_all([_with_rank(asarray(x), 2) for x in arys])


@op
def atleast_3d(*arys: Operand) -> Any:
    """Each value, as a matrix with a depth of 1 if it has fewer than three axes."""
    return _one_or_all([_deep(asarray(x)) for x in arys])


@op
def hstack(arrays: Iterable[Operand], *, dtype: DTypeLike | None = None) -> Node:
    """Joins values along their second axis, or vectors along their only one."""
    pieces = [_with_rank(x, 1) for x in _all(arrays)]
    return concatenate(pieces, min(pieces[0].ndim - 1, 1), dtype=dtype)


@op
def vstack(arrays: Iterable[Operand], *, dtype: DTypeLike | None = None) -> Node:
    """Joins values along their first axis, with vectors as rows."""
    return concatenate([_with_rank(x, 2) for x in _all(arrays)], dtype=dtype)


@op
def dstack(arrays: Iterable[Operand]) -> Node:
    """Joins values along a third axis."""
    return concatenate([_deep(x) for x in _all(arrays)], 2)


@op
def column_stack(arrays: Iterable[Operand]) -> Node:
    """Joins values along their second axis, with vectors as columns."""
    return concatenate([x if x.ndim > 1 else x.reshape(x.size, 1) for x in _all(arrays)], 1)


@op
def block(arrays: Any) -> Node:
    """Joins nested lists of blocks: the innermost along the last axis, and so on outward."""
    if isinstance(arrays, tuple):
        raise ArgumentError("the blocks go in lists, not tuples")
    if not isinstance(arrays, list):
        return asarray(arrays)
    with within_stack():
        parts, depths = list(map(block, arrays)), set(map(_depth, arrays))
    if len(depths) != 1:
        raise ShapeError("needs lists that are not empty, and all nested as deep")
    depth = 1 + depths.pop()
    rank = max(depth, *(x.ndim for x in parts))
    return concatenate([_with_rank(x, rank) for x in parts], -depth)


def _depth(blocks: Any) -> int:
    return 1 + _depth(blocks[0]) if isinstance(blocks, list) else 0


@op
def append(x: Operand, values: Operand, axis: Int | None = None) -> Node:
    """`x` and then `values`, which are both flattened unless there is an axis."""
    return concatenate([x, values], axis)


@op
def unstack(x: Node, *, axis: Int = 0) -> tuple[Node, ...]:
    """The entries along an axis, whose size must be known while building."""
    entries = moveaxis(x, axis, 0)
    require_items(count := as_int(entries.shape[0], "the axis"), "the list of parts", PART_BYTES)
    return tuple(entries[i] for i in range(count))


@op
def array_split(x: Node, indices_or_sections: Ints, axis: Int = 0) -> list[Node]:
    """`split`, where the first parts are one longer if the count does not divide the axis."""
    if isinstance(indices_or_sections, Iterable):
        return split(x, indices_or_sections, axis)
    if (count := as_int(indices_or_sections, "the number of parts")) < 1:
        raise ShapeError(f"cannot cut into {count} parts")
    require_items(count, "the list of parts", PART_BYTES)
    each, rest = divmod(x.shape[as_axis(axis, x.ndim)], count)
    return split(x, [i * each + smaller(i, rest) for i in range(1, count)], axis)


@op
def hsplit(x: Node, indices_or_sections: Ints) -> list[Node]:
    """`split` along the axis that `hstack` joins."""
    return split(x, indices_or_sections, int(x.ndim > 1))


@op
def vsplit(x: Node, indices_or_sections: Ints) -> list[Node]:
    """`split` into rows."""
    check_min_rank(x.shape, 2)
    return split(x, indices_or_sections, 0)


@op
def dsplit(x: Node, indices_or_sections: Ints) -> list[Node]:
    """`split` along the third axis."""
    return split(x, indices_or_sections, 2)


@op
def fliplr(x: Node) -> Node:
    """Reverses the second axis."""
    return flip(x, 1)


@op
def flipud(x: Node) -> Node:
    """Reverses the first axis."""
    return flip(x, 0)


@op
def rot90(x: Node, k: Int = 1, axes: Ints = (0, 1)) -> Node:
    """Turns by `k` quarters, from the first of two axes toward the second."""
    plane = as_axes(axes, x.ndim)
    check_lengths(2, axes=plane)
    turns = as_int(k, "k") % 4
    x = flip(x, ((), plane[1:], plane, plane[:1])[turns])
    return swapaxes(x, *plane) if turns % 2 else x


@op
def broadcast_shapes(*shapes: Ints) -> tuple[int, ...]:
    """The dimensions that these broadcast to."""
    return broadcast_dims((), *map(as_dims, shapes))


def broadcast_arrays(*arrays: Operand) -> tuple[Node, ...]:
    """The values, each in the dimensions that they broadcast to."""
    nodes = list(map(asarray, arrays))
    dims = broadcast_dims((), *[x.shape.dims for x in nodes])
    return tuple(broadcast_to(x, dims) for x in nodes)


def meshgrid(*xi: Operand, sparse: bool = False, indexing: str = "xy") -> tuple[Node, ...]:
    """Each vector along an axis of its own. With "xy", the first two axes are swapped."""
    check_choice("indexing", indexing, ("xy", "ij"))
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    lines = [
        expand_dims(asarray(x).ravel(), other_axes(len(xi), [axis]))
        for x, axis in zip(xi, axes, strict=True)
    ]
    return tuple(lines) if as_flag(sparse, "sparse") else broadcast_arrays(*lines)
