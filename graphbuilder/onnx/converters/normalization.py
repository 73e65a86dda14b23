"""Normalisation layers. Statistics are in float32 at least, whatever `stash_type` asks for."""

from __future__ import annotations

import math
from typing import Any

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dtypes import accumulator
from graphbuilder.core.shape import as_axis
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.precision import in_float32
from graphbuilder.onnx.table import converter
from graphbuilder.onnx.tensors import CODES, dtype_of


def _stashed(ctx: Context, x: Node, stash_type: int) -> Node:
    wide = ctx.precision.widened(x)
    return wide.astype(gb.float64) if stash_type == CODES[gb.float64] else wide


def _from_axis(x: Node, axis: int) -> tuple[int, ...]:
    return tuple(range(as_axis(axis, x.ndim), x.ndim))


@converter("LayerNormalization")
def layer_normalization(
    ctx: Context,
    x: Node,
    scale: Node,
    bias: Node | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Node | tuple[Node, Node, Node]:
    axes, wide = _from_axis(x, axis), _stashed(ctx, x, stash_type)
    affine = [node.astype(wide.dtype) for node in (scale, bias) if node is not None]
    y = gb.nn.layer_norm(wide, *affine, axis=axes, eps=epsilon)
    y = ctx.precision.rounded(y, x.dtype).astype(x.dtype)
    if ctx.outputs == 1:
        return y
    stash = dtype_of(stash_type)
    mean, variance = wide.mean(axes, keepdims=True), wide.var(axes, keepdims=True)
    return y, mean.astype(stash), gb.rsqrt(variance + epsilon).astype(stash)


@converter("RMSNormalization")
def rms_normalization(
    ctx: Context,
    x: Node,
    scale: Node,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Node:
    axes, wide = _from_axis(x, axis), _stashed(ctx, x, stash_type)
    wide = wide.astype(gb.float64) if scale.dtype == gb.float64 else wide
    y = gb.nn.rms_norm(wide, scale.astype(wide.dtype), axis=axes, eps=epsilon)
    return ctx.precision.rounded(y, scale.dtype).astype(scale.dtype)


@converter("BatchNormalization", since=7)
def batch_normalization(
    ctx: Context,
    x: Node,
    scale: Node,
    bias: Node,
    mean: Node,
    variance: Node,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    spatial: int = 1,
) -> Node | tuple[Node, ...]:
    if not spatial:  # each place of each channel has statistics of its own
        flat = [node.ravel() for node in (scale, bias, mean, variance)]
        rows = x.reshape(x.shape[0], math.prod(x.shape[1:]))
        results = batch_normalization(ctx, rows, *flat, epsilon=epsilon, momentum=momentum)
        y, *rest = results if isinstance(results, tuple) else [results]
        return y.reshape(x.shape), *(node.reshape(mean.shape) for node in rest)
    dtype, wide = mean.dtype, accumulator(x.dtype)
    scale, bias, mean, variance = (node.astype(wide) for node in (scale, bias, mean, variance))
    rows = x[:, None] if x.ndim == 1 else x  # a vector is a batch with one channel
    if not training_mode and ctx.outputs == 1:
        return gb.nn.batch_norm(rows, mean, variance, scale, bias, eps=epsilon).reshape(x.shape)
    y, own_mean, own_variance = gb.nn.batch_norm_training(
        rows.astype(wide), scale, bias, eps=epsilon
    )
    return (
        y.astype(x.dtype).reshape(x.shape),
        (mean * momentum + own_mean * (1 - momentum)).astype(dtype),
        (variance * momentum + own_variance * (1 - momentum)).astype(dtype),
        own_mean.astype(dtype),  # before opset 14, what is saved for the gradient follows
        gb.rsqrt(own_variance + epsilon).astype(dtype),
    )


@converter("GroupNormalization")
def group_normalization(
    ctx: Context,
    x: Node,
    scale: Node,
    bias: Node,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Node:
    """The scale and bias are per channel, or before opset 21 per group."""
    batch, channels, *spatial = x.shape
    if channels % num_groups:
        raise gb.ShapeError(f"{channels} channels do not make {num_groups} groups")
    wide = _stashed(ctx, x, stash_type)
    groups = wide.reshape(batch, num_groups, channels // num_groups, math.prod(spatial))
    affine = [
        node.astype(wide.dtype).reshape(num_groups, node.size // num_groups, 1)
        for node in (scale, bias)
    ]
    y = gb.nn.layer_norm(groups, *affine, axis=(2, 3), eps=epsilon)
    return y.astype(x.dtype).reshape(x.shape)


@converter("InstanceNormalization")
def instance_normalization(
    ctx: Context, x: Node, scale: Node, bias: Node, *, epsilon: float = 1e-5
) -> Node:
    return group_normalization(ctx, x, scale, bias, num_groups=x.shape[1], epsilon=epsilon)


@converter("MeanVarianceNormalization", since=9)
@in_float32
def mean_variance_normalization(
    ctx: Context, x: Node, *, axes: Any = (0, 2, 3), epsilon: float = 1e-9
) -> Node:
    """ONNX's own body subtracts the square of the mean from the mean square, which cancels."""
    centred = x - x.mean(axes, keepdims=True)
    centred = centred - centred.mean(axes, keepdims=True)  # the mean's own rounding error
    variance = (centred * centred).mean(axes, keepdims=True)
    return centred / (gb.sqrt(gb.where(variance == 0, 1, variance)) + epsilon)


@converter("MeanVarianceNormalization")
def early_mean_variance_normalization(
    ctx: Context, x: Node, *, across_channels: int = 0, normalize_variance: int = 1
) -> Node:
    axes = (0, 1, 2, 3) if across_channels else (0, 2, 3)
    if normalize_variance:
        return mean_variance_normalization(ctx, x, axes=axes)
    return x - x.mean(axes, keepdims=True)


@converter("LpNormalization", p=(1, 2))
def lp_normalization(ctx: Context, x: Node, *, axis: int = -1, p: int = 2) -> Node:
    wide = x.astype(accumulator(x.dtype))
    total = gb.sum(abs(wide) if p == 1 else wide * wide, axis, keepdims=True)
    norm = total if p == 1 else gb.sqrt(total)
    return gb.where(norm == 0, 0, wide / norm).astype(x.dtype)


@converter("LRN")
def local_response_normalization(
    ctx: Context, x: Node, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Node:
    wide = x.astype(accumulator(x.dtype))
    squares = (wide * wide).reshape(x.shape[0], 1, x.shape[1], math.prod(x.shape[2:]))
    means = gb.nn.avg_pool(squares, (size, 1), 1, padding=[((size - 1) // 2, size // 2), 0])
    return (wide / (bias + alpha * means.reshape(x.shape)) ** beta).astype(x.dtype)
