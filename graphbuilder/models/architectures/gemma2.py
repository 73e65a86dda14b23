"""Gemma 2: sliding and full attention in turn, capped scores, and norms before and after."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from graphbuilder.models import layers
from graphbuilder.models.architectures import gemma, llama
from graphbuilder.models.settings import Settings

CLASS_NAME = "Gemma2ForCausalLM"
SIZES = gemma.DEFAULTS | {
    "hidden_size": 2304,
    "intermediate_size": 9216,
    "num_hidden_layers": 26,
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "hidden_activation": "gelu_pytorch_tanh",
    "query_pre_attn_scalar": 256,
    "sliding_window": 4096,
}
DEFAULTS = SIZES | {"attn_logit_softcapping": 50.0, "final_logit_softcapping": 30.0}


def build(settings: Settings) -> layers.Model:
    windows = layers.read_windows(settings, lambda index: index % 2 == 0)
    blocks = {window: block(settings, attention(settings, window)) for window in set(windows)}
    return around(settings, [blocks[window] for window in windows])


def attention(
    settings: Settings, window: int | None, rotate: layers.Rotary | None = None
) -> layers.SelfAttention:
    scale, key = settings.number("query_pre_attn_scalar") ** -0.5, "attn_logit_softcapping"
    cap = settings.number(key) if key in settings else None
    return llama.attention(settings, window, scale=scale, cap=cap, rotate=rotate)


def block(settings: Settings, mixer: layers.Layer) -> layers.Layer:
    def between(before: str, layer: layers.Layer, after: str) -> layers.Layer:
        return layers.Chain(gemma.norm(settings, before), layer, gemma.norm(settings, after))

    mlp = llama.feed_forward(settings, "hidden_activation")
    return layers.Residual(
        between("input_layernorm", mixer, "post_attention_layernorm"),
        between("pre_feedforward_layernorm", mlp, "post_feedforward_layernorm"),
    )


def around(settings: Settings, blocks: Sequence[layers.Layer]) -> layers.Model:
    model = gemma.around(settings, blocks)
    if "final_logit_softcapping" not in settings:
        return model
    cap = layers.Cap(settings.number("final_logit_softcapping"))
    return replace(model, head=layers.Chain(model.head, cap))
