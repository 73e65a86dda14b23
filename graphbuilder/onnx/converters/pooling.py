"""Pools over windows and over whole images, and unpooling."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, TypedDict, Unpack

import numpy as np

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dim import names_of, same
from graphbuilder.core.dtypes import accumulator
from graphbuilder.core.shape import Dims
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.converters.windows import AUTO_PADS, Pair, Window
from graphbuilder.onnx.table import converter
from graphbuilder.ops.define import full


class _Kernel(TypedDict):
    kernel_shape: list[int]


class PoolAttributes(_Kernel, total=False):
    auto_pad: str
    ceil_mode: int
    dilations: list[int]
    pads: list[int]
    strides: list[int]


def _windows(
    x: Node,
    kernel_shape: list[int],
    strides: list[int] | None = None,
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> tuple[Window, Window]:
    """The window with the padding that the node states, and with what `ceil_mode` makes of it."""
    stated = Window.of(kernel_shape, strides, dilations, pads).auto_padded(x.shape[2:], auto_pad)
    return stated, stated.rounded_up(x.shape[2:]) if ceil_mode else stated


def _pool(function: Callable[..., Node], x: Node, window: Window) -> Node:
    return function(
        x, window.sizes, window.strides, padding=window.padding, dilation=window.dilations
    )


def _locate(x: Node, maxima: Node, window: Window, column_major: bool) -> Node:
    """The index into the flattened `x` of each window's first maximum."""
    (batch, channels, *lengths), counts = x.shape, maxima.shape[2:]
    offsets = np.indices(window.sizes).reshape(len(lengths), -1, *[1] * len(lengths))
    taps, inside, places = gb.Shape(gb.int64, (offsets.shape[1], *counts)), [], []
    for axis, length in enumerate(lengths):
        shifts = offsets[axis] * window.dilations[axis]
        starts = x.builder.iota(taps, 1 + axis) * window.strides[axis] - window.padding[axis][0]
        places.append(gb.clip(starts + shifts, 0, length - 1))
        inside.append(places[-1] == starts + shifts)

    def flat(order: int) -> Node:
        index, *rest = places[::order]
        for place, length in zip(rest, lengths[::order][1:], strict=True):
            index = index * length + place
        return index

    size = math.prod(lengths)
    values = gb.take(x.reshape(batch, channels, size), flat(1), 2)
    hits = (values == maxima[:, :, None]) | (values != values)
    first = functools.reduce(gb.logical_and, inside, hits).astype(gb.int8).argmax(2, keepdims=True)
    within = gb.take_along_axis(flat(-1 if column_major else 1)[None, None], first, 2)[:, :, 0]
    images = x.builder.iota(within.shape, 0) * channels + x.builder.iota(within.shape, 1)
    return within + images * size


@converter("MaxPool", auto_pad=AUTO_PADS)
def max_pool(
    ctx: Context, x: Node, *, storage_order: int = 0, **attrs: Unpack[PoolAttributes]
) -> Node | tuple[Node, Node]:
    _, window = _windows(x, **attrs)
    y = _pool(gb.nn.max_pool, x, window)
    return y if ctx.outputs == 1 else (y, _locate(x, y, window, bool(storage_order)))


def _over_counted(means: Node, lengths: Dims, window: Window, margins: list[Pair]) -> Node:
    """For lengths that are Dims, the graph itself works out each window's share."""
    if same(tuple(window.padding), tuple(margins)):
        return means
    pairs = list(zip(margins, window.padding, strict=True))
    counted = [(low, min(high, most)) for (low, high), (_, most) in pairs]
    rest = [(p[0] - c[0], p[1] - c[1]) for p, c in zip(window.padding, counted, strict=True)]
    dims = [length + sum(pair) for length, pair in zip(lengths, counted, strict=True)]
    ones = full(means.builder, 1, means.dtype, (1, 1, *dims))
    share = _pool(gb.nn.avg_pool, ones, window.padded(rest))
    return means / gb.where(share == 0, 1, share)


@converter("AveragePool", auto_pad=AUTO_PADS)
def average_pool(
    ctx: Context, x: Node, *, count_include_pad: int = 0, **attrs: Unpack[PoolAttributes]
) -> Node:
    stated, window = _windows(x, **attrs)
    means = _pool(gb.nn.avg_pool, x.astype(accumulator(x.dtype)), window)
    if count_include_pad and window.spans != window.sizes:
        return means.astype(x.dtype)  # in ONNX's tests, a dilated window then counts whole
    # The share of each window that counts. What `ceil_mode` adds to the padding does not.
    lengths = x.shape[2:]
    margins = stated.padding if count_include_pad else [(0, 0)] * len(lengths)
    if names_of(lengths):
        return _over_counted(means, lengths, window, margins).astype(x.dtype)
    shares = [
        ((places >= -low) & (places < length + high)).mean(1)
        for places, length, (low, high) in zip(
            window.positions(lengths), lengths, margins, strict=True
        )
    ]
    share: Any = functools.reduce(np.multiply.outer, shares)
    if (share < 1).any():
        means = means / np.where(share, share, 1).astype(means.dtype)
    return means.astype(x.dtype)


def _lp_norm(x: Node, p: float, add_up: Callable[[Node], Node]) -> Node:
    wide = x.astype(accumulator(x.dtype))
    return (add_up(abs(wide) ** p) ** (1 / p)).astype(x.dtype)


@converter("LpPool", since=2, auto_pad=AUTO_PADS)
def lp_pool(ctx: Context, x: Node, *, p: int = 2, **attrs: Unpack[PoolAttributes]) -> Node:
    _, window = _windows(x, **attrs)
    size = math.prod(window.sizes)
    return _lp_norm(x, p, lambda powers: _pool(gb.nn.avg_pool, powers, window) * size)


@converter("GlobalAveragePool")
def global_average_pool(ctx: Context, x: Node) -> Node:
    return gb.mean(x, range(2, x.ndim), keepdims=True)


@converter("GlobalMaxPool")
def global_max_pool(ctx: Context, x: Node) -> Node:
    return gb.max(x, range(2, x.ndim), keepdims=True)


@converter("GlobalLpPool")
def global_lp_pool(ctx: Context, x: Node, *, p: float = 2) -> Node:
    return _lp_norm(x, p, lambda powers: gb.sum(powers, range(2, x.ndim), keepdims=True))


@converter("MaxUnpool")
def max_unpool(
    ctx: Context,
    x: Node,
    indices: Node,
    output_shape: Node | None = None,
    *,
    kernel_shape: list[int],
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Node:
    window = Window.of(kernel_shape, strides, None, pads)
    pairs = zip(window.covered(x.shape[2:]), window.padding, strict=True)
    lengths = [length - low - high for length, (low, high) in pairs]
    dims = [*x.shape[:2], *lengths] if output_shape is None else ctx.sizes(output_shape)
    zeros = gb.broadcast_to(ctx.builder.constant(0, x.dtype), (math.prod(dims),))
    ctx.check_range(indices, 0, zeros.size, "index", f"is out of range for an output of {dims}")
    return zeros.at[indices].set(x).reshape(dims)
