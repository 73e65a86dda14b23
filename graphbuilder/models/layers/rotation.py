"""Rotary position embeddings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

import graphbuilder as gb
from graphbuilder.models.layers.frequencies import Frequencies, read_frequencies
from graphbuilder.models.layers.layer import Layer
from graphbuilder.models.layers.needs import Input, Step
from graphbuilder.models.settings import Settings


class Rotary(Layer):
    """Turns each channel of a head's first half together with its partner in the second.

    `table` holds `rope_theta` and the scaling, for a model that keeps them in an unusual place. In
    one that `may_be_partial`, `partial_rotary_factor` is the leading share of a head that turns.
    """

    def __init__(
        self,
        settings: Settings,
        head_size: int,
        table: Mapping[str, Any] | None = None,
        *,
        may_be_partial: bool = False,
    ) -> None:
        own = Settings(settings.origin, usual_table(settings) if table is None else table)
        if not may_be_partial:
            own.require_neutral({"partial_rotary_factor": 1})
        width = int(head_size * min(own.number("partial_rotary_factor", 1), 2))
        if width != head_size and (width % 2 or not 0 < width < head_size):
            own.reject("partial_rotary_factor", f"an even share of a head's {head_size} channels")
        if width % 2:
            settings.reject("head_dim", "even")
        frequencies = read_frequencies(own, width, settings.count("max_position_embeddings"))
        self.rotation = Input(_rotation, frequencies, turns_past=frequencies.short_up_to)

    def __call__(self, x: gb.Node) -> gb.Node:
        """For queries or keys, as `[heads, tokens, size]`."""
        cos, sin = self.rotation.node
        half = cos.shape[-1]
        first, second = x[..., :half], x[..., half : 2 * half]
        y = gb.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)
        return y if y.shape == x.shape else gb.concatenate([y, x[..., 2 * half :]], axis=-1)


def usual_table(settings: Settings) -> dict[str, Any]:
    """Older files keep the base at the top level and the scaling in a table of its own."""
    table = settings.table("rope_scaling") or settings.table("rope_parameters")
    if any(isinstance(value, dict) for value in table.values()):
        settings.refuse("rope_scaling" if "rope_scaling" in settings else "rope_parameters")
    table = {
        "rope_theta": settings.number("rope_theta", 10_000),
        "partial_rotary_factor": settings.number("partial_rotary_factor", 1),
        **table,
    }
    if trained := settings.values.get("original_max_position_embeddings"):
        table["original_max_position_embeddings"] = trained
    return table


def _rotation(step: Step, frequencies: Frequencies) -> NDArray[np.float32]:
    """The cosines and sines at the step's positions, as `[2, tokens, channels / 2]`."""
    angles = step.positions.astype(np.float32)[:, None] * frequencies.at(step.totals)
    return np.stack([wave(angles) * frequencies.gain for wave in (np.cos, np.sin)])
