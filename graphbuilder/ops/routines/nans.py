"""Reductions that leave NaN out."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from graphbuilder.core import dtypes
from graphbuilder.core.dtypes import DTypeLike
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.operand import Int, Real
from graphbuilder.core.shape import Ints
from graphbuilder.ops import convert, logic
from graphbuilder.ops.cumulative import cumprod, cumsum
from graphbuilder.ops.define import op
from graphbuilder.ops.logic import isnan


def _numbers(x: Node, mask: Operand | None) -> Node:
    return ~isnan(x) if mask is None else ~isnan(x) & mask


def _instead(x: Node, value: Any) -> Node:
    return logic.where(isnan(x), value, x) if x.dtype in dtypes.INEXACT else x


@op
def nan_to_num(
    x: Node,
    copy: bool = True,
    nan: Operand = 0.0,
    posinf: Operand | None = None,
    neginf: Operand | None = None,
) -> Node:
    """Numbers in place of NaN and of the infinities, for which the default is the largest."""
    if x.dtype in dtypes.COMPLEX:
        parts = (nan_to_num(part, copy, nan, posinf, neginf) for part in (x.real, x.imag))
        return convert.complex(*parts)
    if x.dtype not in dtypes.FLOAT:
        return x
    largest = float(dtypes.float_info(x.dtype).max)
    high = logic.where(x == math.inf, largest if posinf is None else posinf, _instead(x, nan))
    return logic.where(x == -math.inf, -largest if neginf is None else neginf, high)


@op
def nansum(
    x: Node,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: Operand | None = None,
) -> Node:
    """`sum`, with NaN as 0."""
    return _instead(x, 0).sum(axis, dtype, keepdims=keepdims, initial=initial, where=where)


@op
def nanprod(
    x: Node,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: Operand | None = None,
) -> Node:
    """`prod`, with NaN as 1."""
    return _instead(x, 1).prod(axis, dtype, keepdims=keepdims, initial=initial, where=where)


@op
def nancumsum(x: Node, axis: Int | None = None, dtype: DTypeLike | None = None) -> Node:
    """`cumsum`, with NaN as 0."""
    return cumsum(_instead(x, 0), axis, dtype)


@op
def nancumprod(x: Node, axis: Int | None = None, dtype: DTypeLike | None = None) -> Node:
    """`cumprod`, with NaN as 1."""
    return cumprod(_instead(x, 1), axis, dtype)


@op
def nanmean(
    x: Node,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    where: Operand | None = None,
) -> Node:
    """`mean` of the elements that are not NaN."""
    return x.mean(axis, dtype, keepdims=keepdims, where=_numbers(x, where))


@op
def nanvar(
    x: Node,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: Real = 0,
    keepdims: bool = False,
    where: Operand | None = None,
    correction: Real | None = None,
) -> Node:
    """`var` of the elements that are not NaN."""
    mask = _numbers(x, where)
    return x.var(axis, dtype, ddof=ddof, keepdims=keepdims, where=mask, correction=correction)


@op
def nanstd(
    x: Node,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: Real = 0,
    keepdims: bool = False,
    where: Operand | None = None,
    correction: Real | None = None,
) -> Node:
    """`std` of the elements that are not NaN."""
    mask = _numbers(x, where)
    return x.std(axis, dtype, ddof=ddof, keepdims=keepdims, where=mask, correction=correction)


def _extreme(
    reduce: Callable[..., Node],
    x: Node,
    axis: Ints | None,
    keepdims: bool,
    initial: Operand | None,
    mask: Operand | None,
) -> Node:
    numbers = _numbers(x, mask)
    result = reduce(x, axis, keepdims=keepdims, initial=initial, where=numbers)
    if initial is not None or x.dtype not in dtypes.FLOAT:
        return result
    return logic.where(numbers.any(axis, keepdims=keepdims), result, math.nan)


@op
def nanmax(
    x: Node,
    axis: Ints | None = None,
    *,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: Operand | None = None,
) -> Node:
    """`max` of the elements that are not NaN. For floats, it is NaN if there are none."""
    return _extreme(Node.max, x, axis, keepdims, initial, where)


@op
def nanmin(
    x: Node,
    axis: Ints | None = None,
    *,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: Operand | None = None,
) -> Node:
    """`min` of the elements that are not NaN. For floats, it is NaN if there are none."""
    return _extreme(Node.min, x, axis, keepdims, initial, where)


def _place(found: Node, axis: Int | None, keepdims: bool) -> Node:
    first = found.argmax(axis, keepdims=keepdims)
    return logic.where(found.any(axis, keepdims=keepdims), first, -1)


@op
def nanargmax(x: Node, axis: Int | None = None, *, keepdims: bool = False) -> Node:
    """`argmax` of the elements that are not NaN, or -1 if all are."""
    return _place(x == nanmax(x, axis, keepdims=True), axis, keepdims)


@op
def nanargmin(x: Node, axis: Int | None = None, *, keepdims: bool = False) -> Node:
    """`argmin` of the elements that are not NaN, or -1 if all are."""
    return _place(x == nanmin(x, axis, keepdims=True), axis, keepdims)
