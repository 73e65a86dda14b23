"""One module for each architecture: its settings, its weights' names, and its block."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

from graphbuilder.models.architectures import (
    gemma,
    gemma2,
    gemma3,
    gemma3_multimodal,
    gpt2,
    granite,
    lfm2,
    llama,
    mistral,
    mixtral,
    olmo2,
    phi3,
    qwen2,
    qwen3,
    qwen3_moe,
    smollm3,
)
from graphbuilder.models.layers import Model
from graphbuilder.models.settings import Settings


class Architecture(Protocol):
    """What such a module defines."""

    @property
    def CLASS_NAME(self) -> str:
        """What `architectures` names in `config.json`, unless it is the model with no head."""

    @property
    def DEFAULTS(self) -> Mapping[str, object]:
        """What transformers takes a key to be when the file leaves it out."""

    def build(self, settings: Settings) -> Model:
        """The model that these settings describe."""


#: By `model_type`.
ARCHITECTURES: dict[str, Architecture] = {
    "gemma": gemma,
    "gemma2": gemma2,
    "gemma3_text": gemma3,
    "gemma3": gemma3_multimodal,
    "gpt2": gpt2,
    "granite": granite,
    "lfm2": lfm2,
    "llama": llama,
    "mistral": mistral,
    "mixtral": mixtral,
    "olmo2": olmo2,
    "phi3": phi3,
    "qwen2": qwen2,
    "qwen3": qwen3,
    "qwen3_moe": qwen3_moe,
    "smollm3": smollm3,
}
