"""Rectangular parts of a value: slice, pad, and their forms with computed offsets."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias, TypeGuard, cast

import numpy as np

from graphbuilder.core import dtypes
from graphbuilder.core.arguments import as_list, check_listable, require_items
from graphbuilder.core.dim import Dim, interval, larger, same, smaller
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
from graphbuilder.ops.arithmetic import maximum, minimum
from graphbuilder.ops.define import (
    F,
    as_node,
    as_nodes,
    check_choice,
    check_same_dtype,
    common_dtype,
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
        raise _no_pairs(widths, rank, what) from None
    if table.size == 0 == rank:
        return (), ()
    if table.shape not in [(), (1,), (2,), (1, 1), (1, 2), (rank, 1), (rank, 2)]:
        raise _no_pairs(widths, rank, what)
    low, high = np.broadcast_to(table, (rank, 2)).T.tolist()
    return as_sizes(low, f"{what} of axis {{}}"), as_sizes(high, f"{what} of axis {{}}")


def _no_pairs(widths: Any, rank: int, what: str) -> ShapeError:
    return ShapeError(f"{what} needs a (low, high) pair for each of {rank} axes, not {widths!r}")


def _mode_may_be_third(function: F) -> F:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 3 and isinstance(args[2], str):
            return function(*args[:2], mode=args[2], **kwargs)
        return function(*args, **kwargs)

    return cast(F, call)


@_mode_may_be_third
@op
def pad(
    x: Node,
    pad_width: Any,
    constant_values: Operand | str = 0,
    *,
    interior: Ints = 0,
    mode: str = "constant",
) -> Node:
    """Adds a fill value before, after and (`interior`) between elements. Negative widths crop.

    The modes "edge", "reflect", "symmetric" and "wrap" repeat elements instead, as in numpy. A mode
    may also come third, as it does there. Fill values may differ by side, as widths do.
    """
    if isinstance(constant_values, tuple | list):
        return _by_side(pad(x, 0, interior=interior), pad_width, constant_values, mode)
    check_choice("mode", mode, ("constant", "edge", "reflect", "symmetric", "wrap"))
    if mode != "constant":
        return _repeat_edges(pad(x, 0, constant_values, interior=interior), pad_width, mode)
    x, fill = as_nodes(x, cast(Operand, constant_values))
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


def _by_side(x: Node, pad_width: Any, values: Sequence[Any], mode: str) -> Node:
    sides = as_pairs(pad_width, x.ndim, "the padding")
    rows = [row if isinstance(row, tuple | list) else values for row in values]
    rows = rows[:1] * x.ndim if len(rows) == 1 or (rows and rows[0] is values) else rows
    if len(rows) != x.ndim or any(len(row) not in (1, 2) for row in rows):
        raise _no_pairs(values, x.ndim, "constant_values")
    for axis, (low, high, row) in enumerate(zip(*sides, rows, strict=True)):
        for widths, value in ((low, 0), row[0]), ((0, high), row[-1]):
            pairs = [widths if i == axis else (0, 0) for i in range(x.ndim)]
            x = pad(x, pairs, as_node(x.builder, value, common_dtype([x, value])), mode=mode)
    return x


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


def _repeat_edges(x: Node, pad_width: Any, mode: Any) -> Node:
    pairs = list(zip(*as_pairs(pad_width, x.ndim, "the padding"), strict=True))
    x = pad(x, [(smaller(low, 0), smaller(high, 0)) for low, high in pairs])
    for axis, (low, high) in enumerate(pairs):
        length, width = x.shape[axis], (larger(low, 0), larger(high, 0))
        total, leading = length + sum(width), (np.s_[:],) * axis
        if same(width, (0, 0)):
            continue
        if Dim in map(type, (length, *width)):
            places = x.builder.iota(shape_of(dtypes.int64, (total,))) - width[0]
            x = x[*leading, _folded(places, length, mode)]
        elif not length:
            raise ShapeError(f"axis {axis} of {x.shape} has no elements to repeat")
        elif same(x.size, 0):
            x = x.reshape(replaced(x.shape, axis, total))
        else:
            require_items(total, "the table of indices", INDEX_BYTES)
            x = x[*leading, np.pad(np.arange(length), width, mode)]
    return x


def _folded(places: Node, length: int, mode: str) -> Node:
    """The element that a mode repeats at each place. Indexing clamps those past the end."""
    if mode == "edge":
        return maximum(places, 0)
    if mode == "wrap":
        return places % larger(length, 1)
    period = larger(2 * length - 2 * (mode == "reflect"), 1)
    places %= period
    return minimum(places, period - (mode == "symmetric") - places)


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
