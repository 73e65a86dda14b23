"""Granite: Llama, with factors on the embedding, the scores, the branches and the logits."""

from __future__ import annotations

from dataclasses import replace

from graphbuilder.models import layers
from graphbuilder.models.architectures import llama
from graphbuilder.models.settings import Settings

CLASS_NAME = "GraniteForCausalLM"
DEFAULTS = llama.DEFAULTS


def build(settings: Settings) -> layers.Model:
    layers.require_window(settings, None)
    attention = llama.attention(settings, scale=settings.number("attention_multiplier", 1))
    damp = layers.Times(settings.number("residual_multiplier", 1))
    branches = (layers.Chain(each, damp) for each in (attention, llama.feed_forward(settings)))
    blocks = [llama.block(settings, *branches)] * layers.read_depth(settings)
    model = llama.around(settings, blocks, scale=settings.number("embedding_multiplier", 1))
    soften = layers.Times(1 / settings.number("logits_scaling", 1))
    return replace(model, head=layers.Chain(model.head, soften))
