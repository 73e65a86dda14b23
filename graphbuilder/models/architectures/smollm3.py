"""SmolLM3: Llama, with no rotation in some layers."""

from __future__ import annotations

from graphbuilder.models import layers
from graphbuilder.models.architectures import llama
from graphbuilder.models.settings import Settings

CLASS_NAME = "SmolLM3ForCausalLM"
DEFAULTS = llama.DEFAULTS | {
    "vocab_size": 128_256,
    "max_position_embeddings": 32_768,
    "hidden_size": 2048,
    "num_hidden_layers": 36,
    "num_attention_heads": 16,
    "num_key_value_heads": 4,
    "rope_theta": 2_000_000,
    "use_sliding_window": False,
    "tie_word_embeddings": True,
    "eos_token_id": 128_001,
}


def build(settings: Settings) -> layers.Model:
    period = settings.count("no_rope_layer_interval", 4)
    usual = ["1" if (i + 1) % period else "0" for i in range(layers.read_depth(settings))]
    rotates = [flag == "1" for flag in settings.per_layer("no_rope_layers", ("0", "1"), usual)]
    slides = layers.read_window(settings) is not None
    windows = layers.read_windows(settings, lambda index: slides and not rotates[index])
    kinds = list(zip(windows, rotates, strict=True))
    blocks = {kind: _block(settings, *kind) for kind in set(kinds)}
    return llama.around(settings, [blocks[kind] for kind in kinds])


def _block(settings: Settings, window: int | None, rotates: bool) -> layers.Layer:
    attention = llama.attention(settings, window)
    if not rotates:
        attention.rotate = None
    return llama.block(settings, attention, llama.feed_forward(settings))
