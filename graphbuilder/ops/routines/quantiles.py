"""Medians and quantiles, with and without NaN."""

from __future__ import annotations

import math
from collections.abc import Callable

from graphbuilder.core import dtypes
from graphbuilder.core.arguments import as_flag
from graphbuilder.core.errors import ArgumentError
from graphbuilder.core.free import FREE
from graphbuilder.core.host import as_array
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.shape import Ints, as_axes, other_axes, pick
from graphbuilder.ops.arithmetic import ceil, floor, maximum, minimum, quotient, round
from graphbuilder.ops.define import check_choice, op
from graphbuilder.ops.gather import take_along_axis
from graphbuilder.ops.layout import expand_dims, moveaxis
from graphbuilder.ops.logic import isinf, isnan, where
from graphbuilder.ops.routines.creation import as_inexact
from graphbuilder.ops.routines.mathematics import positive
from graphbuilder.ops.slicing import pad
from graphbuilder.ops.sorting import sort

#: For each method that is not placed as "linear" is, Hyndman and Fan's two constants.
_PLOTTING = {
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "interpolated_inverted_cdf": (0, 1),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
    **dict.fromkeys(["inverted_cdf", "averaged_inverted_cdf", "closest_observation"], (0, 1)),
}
_ROUNDED: dict[str, Callable[[Node], Node]] = {
    "lower": floor,
    "higher": ceil,
    "nearest": round,
    "inverted_cdf": ceil,
    "averaged_inverted_cdf": lambda place: (ceil(place) + floor(place) + 1) / 2,
    "closest_observation": lambda place: round(place + 1) - 1,
}


def _shares(q: Operand, whole: int) -> Node:
    if not isinstance(q, Node):
        data = as_array(q, dtypes.float64)
        if not ((data >= 0) & (data <= whole)).all():
            raise ArgumentError(f"q must be from 0 to {whole}, not {q!r}")
        return FREE.constant(data / whole)
    return quotient(q.astype(dtypes.float64), whole)


def _quantile(
    x: Node, q: Node, axis: Ints | None, method: str, keepdims: bool, skips_nan: bool
) -> Node:
    check_choice("method", method, ["linear", "midpoint", *_PLOTTING | _ROUNDED])
    (x,), axes = as_inexact(x), as_axes(axis, x.ndim)
    kept, total = pick(x.shape, other_axes(x.ndim, axes)), math.prod(pick(x.shape, axes))
    rows = moveaxis(x, axes, range(-len(axes), 0)).reshape(*kept, total)
    rows = sort(rows.astype(dtypes.accumulator(x.dtype)))
    count, shares = (~isnan(rows)).sum(-1, dtypes.float64, keepdims=True), q.ravel()
    alpha, beta = _PLOTTING.get(method, (1, 1))
    place = shares * (count + (1 - alpha - beta)) + (alpha - 1)
    place = maximum(minimum(_ROUNDED.get(method, positive)(place), count - 1), 0)
    rows = pad(rows, [*[(0, 0)] * len(kept), (0, 1)], math.nan)  # what an empty row gives
    low, high = (take_along_axis(rows, to(place).astype(dtypes.int64)) for to in (floor, ceil))
    if method == "midpoint":
        between = low / 2 + high / 2
    else:
        part = (place - floor(place)).astype(rows.dtype)
        between = where(part < 0.5, low + (high - low) * part, high - (high - low) * (1 - part))
    is_defined = (shares >= 0) & (shares <= 1) & ((count == total) | skips_nan)
    result = where(is_defined, where(isinf(low) & (low == high), low, between), math.nan)
    result = moveaxis(result.astype(x.dtype), -1, 0).reshape(q.shape + kept)
    if as_flag(keepdims, "keepdims"):
        return expand_dims(result, [q.ndim + i for i in axes])
    return result


@op
def quantile(
    x: Node, q: Operand, axis: Ints | None = None, *, method: str = "linear", keepdims: bool = False
) -> Node:
    """The value below which a share `q` lies, with the axes of `q` first. NaN over nothing."""
    return _quantile(x, _shares(q, 1), axis, method, keepdims, False)


@op
def percentile(
    x: Node, q: Operand, axis: Ints | None = None, *, method: str = "linear", keepdims: bool = False
) -> Node:
    """`quantile`, with `q` in percent."""
    return _quantile(x, _shares(q, 100), axis, method, keepdims, False)


@op
def median(x: Node, axis: Ints | None = None, *, keepdims: bool = False) -> Node:
    """The middle value, or the mean of the middle two. NaN over nothing, and NaN propagates."""
    return quantile(x, 0.5, axis, method="midpoint", keepdims=keepdims)


@op
def nanquantile(
    x: Node, q: Operand, axis: Ints | None = None, *, method: str = "linear", keepdims: bool = False
) -> Node:
    """`quantile` of the elements that are not NaN."""
    return _quantile(x, _shares(q, 1), axis, method, keepdims, True)


@op
def nanpercentile(
    x: Node, q: Operand, axis: Ints | None = None, *, method: str = "linear", keepdims: bool = False
) -> Node:
    """`percentile` of the elements that are not NaN."""
    return _quantile(x, _shares(q, 100), axis, method, keepdims, True)


@op
def nanmedian(x: Node, axis: Ints | None = None, *, keepdims: bool = False) -> Node:
    """`median` of the elements that are not NaN."""
    return nanquantile(x, 0.5, axis, method="midpoint", keepdims=keepdims)
