"""Products and activations with their neighbours fused in, and twins of standard ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Unpack

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.converters import (
    activations,
    creation,
    indexing,
    layout,
    legacy,
    linalg,
    sampling,
)
from graphbuilder.onnx.converters.convolution import ConvAttributes, conv
from graphbuilder.onnx.converters.microsoft import contrib
from graphbuilder.onnx.converters.windows import AUTO_PADS
from graphbuilder.onnx.precision import in_float32

#: Each takes those of `alpha`, `beta` and `gamma` that it has.
_ACTIVATIONS: dict[str, Callable[..., Node]] = {
    "": lambda ctx, x: x,
    "Clip": lambda ctx, x, alpha, beta: gb.clip(x, alpha, beta),
    "Elu": activations.elu,
    "HardSigmoid": activations.hard_sigmoid,
    "HardSwish": lambda ctx, x, **_: activations.hard_swish(ctx, x),
    "LeakyRelu": activations.leaky_relu,
    "ParametricSoftplus": legacy.parametric_softplus,
    "Relu": activations.relu,
    "ScaledTanh": legacy.scaled_tanh,
    "Selu": activations.selu,
    "Sigmoid": lambda ctx, x: gb.sigmoid(x),
    "Softplus": activations.softplus,
    "Softsign": activations.softsign,
    "Tanh": lambda ctx, x: gb.tanh(x),
    "ThresholdedRelu": activations.thresholded_relu,
}

contrib("GatherND")(indexing.gather_nd)
contrib("Trilu")(layout.trilu)


@contrib("ExpandDims")
def expand_dims(ctx: Context, x: Node, axis: Node) -> Node:
    return layout.unsqueeze(ctx, x, axis)


@contrib("Range")
def range_(ctx: Context, start: Node, limit: Node, delta: Node | None = None) -> Node:
    return creation.range_(ctx, start, limit, gb.ones_like(start) if delta is None else delta)


@contrib("GridSample", mode=("bilinear", "nearest", "bicubic"))
def grid_sample(
    ctx: Context,
    x: Node,
    grid: Node,
    *,
    align_corners: int = 0,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
) -> Node:
    return sampling.grid_sample(
        ctx, x, grid, align_corners=align_corners, mode=mode, padding_mode=padding_mode
    )


@contrib("Gelu", "BiasGelu")
@in_float32
def gelu(ctx: Context, x: Node, bias: Node | None = None) -> Node:
    return gb.nn.gelu(x if bias is None else x + bias)


@contrib("FastGelu")
@in_float32
def fast_gelu(ctx: Context, x: Node, bias: Node | None = None) -> Node:
    return gb.nn.gelu(x if bias is None else x + bias, approximate=True)


@contrib("QuickGelu")
def quick_gelu(ctx: Context, x: Node, *, alpha: float = 1.702) -> Node:
    return activations.swish(ctx, x, alpha=alpha)


@contrib("BiasSplitGelu")
@in_float32
def bias_split_gelu(ctx: Context, x: Node, bias: Node) -> Node:
    value, gate = gb.split(x + bias, 2, -1)
    return value * gb.nn.gelu(gate)


@contrib("BiasAdd")
@in_float32
def bias_add(ctx: Context, x: Node, bias: Node, skip: Node) -> Node:
    return x + bias + skip


@contrib("FusedMatMul", "TransposeMatMul")
def fused_matmul(
    ctx: Context,
    a: Node,
    b: Node,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Node:
    def arranged(x: Node, transposed: int, batch_is_inside: int) -> Node:
        x = gb.moveaxis(x, 0, -2) if batch_is_inside else x
        return x.mT if transposed and x.ndim > 1 else x

    y = linalg.product(ctx, arranged(a, transA, transBatchA), arranged(b, transB, transBatchB))
    return ctx.precision.rounded(y if alpha == 1 else y * alpha, a.dtype)


@contrib("FusedGemm", activation=_ACTIVATIONS)
def fused_gemm(
    ctx: Context,
    a: Node,
    b: Node,
    c: Node | None = None,
    *,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Node:
    y = linalg.gemm(ctx, a, b, c, alpha=alpha, beta=beta, transA=transA, transB=transB)
    named = {"alpha": activation_alpha, "beta": activation_beta, "gamma": activation_gamma}
    return _ACTIVATIONS[activation](ctx, y, **{k: x for k, x in named.items() if x is not None})


@contrib("FusedConv", activation=_ACTIVATIONS, auto_pad=AUTO_PADS)
@in_float32
def fused_conv(
    ctx: Context,
    x: Node,
    weight: Node,
    bias: Node | None = None,
    residual: Node | None = None,
    *,
    activation: str = "",
    activation_params: Any = (),
    **window: Unpack[ConvAttributes],
) -> Node:
    y = conv(ctx, x, weight, bias, **window)
    named = dict(zip(("alpha", "beta"), activation_params, strict=False))
    return _ACTIVATIONS[activation](ctx, y if residual is None else y + residual, **named)
