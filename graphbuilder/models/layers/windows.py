"""Reads which layers attend over a sliding window. None stands for full attention."""

from __future__ import annotations

from collections.abc import Callable

from graphbuilder.models.layers.model import read_depth
from graphbuilder.models.settings import Settings

_FULL, _SLIDING = "full_attention", "sliding_attention"


def read_window(settings: Settings) -> int | None:
    """`sliding_window`, unless `use_sliding_window` turns it off."""
    is_used = "sliding_window" in settings and settings.flag("use_sliding_window", True)
    return settings.count("sliding_window") if is_used else None


def read_windows(settings: Settings, slides: Callable[[int], bool]) -> list[int | None]:
    """Each layer's window, by `layer_types`. Without that, `slides` says which layers have one."""
    usual = [_SLIDING if slides(index) else _FULL for index in range(read_depth(settings))]
    kinds = settings.per_layer("layer_types", (_FULL, _SLIDING), usual)
    return [settings.count("sliding_window") if kind == _SLIDING else None for kind in kinds]


def require_window(settings: Settings, window: int | None) -> None:
    """Refuses settings that would give any layer another window than the one that all have."""
    context, stated = settings.count("max_position_embeddings"), read_window(settings)
    windows = set(read_windows(settings, lambda _: stated is not None))
    if {min(each or context, context) for each in windows} != {min(window or context, context)}:
        settings.refuse("layer_types" if "layer_types" in settings else "sliding_window")
