"""Layer norms, with the sums and the embeddings that come before them."""

from __future__ import annotations

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.shape import as_axis
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.converters.microsoft import contrib
from graphbuilder.onnx.converters.normalization import layer_normalization, rms_normalization
from graphbuilder.onnx.precision import in_float32
from graphbuilder.onnx.table import converter


# ONNX Runtime puts this one in the standard domain.
@converter("SimplifiedLayerNormalization")
def simplified_layer_normalization(
    ctx: Context,
    x: Node,
    scale: Node,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> tuple[Node, Node]:
    y = rms_normalization(ctx, x, scale, axis=axis, epsilon=epsilon, stash_type=stash_type)
    wide, axes = ctx.precision.widened(x), range(as_axis(axis, x.ndim), x.ndim)
    return y, gb.rsqrt((wide * wide).mean(axes, keepdims=True) + epsilon).astype(gb.float32)


def _summed(ctx: Context, x: Node, skip: Node, bias: Node | None) -> Node:
    """The bias comes first, so that it can join the product that made `x`."""
    x, skip, bias = (
        ctx.precision.widened(x),
        ctx.precision.widened(skip),
        ctx.precision.widened(bias),
    )
    return (x if bias is None else x + bias) + skip


@contrib("SkipLayerNormalization")
def skip_layer_normalization(
    ctx: Context,
    x: Node,
    skip: Node,
    gamma: Node,
    beta: Node | None = None,
    bias: Node | None = None,
    *,
    epsilon: float = 1e-12,
) -> tuple[Node, ...]:
    total = ctx.precision.rounded(_summed(ctx, x, skip, bias), x.dtype)
    results = layer_normalization(ctx, total, gamma, beta, epsilon=epsilon)
    return (*results, total) if isinstance(results, tuple) else (results,)


@contrib("SkipSimplifiedLayerNormalization")
def skip_simplified_layer_normalization(
    ctx: Context,
    x: Node,
    skip: Node,
    gamma: Node,
    bias: Node | None = None,
    *,
    epsilon: float = 1e-12,
) -> tuple[Node, ...]:
    total = ctx.precision.rounded(_summed(ctx, x, skip, bias), x.dtype)
    y, inverse = simplified_layer_normalization(ctx, total, gamma, epsilon=epsilon)
    return y, gb.zeros_like(inverse), inverse, total


def _rows(ctx: Context, table: Node, ids: Node) -> Node:
    ctx.check_range(ids, 0, table.shape[0], "index", f"is out of range for axis 0 of {table.shape}")
    return gb.take(table, ids, 0)


def _looked_up(
    ctx: Context, ids: Node, segment_ids: Node | None, positions: Node | None, *tables: Node | None
) -> list[Node | None]:
    """The rows of the words, the positions and the segments."""
    if positions is None:
        positions = ctx.builder.iota(gb.Shape(gb.int64, (1, ids.shape[1])), 1)
    pairs = zip(tables, (ids, positions, segment_ids), strict=True)
    return [None if table is None or x is None else _rows(ctx, table, x) for table, x in pairs]


def _lengths(ids: Node, mask: Node | None) -> Node:
    return (gb.zeros_like(ids) if mask is None else mask == 1).astype(gb.int32).sum(1)


@in_float32
def _normalized_sum(
    ctx: Context, gamma: Node, beta: Node, *terms: Node | None, epsilon: float
) -> tuple[Node, Node]:
    first, *others = (term for term in terms if term is not None)
    total = sum(others, first)
    return gb.nn.layer_norm(total, gamma, beta, eps=epsilon), total


@contrib("EmbedLayerNormalization")
def embed_layer_normalization(
    ctx: Context,
    ids: Node,
    segment_ids: Node | None,
    words: Node,
    positions: Node,
    segments: Node | None,
    gamma: Node,
    beta: Node,
    mask: Node | None = None,
    position_ids: Node | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> tuple[Node, Node, Node]:
    terms = _looked_up(ctx, ids, segment_ids, position_ids, words, positions, segments)
    y, total = _normalized_sum(ctx, gamma, beta, *terms, epsilon=epsilon)
    return y, _lengths(ids, mask), total


@contrib("QEmbedLayerNormalization")
def quantized_embed_layer_normalization(
    ctx: Context,
    ids: Node,
    segment_ids: Node | None,
    words: Node,
    positions: Node,
    segments: Node | None,
    gamma: Node,
    beta: Node,
    mask: Node | None,
    *scales_and_zeros: Node,
    epsilon: float = 1e-12,
) -> tuple[Node, Node]:
    codes = [*_looked_up(ctx, ids, segment_ids, None, words, positions, segments), gamma, beta]
    rows = zip(codes, scales_and_zeros[:5], scales_and_zeros[5:], strict=True)
    *terms, weight, bias = (
        None if x is None else (x.astype(gb.float32) - zero.astype(gb.float32)) * scale
        for x, scale, zero in rows
    )
    assert weight is not None and bias is not None
    return _normalized_sum(ctx, weight, bias, *terms, epsilon=epsilon)[0], _lengths(ids, mask)
