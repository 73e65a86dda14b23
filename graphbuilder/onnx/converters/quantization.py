"""Linear quantization, and products of quantized values.

Integer convolutions are spelled in a float that keeps them exact. A pattern finds them again.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Unpack

import numpy as np

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dtypes import FLOAT, INTEGER, TABLE, DType, accumulator, bounds
from graphbuilder.core.node import value_of
from graphbuilder.core.shape import as_axis
from graphbuilder.nn.quantized import CODES
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.converters.casts import converted
from graphbuilder.onnx.converters.convolution import ConvAttributes, conv
from graphbuilder.onnx.converters.windows import AUTO_PADS
from graphbuilder.onnx.table import converter
from graphbuilder.onnx.tensors import dtype_of
from graphbuilder.ops.arithmetic import quotient

#: Up to this magnitude, float32 holds every integer.
_EXACT = 2**24


def _spread(parameter: Node, x: Node, axis: int, block_size: int = 0) -> Node:
    """A scale or zero point for the tensor, an axis or blocks, shaped to broadcast against `x`."""
    if parameter.size == 1:
        return parameter.reshape(())
    if not block_size and parameter.ndim > 1:  # a product's, which has its batch axes
        return parameter
    axis = as_axis(axis, x.ndim)
    if block_size:
        repeated = gb.repeat(parameter, block_size, axis)
        return repeated[(*[slice(None)] * axis, slice(x.shape[axis]))]
    return parameter.reshape(x.shape[axis], *[1] * (x.ndim - axis - 1))


def rounded(steps: Node, zero: Node | None, dtype: DType, saturate: int = 1) -> Node:
    """The nearest code. A conversion to an integer always saturates."""
    is_float, steps = TABLE[dtype].kind == "float", steps.astype(accumulator(steps.dtype))
    steps = steps if is_float else gb.round(steps)
    steps = steps if zero is None else steps + zero.astype(steps.dtype)
    return converted(steps, dtype, saturate) if is_float else steps.astype(dtype)


@converter("QuantizeLinear")
def quantize_linear(
    ctx: Context,
    x: Node,
    scale: Node,
    zero: Node | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Node:
    dtype = dtype_of(output_dtype) if output_dtype else gb.uint8 if zero is None else zero.dtype
    exact = dtype_of(precision) if precision else scale.dtype
    exact = exact if exact in FLOAT else gb.float64 if exact in INTEGER else gb.float32
    steps = quotient(x.astype(exact), _spread(scale.astype(exact), x, axis, block_size))
    zero = None if zero is None else _spread(zero, x, axis, block_size)
    return rounded(steps, zero, dtype, saturate)


@converter("DequantizeLinear")
def dequantize_linear(
    ctx: Context,
    x: Node,
    scale: Node,
    zero: Node | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Node:
    dtype = dtype_of(output_dtype) if output_dtype else scale.dtype
    dtype = dtype if dtype in FLOAT else gb.float32
    if zero is not None and x.dtype in INTEGER and not block_size:
        zero = _zero_point(ctx, zero)
    steps = _centred(x, zero, axis, accumulator(dtype), block_size)
    y = (steps * _spread(scale.astype(steps.dtype), x, axis, block_size)).astype(dtype)
    if _can_stay_coded(x, scale, axis, block_size) and dtype != gb.float64:
        ctx.products[value_of(y)] = partial(_times_codes, x, scale, zero)
    return y


def _can_stay_coded(x: Node, scale: Node, axis: int, block_size: int) -> bool:
    """Whether `quantized_matmul` takes this matrix. A pattern finds 8-bit ones without blocks."""
    is_nibbles = x.dtype in (gb.int4, gb.uint4)
    if x.ndim != 2 or not x.shape.is_static or not x.size or len(x) % 2:
        return False
    if not block_size:
        return is_nibbles and (scale.size == 1 or as_axis(axis, 2) == 1)
    return (is_nibbles or x.dtype in CODES) and as_axis(axis, 2) == 0 and len(x) % block_size == 0


def _times_codes(w: Node, scale: Node, zero: Node | None, x: Node) -> Node:
    def by_rows(table: Node) -> Node:
        return table.reshape(()) if table.size == 1 else table.T

    zero = w.builder.constant(0, w.dtype) if zero is None else by_rows(zero)
    if w.dtype in CODES:
        return gb.nn.quantized_matmul(x, w.T, by_rows(scale), zero)
    return gb.nn.quantized_matmul(
        x, packed_pairs(w.T), by_rows(scale), _unsigned(zero), format="uint4"
    )


def _unsigned(x: Node) -> Node:
    """4-bit integers as uint8, counted from the lowest."""
    return gb.astype(x.astype(gb.int8) - bounds(x.dtype)[0], gb.uint8)


def packed_pairs(x: Node) -> Node:
    """Those, with each two along the last axis in one byte."""
    codes = _unsigned(x)
    return codes[..., ::2] | codes[..., 1::2] << 4


@converter("DynamicQuantizeLinear")
def dynamic_quantize_linear(ctx: Context, x: Node) -> tuple[Node, Node, Node]:
    low, high = gb.minimum(x.min(), 0), gb.maximum(x.max(), 0)
    scale = gb.where(low == high, 1, quotient(high - low, 255))
    zero = rounded(-low / scale, None, gb.uint8)
    return rounded(quotient(x, scale), zero, gb.uint8), scale, zero


def _centred(x: Node, zero: Node | None, axis: int, dtype: DType, block_size: int = 0) -> Node:
    wide = x.astype(dtype)
    return wide if zero is None else wide - _spread(zero.astype(dtype), x, axis, block_size)


def _check_integers(*factors: Node) -> None:
    for x in factors:
        if x.dtype not in INTEGER:
            raise gb.UnsupportedError(f"products of quantized {x.dtype} are not supported")


def _zero_point(ctx: Context, zero: Node | None) -> Node | None:
    """A zero point, as one constant if it can be, which allows longer exact sums."""
    if zero is None:
        return None
    known = ctx.known(zero)
    if known is not None and len(values := np.unique(known)) == 1:
        return ctx.builder.constant(values[0]) if values[0] else None
    return zero.reshape(()) if zero.size == 1 else zero


@converter("MatMulInteger")
def matmul_integer(
    ctx: Context, a: Node, b: Node, a_zero: Node | None = None, b_zero: Node | None = None
) -> Node:
    _check_integers(a, b)
    if b.ndim == 1:
        return matmul_integer(ctx, a, b[:, None], a_zero, b_zero)[..., 0]
    a_zero, b_zero = _zero_point(ctx, a_zero), _zero_point(ctx, b_zero)
    if b_zero is not None and b_zero.ndim > 1:
        b_zero = b_zero.mT
    if a.ndim > 1 and ctx.known(a) is not None:  # the weights are on the left
        return gb.nn.quantized_matmul(b.mT, a, zero_point=a_zero, x_zero_point=b_zero).mT
    return gb.nn.quantized_matmul(a, b, zero_point=b_zero, x_zero_point=a_zero, format="columns")


@converter("QLinearMatMul")
def qlinear_matmul(
    ctx: Context,
    a: Node,
    a_scale: Node,
    a_zero: Node,
    b: Node,
    b_scale: Node,
    b_zero: Node,
    y_scale: Node,
    y_zero: Node,
) -> Node:
    y = matmul_integer(ctx, a, b, a_zero, b_zero).astype(gb.float32)
    rows, columns, unit = (
        _spread(scale.astype(gb.float32), y, axis)
        for scale, axis in [(a_scale, -2), (b_scale, -1), (y_scale, -2)]
    )
    return rounded(y * (rows * columns / unit), _spread(y_zero, y, -2), y_zero.dtype)


def _reach(ctx: Context, x: Node, zero: Node | None) -> int:
    """How far from its zero point an element of `x` can be."""
    info = np.iinfo(x.dtype)
    zeros = np.zeros(1) if zero is None else ctx.known(zero)
    if zeros is None or not zeros.size:
        return info.max - info.min
    return max(info.max - int(zeros.min()), int(zeros.max()) - info.min)


@converter("ConvInteger", auto_pad=AUTO_PADS)
def conv_integer(
    ctx: Context,
    x: Node,
    w: Node,
    x_zero: Node | None = None,
    w_zero: Node | None = None,
    **window: Unpack[ConvAttributes],
) -> Node:
    _check_integers(x, w)
    w_zero = _zero_point(ctx, w_zero)
    largest = math.prod(w.shape[1:]) * _reach(ctx, x, x_zero) * _reach(ctx, w, w_zero)
    dtype = gb.float32 if largest <= _EXACT else gb.float64
    y = conv(ctx, _centred(x, x_zero, 1, dtype), _centred(w, w_zero, 0, dtype), **window)
    return gb.round(y).astype(gb.int32)


@converter("QLinearConv", auto_pad=AUTO_PADS)
def qlinear_conv(
    ctx: Context,
    x: Node,
    x_scale: Node,
    x_zero: Node,
    w: Node,
    w_scale: Node,
    w_zero: Node,
    y_scale: Node,
    y_zero: Node,
    bias: Node | None = None,
    **window: Unpack[ConvAttributes],
) -> Node:
    y = conv_integer(ctx, x, w, x_zero, w_zero, **window)
    y = y.astype(gb.float32)
    if bias is not None:
        y = y + _spread(bias.astype(y.dtype), y, 1)
    factor = x_scale.reshape(()) * _spread(w_scale, y, 1) / y_scale.reshape(())
    return rounded(y * factor, y_zero.reshape(()), y_zero.dtype)
