"""A checkpoint's settings for generation."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from graphbuilder.models.loading.files import exists, read_json
from graphbuilder.models.settings import Settings

#: Settings that would change even greedy results, each with the value at which it does nothing.
_NOT_IMPLEMENTED: dict[str, object] = {
    "num_beams": 1,
    "penalty_alpha": 0,
    "guidance_scale": 1,
    "dola_layers": None,
    "min_length": 0,
    "min_new_tokens": 0,
    "no_repeat_ngram_size": 0,
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1,
    "exponential_decay_length_penalty": None,
    "sequence_bias": [],
    "bad_words_ids": [],
    "force_words_ids": [],
    "suppress_tokens": [],
    "begin_suppress_tokens": [],
    "forced_bos_token_id": None,
    "forced_eos_token_id": None,
    "token_healing": False,
    "watermarking_config": None,
}


@dataclass(frozen=True)
class GenerationConfig:
    """When to stop, and how much less likely a token becomes once it has appeared."""

    stop_ids: frozenset[int]
    repetition_penalty: float = 1
    stop: tuple[str, ...] = ()


def read_generation_config(folder: Path, default_stop_ids: frozenset[int]) -> GenerationConfig:
    """The rules in `generation_config.json`. Older checkpoints keep them in `config.json`."""
    path = folder / "generation_config.json"
    if not exists(path):
        path = folder / "config.json"
    settings = Settings(str(path), read_json(path, optional=True))
    settings.require_neutral(_NOT_IMPLEMENTED)
    stop_ids = settings.ids("eos_token_id") or default_stop_ids
    penalty = settings.number("repetition_penalty", 1)
    return GenerationConfig(stop_ids, penalty, settings.strings("stop_strings"))
