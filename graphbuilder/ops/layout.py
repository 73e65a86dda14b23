"""Ops that rearrange elements: reshape, transpose, broadcast, reverse, join."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cache, lru_cache

from graphbuilder.core.arguments import as_list
from graphbuilder.core.dim import Dim, same
from graphbuilder.core.dtypes import DTypeLike, as_dtype
from graphbuilder.core.errors import ShapeError
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.operand import Int
from graphbuilder.core.primitive import Primitive
from graphbuilder.core.recording import add_op
from graphbuilder.core.requirements import agree, all_agree
from graphbuilder.core.shape import (
    Dims,
    Ints,
    Shape,
    as_axes,
    as_axis,
    as_dims,
    as_ints,
    as_sizes,
    check_axes,
    check_lengths,
    other_axes,
    pick,
    replaced,
    shape_of,
    show,
)
from graphbuilder.ops.define import (
    as_node,
    as_nodes,
    builder_of,
    check_choice,
    check_same_dtype,
    full,
    op,
)


def _reshape_rule(x: Shape, *, dims: Dims) -> Shape:
    """The elements of `x`, in row-major order, in the dimensions `dims`. No size is -1."""
    result = shape_of(x.dtype, dims)
    if not agree(result.size, x.size):
        raise ShapeError(f"cannot fit the {x.size} elements of {x} into {show(dims)}")
    return result


reshape_p = Primitive("reshape", _reshape_rule)


@op
def reshape(x: Node, shape: Ints, order: str = "C") -> Node:
    """The same elements in new dimensions. One of them may be -1, to be worked out."""
    dims = as_sizes(shape, "the size of axis {}")
    if type(order) is not str or order != "C":
        check_choice("order", order, ("C", "F"))
        return transpose(reshape(transpose(x), dims[::-1]))
    negative = {i: size for i, size in enumerate(dims) if type(size) is not Dim and size < 0}
    open_axes = [i for i, size in negative.items() if size == -1]
    if len(open_axes) > 1:
        raise ShapeError(f"axis {open_axes[0]} of {show(dims)} is -1, and only one axis may be")
    if open_axes and len(negative) == 1:
        known = -math.prod(dims)
        if same(known, 0):
            raise ShapeError(f"-1 in {show(dims)} is ambiguous beside a 0; give the size")
        if not agree(x.size % known, 0):
            raise ShapeError(f"cannot fit the {x.size} elements of {x.shape} into {show(dims)}")
        dims = replaced(dims, open_axes[0], x.size // known)
    return x if same(dims, x.shape.dims) else reshape_p(x, dims=dims)


@op
def ravel(x: Node, order: str = "C") -> Node:
    """The elements as one axis."""
    return reshape(x, x.size, order)


@op
def expand_dims(x: Node, axis: Ints) -> Node:
    """Inserts axes of size 1 at the given positions of the result."""
    wanted = as_ints(axis, "an axis")
    rank = x.ndim + len(wanted)
    axes, sizes = as_axes(wanted, rank), iter(x.shape)
    return reshape(x, [1 if i in axes else next(sizes) for i in range(rank)])


@op
def squeeze(x: Node, axis: Ints | None = None) -> Node:
    """Removes the given axes of size 1, or all of them."""
    if axis is None:
        if any(type(size) is Dim and agree(size, 1) for size in x.shape):
            raise ShapeError(f"cannot tell which axes of {x.shape} have size 1; give the axes")
        axis = [i for i, size in enumerate(x.shape) if same(size, 1)]
    axes = as_axes(axis, x.ndim)
    for i in sorted(axes):
        if not agree(x.shape[i], 1):
            raise ShapeError(f"axis {i} of {x.shape} has size {x.shape[i]}, not 1")
    x = matched(x, tuple([1 if i in axes else size for i, size in enumerate(x.shape.dims)]))
    return reshape(x, pick(x.shape, other_axes(x.ndim, axes)))


def _transpose_rule(x: Shape, *, axes: Dims) -> Shape:
    """`x` with its axes permuted: axis `i` of the result is axis `axes[i]` of `x`."""
    check_lengths(x.rank, axes=axes)
    check_axes(axes, x.rank)
    return shape_of(x.dtype, pick(x.dims, axes))


transpose_p = Primitive("transpose", _transpose_rule)


@op
def transpose(x: Node, axes: Ints | None = None) -> Node:
    """Permutes the axes; by default, reverses them."""
    kept = tuple(range(x.ndim))
    order = kept[::-1] if axes is None else as_axes(axes, x.ndim)
    return x if order == kept else transpose_p(x, axes=order)


@op
def swapaxes(x: Node, axis1: Int, axis2: Int) -> Node:
    """Exchanges two axes."""
    order, i, j = list(range(x.ndim)), as_axis(axis1, x.ndim), as_axis(axis2, x.ndim)
    order[i], order[j] = j, i
    return transpose(x, order)


@op
def moveaxis(x: Node, source: Ints, destination: Ints) -> Node:
    """Moves axes to new positions, keeping the order of the others."""
    sources, destinations = as_axes(source, x.ndim), as_axes(destination, x.ndim)
    check_lengths(len(sources), destination=destinations)
    moved, others = dict(zip(destinations, sources, strict=True)), iter(other_axes(x.ndim, sources))
    return transpose(x, [moved[i] if i in moved else next(others) for i in range(x.ndim)])


@lru_cache(maxsize=1024)
def _broadcast_rule(x: Shape, *, dims: Dims, axes: Dims) -> Shape:
    """`x` repeated to fill the dimensions `dims`.

    Axis `i` of `x` becomes axis `axes[i]` of the result, and has that axis's size or 1. `axes`
    increase.
    """
    result = shape_of(x.dtype, dims)
    check_lengths(x.rank, broadcast_dimensions=axes)
    check_axes(axes, result.rank)
    if list(axes) != sorted(axes):
        raise ShapeError(f"axes {axes} must increase")
    for i, (size, axis) in enumerate(zip(x.dims, axes, strict=True)):
        if not (same(size, 1) or agree(size, dims[axis])):
            raise ShapeError(
                f"cannot broadcast {x} to {show(dims)}: axis {i} has size {size}, "
                f"which is neither 1 nor {dims[axis]}"
            )
    return result


broadcast_p = Primitive("broadcast_in_dim", _broadcast_rule)


@op
def broadcast_in_dim(x: Node, shape: Ints, broadcast_dimensions: Ints) -> Node:
    """Repeats `x` to fill `shape`; its axis `i` becomes axis `broadcast_dimensions[i]`."""
    dims = as_dims(shape)
    axes = as_axes(broadcast_dimensions, len(dims))
    check_lengths(x.ndim, broadcast_dimensions=axes)
    x = transpose(x, sorted(range(x.ndim), key=axes.__getitem__))
    return x if same(x.shape.dims, dims) else broadcast_p(x, dims=dims, axes=tuple(sorted(axes)))


@op
def broadcast_to(x: Node, shape: Ints) -> Node:
    """Repeats `x` to fill `shape`, by numpy's rule."""
    return stretch(x, as_dims(shape))


def stretch(x: Node, dims: Dims) -> Node:
    """`broadcast_to` for dimensions that are already checked."""
    if same(x.shape.dims, dims):
        return x
    if (added := len(dims) - x.shape.rank) < 0:
        raise ShapeError(f"cannot broadcast {x.shape} to {show(dims)}, which has fewer axes")
    return add_op(x.builder, broadcast_p, (x,), {"dims": dims, "axes": _axes(added, len(dims))})[0]


@cache
def _axes(start: int, stop: int) -> Dims:
    """One object for each range, so that passes can compare attributes by identity."""
    return tuple(range(start, stop))


def matched(x: Node, dims: Dims) -> Node:
    """`x` with sizes that `agree` with its own. This makes the call check that they are equal."""
    result = stretch(x, dims)
    if result is not x and any(same(size, 1) for size in x.shape):
        # A 1 stretches to any size, so only the way back requires something.
        back = tuple(1 if same(a, 1) else b for a, b in zip(x.shape, dims, strict=True))
        return stretch(stretch(result, back), dims)
    return result


@op
def full_like(
    x: Node, fill_value: Operand, dtype: DTypeLike | None = None, *, shape: Ints | None = None
) -> Node:
    """One value, by default in the dtype and dimensions of `x`."""
    dtype = x.dtype if dtype is None else as_dtype(dtype)
    dims = x.shape.dims if shape is None else as_dims(shape)
    if isinstance(fill_value, int | float | complex):
        return full(x.builder, fill_value, dtype, dims)
    return stretch(as_node(x.builder, fill_value, dtype).astype(dtype), dims)


@op
def zeros_like(x: Node, dtype: DTypeLike | None = None, *, shape: Ints | None = None) -> Node:
    """Zeros in the dimensions of `x`."""
    return full_like(x, 0, dtype, shape=shape)


@op
def ones_like(x: Node, dtype: DTypeLike | None = None, *, shape: Ints | None = None) -> Node:
    """Ones in the dimensions of `x`."""
    return full_like(x, 1, dtype, shape=shape)


def _flip_rule(x: Shape, *, axes: Dims) -> Shape:
    """`x` with the order of its elements reversed along each of `axes`."""
    check_axes(axes, x.rank)
    return x


flip_p = Primitive("flip", _flip_rule)


@op
def flip(x: Node, axis: Ints | None = None) -> Node:
    """Reverses the order of elements along the given axes, or all of them."""
    axes = as_axes(axis, x.ndim)
    return flip_p(x, axes=tuple(sorted(axes))) if axes else x


def _concatenate_rule(first: Shape, *others: Shape, axis: int) -> Shape:
    """`first` and the `others`, joined in order along `axis`. They agree in all but that size."""
    check_axes((axis,), first.rank)
    check_same_dtype(first, *others)
    for other in others:
        if other.rank != first.rank:
            raise ShapeError(f"cannot join {first} and {other}, which differ in rank")
        for i in other_axes(first.rank, (axis,)):
            if not agree(first[i], other[i]):
                raise ShapeError(
                    f"cannot join {first} and {other} along axis {axis}: "
                    f"axis {i} has sizes {first[i]} and {other[i]}"
                )
    length = first[axis] + sum(other[axis] for other in others)
    return shape_of(first.dtype, replaced(first.dims, axis, length))


concatenate_p = Primitive("concatenate", _concatenate_rule)


def _pieces(arrays: Iterable[Operand], dtype: DTypeLike | None) -> list[Node]:
    pieces = as_list(arrays, "the values")
    if not pieces:
        raise ShapeError("needs at least one value")
    if dtype is None:
        return as_nodes(*pieces)
    builder = builder_of(pieces)
    return [as_node(builder, piece).astype(dtype) for piece in pieces]


@op
def concatenate(
    arrays: Iterable[Operand], axis: Int | None = 0, *, dtype: DTypeLike | None = None
) -> Node:
    """Joins values along an axis that they have. With `axis=None` they are flattened first."""
    pieces = _pieces(arrays, dtype)
    if axis is None:
        pieces, axis = [ravel(piece) for piece in pieces], 0
    axis = as_axis(axis, pieces[0].ndim)
    return concatenate_p(*pieces, axis=axis) if len(pieces) > 1 else pieces[0]


@op
def stack(arrays: Iterable[Operand], axis: Int = 0, *, dtype: DTypeLike | None = None) -> Node:
    """Joins values of one shape along a new axis."""
    pieces = _pieces(arrays, dtype)
    for piece in pieces:
        if not all_agree(piece.shape.dims, pieces[0].shape.dims):
            raise ShapeError(f"cannot stack {pieces[0].shape} and {piece.shape}: they differ")
    return concatenate([expand_dims(piece, axis) for piece in pieces], axis)
