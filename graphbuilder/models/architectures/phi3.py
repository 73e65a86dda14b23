"""Phi-3 and Phi-4: Llama with fused projections, and a rotation that may be partial."""

from __future__ import annotations

from graphbuilder.models import layers
from graphbuilder.models.architectures import llama
from graphbuilder.models.settings import Settings

CLASS_NAME = "Phi3ForCausalLM"
DEFAULTS = llama.DEFAULTS | {
    "vocab_size": 32_064,
    "max_position_embeddings": 4096,
    "original_max_position_embeddings": 4096,
    "hidden_size": 3072,
    "intermediate_size": 8192,
    "rms_norm_eps": 1e-5,
    "eos_token_id": 32_000,
}


def build(settings: Settings) -> layers.Model:
    size, inner = settings.count("hidden_size"), settings.count("intermediate_size")
    heads, window = layers.Heads.read(settings), layers.read_window(settings)
    layers.require_window(settings, window)
    table = layers.usual_table(settings)
    if table.get("rope_type", table.get("type")) in ("su", "yarn"):  # its earlier names
        table["rope_type"] = "longrope"
    attention = layers.SelfAttention(
        heads,
        layers.Linear(size, {"self_attn.qkv_proj": (heads.queries + 2 * heads.keys) * heads.size}),
        layers.Attention(heads, window),
        layers.Linear(heads.width, {"self_attn.o_proj": size}),
        layers.Rotary(settings, heads.size, table, may_be_partial=True),
    )
    mlp = layers.GatedFeedForward(
        layers.Linear(size, {"mlp.gate_up_proj": 2 * inner}),
        layers.read_activation(settings, "hidden_act"),
        layers.Linear(inner, {"mlp.down_proj": size}),
    )
    block = llama.block(settings, attention, mlp)
    return llama.around(settings, [block] * layers.read_depth(settings))
