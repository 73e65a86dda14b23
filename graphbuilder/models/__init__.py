"""Pretrained models, written with the public builder API."""

from graphbuilder.models.generation.chat import Chat
from graphbuilder.models.language_model import LanguageModel

__all__ = ["Chat", "LanguageModel"]
