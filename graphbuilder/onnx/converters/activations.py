"""Activations. The side that `where` leaves out stays finite, so that it spoils no gradient."""

from __future__ import annotations

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dtypes import FLOAT
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.precision import in_float32
from graphbuilder.onnx.table import converter


@converter("Relu")
@in_float32
def relu(ctx: Context, x: Node) -> Node:
    return gb.nn.relu(x)


@converter("LeakyRelu")
@in_float32
def leaky_relu(ctx: Context, x: Node, *, alpha: float = 0.01) -> Node:
    if 0 < alpha < 1:  # a form that kernels apply to their results
        return gb.maximum(x, x * alpha)
    return gb.where(x < 0, x * alpha, x)


@converter("PRelu", since=7)
def parametric_relu(ctx: Context, x: Node, slope: Node) -> Node:
    return gb.where(x < 0, x * slope, x)


@converter("ThresholdedRelu")
@in_float32
def thresholded_relu(ctx: Context, x: Node, *, alpha: float = 1.0) -> Node:
    return gb.where(x > alpha, x, 0)


@converter("Elu")
@in_float32
def elu(ctx: Context, x: Node, *, alpha: float = 1.0) -> Node:
    return gb.where(x < 0, alpha * gb.expm1(gb.where(x < 0, x, 0)), x)


@converter("Celu")
@in_float32
def celu(ctx: Context, x: Node, *, alpha: float = 1.0) -> Node:
    return gb.where(x < 0, alpha * gb.expm1(gb.where(x < 0, x, 0) / alpha), x)


@converter("Selu")
@in_float32
def selu(
    ctx: Context, x: Node, *, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805
) -> Node:
    return gamma * elu(ctx, x, alpha=alpha)


@converter("Softplus")
@in_float32
def softplus(ctx: Context, x: Node) -> Node:
    return gb.where(x > 0, x, 0) + gb.log1p(gb.exp(gb.where(x > 0, -x, x)))


@converter("Mish")
@in_float32
def mish(ctx: Context, x: Node) -> Node:
    return x * gb.tanh(softplus(ctx, x))


@converter("Softsign")
@in_float32
def softsign(ctx: Context, x: Node) -> Node:
    return x / (1 + abs(x))


@converter("HardSigmoid")
@in_float32
def hard_sigmoid(ctx: Context, x: Node, *, alpha: float = 0.2, beta: float = 0.5) -> Node:
    return gb.clip(x * alpha + beta, 0, 1)


@converter("HardSwish")
@in_float32
def hard_swish(ctx: Context, x: Node) -> Node:
    return x * hard_sigmoid(ctx, x, alpha=1 / 6)


@converter("Swish")
@in_float32
def swish(ctx: Context, x: Node, *, alpha: float = 1.0) -> Node:
    return gb.nn.silu(x) if alpha == 1 else x * gb.sigmoid(x * alpha)


@converter("Gelu", approximate=("none", "tanh"))
@in_float32
def gelu(ctx: Context, x: Node, *, approximate: str = "none") -> Node:
    return gb.nn.gelu(x, approximate == "tanh")


@converter("Shrink")
@in_float32
def shrink(ctx: Context, x: Node, *, bias: float = 0.0, lambd: float = 0.5) -> Node:
    wide = x if x.dtype in FLOAT else x.astype(gb.float64)
    y = gb.where(wide < -lambd, wide + bias, gb.where(wide > lambd, wide - bias, 0))
    return y.astype(x.dtype)
