"""Mistral: Llama, with attention over a sliding window."""

from __future__ import annotations

from graphbuilder.models import layers
from graphbuilder.models.architectures import llama
from graphbuilder.models.settings import Settings

CLASS_NAME = "MistralForCausalLM"
DEFAULTS = llama.DEFAULTS | {
    "max_position_embeddings": 131_072,
    "intermediate_size": 14_336,
    "num_key_value_heads": 8,
    "sliding_window": 4096,
}


def build(settings: Settings) -> layers.Model:
    window = settings.count("sliding_window") if "sliding_window" in settings else None
    layers.require_window(settings, window)
    block = llama.block(settings, llama.attention(settings, window), llama.feed_forward(settings))
    return llama.around(settings, [block] * layers.read_depth(settings))
