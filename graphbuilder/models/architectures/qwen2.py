"""Qwen2 and 2.5: Llama, with biases on the queries, keys and values."""

from __future__ import annotations

from graphbuilder.models import layers
from graphbuilder.models.architectures import llama
from graphbuilder.models.settings import Settings

CLASS_NAME = "Qwen2ForCausalLM"
DEFAULTS = llama.DEFAULTS | {
    "vocab_size": 151_936,
    "max_position_embeddings": 32_768,
    "intermediate_size": 22_016,
    "num_key_value_heads": 32,
    "use_sliding_window": False,
    "sliding_window": 4096,
    "max_window_layers": 28,
    "eos_token_id": None,
}


def build(settings: Settings) -> layers.Model:
    each = windows(settings)
    blocks = {window: _block(settings, window) for window in set(each)}
    return llama.around(settings, [blocks[window] for window in each])


def windows(settings: Settings) -> list[int | None]:
    if layers.read_window(settings) is None:
        return layers.read_windows(settings, lambda _: False)
    first = settings.count("max_window_layers", least=0)
    return layers.read_windows(settings, lambda index: index >= first)


def _block(settings: Settings, window: int | None) -> layers.Layer:
    attention, size = llama.attention(settings, window), settings.count("hidden_size")
    qkv = attention.heads.widths("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")
    attention.qkv = layers.Linear(size, qkv, bias=True)
    attention.out = layers.Linear(attention.heads.width, {"self_attn.o_proj": size})
    return llama.block(settings, attention, llama.feed_forward(settings))
