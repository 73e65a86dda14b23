"""Qwen3, with a mixture of experts in some or all of its blocks."""

from __future__ import annotations

from graphbuilder.models import layers
from graphbuilder.models.architectures import llama, qwen2, qwen3
from graphbuilder.models.settings import Settings

CLASS_NAME = "Qwen3MoeForCausalLM"
DEFAULTS = qwen2.DEFAULTS | {
    "hidden_size": 2048,
    "intermediate_size": 6144,
    "num_hidden_layers": 24,
    "num_key_value_heads": 4,
    "moe_intermediate_size": 768,
    "num_experts": 128,
    "num_experts_per_tok": 8,
}


def build(settings: Settings) -> layers.Model:
    window = layers.read_window(settings)
    layers.require_window(settings, window)
    experts = layers.Experts(
        settings,
        "mlp",
        ("gate_proj", "up_proj", "down_proj"),
        settings.count("moe_intermediate_size"),
        normalized=settings.flag("norm_topk_prob"),
    )
    attention = qwen3.attention(settings, window)
    sparse = llama.block(settings, attention, experts)
    dense = llama.block(settings, attention, llama.feed_forward(settings))
    period, plain = settings.count("decoder_sparse_step", 1), settings.ids("mlp_only_layers")
    depth = layers.read_depth(settings)
    blocks = [dense if i in plain or (i + 1) % period else sparse for i in range(depth)]
    return llama.around(settings, blocks)
