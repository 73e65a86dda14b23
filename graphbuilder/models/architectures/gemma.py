"""Gemma: Llama, with a scaled embedding and norms whose weights are stored less 1."""

from __future__ import annotations

from collections.abc import Sequence

import graphbuilder as gb
from graphbuilder.models import layers
from graphbuilder.models.architectures import llama
from graphbuilder.models.settings import Settings

CLASS_NAME = "GemmaForCausalLM"
DEFAULTS = {
    "vocab_size": 256_000,
    "max_position_embeddings": 8192,
    "hidden_size": 3072,
    "intermediate_size": 24_576,
    "num_hidden_layers": 28,
    "num_attention_heads": 16,
    "num_key_value_heads": 16,
    "head_dim": 256,
    "hidden_act": "gelu_pytorch_tanh",
    "tie_word_embeddings": True,
    "eos_token_id": 1,
}


class Norm(layers.RmsNorm):
    def __call__(self, x: gb.Node) -> gb.Node:
        return gb.nn.rms_norm(x, self.weight.node + 1.0, eps=self.eps)


def build(settings: Settings) -> layers.Model:
    layers.require_window(settings, None)
    if settings.values.get("hidden_act") == "gelu":  # the first releases meant the approximation
        settings = Settings(settings.origin, settings.values | {"hidden_act": "gelu_pytorch_tanh"})
    block = layers.Residual(
        layers.Chain(norm(settings, "input_layernorm"), llama.attention(settings)),
        layers.Chain(norm(settings, "post_attention_layernorm"), llama.feed_forward(settings)),
    )
    return around(settings, [block] * layers.read_depth(settings))


def norm(settings: Settings, name: str, size: int | None = None) -> layers.RmsNorm:
    return llama.norm(settings, name, size, Norm)


def around(settings: Settings, blocks: Sequence[layers.Layer]) -> layers.Model:
    scale = settings.count("hidden_size") ** 0.5
    return llama.around(settings, blocks, norm(settings, "model.norm"), scale)
