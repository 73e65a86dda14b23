"""Arithmetic, division in its several forms, extremes and rounding."""

from __future__ import annotations

from graphbuilder.core import dtypes
from graphbuilder.core.dtypes import FLOAT, INEXACT, INTEGER, NUMBER, ORDERED, REAL, check_dtype
from graphbuilder.core.errors import ArgumentError, DTypeError
from graphbuilder.core.node import LooseNode, Node, Operand
from graphbuilder.core.operand import Int
from graphbuilder.core.shape import as_int
from graphbuilder.ops.convert import complex
from graphbuilder.ops.define import common_dtype, is_weak, op
from graphbuilder.ops.elementwise import aligned, apply_binary, apply_unary, elementwise
from graphbuilder.ops.layout import ones_like, zeros_like
from graphbuilder.ops.logic import isfinite, isnan, where
from graphbuilder.ops.loose import fractional

add_p = elementwise("add", NUMBER, arity=2)
subtract_p = elementwise("subtract", NUMBER, arity=2)
multiply_p = elementwise("multiply", NUMBER, arity=2)
negative_p = elementwise("negative", NUMBER, arity=1)
abs_p = elementwise("abs", NUMBER, arity=1, result=dtypes.real_dtype)
sign_p = elementwise("sign", NUMBER, arity=1)
maximum_p = elementwise("maximum", ORDERED, arity=2)
minimum_p = elementwise("minimum", ORDERED, arity=2)
fmod_p = elementwise("fmod", REAL, arity=2)
divide_p = elementwise("divide", INEXACT, arity=2)
trunc_divide_p = elementwise("trunc_divide", INTEGER, arity=2)
power_p = elementwise("power", NUMBER, arity=2)
floor_p = elementwise("floor", FLOAT, arity=1)
ceil_p = elementwise("ceil", FLOAT, arity=1)
round_p = elementwise("round", FLOAT, arity=1, doc="Rounds to a whole number, halves to even.")


@op
def add(x: Operand, y: Operand) -> Node:
    """`x + y`. Integers wrap."""
    return apply_binary(add_p, x, y)


@op
def subtract(x: Operand, y: Operand) -> Node:
    """`x - y`."""
    return apply_binary(subtract_p, x, y)


@op
def multiply(x: Operand, y: Operand) -> Node:
    """`x * y`."""
    return apply_binary(multiply_p, x, y)


@op
def negative(x: Node) -> Node:
    """`-x`."""
    return apply_unary(negative_p, x)


@op
def abs(x: Node) -> Node:
    """The magnitude, which is real."""
    return apply_unary(abs_p, x)


@op
def sign(x: Node) -> Node:
    """-1, 0, 1 or NaN; `x / abs(x)` for a non-zero complex number."""
    return apply_unary(sign_p, x)


@op
def maximum(x: Operand, y: Operand) -> Node:
    """The larger of two values. NaN propagates."""
    return apply_binary(maximum_p, x, y)


@op
def minimum(x: Operand, y: Operand) -> Node:
    """The smaller of two values. NaN propagates."""
    return apply_binary(minimum_p, x, y)


@op
def fmod(x: Operand, y: Operand) -> Node:
    """The remainder of `trunc_divide`, with the sign of `x`."""
    return apply_binary(fmod_p, x, y)


@op
def divide(x: Operand, y: Operand) -> Node:
    """`x / y`, for floats and complex numbers."""
    if LooseNode in (type(x), type(y)) and is_weak(x) and is_weak(y):
        x, y = fractional(x), fractional(y)
    if (dtype := common_dtype((x, y))) in INTEGER:
        raise DTypeError(
            f"/ does not divide {dtype}; use floor_divide (//) or trunc_divide, "
            "or convert to a float with astype"
        )
    return apply_binary(divide_p, x, y)


@op
def trunc_divide(x: Operand, y: Operand) -> Node:
    """Division rounded toward zero. An integer over 0 has all bits set."""
    x, y = aligned(x, y)
    check_dtype(x.dtype, REAL)
    return trunc_divide_p(x, y) if x.dtype in INTEGER else trunc(x / y)


def _overshoots(rest: Node, y: Node) -> Node:
    """Where rounding toward zero and rounding down give different quotients."""
    return (rest != 0) & (y != 0) & ((rest < 0) != (y < 0))


def _floor_divide(x: Node, y: Node) -> Node:
    rest = fmod(x, y)
    step = _overshoots(rest, y).astype(x.dtype)
    if x.dtype in INTEGER:
        return trunc_divide(x, y) - step
    # floor(x / y) would be wrong when the quotient rounds up to a whole number, as 1 // 0.1 does.
    whole, ratio = round((x - rest) / y - step), x / y
    return where(y == 0, ratio, where(whole == 0, ratio * 0, whole))  # a zero has the ratio's sign


def _remainder(x: Node, y: Node) -> Node:
    rest = fmod(x, y)
    return where(_overshoots(rest, y), rest + y, rest)


floor_divide_p = elementwise("floor_divide", REAL, arity=2, decompose=_floor_divide, widens=True)
remainder_p = elementwise("remainder", REAL, arity=2, decompose=_remainder, widens=True)


@op
def floor_divide(x: Operand, y: Operand) -> Node:
    """`x // y`, rounded down."""
    return apply_binary(floor_divide_p, x, y)


@op
def remainder(x: Operand, y: Operand) -> Node:
    """`x % y`, with the sign of `y` unless it is zero."""
    return apply_binary(remainder_p, x, y)


@op
def power(x: Operand, y: Operand) -> Node:
    """`x ** y`. Integers wrap, and a negative exponent gives 0 unless the base is 1 or -1."""
    if isinstance(x, Node) and type(y) is int and y in (0, 1, 2):
        check_dtype(x.dtype, NUMBER)
        return x * x if y == 2 else x if y else ones_like(x)
    return apply_binary(power_p, x, y)


@op
def square(x: Node) -> Node:
    """`x * x`."""
    return x * x


@op
def reciprocal(x: Node) -> Node:
    """`1 / x`."""
    return divide(1, x)


@op
def clip(
    x: Node,
    min: Operand | None = None,
    max: Operand | None = None,
    *,
    a_min: Operand | None = None,
    a_max: Operand | None = None,
) -> Node:
    """`x` limited to a range. NaN propagates, and `max` wins if the bounds cross."""
    check_dtype(x.dtype, ORDERED)
    if a_min is not None or a_max is not None:
        if min is not None or max is not None:
            raise ArgumentError("a_min and a_max are other names for min and max; give one pair")
        min, max = a_min, a_max
    x = x if min is None else maximum(x, min)
    return x if max is None else minimum(x, max)


def _is_whole(x: Node) -> bool:
    check_dtype(x.dtype, REAL)
    return x.dtype in INTEGER


@op
def floor(x: Node) -> Node:
    """Rounds down."""
    return x if _is_whole(x) else floor_p(x)


@op
def ceil(x: Node) -> Node:
    """Rounds up."""
    return x if _is_whole(x) else ceil_p(x)


@op
def round(x: Node, decimals: Int = 0) -> Node:
    """Rounds to so many decimals, halves to even. A negative count rounds to tens and beyond."""
    places = as_int(decimals, "decimals")
    if x.dtype in dtypes.COMPLEX:
        return complex(round(x.real, places), round(x.imag, places))
    if _is_whole(x):
        return x if places >= 0 else _nearest_multiple(x, -places)
    if not places:
        return round_p(x)
    if not -308 <= places <= 308:
        raise ArgumentError(f"decimals must be from -308 to 308, not {places}")
    wide = x.astype(dtypes.accumulator(x.dtype))
    scale = x.builder.constant(10.0 ** (places if places > 0 else -places)).astype(wide.dtype)
    scaled = wide * scale if places > 0 else quotient(wide, scale)
    whole = round_p(scaled)
    result = quotient(whole, scale) if places > 0 else where(whole == 0, whole, whole * scale)
    return where(isfinite(scaled), result, wide).astype(x.dtype)


def _nearest_multiple(x: Node, zeros: int) -> Node:
    if zeros > 19 or (step := int(10**zeros)) > dtypes.bounds(x.dtype)[1]:
        return zeros_like(x)
    down, rest = x // step, x % step
    goes_up: Node = (rest > step // 2) | ((rest == step // 2) & (down % 2 == 1))
    return (down + goes_up.astype(x.dtype)) * step


def quotient(x: Node, y: Node | float) -> Node:
    """`x / y` to the last bit.

    A compiler multiplies by the reciprocal of a divisor that is constant or broadcast. This one
    depends on each element, and differs from `y` only where the quotient is NaN anyway.
    """
    return x / where(isnan(x), x, y)


@op
def trunc(x: Node) -> Node:
    """Rounds toward zero."""
    return x if _is_whole(x) else where(x < 0, ceil(x), floor(x))
