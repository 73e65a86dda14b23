"""Mixtral: Mistral, with a mixture of experts for each feed-forward block."""

from __future__ import annotations

from graphbuilder.models import layers
from graphbuilder.models.architectures import llama, mistral
from graphbuilder.models.settings import Settings

CLASS_NAME = "MixtralForCausalLM"
DEFAULTS = mistral.DEFAULTS | {
    "sliding_window": None,
    "rope_theta": 1_000_000,
    "rms_norm_eps": 1e-5,
    "num_experts": 8,
    "num_experts_per_tok": 2,
}


def build(settings: Settings) -> layers.Model:
    window, inner = layers.read_window(settings), settings.count("intermediate_size")
    layers.require_window(settings, window)
    mlp = layers.Experts(settings, "block_sparse_moe", ("w1", "w3", "w2"), inner, normalized=True)
    block = llama.block(settings, llama.attention(settings, window), mlp)
    return llama.around(settings, [block] * layers.read_depth(settings))
