"""Products of 8-bit codes that give floats, some of which quantise their input as they run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Unpack

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.converters import recurrent
from graphbuilder.onnx.converters.microsoft import contrib
from graphbuilder.onnx.converters.quantization import (
    dynamic_quantize_linear,
    matmul_integer,
    rounded,
)


@contrib("MatMulInteger16")
def matmul_integer16(ctx: Context, a: Node, b: Node) -> Node:
    dtype = gb.uint32 if a.dtype == b.dtype == gb.uint16 else gb.int32
    return a.astype(dtype) @ b.astype(dtype)


def _sums_and_unit(
    ctx: Context, a: Node, b: Node, scales: tuple[Node, Node], zeros: tuple[Node | None, ...]
) -> tuple[Node, Node]:
    """The exact product, and what 1 in it stands for."""
    a_scale, b_scale = (x.reshape(()) if x.size == 1 else x for x in scales)
    return matmul_integer(ctx, a, b, *zeros), a_scale.astype(gb.float32) * b_scale.astype(
        gb.float32
    )


@contrib("MatMulIntegerToFloat")
def matmul_integer_to_float(
    ctx: Context,
    a: Node,
    b: Node,
    a_scale: Node,
    b_scale: Node,
    a_zero: Node | None = None,
    b_zero: Node | None = None,
    bias: Node | None = None,
) -> Node:
    sums, unit = _sums_and_unit(ctx, a, b, (a_scale, b_scale), (a_zero, b_zero))
    y = sums.astype(gb.float32) * unit
    return ctx.precision.rounded(y if bias is None else y + bias.astype(y.dtype), b_scale.dtype)


@contrib("DynamicQuantizeMatMul")
def dynamic_quantize_matmul(
    ctx: Context,
    a: Node,
    b: Node,
    b_scale: Node,
    b_zero: Node | None = None,
    bias: Node | None = None,
) -> Node:
    codes, scale, zero = dynamic_quantize_linear(ctx, a)
    return matmul_integer_to_float(ctx, codes, b, scale, b_scale, zero, b_zero, bias)


@contrib("QGemm")
def quantized_gemm(
    ctx: Context,
    a: Node,
    a_scale: Node,
    a_zero: Node,
    b: Node,
    b_scale: Node,
    b_zero: Node | None,
    c: Node | None = None,
    y_scale: Node | None = None,
    y_zero: Node | None = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Node:
    a, b = a.T if transA else a, b.T if transB else b
    sums, unit = _sums_and_unit(ctx, a, b, (a_scale * alpha, b_scale), (a_zero, b_zero))
    y = (sums if c is None else sums + c).astype(gb.float32)
    if y_scale is None or y_zero is None:
        return y * unit
    return rounded(y * (unit / y_scale.reshape(())), y_zero.reshape(()), y_zero.dtype)


@dataclass(frozen=True)
class _Coded:
    """A recurrent layer's weights, as codes of `[direction, depth, outputs]`."""

    ctx: Context
    codes: Node
    scale: Node
    zero: Node

    @property
    def shape(self) -> gb.Shape:
        return self.codes.mT.shape

    def multiplier(self, direction: int) -> recurrent.Multiplier:
        each = [part[direction] for part in (self.codes, self.scale, self.zero)]
        return lambda x, outputs: dynamic_quantize_matmul(self.ctx, x, *each)[..., outputs]


@contrib("DynamicQuantizeLSTM", **recurrent.CHOICES)
def dynamic_quantize_lstm(
    ctx: Context,
    x: Node,
    w: Node,
    r: Node,
    bias: Node | None,
    lengths: Node | None,
    initial_h: Node | None,
    initial_c: Node | None,
    peepholes: Node | None,
    w_scale: Node,
    w_zero: Node,
    r_scale: Node,
    r_zero: Node,
    **attrs: Unpack[recurrent.Attributes],
) -> tuple[Node, ...]:
    weights = _Coded(ctx, w, w_scale, w_zero), _Coded(ctx, r, r_scale, r_zero)
    rest = bias, lengths, initial_h, initial_c, peepholes
    return recurrent.layer(ctx, "LSTM", x, *weights, *rest, **attrs)
