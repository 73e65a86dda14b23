"""Experimental ops that ONNX dropped. Old files have them, and ONNX Runtime still runs them."""

from __future__ import annotations

import numpy as np

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.converters.activations import softplus
from graphbuilder.onnx.converters.layout import slice_
from graphbuilder.onnx.precision import in_float32
from graphbuilder.onnx.table import converter


@converter("Affine")
@in_float32
def affine(ctx: Context, x: Node, *, alpha: float = 1.0, beta: float = 0.0) -> Node:
    return x * alpha + beta


@converter("Scale")
@in_float32
def scale(ctx: Context, x: Node, *, scale: float = 1.0) -> Node:
    return x * scale


@converter("ImageScaler")
@in_float32
def image_scaler(ctx: Context, x: Node, *, bias: list[float], scale: float = 1.0) -> Node:
    return x * scale + np.array(bias, x.dtype).reshape(-1, 1, 1)


@converter("ScaledTanh")
@in_float32
def scaled_tanh(ctx: Context, x: Node, *, alpha: float = 1.0, beta: float = 1.0) -> Node:
    return alpha * gb.tanh(x * beta)


@converter("ParametricSoftplus")
@in_float32
def parametric_softplus(ctx: Context, x: Node, *, alpha: float = 1.0, beta: float = 1.0) -> Node:
    return alpha * softplus(ctx, x * beta)


@converter("Crop")
def crop(ctx: Context, x: Node, *, border: list[int], scale: list[int] | None = None) -> Node:
    left, top, right, bottom = border
    height, width = scale or (x.shape[2] - top - bottom, x.shape[3] - left - right)
    return x[:, :, top : top + height, left : left + width]


@converter("DynamicSlice")
def dynamic_slice(
    ctx: Context, x: Node, starts: Node, ends: Node, axes: Node | None = None
) -> Node:
    return slice_(ctx, x, starts, ends, axes)
