"""The frequencies of rotary embeddings, under each kind of scaling."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphbuilder.models.settings import Settings

_Floats = NDArray[np.floating[Any]]


class Frequencies(NamedTuple):
    """The angle, per position, through which each pair of a head's channels turns."""

    short: tuple[float, ...]
    #: It multiplies the cosines and sines.
    gain: float = 1
    #: A sequence that is longer than this has the `long` ones, for all of its tokens.
    short_up_to: int | None = None
    long: tuple[float, ...] = ()

    def at(self, lengths: NDArray[np.int64]) -> NDArray[np.float32]:
        """For sequences of these lengths."""
        if self.short_up_to is None:
            return np.array(self.short, np.float32)
        is_long = lengths[:, None] > self.short_up_to
        return np.where(is_long, self.long, self.short).astype(np.float32)


def read_frequencies(settings: Settings, width: int, context: int) -> Frequencies:
    """For `width` channels, from a table such as `rope_parameters`."""
    key = "rope_type" if "rope_type" in settings else "type"
    scaling = _SCALINGS[settings.choice(key, _SCALINGS, "default")]
    exponents = np.arange(0, width, 2, dtype=np.float32) / width
    # Rounded to float32 where the models' training rounds, since late positions amplify it.
    powers = settings.number("rope_theta") ** exponents.astype(np.float64)
    return scaling(settings, 1 / powers.astype(np.float32), context)


def _listed(values: NDArray[Any]) -> tuple[float, ...]:
    return tuple(values.tolist())


def _unscaled(settings: Settings, base: _Floats, context: int) -> Frequencies:
    return Frequencies(_listed(base))


def _linear(settings: Settings, base: _Floats, context: int) -> Frequencies:
    return Frequencies(_listed(base / settings.number("factor")))


def _blended(base: _Floats, kept: _Floats, factor: float) -> tuple[float, ...]:
    """Slow channels are slowed by the factor, fast ones are kept, and the rest lie between."""
    kept = np.clip(kept, 0, 1)
    return _listed(base * (kept + (1 - kept) / factor))


def _llama3(settings: Settings, base: _Floats, context: int) -> Frequencies:
    low, high = settings.number("low_freq_factor"), settings.number("high_freq_factor")
    if high <= low:
        settings.reject("high_freq_factor", "above low_freq_factor")
    turns = settings.count("original_max_position_embeddings", context) * base / (2 * np.pi)
    return Frequencies(_blended(base, (turns - low) / (high - low), settings.number("factor")))


def _yarn(settings: Settings, base: _Floats, context: int) -> Frequencies:
    trained = settings.count("original_max_position_embeddings", context)
    factor, theta = settings.number("factor", context / trained), settings.number("rope_theta")
    if theta <= 1:
        settings.reject("rope_theta", "above 1")

    def pair_that_turns(times: float) -> float:
        return len(base) * math.log(trained / (times * 2 * math.pi), theta)

    def gain(weight: float) -> float:
        return 1 + 0.1 * weight * math.log(max(factor, 1))

    first = pair_that_turns(settings.number("beta_fast", 32))
    last = pair_that_turns(settings.number("beta_slow", 1))
    if settings.flag("truncate", True):
        first, last = math.floor(first), math.ceil(last)
    first, last = max(first, 0), min(last, 2 * len(base) - 1)
    slowed = (np.arange(len(base), dtype=np.float32) - first) / (last - first or 0.001)
    usual = gain(1)
    if settings.values.get("mscale") and settings.values.get("mscale_all_dim"):
        usual = gain(settings.number("mscale")) / gain(settings.number("mscale_all_dim"))
    frequencies = _blended(base, 1 - slowed, factor)
    return Frequencies(frequencies, settings.number("attention_factor", usual))


def _longrope(settings: Settings, base: _Floats, context: int) -> Frequencies:
    trained = settings.count("original_max_position_embeddings", context)
    short, long = (
        _listed(base / np.array(settings.numbers(key, len(base)), np.float32))
        for key in ("short_factor", "long_factor")
    )
    stretch = max(settings.number("factor", context / trained), 1)
    gain = settings.number("attention_factor", math.sqrt(1 + math.log(stretch, max(trained, 2))))
    return Frequencies(short, gain) if short == long else Frequencies(short, gain, trained, long)


_SCALINGS: dict[str, Callable[[Settings, _Floats, int], Frequencies]] = {
    "default": _unscaled,
    "dynamic": _unscaled,  # it acts only past the end of the context
    "linear": _linear,
    "llama3": _llama3,
    "yarn": _yarn,
    "longrope": _longrope,
}
