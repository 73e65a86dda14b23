"""Further elementwise functions, and tests of closeness."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, cast

from graphbuilder.core import dtypes
from graphbuilder.core.arguments import as_flag, as_list
from graphbuilder.core.dtypes import check_dtype
from graphbuilder.core.errors import ArgumentError
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.requirements import all_agree
from graphbuilder.ops.arithmetic import maximum, minimum, power, square
from graphbuilder.ops.custom import stop_gradient
from graphbuilder.ops.define import as_nodes, op
from graphbuilder.ops.elementwise import aligned
from graphbuilder.ops.layout import matched
from graphbuilder.ops.logic import isfinite, isinf, isnan, where
from graphbuilder.ops.reduction import level_root
from graphbuilder.ops.routines.creation import as_inexact, asarray
from graphbuilder.ops.transcendental import exp, log1p, sin


def _widened(function: Callable[..., Node], *values: Operand) -> Node:
    """`function` of real floats, which half precision rounds once."""
    nodes = aligned(*as_inexact(*values))
    check_dtype(dtype := nodes[0].dtype, dtypes.FLOAT)
    return function(*[x.astype(dtypes.accumulator(dtype)) for x in nodes]).astype(dtype)


@op
def positive(x: Node) -> Node:
    """`+x`."""
    check_dtype(x.dtype, dtypes.NUMBER)
    return x


@op
def hypot(x: Operand, y: Operand) -> Node:
    """`sqrt(x * x + y * y)`, whose squares do not overflow."""

    def length(x: Node, y: Node) -> Node:
        large = stop_gradient(maximum(abs(x), abs(y)))
        scale = where((large > 0) & isfinite(large), large, 1)
        root = level_root(square(x / scale) + square(y / scale))
        return where(isinf(x) | isinf(y), math.inf, scale * root)

    return _widened(length, x, y)


@op
def logaddexp(x: Operand, y: Operand) -> Node:
    """`log(exp(x) + exp(y))`, whose powers do not overflow."""

    def total(x: Node, y: Node) -> Node:
        # With `maximum` and `abs`, the second derivative would be wrong where the two are equal.
        large, small = where(x > y, x, y), where(x > y, y, x)
        return large + log1p(exp(where((x == y) & isinf(x), 0, small - large)))

    return _widened(total, x, y)


@op
def exp2(x: Node) -> Node:
    """`2 ** x`."""
    return power(2.0, *as_inexact(x))


@op
def deg2rad(x: Node) -> Node:
    """Degrees as radians."""
    return _widened(lambda x: x * (math.pi / 180), x)


@op
def rad2deg(x: Node) -> Node:
    """Radians as degrees."""
    return _widened(lambda x: x * (180 / math.pi), x)


@op
def sinc(x: Node) -> Node:
    """`sin(pi * x) / (pi * x)`, and 1 at 0."""

    def ratio(x: Node) -> Node:
        turn = math.pi * x
        divisor = where(x == 0, 1, turn)
        return where(x == 0, 1 - turn * turn / 6, sin(divisor) / divisor)

    return _widened(ratio, x)


def _numbers_first(choose: Callable[[Node, Node], Node], x: Operand, y: Operand) -> Node:
    x, y = aligned(x, y)
    return choose(where(isnan(x), y, x), where(isnan(y), x, y))


@op
def fmax(x: Operand, y: Operand) -> Node:
    """`maximum`, which is NaN only if both are."""
    return _numbers_first(maximum, x, y)


@op
def fmin(x: Operand, y: Operand) -> Node:
    """`minimum`, which is NaN only if both are."""
    return _numbers_first(minimum, x, y)


@op
def select(
    condlist: Sequence[Operand], choicelist: Sequence[Operand], default: Operand = 0
) -> Node:
    """For each element, the choice of the first condition that holds."""
    conditions, choices = as_list(condlist, "condlist"), as_list(choicelist, "choicelist")
    if len(conditions) != len(choices) or not choices:
        raise ArgumentError(f"got {len(conditions)} conditions and {len(choices)} choices")
    result: Any = default
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        result = where(asarray(condition), choice, result)
    return cast(Node, result)


@op
def isclose(
    a: Operand, b: Operand, rtol: Operand = 1e-5, atol: Operand = 1e-8, equal_nan: bool = False
) -> Node:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`. An infinity is close only to itself."""
    a, b = (x.astype(dtypes.accumulator(x.dtype)) for x in as_inexact(a, b))
    close = (a == b) | ((abs(a - b) <= abs(b) * rtol + atol) & isfinite(b))
    return close | (isnan(a) & isnan(b)) if as_flag(equal_nan, "equal_nan") else close


@op
def allclose(
    a: Operand, b: Operand, rtol: Operand = 1e-5, atol: Operand = 1e-8, equal_nan: bool = False
) -> Node:
    """Whether `isclose` holds everywhere."""
    return isclose(a, b, rtol, atol, equal_nan).all()


@op
def array_equal(a1: Operand, a2: Operand, equal_nan: bool = False) -> Node:
    """Whether the dimensions and all elements are equal. Named sizes must be."""
    x, y = as_nodes(a1, a2)
    if not all_agree(x.shape.dims, y.shape.dims):
        return x.builder.constant(False)
    x = matched(x, y.shape.dims)
    return ((x == y) | (isnan(x) & isnan(y) & as_flag(equal_nan, "equal_nan"))).all()
