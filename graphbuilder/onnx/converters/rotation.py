"""Rotary embeddings. Heads are `[batch, head, place, size]`."""

from __future__ import annotations

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.table import converter


def split_heads(x: Node, count: int) -> Node:
    """From `[batch, place, heads * size]`."""
    if x.shape[2] % count:
        raise gb.ShapeError(f"the last axis of {x.shape} does not make {count} heads")
    return x.reshape(*x.shape[:2], count, x.shape[2] // count).swapaxes(1, 2)


def merge_heads(x: Node) -> Node:
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], x.shape[1] * x.shape[3])


def angles(ctx: Context, positions: Node | None, cos: Node, sin: Node) -> tuple[Node, Node]:
    """Each place's row of the tables. Without `positions`, they hold those rows already."""
    if positions is not None:
        ctx.check_range(positions, 0, cos.shape[0], "position", f"is outside the table {cos.shape}")
        cos, sin = gb.take(cos, positions, 0), gb.take(sin, positions, 0)
    return ctx.precision.widened(cos)[:, None], ctx.precision.widened(sin)[:, None]


def rotated(x: Node, cos: Node, sin: Node, interleaved: int) -> Node:
    half = cos.shape[-1]
    if interleaved:
        a, b = x[..., : 2 * half : 2], x[..., 1 : 2 * half : 2]
        pairs = gb.stack([a * cos - b * sin, b * cos + a * sin], -1)
        turned = pairs.reshape(*a.shape[:3], 2 * half)
    else:
        a, b = x[..., :half], x[..., half : 2 * half]
        turned = gb.concatenate([a * cos - b * sin, b * cos + a * sin], -1)
    return turned if 2 * half == x.shape[-1] else gb.concatenate([turned, x[..., 2 * half :]], -1)


@converter("RotaryEmbedding")
def rotary_embedding(
    ctx: Context,
    x: Node,
    cos: Node,
    sin: Node,
    positions: Node | None = None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Node:
    heads = ctx.precision.widened(x)
    heads = split_heads(heads, num_heads) if x.ndim == 3 else heads
    half, (cos, sin) = rotary_embedding_dim // 2 or cos.shape[-1], angles(ctx, positions, cos, sin)
    y = rotated(heads, cos[..., :half], sin[..., :half], interleaved)
    return ctx.precision.rounded(merge_heads(y) if x.ndim == 3 else y, x.dtype)
