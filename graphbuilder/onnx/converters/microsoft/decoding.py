"""The ops of decoders: rotation by position, and grouped attention on a cache."""

from __future__ import annotations

import math

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dim import same
from graphbuilder.core.shape import replaced
from graphbuilder.nn.dot_attention import scores_of
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.converters import rotation
from graphbuilder.onnx.converters.microsoft import contrib
from graphbuilder.onnx.converters.microsoft.attention import places, scale_for
from graphbuilder.onnx.converters.rotation import merge_heads, split_heads


@contrib("RotaryEmbedding", is_packed_batching=(0,))
def rotary_embedding(
    ctx: Context,
    x: Node,
    positions: Node,
    cos: Node,
    sin: Node,
    *,
    interleaved: int = 0,
    is_packed_batching: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Node:
    """A position of rank 0 or 1 is that of the first place. ONNX Runtime does not use `scale`."""
    if positions.ndim < 2:
        steps = ctx.builder.iota(gb.Shape(positions.dtype, (1, x.shape[-2])), 1)
        positions = positions.reshape(1, 1) + steps
    return rotation.rotary_embedding(
        ctx,
        x,
        cos,
        sin,
        positions,
        interleaved=interleaved,
        num_heads=num_heads if rotary_embedding_dim else x.shape[-1] // (2 * cos.shape[1]),
        rotary_embedding_dim=rotary_embedding_dim,
    )


def _written(past: Node | None, new: Node, starts: Node, total: int) -> Node:
    """The cache, grown to `total` places if it has fewer, with `new` at each item's start."""
    if past is None:
        return new if same(new.shape[2], total) else _written(new[:, :, :0], new, starts, total)
    if past.shape[2] < total:
        zero = past.builder.constant(0, past.dtype)
        room = gb.broadcast_to(zero, replaced(past.shape, 2, total - past.shape[2]))
        past = gb.concatenate([past, room], 2)
    kept, new = (
        gb.where(places(past, -2) < starts[:, None, None, None], past, 0),
        new.astype(past.dtype),
    )
    if same(len(starts), 1):
        return gb.dynamic_update_slice(kept, new, (0, 0, starts[0], 0))
    items = past.builder.iota(gb.Shape(gb.int32, (starts.shape[0], 1)))
    return kept.at[items, :, starts[:, None] + places(new, -1)].set(new.swapaxes(1, 2))


def _weights(scores: Node, sink: Node | None) -> Node:
    """A softmax, with one more score for each head that has no value."""
    if sink is None:
        return gb.nn.softmax(scores)
    extra = gb.broadcast_to(sink.astype(scores.dtype).reshape(-1, 1, 1), (*scores.shape[:3], 1))
    return gb.nn.softmax(gb.concatenate([extra, scores], -1))[..., 1:]


@contrib(
    "GroupQueryAttention",
    k_quant_type=("NONE",),
    v_quant_type=("NONE",),
    sliding_window_cache=(0,),
    qk_output=(0, 1, 2),
)
def group_query_attention(
    ctx: Context,
    query: Node,
    key: Node | None,
    value: Node | None,
    past_key: Node | None,
    past_value: Node | None,
    last_places: Node,
    total_length: Node,
    cos: Node | None = None,
    sin: Node | None = None,
    positions: Node | None = None,
    bias: Node | None = None,
    sink: Node | None = None,
    *,
    kv_num_heads: int,
    num_heads: int,
    causal: int = 1,
    do_rotary: int = 0,
    k_quant_type: str = "NONE",
    kv_cache_bit_width: int = 0,
    local_window_size: int = -1,
    qk_norm_epsilon: float = 1e-6,
    qk_output: int = 0,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
    sliding_window_cache: int = 0,
    smooth_softmax: int = -1,
    softcap: float = 0.0,
    v_quant_type: str = "NONE",
) -> tuple[Node, ...]:
    """Each item of the batch has a length of its own. A first prompt is padded on the right."""
    if key is None or value is None:
        heads = split_heads(ctx.precision.widened(query), num_heads + 2 * kv_num_heads)
        q, k, v = gb.split(heads, [num_heads, num_heads + kv_num_heads], 1)
    else:
        q = split_heads(ctx.precision.widened(query), num_heads)
        k, v = (split_heads(ctx.precision.widened(x), kv_num_heads) for x in (key, value))
    total, lengths = ctx.size(total_length), last_places.reshape(q.shape[0]) + 1
    ctx.check_range(lengths, 1, total + 1, "the length", "does not fit total_sequence_length")
    starts = gb.maximum(lengths - k.shape[2], 0)
    own = starts[:, None] + places(q, -1)
    if do_rotary and cos is not None and sin is not None:
        angles = rotation.angles(ctx, own if positions is None else positions, cos, sin)
        q, k = (rotation.rotated(x, *angles, interleaved=rotary_interleaved) for x in (q, k))
    presents = _written(past_key, k, starts, total), _written(past_value, v, starts, total)
    k, v = (ctx.precision.widened(x[:, :, :total] if x.shape[2] > total else x) for x in presents)

    # A query that is padding sees what the last real one does.
    keys, last = places(k, -1), lengths[:, None, None, None] - 1
    own = gb.minimum(own[:, None, :, None], last) if causal else last
    mask = keys <= own
    mask = mask & (keys > own - local_window_size) if local_window_size >= 0 else mask
    if bias is not None:
        mask = gb.where(mask, bias[..., : k.shape[2]].astype(q.dtype), -math.inf)
    if sink is None and smooth_softmax == 1:
        sink = ctx.builder.constant(0, q.dtype)
    if sink is None and not softcap and not qk_output:
        results = [
            merge_heads(gb.nn.attention(q, k, v, mask, scale=scale_for(q, scale))),
            *presents,
        ]
    else:
        raw = scores_of(q, k, None, scale_for(q, scale))
        scores = (softcap * gb.tanh(raw / softcap) if softcap else raw).reshape(
            *q.shape[:3], k.shape[2]
        )
        scores = gb.where(mask, scores, -math.inf) if bias is None else scores + mask
        weights = _weights(scores, sink)
        y = merge_heads((weights.reshape(raw.shape) @ v).reshape(q.shape))
        results = [
            y,
            *presents,
            weights if qk_output == 2 else gb.where(scores == -math.inf, 0, scores),
        ]
    return tuple(ctx.precision.rounded(y, query.dtype) for y in results)
