"""Ops on the bits of numbers."""

from __future__ import annotations

from graphbuilder.core import dtypes
from graphbuilder.core.arguments import as_flag
from graphbuilder.core.dtypes import COMPLEX, FLOAT, INTEGER, REAL, DType, DTypeLike, check_dtype
from graphbuilder.core.errors import ArgumentError, DTypeError, ShapeError
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.operand import Int
from graphbuilder.core.primitive import PRIMITIVES, Primitive
from graphbuilder.core.requirements import all_agree
from graphbuilder.core.shape import Shape, as_int, shape_of
from graphbuilder.ops import convert
from graphbuilder.ops.define import check_choice, common_dtype, op
from graphbuilder.ops.elementwise import aligned, apply_binary, apply_unary, elementwise
from graphbuilder.ops.layout import matched, stack
from graphbuilder.ops.logic import isnan, where
from graphbuilder.ops.reduction import or_p

left_shift_p = elementwise("left_shift", INTEGER, arity=2)
shift_right_logical_p = elementwise("shift_right_logical", INTEGER, arity=2)
shift_right_arithmetic_p = elementwise("shift_right_arithmetic", INTEGER, arity=2)
popcnt_p = elementwise("popcnt", INTEGER, arity=1)
nextafter_p = elementwise("nextafter", FLOAT, arity=2)


@op
def left_shift(x: Operand, y: Operand) -> Node:
    """`x << y`; 0 for a count outside the width."""
    return apply_binary(left_shift_p, x, y)


@op
def shift_right_logical(x: Operand, y: Operand) -> Node:
    """Shifts `x` right by `y` bits, filling with zeros; 0 for a count outside the width."""
    return apply_binary(shift_right_logical_p, x, y)


@op
def shift_right_arithmetic(x: Operand, y: Operand) -> Node:
    """Shifts `x` right by `y` bits, filling with the top bit; wholly for a count out of range."""
    return apply_binary(shift_right_arithmetic_p, x, y)


@op
def popcnt(x: Node) -> Node:
    """The number of bits that are set."""
    return apply_unary(popcnt_p, x)


@op
def nextafter(x: Operand, y: Operand) -> Node:
    """The float that is next to `x` in the direction of `y`."""
    return apply_binary(nextafter_p, x, y)


@op
def right_shift(x: Operand, y: Operand) -> Node:
    """`x >> y`: arithmetic for signed integers, logical for unsigned ones."""
    signed = common_dtype((x, y)) in dtypes.SIGNED
    return (shift_right_arithmetic if signed else shift_right_logical)(x, y)


def _count_leading_zeros(x: Node) -> Node:
    for step in range((8 * x.dtype.itemsize).bit_length() - 1):
        x = x | shift_right_logical(x, 1 << step)
    return popcnt(~x)


count_leading_zeros_p = elementwise(
    "count_leading_zeros", INTEGER, arity=1, decompose=_count_leading_zeros
)


@op
def count_leading_zeros(x: Node) -> Node:
    """The number of zeros above the highest set bit."""
    return apply_unary(count_leading_zeros_p, x)


def _bitcast_rule(x: Shape, *, dtype: DType) -> Shape:
    """The bits of `x` as `dtype`. Both are integers or floats, of one width."""
    if not {x.dtype, dtype} <= dtypes.PLAIN_BITS - COMPLEX or dtype.itemsize != x.dtype.itemsize:
        raise DTypeError(f"cannot read {x} as {dtype} in one step")
    return shape_of(dtype, x.dims)


bitcast_p = Primitive("bitcast_convert", _bitcast_rule, elementwise=True)


@op
def bitcast_convert(x: Node, dtype: DTypeLike) -> Node:
    """The same bits as another dtype.

    A narrower dtype adds a last axis of pieces, lowest first; a wider one consumes such an axis.
    """
    dtype = dtypes.as_dtype(dtype)
    if dtype == x.dtype:
        return x
    check_dtype(x.dtype, dtypes.PLAIN_BITS)
    check_dtype(dtype, dtypes.PLAIN_BITS)
    old, new = x.dtype.itemsize, dtype.itemsize
    if new > old and not all_agree(x.shape[-1:], (new // old,)):
        raise ShapeError(f"the last axis of {x.shape} must have size {new // old} to make {dtype}")
    dims = x.shape[:-1] if new > old else x.shape + ((old // new,) if old > new else ())
    if new > old:
        x = matched(x, (*dims, new // old))
    if x.dtype in COMPLEX or dtype in COMPLEX:
        return _bitcast_complex(x, dtype, dims)
    if new == old:
        return bitcast_p(x, dtype=dtype)
    wide, narrow = max(old, new), min(old, new)
    bits = bitcast_convert(x, dtypes.unsigned_like(x.dtype))
    offsets = x.builder.constant(range(0, 8 * wide, 8 * narrow), f"u{wide}")
    if new < old:
        bits = (bits[..., None] >> offsets).astype(f"u{new}")
    else:
        bits = or_p(bits.astype(offsets.dtype) << offsets, axes=(x.ndim - 1,))
    return bitcast_convert(bits, dtype)


def _bitcast_complex(x: Node, dtype: DType, dims: tuple[int, ...]) -> Node:
    """Goes through the real and imaginary parts, side by side."""
    parts, part = stack([x.real, x.imag], -1) if x.dtype in COMPLEX else x, dtypes.real_dtype(dtype)
    if (ratio := part.itemsize // parts.dtype.itemsize) > 1:
        parts = parts.reshape(-1, ratio)
    result = bitcast_convert(parts, part)
    if dtype not in COMPLEX:
        return result.reshape(dims)
    pairs = result.reshape(*dims, 2)
    return convert.complex(pairs[..., 0], pairs[..., 1])


@op
def signbit(x: Node) -> Node:
    """Whether the sign bit is set, as it is for -0.0."""
    check_dtype(x.dtype, REAL)
    return (bitcast_convert(x, dtypes.signed_like(x.dtype)) if x.dtype in FLOAT else x) < 0


@op
def copysign(x: Operand, y: Operand) -> Node:
    """The magnitude of `x` with the sign bit of `y`."""
    x, y = aligned(x, y)
    check_dtype(x.dtype, FLOAT)
    return where(signbit(y), -abs(x), abs(x))


DIRECTIONS = {
    "EQ": "equal",
    "NE": "not_equal",
    "LT": "less",
    "LE": "less_equal",
    "GT": "greater",
    "GE": "greater_equal",
}


@op
def compare(x: Operand, y: Operand, direction: str, *, total_order: bool = False) -> Node:
    """Compares by "EQ", "NE", "LT", "LE", "GT" or "GE".

    The total order of floats is -NaN < -inf < ... < -0.0 < 0.0 < ... < inf < NaN.
    """
    check_choice("direction", direction, DIRECTIONS)
    sides = aligned(x, y)
    if as_flag(total_order, "total_order"):
        check_dtype(sides[0].dtype, dtypes.ORDERED)
        sides = [_order_key(side) if side.dtype in FLOAT else side for side in sides]
    return apply_binary(PRIMITIVES[DIRECTIONS[direction]], *sides)


def _order_key(x: Node) -> Node:
    bits = bitcast_convert(x, dtypes.signed_like(x.dtype))
    return where(bits < 0, bits ^ dtypes.bounds(bits.dtype)[1], bits)


def _reduce_precision_rule(x: Shape, *, exponent_bits: int, mantissa_bits: int) -> Shape:
    """The float `x`, rounded to `exponent_bits` and `mantissa_bits`. The dtype stays.

    Halves go to even, and NaN stays. With fewer exponent bits than the dtype has, what is too large
    becomes infinite, and what would be subnormal becomes zero.
    """
    check_dtype(x.dtype, FLOAT)
    if not (1 <= exponent_bits <= 64 and 0 <= mantissa_bits <= 64):
        raise ArgumentError("needs 1 to 64 exponent bits and 0 to 64 mantissa bits")
    return x


def _reduce_precision(x: Node, *, exponent_bits: int, mantissa_bits: int) -> Node:
    info = dtypes.float_info(x.dtype)
    bits = bitcast_convert(x, dtypes.unsigned_like(x.dtype))
    if (dropped := info.nmant - mantissa_bits) > 0:
        bits = (bits + ((bits >> dropped) & 1) + ((1 << (dropped - 1)) - 1)) >> dropped << dropped
    if exponent_bits < info.nexp:
        bias, reach = (1 << (info.nexp - 1)) - 1, (1 << (exponent_bits - 1)) - 1
        exponent = (bits >> info.nmant) & (2 * bias + 1)
        zero = bits & (1 << (info.bits - 1))
        bits = where(exponent > bias + reach, zero | ((2 * bias + 1) << info.nmant), bits)
        bits = where(exponent <= bias - reach, zero, bits)
    return where(isnan(x), x, bitcast_convert(bits, x.dtype))


reduce_precision_p = Primitive(
    "reduce_precision", _reduce_precision_rule, decompose=_reduce_precision, elementwise=True
)


@op
def reduce_precision(x: Node, exponent_bits: Int, mantissa_bits: Int) -> Node:
    """Rounds to a float format of fewer bits and no subnormals, keeping the dtype."""
    exponent, mantissa = (
        as_int(exponent_bits, "exponent_bits"),
        as_int(mantissa_bits, "mantissa_bits"),
    )
    return reduce_precision_p(x, exponent_bits=exponent, mantissa_bits=mantissa)
