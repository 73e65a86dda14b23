"""Finding elements. Where their number depends on the data, `size` says how many to give."""

from __future__ import annotations

import math
from itertools import compress
from typing import Any, NamedTuple, cast

from graphbuilder.core import dtypes
from graphbuilder.core.arguments import as_flag
from graphbuilder.core.dim import interval, same, smaller
from graphbuilder.core.dtypes import check_dtype
from graphbuilder.core.errors import ArgumentError, ShapeError
from graphbuilder.core.free import FREE
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.operand import Int
from graphbuilder.core.shape import Ints, as_dims, check_lengths
from graphbuilder.ops.arranging import roll
from graphbuilder.ops.define import as_nodes, builder_of, check_choice, check_min_rank, op
from graphbuilder.ops.gather import take
from graphbuilder.ops.layout import flip, full_like, moveaxis, stack, zeros_like
from graphbuilder.ops.logic import isnan, where
from graphbuilder.ops.loops import scan, while_loop
from graphbuilder.ops.routines.creation import count_up
from graphbuilder.ops.slicing import pad
from graphbuilder.ops.sorting import argsort, sort

#: Up to this many values, comparing with each is quicker than a search.
_FEW = 32


@op
def count_nonzero(x: Node, axis: Ints | None = None, *, keepdims: bool = False) -> Node:
    """How many elements are not zero, as int64."""
    return x.astype(dtypes.bool_).sum(axis, keepdims=keepdims)


def check_vector(x: Node, what: str) -> None:
    if x.ndim != 1:
        raise ShapeError(f"{what} must have one axis, not be {x.shape}")


def clamped_take(x: Node, places: Node) -> Node:
    """`x[places]` where the first axis may be empty, which then gives zeros."""
    spare = [(0, 1 - smaller(x.shape[0], 1)), *[(0, 0)] * (x.ndim - 1)]
    return take(pad(x, spare), places, 0, mode="clip")


@op
def searchsorted(a: Operand, v: Operand, side: str = "left", sorter: Operand | None = None) -> Node:
    """The int64 place of each of `v` in the sorted vector `a`, before or after its equals."""
    check_choice("side", side, ("left", "right"))
    line, wanted = as_nodes(a, v)
    check_vector(line, "the sorted value")
    check_dtype(line.dtype, dtypes.ORDERED)
    if sorter is not None:
        check_vector(line := take(line, sorter), "the sorter")

    def before(x: Node, y: Node) -> Node:
        return (x < y) | (isnan(y) & ~isnan(x))

    def halve(state: tuple[Node, Node]) -> tuple[Node, Node]:
        width, first = state
        half = (width + 1) >> 1
        middle = clamped_take(line, first + (half - 1))
        passed = before(middle, wanted) if side == "left" else ~before(wanted, middle)
        return width - half, where(passed, first + half, first)

    builder = builder_of([line, wanted])
    start = builder.constant(line.size, dtypes.int64), zeros_like(wanted, dtypes.int64)
    places: Node = while_loop(lambda state: state[0] > 0, halve, start)[1]
    return places


@op
def digitize(x: Operand, bins: Operand, right: bool = False) -> Node:
    """The int64 number of the bin of each element, between edges that rise or fall."""
    x, edges = as_nodes(x, bins)
    check_vector(edges, "the bins")
    falls = (edges[:1] > edges[-1:]).any()
    side = "left" if as_flag(right, "right") else "right"
    places = searchsorted(where(falls, flip(edges), edges), x, side)
    return where(falls, edges.size - places, places)


@op
def isin(
    element: Operand, test_elements: Operand, assume_unique: bool = False, invert: bool = False
) -> Node:
    """Whether each element is among the others."""
    x, others = as_nodes(element, test_elements)
    others = others.ravel()
    if x.dtype in dtypes.ORDERED and interval(others.size)[1] > _FEW:
        places = searchsorted(others := sort(others), x)
        found = (places < others.size) & (clamped_take(others, places) == x)
    else:
        found = (x[..., None] == others).any(-1)
    return ~found if as_flag(invert, "invert") else found


def _size(size: Int | None) -> int:
    if size is None:
        raise ArgumentError("the result's length would depend on the data; give it as size=")
    return as_dims([size])[0]


def _kept(values: Node, keep: Node, size: int, fill: Operand) -> Node:
    """The first `size` of the values that are marked, and then `fill`."""
    places = where(keep, keep.cumsum() - 1, size)
    return full_like(values, fill, shape=[size, *values.shape[1:]]).at[places].set(values)


@op
def flatnonzero(x: Node, *, size: Int | None = None, fill_value: Operand = 0) -> Node:
    """The int64 flat indices of the first `size` elements that are not zero, then `fill_value`."""
    return _kept(count_up(x.size), x.ravel().astype(dtypes.bool_), _size(size), fill_value)


@op
def nonzero(x: Node, *, size: Int | None = None, fill_value: Any = 0) -> tuple[Node, ...]:
    """`flatnonzero`, as a vector of indices for each axis. So may `fill_value` be a tuple."""
    check_min_rank(x.shape, 1)
    fills = fill_value if isinstance(fill_value, tuple) else (fill_value,) * x.ndim
    check_lengths(x.ndim, fill_value=fills)
    flat = flatnonzero(x, size=size, fill_value=-1)
    return tuple(
        where(flat < 0, fill, flat // math.prod(x.shape[axis + 1 :]) % x.shape[axis])
        for axis, fill in enumerate(fills)
    )


@op
def argwhere(x: Node, *, size: Int | None = None, fill_value: Any = 0) -> Node:
    """`nonzero`, as a row for each element."""
    return stack(nonzero(x, size=size, fill_value=fill_value), -1)


class UniqueAll(NamedTuple):
    """Distinct values, where each first occurs, which each element is, and their counts."""

    values: Node
    indices: Node
    inverse_indices: Node
    counts: Node


class UniqueCounts(NamedTuple):
    """Distinct values, and how often each occurs."""

    values: Node
    counts: Node


class UniqueInverse(NamedTuple):
    """Distinct values, and which each element is."""

    values: Node
    inverse_indices: Node


def _order_of(rows: Node) -> Node:
    """The order that sorts by the first column, then by the second, and so on."""
    if rows.dtype in dtypes.COMPLEX:
        rows = stack([rows.real, rows.imag], -1).reshape(rows.shape[0], 2 * rows.shape[1])
    if same(rows.shape[1], 1):
        return argsort(rows[:, 0])

    def refine(order: Node, column: Node) -> tuple[Node, None]:
        return take(order, argsort(take(column, order))), None

    return cast(Node, scan(refine, count_up(rows.shape[0]), rows.T, reverse=True)[0])


def _unique(
    x: Node, size: Int | None, fill: Operand | None, equal_nan: bool, axis: Int | None = None
) -> UniqueAll:
    entries, count = x.ravel() if axis is None else moveaxis(x, axis, 0), _size(size)
    total, *rest = entries.shape
    order = _order_of(entries.reshape(total, math.prod(rest)))
    ranked = take(entries, order, 0)
    earlier = roll(ranked, 1, 0)
    repeats = (ranked == earlier) | (isnan(ranked) & isnan(earlier) & equal_nan)
    is_new = ~repeats.all(range(1, ranked.ndim)) | (count_up(total) == 0)
    numbers = is_new.cumsum() - 1
    first = FREE.constant(0)
    values = _kept(ranked, is_new, count, clamped_take(ranked, first) if fill is None else fill)
    inverse = zeros_like(order).at[order].set(numbers)
    return UniqueAll(
        values if axis is None else moveaxis(values, 0, axis),
        _kept(order, is_new, count, clamped_take(order, first)),
        inverse.reshape(x.shape) if axis is None else inverse,
        zeros_like(order, shape=[count]).at[numbers].add(1),
    )


@op
def unique(
    x: Node,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Int | None = None,
    *,
    equal_nan: bool = True,
    size: Int | None = None,
    fill_value: Operand | None = None,
) -> Any:
    """The `size` smallest distinct values, or entries along an axis.

    Spare places have `fill_value`, or else the smallest.
    """
    # As in numpy, entries that hold NaN are distinct.
    equal_nan = as_flag(equal_nan, "equal_nan") and (axis is None or x.ndim == 1)
    values, *others = _unique(x, size, fill_value, equal_nan, axis)
    wanted = [as_flag(x, "a flag") for x in (return_index, return_inverse, return_counts)]
    return (values, *compress(others, wanted)) if any(wanted) else values


@op
def unique_all(x: Node, *, size: Int | None = None, fill_value: Operand | None = None) -> UniqueAll:
    """All that `unique` can give, where each NaN is distinct."""
    return _unique(x, size, fill_value, False)


@op
def unique_counts(
    x: Node, *, size: Int | None = None, fill_value: Operand | None = None
) -> UniqueCounts:
    """The values and counts of `unique_all`."""
    return UniqueCounts(*_unique(x, size, fill_value, False)[::3])


@op
def unique_inverse(
    x: Node, *, size: Int | None = None, fill_value: Operand | None = None
) -> UniqueInverse:
    """The values and inverse indices of `unique_all`."""
    return UniqueInverse(*_unique(x, size, fill_value, False)[::2])


@op
def unique_values(x: Node, *, size: Int | None = None, fill_value: Operand | None = None) -> Node:
    """The values of `unique_all`."""
    return _unique(x, size, fill_value, False).values
