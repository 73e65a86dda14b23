"""`pad`, with numpy's modes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from graphbuilder.core import dtypes
from graphbuilder.core.arguments import require_items
from graphbuilder.core.dim import Dim, interval, larger, same, smaller
from graphbuilder.core.errors import ArgumentError, ShapeError
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.shape import Ints, as_size, replaced, shape_of
from graphbuilder.ops import slicing
from graphbuilder.ops.arithmetic import maximum, minimum, round
from graphbuilder.ops.define import F, as_nodes, check_choice, op
from graphbuilder.ops.layout import concatenate, flip, stretch
from graphbuilder.ops.routines.creation import as_inexact, linspace
from graphbuilder.ops.routines.quantiles import median
from graphbuilder.ops.slicing import INDEX_BYTES, as_pairs, no_pairs

_REPEATING = ("edge", "reflect", "symmetric", "wrap")
_STATISTICS: dict[str, Callable[..., Node]] = {
    "maximum": Node.max,
    "minimum": Node.min,
    "mean": lambda x, axis, keepdims: as_inexact(x)[0].mean(axis, keepdims=keepdims),
    "median": median,
}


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
    stat_length: Any = None,
    end_values: Operand = 0,
) -> Node:
    """Adds a fill value before, after and (`interior`) between elements. Negative widths crop.

    As in numpy, the modes "edge", "reflect", "symmetric" and "wrap" repeat elements instead;
    "maximum", "minimum", "mean" and "median" take that of the nearest `stat_length`; and
    "linear_ramp" goes to `end_values`. A mode may also come third. Values may differ by side.
    """
    check_choice("mode", mode, ("constant", "empty", *_REPEATING, *_STATISTICS, "linear_ramp"))
    if stat_length is not None and mode not in _STATISTICS:
        raise ArgumentError(f"the mode {mode!r} takes no stat_length")
    fill, is_constant = cast(Operand, constant_values), mode in ("constant", "empty")
    by_side = isinstance(fill, tuple | list)
    if is_constant and not by_side:
        return slicing.pad(x, pad_width, fill, interior=interior)
    pairs = list(zip(*as_pairs(pad_width, x.ndim, "the padding"), strict=True))
    x = slicing.pad(x, 0, 0 if by_side else fill, interior=interior)
    x = slicing.pad(x, [(smaller(low, 0), smaller(high, 0)) for low, high in pairs])
    if is_constant:
        sides = _for_each_side(fill, x.ndim, "constant_values")
    elif mode == "linear_ramp":
        sides = _for_each_side(end_values, x.ndim, "end_values")
    else:
        sides = _for_each_side(stat_length, x.ndim, "stat_length")
    for axis, (low, high) in enumerate(pairs):
        widths = larger(low, 0), larger(high, 0)
        if same(widths, (0, 0)):
            continue
        if same(x.shape[axis], 0) and not is_constant:
            raise ShapeError(f"axis {axis} of {x.shape} has no elements to repeat")
        if mode in _REPEATING:
            x = _repeated(x, axis, widths, mode)
        else:
            before = _margin(x, axis, widths[0], mode, sides[axis][0])
            after = _margin(flip(x, axis), axis, widths[1], mode, sides[axis][-1])
            x = concatenate([before, x, flip(after, axis)], axis)
    return x


def _for_each_side(values: Any, rank: int, what: str) -> list[Sequence[Any]]:
    """numpy's forms, as `as_pairs` reads them, of values that may be nodes."""
    values = values.tolist() if isinstance(values, np.ndarray) else values
    values = values if isinstance(values, tuple | list) else [values]
    rows = [row if isinstance(row, tuple | list) else values for row in values]
    rows = rows[:1] * rank if len(rows) == 1 or (rows and rows[0] is values) else rows
    if len(rows) != rank or any(len(row) not in (1, 2) for row in rows):
        raise no_pairs(values, rank, what)
    return rows


def _margin(x: Node, axis: int, width: int, mode: str, option: Any) -> Node:
    """What goes before `x`, given the mode's option for that side."""
    if mode in _STATISTICS:
        if option is not None and interval(as_size(option, "stat_length"))[1] < 1:
            raise ArgumentError(f"stat_length must be at least 1, not {option}")
        value = _STATISTICS[mode](x[*[slice(None)] * axis, :option], axis, keepdims=True)
        value = (round(value) if x.dtype in dtypes.INTEGER else value).astype(x.dtype)
    else:
        value = as_nodes(x, option)[1]
        if value.ndim:
            raise ShapeError(f"the fill value must be a scalar, not {value.shape}")
    if mode == "linear_ramp":
        edge = x[*[slice(None)] * axis, :1].sum(axis, x.dtype)
        value = linspace(value, edge, width, endpoint=False, dtype=x.dtype, axis=axis)
    return stretch(value, replaced(x.shape, axis, width))


def _repeated(x: Node, axis: int, widths: tuple[int, int], mode: Any) -> Node:
    length, leading = x.shape[axis], [slice(None)] * axis
    total = length + sum(widths)
    if Dim in map(type, (length, *widths)):
        places = x.builder.iota(shape_of(dtypes.int64, (total,))) - widths[0]
        return x[*leading, _folded(places, length, mode)]
    if same(x.size, 0):
        return x.reshape(replaced(x.shape, axis, total))
    require_items(total, "the table of indices", INDEX_BYTES)
    return x[*leading, np.pad(np.arange(length), widths, mode)]


def _folded(places: Node, length: int, mode: str) -> Node:
    """The element that a mode repeats at each place. Indexing clamps those past the end."""
    if mode == "edge":
        return maximum(places, 0)
    if mode == "wrap":
        return places % larger(length, 1)
    period = larger(2 * length - 2 * (mode == "reflect"), 1)
    places %= period
    return minimum(places, period - (mode == "symmetric") - places)
