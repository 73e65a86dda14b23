"""The text part of a Gemma 3 that also reads images."""

from __future__ import annotations

from graphbuilder.models import layers
from graphbuilder.models.architectures import gemma3
from graphbuilder.models.settings import Settings

CLASS_NAME = "Gemma3ForConditionalGeneration"
DEFAULTS = gemma3.DEFAULTS


def build(settings: Settings) -> layers.Model:
    """transformers does not cap this one's logits."""
    uncapped = settings.values | {"final_logit_softcapping": None}
    return gemma3.build(Settings(settings.origin, uncapped))
