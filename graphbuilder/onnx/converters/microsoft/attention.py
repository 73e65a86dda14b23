"""Multi-head attention, with or without its projections. Heads are `[batch, head, place, size]`."""

from __future__ import annotations

import math
from typing import NamedTuple

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dim import same
from graphbuilder.nn.dot_attention import scores_of
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.converters.linalg import product
from graphbuilder.onnx.converters.microsoft import contrib
from graphbuilder.onnx.converters.microsoft.integer import matmul_integer_to_float
from graphbuilder.onnx.converters.rotation import merge_heads, split_heads


def places(x: Node, axis: int) -> Node:
    """The numbers of the places of some heads, along one of the last two axes of the scores."""
    return x.builder.iota(gb.Shape(gb.int32, (x.shape[2], 1) if axis == -2 else (x.shape[2],)))


def scale_for(q: Node, scale: float) -> float:
    return scale or 1 / math.sqrt(q.shape[-1])


def _visible(mask: Node, k: Node) -> Node:
    """From any of the forms of a mask, whether each key counts."""
    if mask.ndim > 1:
        return (mask > 0)[:, None, None] if mask.ndim == 2 else (mask > 0)[:, None]
    batch, keys = k.shape[0], places(k, -1)
    if same(len(mask), batch) or len(mask) != 2 * batch:  # the lengths come first in any form
        return keys < mask[:batch, None, None, None]
    return (keys < mask[:batch, None, None, None]) & (keys >= mask[batch:, None, None, None])


class _Masks(NamedTuple):
    mask: Node | None
    bias: Node | None
    unidirectional: int
    filter_value: float

    def added(self, q: Node, k: Node) -> Node | None:
        """What is added to the scores."""
        total = None if self.bias is None else self.bias.astype(q.dtype)
        if self.mask is not None:
            hidden = gb.where(
                _visible(self.mask, k), 0, q.builder.constant(self.filter_value, q.dtype)
            )
            total = hidden if total is None else total + hidden
        if not self.unidirectional:
            return total
        earlier = places(k, -1) <= places(q, -2) + (k.shape[2] - q.shape[2])
        return earlier if total is None else gb.where(earlier, total, -math.inf)


def _attended(ctx: Context, q: Node, k: Node, v: Node, masks: _Masks, scale: float) -> Node:
    q, k, v = map(ctx.precision.widened, (q, k, v))
    if masks.mask is not None and masks.mask.ndim == 1:
        ctx.check_range(masks.mask, 0, 2**31, "the length", "in the mask is negative")
    return merge_heads(gb.nn.attention(q, k, v, masks.added(q, k), scale=scale_for(q, scale)))


def _self_attention(
    ctx: Context,
    projected: Node,
    sizes: list[int] | None,
    heads: int,
    past: Node | None,
    masks: _Masks,
    scale: float,
) -> tuple[Node, ...]:
    cuts = [sizes[0], sizes[0] + sizes[1]] if sizes else 3
    q, k, v = (split_heads(x, heads) for x in gb.split(projected, cuts, 2))
    if past is not None:
        k, v = (gb.concatenate([past[i].astype(x.dtype), x], 2) for i, x in enumerate((k, v)))
    y = _attended(ctx, q, k, v, masks, scale)
    return (y, gb.stack([k, v])) if ctx.outputs > 1 else (y,)


@contrib("Attention", do_rotary=(0,), past_present_share_buffer=(0,))
def attention(
    ctx: Context,
    x: Node,
    weights: Node,
    bias: Node | None = None,
    mask: Node | None = None,
    past: Node | None = None,
    attention_bias: Node | None = None,
    *,
    num_heads: int,
    do_rotary: int = 0,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: int = 0,
    qkv_hidden_sizes: list[int] | None = None,
    rotary_embedding_dim: int = 0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> tuple[Node, ...]:
    projected = product(ctx, x, weights)
    projected = projected if bias is None else projected + ctx.precision.widened(bias)
    masks = _Masks(mask, attention_bias, unidirectional, mask_filter_value)
    results = _self_attention(ctx, projected, qkv_hidden_sizes, num_heads, past, masks, scale)
    return tuple(ctx.precision.rounded(y, x.dtype) for y in results)


@contrib("QAttention", do_rotary=(0,), past_present_share_buffer=(0,))
def quantized_attention(
    ctx: Context,
    x: Node,
    weights: Node,
    bias: Node,
    x_scale: Node,
    weight_scale: Node,
    mask: Node | None = None,
    x_zero: Node | None = None,
    weight_zero: Node | None = None,
    past: Node | None = None,
    *,
    num_heads: int,
    do_rotary: int = 0,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: int = 0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> tuple[Node, ...]:
    projected = matmul_integer_to_float(
        ctx, x, weights, x_scale, weight_scale, x_zero, weight_zero, bias
    )
    masks = _Masks(mask, None, unidirectional, mask_filter_value)
    results = _self_attention(ctx, projected, None, num_heads, past, masks, scale)
    return tuple(ctx.precision.rounded(y, bias.dtype) for y in results)


@contrib("MultiHeadAttention")
def multi_head_attention(
    ctx: Context,
    query: Node,
    key: Node | None = None,
    value: Node | None = None,
    bias: Node | None = None,
    mask: Node | None = None,
    attention_bias: Node | None = None,
    past_key: Node | None = None,
    past_value: Node | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> tuple[Node, ...]:
    """Values of rank 5 hold several of the three. Keys and values of rank 4 are heads already."""
    parts = []
    for x in (ctx.precision.widened(x) for x in (query, key, value) if x is not None):
        parts += (
            [merge_heads(y.swapaxes(1, 2)) for y in gb.moveaxis(x, 3, 0)] if x.ndim == 5 else [x]
        )
    if bias is not None:
        width = parts[0].shape[2]
        biases = gb.split(ctx.precision.widened(bias), [width, 2 * width])
        parts = [x + each if x.ndim == 3 else x for x, each in zip(parts, biases, strict=True)]
    q, k, v = (split_heads(x, num_heads) if x.ndim == 3 else x for x in parts)
    if past_key is not None and past_value is not None:
        k, v = (
            gb.concatenate([old.astype(x.dtype), x], 2)
            for old, x in [(past_key, k), (past_value, v)]
        )
    masks = _Masks(mask, attention_bias, unidirectional, mask_filter_value)
    results = [_attended(ctx, q, k, v, masks, scale), k, v]
    if ctx.outputs > 3:
        scores = scores_of(q, k, masks.added(q, k), scale_for(q, scale))
        results.append(scores.reshape(*q.shape[:3], k.shape[2]))
    return tuple(ctx.precision.rounded(y, query.dtype) for y in results)
