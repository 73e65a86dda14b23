"""GPT-2: learned positions, layer norms, and matrices that are stored transposed."""

from __future__ import annotations

from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

import graphbuilder as gb
from graphbuilder.models import layers
from graphbuilder.models.settings import Settings

CLASS_NAME = "GPT2LMHeadModel"
DEFAULTS = {
    "vocab_size": 50_257,
    "n_positions": 1024,
    "n_embd": 768,
    "n_layer": 12,
    "n_head": 12,
    "activation_function": "gelu_new",
    "tie_word_embeddings": True,
    "eos_token_id": 50_256,
}
#: transformers also takes the usual names, and those win.
_ALIASES = {
    "hidden_size": "n_embd",
    "max_position_embeddings": "n_positions",
    "num_attention_heads": "n_head",
    "num_hidden_layers": "n_layer",
}


class Embedding(layers.Embedding):
    def __init__(self, vocab_size: int, size: int, context_length: int) -> None:
        super().__init__("transformer.wte", vocab_size, size)
        self.places = layers.Weight({"transformer.wpe.weight": (context_length, size)})
        self.positions = layers.Input(_positions)

    def __call__(self, ids: gb.Node) -> gb.Node:
        places = gb.take(self.places.stored, self.positions.node, axis=0)
        return self.table.rows(ids) + places.astype(gb.float32)


def _positions(step: layers.Step) -> NDArray[np.int64]:
    return step.positions


def build(settings: Settings) -> layers.Model:
    renamed = {own: settings.values[usual] for usual, own in _ALIASES.items() if usual in settings}
    settings = Settings(settings.origin, settings.values | renamed)
    size, count = settings.count("n_embd"), settings.count("n_head")
    if size % count:
        settings.reject("n_head", f"a divisor of n_embd, {size}")
    heads, inner = layers.Heads(count, count, size // count), settings.count("n_inner", 4 * size)
    norm = partial(layers.LayerNorm, size=size, eps=settings.number("layer_norm_epsilon", 1e-5))
    linear = partial(layers.Linear, bias=True, transposed=True)

    @cache
    def block(scale: float) -> layers.Layer:
        qkv, out = linear(size, {"attn.c_attn": 3 * size}), linear(size, {"attn.c_proj": size})
        attention = layers.SelfAttention(heads, qkv, layers.Attention(heads, scale=scale), out)
        up, down = linear(size, {"mlp.c_fc": inner}), linear(inner, {"mlp.c_proj": size})
        activation = layers.read_activation(settings, "activation_function")
        return layers.Residual(
            layers.Chain(norm("ln_1"), attention), layers.Chain(norm("ln_2"), up, activation, down)
        )

    scale = heads.size**-0.5 if settings.flag("scale_attn_weights", True) else 1.0
    fades = settings.flag("scale_attn_by_inverse_layer_idx")
    blocks = [block(scale / (1 + i * fades)) for i in range(layers.read_depth(settings, "n_layer"))]
    context_length, tied = settings.count("n_positions"), settings.flag("tie_word_embeddings")
    embedding = Embedding(settings.count("vocab_size"), size, context_length)
    head = layers.Head("lm_head", norm("transformer.ln_f"), embedding, tied)
    return layers.Model(embedding, blocks, head, context_length, "transformer.h")
