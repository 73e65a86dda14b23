"""Qwen3: Llama, with an RMS norm on each head's queries and keys."""

from __future__ import annotations

from graphbuilder.models import layers
from graphbuilder.models.architectures import llama, qwen2
from graphbuilder.models.settings import Settings

CLASS_NAME = "Qwen3ForCausalLM"
DEFAULTS = qwen2.DEFAULTS | {"head_dim": 128}


def build(settings: Settings) -> layers.Model:
    windows, mlp = qwen2.windows(settings), llama.feed_forward(settings)
    blocks = {each: llama.block(settings, attention(settings, each), mlp) for each in set(windows)}
    return llama.around(settings, [blocks[window] for window in windows])


def attention(settings: Settings, window: int | None) -> layers.SelfAttention:
    layer = llama.attention(settings, window)
    q, k = (llama.norm(settings, f"self_attn.{x}_norm", layer.heads.size) for x in "qk")
    layer.norms = q, k
    return layer
