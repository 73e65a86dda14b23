"""Ops from codes to codes. Each means: dequantise, apply the float op, and quantise."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.shape import as_axis
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.converters import pooling, quantization
from graphbuilder.onnx.converters.activations import leaky_relu
from graphbuilder.onnx.converters.convolution import ConvAttributes
from graphbuilder.onnx.converters.microsoft import contrib
from graphbuilder.onnx.converters.quantization import dequantize_linear, quantize_linear
from graphbuilder.onnx.converters.windows import AUTO_PADS
from graphbuilder.onnx.tensors import CODES

contrib("QuantizeLinear")(quantize_linear)
contrib("DequantizeLinear")(dequantize_linear)


def _through(ctx: Context, function: Callable[..., Node], *inputs: Any) -> Node:
    """`inputs` are each operand's codes, scale and zero point, and the result's last two."""
    *operands, scale, zero = inputs
    floats = [dequantize_linear(ctx, *operands[i : i + 3]) for i in range(0, len(operands), 3)]
    return quantize_linear(ctx, function(*floats), scale, zero, output_dtype=CODES[inputs[0].dtype])


def _channels(last: int, function: Callable[[Node], Any]) -> Callable[[Node], Any]:
    """A function of images with their channels first, for images that may have them last."""
    return (lambda x: gb.moveaxis(function(gb.moveaxis(x, -1, 1)), 1, -1)) if last else function


def _binary(function: Callable[[Node, Node], Node]) -> Callable[..., Node]:
    def convert(
        ctx: Context,
        a: Node,
        a_scale: Node,
        a_zero: Node | None,
        b: Node,
        b_scale: Node,
        b_zero: Node | None,
        scale: Node,
        zero: Node | None = None,
    ) -> Node:
        return _through(ctx, function, a, a_scale, a_zero, b, b_scale, b_zero, scale, zero)

    return convert


contrib("QLinearAdd")(_binary(gb.add))
contrib("QLinearMul")(_binary(gb.multiply))


@contrib("QLinearWhere")
def where(ctx: Context, condition: Node, *inputs: Node) -> Node:
    return _through(ctx, partial(gb.where, condition), *inputs)


@contrib("QLinearConcat")
def concat(ctx: Context, scale: Node, zero: Node, *inputs: Node, axis: int) -> Node:
    return _through(ctx, lambda *parts: gb.concatenate(parts, axis), *inputs, scale, zero)


def _unary(ctx: Context, function: Callable[[Node], Node], x: Node, rest: tuple[Any, ...]) -> Node:
    """The last zero point may be left out."""
    return _through(ctx, function, x, *(*rest, None)[:4])


@contrib("QLinearSigmoid")
def sigmoid(ctx: Context, x: Node, *rest: Node) -> Node:
    return _unary(ctx, gb.sigmoid, x, rest)


@contrib("QLinearLeakyRelu")
def leaky(ctx: Context, x: Node, *rest: Node, alpha: float = 0.01) -> Node:
    return _unary(ctx, partial(leaky_relu, ctx, alpha=alpha), x, rest)


@contrib("QLinearSoftmax")
def softmax(ctx: Context, x: Node, *rest: Node, opset: int, axis: int = -1) -> Node:
    axes = axis if opset >= 13 else range(as_axis(axis, x.ndim), x.ndim)
    return _unary(ctx, partial(gb.nn.softmax, axis=axes), x, rest)


@contrib("QLinearReduceMean")
def reduce_mean(ctx: Context, x: Node, *rest: Node, axes: list[int], keepdims: int) -> Node:
    return _unary(ctx, partial(gb.mean, axis=axes, keepdims=bool(keepdims)), x, rest)


@contrib("QLinearGlobalAveragePool")
def global_average_pool(ctx: Context, x: Node, *rest: Node, channels_last: int = 0) -> Node:
    return _unary(ctx, _channels(channels_last, partial(pooling.global_average_pool, ctx)), x, rest)


@contrib("QLinearAveragePool", auto_pad=AUTO_PADS)
def average_pool(
    ctx: Context,
    x: Node,
    *rest: Node,
    channels_last: int = 0,
    count_include_pad: int = 0,
    **window: Unpack[pooling.PoolAttributes],
) -> Node:
    pool = partial(pooling.average_pool, ctx, count_include_pad=count_include_pad, **window)
    return _unary(ctx, _channels(channels_last, pool), x, rest)


@contrib("NhwcMaxPool", auto_pad=AUTO_PADS)
def max_pool(ctx: Context, x: Node, **window: Unpack[pooling.PoolAttributes]) -> Any:
    return _channels(1, partial(pooling.max_pool, ctx, **window))(x)


@contrib("QLinearConv", auto_pad=AUTO_PADS)
def conv(
    ctx: Context, x: Node, *rest: Node, channels_last: int = 0, **window: Unpack[ConvAttributes]
) -> Any:
    return _channels(channels_last, lambda y: quantization.qlinear_conv(ctx, y, *rest, **window))(x)
