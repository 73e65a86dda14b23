"""Convolutions, and the folding of columns back into an image."""

from __future__ import annotations

import math
from itertools import chain
from typing import TypedDict

import numpy as np

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dtypes import accumulator
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.converters.windows import AUTO_PADS, Window
from graphbuilder.onnx.precision import in_float32
from graphbuilder.onnx.table import converter
from graphbuilder.ops.windows import halves


class ConvAttributes(TypedDict, total=False):
    auto_pad: str
    dilations: list[int]
    group: int
    kernel_shape: list[int]
    pads: list[int]
    strides: list[int]


def kernel_of(weight: Node, kernel_shape: list[int] | None) -> list[int]:
    sizes = list(weight.shape[2:])
    if kernel_shape and kernel_shape != sizes:
        raise gb.ShapeError(f"the weight {weight.shape} is no kernel of {kernel_shape}")
    return sizes


@converter("Conv", auto_pad=AUTO_PADS)
@in_float32
def conv(
    ctx: Context,
    x: Node,
    weight: Node,
    bias: Node | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: list[int] | None = None,
    group: int = 1,
    kernel_shape: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Node:
    window = Window.of(kernel_of(weight, kernel_shape), strides, dilations, pads)
    return gb.nn.conv(
        x,
        weight,
        bias,
        stride=window.strides,
        padding=window.auto_padded(x.shape[2:], auto_pad).padding,
        dilation=window.dilations,
        groups=group,
    )


def _by_phases(x: Node, weight: Node, bias: Node | None, strides: list[int]) -> Node:
    """The whole transposed convolution, with its channels last, if strides divide the kernel.

    Each place within a stride gets channels of its own in a plain one, which multiplies no gaps.
    """
    (inputs, outputs, *sizes), rank = weight.shape, len(strides)
    taps = [size // step for size, step in zip(sizes, strides, strict=True)]
    split = weight.reshape(inputs, outputs, *chain(*zip(taps, strides, strict=True)))
    order = *range(3, split.ndim, 2), 1, 0, *range(2, split.ndim, 2)
    kernel = split.transpose(order).reshape(math.prod(strides) * outputs, inputs, *taps)
    biases = None if bias is None else gb.tile(bias, math.prod(strides))
    y = gb.nn.conv(
        x, gb.flip(kernel, range(2, 2 + rank)), biases, padding=[(n - 1, n - 1) for n in taps]
    )
    batch, _, *counts = y.shape
    y = gb.moveaxis(y, 1, -1).reshape(batch, *counts, *strides, outputs)
    y = y.transpose(0, *chain(*((i, rank + i) for i in range(1, 1 + rank))), y.ndim - 1)
    return y.reshape(batch, *[n * step for n, step in zip(counts, strides, strict=True)], outputs)


@converter("ConvTranspose", auto_pad=AUTO_PADS)
@in_float32
def conv_transpose(
    ctx: Context,
    x: Node,
    weight: Node,
    bias: Node | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: list[int] | None = None,
    group: int = 1,
    kernel_shape: list[int] | None = None,
    output_padding: list[int] | None = None,
    output_shape: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Node:
    window = Window.of(kernel_of(weight, kernel_shape), strides, dilations, pads)
    lengths = x.shape[2:]
    extra, padding = output_padding or [0] * len(lengths), window.padding
    if not output_shape and auto_pad.startswith("SAME"):
        output_shape = [n * stride for n, stride in zip(lengths, window.strides, strict=True)]
    if output_shape:
        ends = zip(window.covered(lengths), extra, output_shape[-len(lengths) :], strict=True)
        totals = [covered + more - wanted for covered, more, wanted in ends]
        # An output that is longer than the windows reach grows at its end.
        padding = [
            halves(total, lower=auto_pad != "SAME_UPPER") if total > 0 else (0, total)
            for total in totals
        ]
    axes = list(zip(window.sizes, window.strides, lengths, strict=True))
    is_plain = group == 1 and window.spans == window.sizes and max(window.strides) > 1
    crops = [(-low, more - high) for (low, high), more in zip(padding, extra, strict=True)]
    is_plain = is_plain and ctx.has_sizes and all(width <= 0 for width in chain(*crops))
    if is_plain and all(size % step == 0 < n for size, step, n in axes):
        y = _by_phases(x, weight, bias, window.strides)
        return gb.moveaxis(gb.pad(y, [(0, 0), *crops, (0, 0)]), -1, 1)
    return gb.nn.conv_transpose(
        x,
        weight,
        bias,
        stride=window.strides,
        padding=padding,
        output_padding=extra,
        dilation=window.dilations,
        groups=group,
    )


@converter("Col2Im")
def col2im(
    ctx: Context,
    x: Node,
    image_shape: Node,
    block_shape: Node,
    *,
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Node:
    lengths, window = (
        ctx.ints(image_shape),
        Window.of(ctx.ints(block_shape), strides, dilations, pads),
    )
    places, size = window.coordinates(lengths), math.prod(lengths)
    inside = np.all([(i >= 0) & (i < n) for i, n in zip(places, lengths, strict=True)], 0)
    # What falls on the padding goes to one spare element past the image.
    targets = np.where(inside, np.ravel_multi_index(places, lengths, "clip"), size).ravel()
    leading = x.shape[0], x.shape[1] // math.prod(window.sizes)
    columns = x.astype(accumulator(x.dtype)).reshape(*leading, targets.size)
    image = gb.broadcast_to(ctx.builder.constant(0, columns.dtype), (*leading, size + 1))
    image = image.at[:, :, targets].add(columns)
    return image[:, :, :size].reshape(*leading, *lengths).astype(x.dtype)
