"""Faults in convolutions."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphbuilder.core.dtypes import (
    INTEGER,
    float32,
)
from graphbuilder.core.node import Node
from graphbuilder.core.shape import Dims
from graphbuilder.ops.convolution import conv_p
from graphbuilder.ops.dot import dot_general
from graphbuilder.ops.gather import take
from graphbuilder.ops.layout import moveaxis
from graphbuilder.ops.slicing import pad
from graphbuilder.ops.windows import window_counts
from graphbuilder.stablehlo.workarounds.table import EVERY_JAX, JAX_0_10, workaround


def _padded(x: Node, padding: Any, lhs_dilation: Dims) -> Node:
    return pad(x, [(0, 0), *padding, (0, 0)], interior=[0, *(gap - 1 for gap in lhs_dilation), 0])


def _on_padded(x: Node, w: Node, padding: Any, lhs_dilation: Dims, attrs: dict[str, Any]) -> Node:
    plain = {"padding": ((0, 0),) * len(padding), "lhs_dilation": (1,) * len(padding)}
    return conv_p(_padded(x, padding, lhs_dilation), w, **plain, **attrs)


def _as_product(
    x: Node,
    w: Node,
    *,
    strides: Dims,
    padding: Any,
    lhs_dilation: Dims,
    rhs_dilation: Dims,
    groups: int,
    precision: str,
) -> Node:
    x = _padded(x, padding, lhs_dilation)
    *window, inputs, outputs = w.shape
    counts = window_counts(x.shape[1:-1], tuple(window), strides, rhs_dilation)
    for axis in reversed(range(len(window))):  # each spatial axis becomes (position, tap)
        taps = np.arange(window[axis]) * rhs_dilation[axis]
        x = take(x, np.add.outer(np.arange(counts[axis]) * strides[axis], taps), axis + 1)
    tap_axes = [2 + 2 * axis for axis in range(len(window))]
    x, w = x.reshape(*x.shape[:-1], groups, inputs), w.reshape(*window, inputs, groups, -1)
    summed = [*tap_axes, -1], range(len(window) + 1)
    y = dot_general(x, w, (summed, ([-2], [-2])), precision=precision)
    return moveaxis(y, 0, -2).reshape(len(x), *counts, outputs)


@workaround(EVERY_JAX, "convolution")
def integer_convolution(x: Node, w: Node, **attrs: Any) -> Node | None:
    """XLA may convolve integers as floats, which round and saturate. Its `dot` is exact."""
    return _as_product(x, w, **attrs) if x.dtype in INTEGER else None


@workaround(EVERY_JAX, "convolution")
def leaking_groups(x: Node, w: Node, **attrs: Any) -> Node | None:
    """Beyond float32, XLA fills one kernel for all groups with zeros, so a NaN reaches them all."""
    return _as_product(x, w, **attrs) if attrs["groups"] > 1 and x.dtype != float32 else None


@workaround(JAX_0_10, "convolution")
def cropping_convolution(
    x: Node, w: Node, *, padding: Any, lhs_dilation: Dims, **attrs: Any
) -> Node | None:
    """With negative padding, a convolution reads past the end of its rows."""
    if min(map(min, padding)) >= 0:
        return None
    return _on_padded(x, w, padding, lhs_dilation, attrs)


@workaround(EVERY_JAX, "convolution")
def swapped_operands(
    x: Node, w: Node, *, padding: Any, lhs_dilation: Dims, **attrs: Any
) -> Node | None:
    """XLA swaps an image with a kernel that is larger, and aborts if only some axes are so."""
    is_larger = any(taps > size for taps, size in zip(w.shape[:-2], x.shape[1:-1], strict=True))
    if not is_larger or (max(lhs_dilation) == 1 and not any(map(any, padding))):
        return None
    return _on_padded(x, w, padding, lhs_dilation, attrs)
