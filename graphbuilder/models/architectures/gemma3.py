"""Gemma 3's text model: Gemma 2, with norms on the queries and keys, and two rotations."""

from __future__ import annotations

from typing import Any

from graphbuilder.models import layers
from graphbuilder.models.architectures import gemma, gemma2
from graphbuilder.models.settings import Settings

CLASS_NAME = "Gemma3ForCausalLM"
DEFAULTS = gemma2.SIZES | {"vocab_size": 262_208, "max_position_embeddings": 131_072}


def build(settings: Settings) -> layers.Model:
    settings.require_neutral({"partial_rotary_factor": 1})
    period = settings.count("sliding_window_pattern", 6)
    windows = layers.read_windows(settings, lambda index: (index + 1) % period != 0)
    blocks = {window: _block(settings, window) for window in set(windows)}
    return gemma2.around(settings, [blocks[window] for window in windows])


def _block(settings: Settings, window: int | None) -> layers.Layer:
    size = layers.Heads.read(settings).size
    rotate = layers.Rotary(settings, size, _rotation(settings, window))
    attention = gemma2.attention(settings, window, rotate)
    q, k = (gemma.norm(settings, f"self_attn.{x}_norm", size) for x in "qk")
    attention.norms = q, k
    return gemma2.block(settings, attention)


def _rotation(settings: Settings, window: int | None) -> dict[str, Any]:
    tables = Settings(settings.origin, settings.table("rope_parameters"))
    if tables.values.keys() - {"full_attention", "sliding_attention"}:
        expected = "an object with the keys full_attention and sliding_attention"
        settings.reject("rope_parameters", expected)
    if window:
        theta = settings.number("rope_local_base_freq", 10_000)
        return {"rope_theta": theta, **tables.table("sliding_attention")}
    theta = settings.number("rope_theta", 1_000_000)
    return {"rope_theta": theta, **tables.table("full_attention"), **settings.table("rope_scaling")}
