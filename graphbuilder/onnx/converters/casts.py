"""Changes of type."""

from __future__ import annotations

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dtypes import NARROW, TABLE, DType, float_info
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.table import converter
from graphbuilder.onnx.tensors import dtype_of
from graphbuilder.passes.rounding import to_odd_float32

#: What each mode adds to the bits of a float32, before all but its exponent is dropped.
_ROUND_MODES = {"up": 2**23 - 1, "nearest": 2**22, "down": 0}


def converted(x: Node, dtype: DType, saturate: int = 1, round_mode: str = "up") -> Node:
    """`saturate` concerns only the 8-bit floats, and `round_mode` only `float8_e8m0fnu`."""
    if dtype not in NARROW or dtype == x.dtype:
        return x.astype(dtype)
    if TABLE[dtype].kind != "float":  # a float wraps here, as an integer does
        return x.astype(gb.int64).astype(dtype)
    wide = to_odd_float32(x)
    if dtype == gb.float8_e8m0fnu:
        return _power_of_two(wide, bool(saturate), round_mode)
    largest = float(float_info(dtype).max)
    return (gb.clip(wide, -largest, largest) if saturate else wide).astype(dtype)


def _power_of_two(x: Node, saturate: bool, round_mode: str) -> Node:
    """In integers, as the least of these powers is a subnormal float32."""
    least, infinite, nan = 2**22, 255 << 23, 255
    bits = gb.bitcast_convert(x, gb.int32) & 2**31 - 1
    codes = (gb.minimum(bits, infinite) + _ROUND_MODES[round_mode]) >> 23
    if saturate:
        codes = gb.where(bits > infinite, nan, gb.minimum(codes, nan - 1))
    codes = gb.where(bits == least, 0, gb.where(bits < least, 0 if saturate else nan, codes))
    return gb.bitcast_convert(codes.astype(gb.uint8), gb.float8_e8m0fnu)


@converter("Cast", since=6, round_mode=_ROUND_MODES)
def cast(ctx: Context, x: Node, *, to: int, saturate: int = 1, round_mode: str = "up") -> Node:
    return converted(x, dtype_of(to), saturate, round_mode)


@converter("CastLike", round_mode=_ROUND_MODES)
def cast_like(
    ctx: Context, x: Node, like: Node, *, saturate: int = 1, round_mode: str = "up"
) -> Node:
    return converted(x, like.dtype, saturate, round_mode)


@converter("BitCast")
def bit_cast(ctx: Context, x: Node, *, to: int) -> Node:
    dtype = dtype_of(to)
    bits = x.astype(gb.uint8) if x.dtype == gb.bool else x
    if TABLE[dtype].bits < 8 and TABLE[dtype].kind != "float" != TABLE[x.dtype].kind:
        return x.astype(dtype)  # which wraps
    return gb.bitcast_convert(bits, gb.uint8 if dtype == gb.bool else dtype).astype(dtype)
