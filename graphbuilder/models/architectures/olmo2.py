"""OLMo 2: Llama with its norms after each branch, and on the queries and the keys."""

from __future__ import annotations

import graphbuilder as gb
from graphbuilder.models import layers
from graphbuilder.models.architectures import llama
from graphbuilder.models.settings import Settings

CLASS_NAME = "Olmo2ForCausalLM"
DEFAULTS = llama.DEFAULTS | {"vocab_size": 50_304, "rms_norm_eps": 1e-5, "eos_token_id": 50_279}


class AcrossHeads(layers.RmsNorm):
    """One norm over all of a token's heads, for `[heads, tokens, size]`."""

    def __call__(self, x: gb.Node) -> gb.Node:
        tokens = x.transpose(1, 0, 2)
        y = super().__call__(tokens.reshape(len(tokens), -1))
        return y.reshape(tokens.shape).transpose(1, 0, 2)


def build(settings: Settings) -> layers.Model:
    layers.require_window(settings, None)
    attention, mlp = llama.attention(settings), llama.feed_forward(settings)
    heads = attention.heads
    attention.norms = (
        llama.norm(settings, "self_attn.q_norm", heads.width, AcrossHeads),
        llama.norm(settings, "self_attn.k_norm", heads.keys * heads.size, AcrossHeads),
    )
    block = layers.Residual(
        layers.Chain(attention, llama.norm(settings, "post_attention_layernorm")),
        layers.Chain(mlp, llama.norm(settings, "post_feedforward_layernorm")),
    )
    return llama.around(settings, [block] * layers.read_depth(settings))
