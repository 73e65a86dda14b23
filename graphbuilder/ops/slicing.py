"""Rectangular parts of a value: slice, pad, and their forms with computed offsets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from graphbuilder.core import dtypes
from graphbuilder.core.arguments import as_list, check_listable
from graphbuilder.core.dim import Dim, interval, larger, same
from graphbuilder.core.errors import DTypeError, GraphBuilderError, ShapeError
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.operand import HasArray
from graphbuilder.core.primitive import Primitive
from graphbuilder.core.requirements import fits
from graphbuilder.core.shape import (
    MAX_BYTES,
    Dims,
    Ints,
    Shape,
    as_dims,
    as_ints,
    as_sizes,
    check_lengths,
    replaced,
    shape_of,
    show,
)
from graphbuilder.ops.arithmetic import minimum
from graphbuilder.ops.define import (
    as_node,
    as_nodes,
    check_same_dtype,
    op,
)
from graphbuilder.ops.layout import stack

#: A scalar for each axis, or a vector of them. One axis needs no list.
Starts: TypeAlias = Sequence[Operand] | Node | HasArray | int

#: What each index of a table takes on the host: an int64, and its copy in a constant.
INDEX_BYTES = 16


def _slice_rule(x: Shape, *, starts: Dims, limits: Dims, strides: Dims) -> Shape:
    """`x[starts[0]:limits[0]:strides[0], ...]`.

    `starts`, `limits` and `strides` have an entry for each axis. The ranges lie inside `x`, and the
    strides are positive.
    """
    check_lengths(x.rank, start_indices=starts, limit_indices=limits, strides=strides)
    dims = []
    for axis, (start, limit, stride) in enumerate(zip(starts, limits, strides, strict=True)):
        inside = fits(0, start) and fits(start, limit) and fits(limit, x.dims[axis])
        if not (inside and 0 < stride <= MAX_BYTES):
            raise ShapeError(f"{start}:{limit}:{stride} is not a range of axis {axis} of {x}")
        dims.append((limit - start + stride - 1) // stride)
    return shape_of(x.dtype, tuple(dims))


slice_p = Primitive("slice", _slice_rule)


@op
def slice(x: Node, start_indices: Ints, limit_indices: Ints, strides: Ints | None = None) -> Node:
    """The elements from each start up to each limit. Unlike `x[...]`, it clamps nothing."""
    starts, limits = as_sizes(start_indices, "a start"), as_sizes(limit_indices, "a limit")
    steps = (1,) * x.ndim if strides is None else as_ints(strides, "a stride")
    if same((starts, limits, steps), ((0,) * x.ndim, x.shape.dims, (1,) * x.ndim)):
        return x
    check_lengths(x.ndim, strides=steps)
    steps = tuple(
        step if step == 1 else min(step, max(interval(size)[1], 1), MAX_BYTES)
        for step, size in zip(steps, x.shape.dims, strict=True)
    )
    return slice_p(x, starts=starts, limits=limits, strides=steps)


def slice_axis(x: Node, axis: int, start: int, limit: int, stride: int = 1) -> Node:
    """`slice` along one axis."""
    starts, strides = replaced((0,) * x.ndim, axis, start), replaced((1,) * x.ndim, axis, stride)
    return slice(x, starts, replaced(x.shape, axis, limit), strides)


def dilated(size: int, factor: int) -> int:
    """The length of `size` elements that are `factor` apart."""
    return size + larger(size - 1, 0) * (factor - 1)


def _pad_rule(x: Shape, fill: Shape, *, low: Dims, high: Dims, interior: Dims) -> Shape:
    """`x` among copies of `fill`, a scalar of its dtype.

    Along axis `i`, `low[i]` copies go before the elements, `high[i]` after them, and `interior[i]`
    between each two. No amount is negative.
    """
    check_same_dtype(x, fill)
    check_lengths(x.rank, low=low, high=high, interior=interior)
    if fill.rank:
        raise ShapeError(f"the fill value must be a scalar, not {fill}")
    if not all(fits(0, width) for width in low + high) or min(interior, default=0) < 0:
        raise ShapeError("padding must not be negative here")
    dims = (low[i] + dilated(size, interior[i] + 1) + high[i] for i, size in enumerate(x))
    return shape_of(x.dtype, tuple(dims))


pad_p = Primitive("pad", _pad_rule)


def as_pairs(widths: Any, rank: int, what: str) -> tuple[Dims, Dims]:
    """The low and high amounts of numpy's forms: `n`, `(low, high)`, or a pair for each axis."""
    check_listable(widths, what)
    try:
        table = np.array(widths, dtype=object)
    except GraphBuilderError:
        raise
    except ValueError:  # arrays of several shapes
        raise no_pairs(widths, rank, what) from None
    if table.size == 0 == rank:
        return (), ()
    if table.shape not in [(), (1,), (2,), (1, 1), (1, 2), (rank, 1), (rank, 2)]:
        raise no_pairs(widths, rank, what)
    low, high = np.broadcast_to(table, (rank, 2)).T.tolist()
    return as_sizes(low, f"{what} of axis {{}}"), as_sizes(high, f"{what} of axis {{}}")


def no_pairs(widths: Any, rank: int, what: str) -> ShapeError:
    return ShapeError(f"{what} needs a (low, high) pair for each of {rank} axes, not {widths!r}")


@op
def pad(x: Node, pad_width: Any, constant_values: Operand = 0, *, interior: Ints = 0) -> Node:
    """The public `pad`, for one fill value."""
    x, fill = as_nodes(x, constant_values)
    low, high = as_pairs(pad_width, x.ndim, "the padding")
    gaps = as_ints(interior, "the interior padding")
    gaps = gaps * x.ndim if len(gaps) == 1 else gaps
    check_lengths(x.ndim, interior=gaps)
    if min(gaps, default=0) < 0:
        raise ShapeError(f"interior padding {gaps} must not be negative")
    if fill.ndim:
        raise ShapeError(f"the fill value must be a scalar, not {fill.shape}")
    dims = [low[i] + dilated(size, gaps[i] + 1) + high[i] for i, size in enumerate(x.shape)]
    for axis, size in enumerate(dims):
        if not fits(0, size):
            raise ShapeError(f"axis {axis} of {x.shape} would be cropped to size {size}")
    before, after = (tuple(larger(width, 0) for width in side) for side in (low, high))
    starts = [larger(-width, 0) for width in low]
    limits = [start + size for start, size in zip(starts, dims, strict=True)]
    return slice(padded(x, fill, before, after, gaps), starts, limits)


def padded(x: Node, fill: Operand, low: Dims, high: Dims, gaps: Dims) -> Node:
    """`pad` for widths that must not be negative."""
    gaps = tuple(gap * (interval(size)[1] > 1) for gap, size in zip(gaps, x.shape, strict=True))
    if all(same(width, 0) for width in low + high + gaps):
        return x
    return pad_p(x, as_node(x.builder, fill, x.dtype), low=low, high=high, interior=gaps)


def spread(x: Node, dims: Dims, starts: Dims, strides: Dims) -> Node:
    """Zeros of the dimensions `dims`, with `x` where `slice` would take it from."""
    axes = zip(dims, starts, x.shape, strides, strict=True)
    high = tuple(size - start - dilated(count, stride) for size, start, count, stride in axes)
    return padded(x, 0, starts, high, tuple(stride - 1 for stride in strides))


def has_dims(value: object) -> TypeGuard[Sequence[Any]]:
    """Whether a value is a list or tuple with a Dim among its items."""
    return isinstance(value, list | tuple) and Dim in map(type, value)


def as_index(like: Node, index: Operand) -> Node:
    """Indices of any integer dtype as int64, the only dtype that primitives index with."""
    if has_dims(index):
        return stack([as_index(like, item) for item in index])
    node = as_node(like.builder, index, dtypes.int64)
    if node.dtype not in dtypes.INTEGER:
        raise DTypeError(f"indices must be integers, not {node.shape}; convert with astype")
    if node.dtype == dtypes.uint64:
        node = minimum(node, 2**63 - 1)
    return node.astype(dtypes.int64)


def _check_window(x: Shape, sizes: Dims, starts: Sequence[Shape]) -> None:
    check_lengths(x.rank, start_indices=starts, the_window=sizes)
    for axis, start in enumerate(starts):
        if start != shape_of(dtypes.int64, ()):
            raise ShapeError(f"the start of axis {axis} must be an integer scalar, not {start}")
        if not fits(sizes[axis], x[axis]):
            raise ShapeError(f"a window of {show(sizes)} does not fit axis {axis} of {x}")


def _dynamic_slice_rule(x: Shape, *starts: Shape, sizes: Dims) -> Shape:
    """The window of `x` with the dimensions `sizes` that begins at `starts`.

    There is one int64 scalar start for each axis. Each is first clamped to the range from 0 to
    `x.shape[i] - sizes[i]`.
    """
    _check_window(x, sizes, starts)
    return shape_of(x.dtype, sizes)


def _dynamic_update_slice_rule(x: Shape, update: Shape, *starts: Shape) -> Shape:
    """`x` with `update`, of its dtype and rank, in place of the window that begins at `starts`.

    There is one int64 scalar start for each axis. Each is first clamped to the range from 0 to
    `x.shape[i] - update.shape[i]`.
    """
    check_same_dtype(x, update)
    _check_window(x, update.dims, starts)
    return x


dynamic_slice_p = Primitive("dynamic_slice", _dynamic_slice_rule)
dynamic_update_slice_p = Primitive("dynamic_update_slice", _dynamic_update_slice_rule)


def _starts(x: Node, starts: Any) -> list[Node]:
    several = starts.ndim if isinstance(starts, Node | np.ndarray) else np.iterable(starts)
    return [
        as_index(x, start) for start in (as_list(starts, "the starts") if several else [starts])
    ]


@op
def dynamic_slice(x: Node, start_indices: Starts, slice_sizes: Ints) -> Node:
    """A window of fixed size at computed starts, each clamped so that the window fits."""
    return dynamic_slice_p(x, *_starts(x, start_indices), sizes=as_dims(slice_sizes))


@op
def dynamic_update_slice(x: Operand, update: Operand, start_indices: Starts) -> Node:
    """`x` with `update` written at computed starts, each clamped so that it fits."""
    x, update = as_nodes(x, update)
    return dynamic_update_slice_p(x, update, *_starts(x, start_indices))
