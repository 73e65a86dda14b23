"""Finds the architecture that `config.json` names, and gives it the file's settings."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from graphbuilder.models.architectures import ARCHITECTURES
from graphbuilder.models.layers import Model
from graphbuilder.models.settings import Settings

#: Settings that would change the results, each with the value at which it does nothing. An
#: architecture that implements one says so by giving it a default.
_NOT_IMPLEMENTED: dict[str, object] = {
    "quantization_config": None,
    "per_layer_config": {},
    "attn_logit_softcapping": None,
    "use_bidirectional_attention": False,
    "is_causal": True,
    "rope_interleaved": False,
    "add_cross_attention": False,
}


def read_config(origin: str, values: Mapping[str, Any]) -> tuple[Model, frozenset[int]]:
    """The model that the contents of a `config.json` describe, and its stop tokens."""
    stated = Settings(origin, values)
    architecture = ARCHITECTURES[stated.choice("model_type", ARCHITECTURES)]
    defaults = architecture.DEFAULTS
    settings = Settings(origin, {**defaults, **stated.table("text_config"), **values})
    settings.require_neutral({k: v for k, v in _NOT_IMPLEMENTED.items() if k not in defaults})
    headless = re.sub("(For[A-Za-z]+|LMHeadModel)$", "Model", architecture.CLASS_NAME)
    names = {name.lower() for name in settings.strings("architectures")}
    if names - {architecture.CLASS_NAME.lower(), headless.lower()}:
        settings.refuse("architectures")
    model = architecture.build(settings)
    if settings.count("attention_chunk_size", model.context_length) < model.context_length:
        settings.refuse("attention_chunk_size")
    return model, settings.ids("eos_token_id")
