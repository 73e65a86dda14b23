"""LFM2: gated short convolutions, with attention in a few of the layers."""

from __future__ import annotations

from functools import partial

import numpy as np
from numpy.typing import NDArray

import graphbuilder as gb
from graphbuilder.models import layers
from graphbuilder.models.architectures import llama
from graphbuilder.models.settings import Settings

CLASS_NAME = "Lfm2ForCausalLM"
DEFAULTS = llama.DEFAULTS | {
    "vocab_size": 65_536,
    "max_position_embeddings": 128_000,
    "hidden_size": 2560,
    "intermediate_size": 12_288,
    "num_key_value_heads": 8,
    "rope_theta": 1_000_000,
    "block_ffn_dim_multiplier": 1.0,
    "tie_word_embeddings": True,
}


class ShortConvolution(layers.Layer):
    """It keeps its last few inputs, however long the sequence is."""

    def __init__(self, size: int, taps: int, bias: bool) -> None:
        self.project = layers.Linear(size, {"conv.in_proj": 3 * size}, bias)
        self.kernel = layers.Weight({"conv.conv.weight": (size, 1, taps)})
        self.bias = layers.Weight({"conv.conv.bias": (size,)}) if bias else None
        self.out = layers.Linear(size, {"conv.out_proj": size}, bias)
        self.recent = layers.State(lambda slots: (1, taps - 1, size))
        self.length = layers.Input(_real_tokens)

    def __call__(self, x: gb.Node) -> gb.Node:
        rows, _, size = kept = self.recent.node.shape.dims
        before, after, values = gb.split(self.project(x), 3, axis=-1)
        new = (before * values).reshape(rows, -1, size)
        seen = gb.concatenate([self.recent.node, new], axis=1)
        self.recent.node = gb.dynamic_slice(seen, (0, self.length.node, 0), kept)
        terms = [seen[:, i : i + new.shape[1]] * w for i, w in enumerate(self.kernel.node[:, 0].T)]
        y = sum(terms[1:], terms[0]).reshape(x.shape)
        return self.out(after * (y if self.bias is None else y + self.bias.node))


def _real_tokens(step: layers.Step) -> NDArray[np.int64]:
    return np.array(step.length, np.int64)


def build(settings: Settings) -> layers.Model:
    tied = settings.flag("tie_embedding", settings.flag("tie_word_embeddings"))
    settings = Settings(settings.origin, settings.values | {"tie_word_embeddings": tied})
    size, inner = settings.count("hidden_size"), _inner_size(settings)
    norm = partial(layers.RmsNorm, eps=settings.number("norm_eps", 1e-5))

    attention = llama.attention(settings)
    q, k = (norm(f"self_attn.{x}_layernorm", attention.heads.size) for x in "qk")
    attention.norms = q, k
    attention.out = layers.Linear(attention.heads.width, {"self_attn.out_proj": size})
    taps, bias = settings.count("conv_L_cache", 3), settings.flag("conv_bias")
    mixers = {"full_attention": attention, "conv": ShortConvolution(size, taps, bias)}
    mlp = layers.GatedFeedForward(
        layers.Linear(size, {"feed_forward.w1": inner, "feed_forward.w3": inner}),
        gb.nn.silu,
        layers.Linear(inner, {"feed_forward.w2": size}),
    )
    second = layers.Chain(norm("ffn_norm", size), mlp)
    blocks = {
        kind: layers.Residual(layers.Chain(norm("operator_norm", size), mixer), second)
        for kind, mixer in mixers.items()
    }

    places = range(layers.read_depth(settings))
    attending = settings.ids("full_attn_idxs") if "full_attn_idxs" in settings else places
    usual = ["full_attention" if index in attending else "conv" for index in places]
    order = [blocks[kind] for kind in settings.per_layer("layer_types", blocks, usual)]
    return llama.around(settings, order, norm("model.embedding_norm", size))


def _inner_size(settings: Settings) -> int:
    inner = settings.count("block_ff_dim" if "block_ff_dim" in settings else "intermediate_size")
    if not settings.flag("block_auto_adjust_ff_dim", True):
        return inner
    if "block_ffn_dim_multiplier" not in settings:
        return 2 * inner // 3
    unit = settings.count("block_multiple_of", 256)
    return -(-int(settings.number("block_ffn_dim_multiplier") * (2 * inner // 3)) // unit) * unit
