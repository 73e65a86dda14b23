"""Composites that only passes make. No saved file holds them, so they are free to change."""

from __future__ import annotations

import math
from typing import Any

from graphbuilder.core.dtypes import DType, bool_, int64
from graphbuilder.core.node import Node
from graphbuilder.core.primitive import Unlisted
from graphbuilder.core.shape import Shape, shape_of
from graphbuilder.nn.dot_attention import attention_p, scores_of, weighted_mean
from graphbuilder.ops import arithmetic
from graphbuilder.ops.convolution import conv_p
from graphbuilder.ops.define import check_same_dims
from graphbuilder.ops.logic import where


def _attend_rule(
    q: Shape, k: Shape, v: Shape, *optional: Shape, given: tuple[str, ...], scale: float, nan: bool
) -> Shape:
    """`attention`, with the `optional` operands that `given` names: "mask", then "real".

    "real" is int64[3], with the true sizes of the first axis, the queries and the keys. Further
    keys do not exist, and further results may be anything. With `nan`, a query whose scores are
    all -inf gives NaN, as in a softmax.
    """
    shape: Shape = attention_p.rule(q, k, v, *optional[: "mask" in given], scale=scale)
    return shape


def _attend(
    q: Node, k: Node, v: Node, *optional: Node, given: tuple[str, ...], scale: float, nan: bool
) -> Node:
    named = dict(zip(given, optional, strict=True))
    mask, real = named.get("mask"), None
    if "real" in named:
        real = q.builder.iota(shape_of(int64, k.shape[-2:-1])) < named["real"][2]
        v = where(real[:, None], v, 0)
        if not nan and (mask is None or mask.dtype == bool_):
            return attention_p(q, k, v, real if mask is None else mask & real, scale=scale)
    scores = scores_of(q, k, mask, scale)
    if real is not None:
        scores = where(real, scores, -math.inf)
    blind_is_zero = not nan or (real is not None and ~real.any())
    return weighted_mean(scores, v, blind_is_zero).reshape(*q.shape[:-1], v.shape[-1])


attend_p = Unlisted("attend", _attend_rule, decompose=_attend, widens=True)


def _real_rows_rule(x: Shape, real: Shape, *, pitch: int, repeats: bool) -> Shape:
    """`x`, of which only some rows along the last axis matter, so a backend may skip the others.

    They are the first `real[1]` of each `pitch` rows, for the first `real[0]` of those runs.
    With `repeats` there is one run, and a row that is skipped must be a copy of the last real one.
    """
    return x


real_rows_p = Unlisted("real_rows", _real_rows_rule, decompose=lambda x, real, **_: x)


def _quantize_rule(x: Shape, scale: Shape, zero: Shape, *, dtype: DType) -> Shape:
    """The code of `dtype` that is nearest to `x / scale`, plus `zero`. All three are floats."""
    check_same_dims(x, scale, zero)
    return shape_of(dtype, x.dims)


def _quantize(x: Node, scale: Node, zero: Node, *, dtype: DType) -> Node:
    return (arithmetic.round(arithmetic.quotient(x, scale)) + zero).astype(dtype)


quantize_p = Unlisted("quantize", _quantize_rule, decompose=_quantize, elementwise=True)


def _coded_convolution_rule(
    x: Shape, w: Shape, *zeros: Shape, given: tuple[str, ...], dtype: DType, **attrs: Any
) -> Shape:
    """`convolution` in the float `dtype`, of 8-bit codes less their zero points.

    `given` names those: "zero_point", a scalar or one for each output, then the scalar
    "x_zero_point". Each has the dtype of its codes.
    """
    shape: Shape = conv_p.rule(shape_of(dtype, x.dims), shape_of(dtype, w.dims), **attrs)
    return shape


def coded_convolution(
    x: Node, w: Node, *zeros: Node, given: tuple[str, ...], dtype: DType, **attrs: Any
) -> Node:
    """The decomposition, for which `w` may be wide already."""
    named = {name: zero.astype(dtype) for name, zero in zip(given, zeros, strict=True)}
    x, w = x.astype(dtype), w.astype(dtype)
    x = x - named["x_zero_point"] if "x_zero_point" in named else x
    return conv_p(x, w - named["zero_point"] if "zero_point" in named else w, **attrs)


coded_convolution_p = Unlisted(
    "coded_convolution", _coded_convolution_rule, decompose=coded_convolution
)
