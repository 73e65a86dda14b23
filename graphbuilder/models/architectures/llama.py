"""Llama: rotary attention and a gated feed-forward block, each after an RMS norm."""

from __future__ import annotations

from collections.abc import Sequence

from graphbuilder.models import layers
from graphbuilder.models.settings import Settings

CLASS_NAME = "LlamaForCausalLM"
DEFAULTS = {
    "vocab_size": 32_000,
    "max_position_embeddings": 2048,
    "hidden_size": 4096,
    "intermediate_size": 11_008,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "hidden_act": "silu",
    "eos_token_id": 2,
}


def build(settings: Settings) -> layers.Model:
    layers.require_window(settings, None)
    own = block(settings, attention(settings), feed_forward(settings))
    return around(settings, [own] * layers.read_depth(settings))


def attention(
    settings: Settings,
    window: int | None = None,
    *,
    scale: float | None = None,
    cap: float | None = None,
    rotate: layers.Rotary | None = None,
) -> layers.SelfAttention:
    size, heads = settings.count("hidden_size"), layers.Heads.read(settings)
    qkv = heads.widths("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")
    bias = settings.flag("attention_bias")
    return layers.SelfAttention(
        heads,
        layers.Linear(size, qkv, bias),
        layers.Attention(heads, window, scale, cap),
        layers.Linear(heads.width, {"self_attn.o_proj": size}, bias),
        rotate or layers.Rotary(settings, heads.size),
    )


def feed_forward(settings: Settings, activation: str = "hidden_act") -> layers.GatedFeedForward:
    size, inner = settings.count("hidden_size"), settings.count("intermediate_size")
    bias = settings.flag("mlp_bias")
    return layers.GatedFeedForward(
        layers.Linear(size, {"mlp.gate_proj": inner, "mlp.up_proj": inner}, bias),
        layers.read_activation(settings, activation),
        layers.Linear(inner, {"mlp.down_proj": size}, bias),
    )


def block(settings: Settings, mixer: layers.Layer, mlp: layers.Layer) -> layers.Residual:
    return layers.Residual(
        layers.Chain(norm(settings, "input_layernorm"), mixer),
        layers.Chain(norm(settings, "post_attention_layernorm"), mlp),
    )


def around(
    settings: Settings,
    blocks: Sequence[layers.Layer],
    last_norm: layers.Layer | None = None,
    scale: float = 1.0,
) -> layers.Model:
    """These blocks between Llama's embedding, times `scale`, and its head."""
    vocab_size, size = settings.count("vocab_size"), settings.count("hidden_size")
    embedding = layers.Embedding("model.embed_tokens", vocab_size, size, scale)
    tied = settings.flag("tie_word_embeddings")
    head = layers.Head("lm_head", last_norm or norm(settings, "model.norm"), embedding, tied)
    return layers.Model(embedding, blocks, head, settings.count("max_position_embeddings"))


def norm(
    settings: Settings,
    name: str,
    size: int | None = None,
    kind: type[layers.RmsNorm] = layers.RmsNorm,
) -> layers.RmsNorm:
    return kind(name, size or settings.count("hidden_size"), settings.number("rms_norm_eps", 1e-6))
