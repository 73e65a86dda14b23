"""Chooses the next token from logits, on the host."""

from __future__ import annotations

import sys
from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray

import graphbuilder as gb


def is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def check_integer(name: str, value: int, minimum: int) -> None:
    if not is_integer(value) or value < minimum:
        raise gb.ArgumentError(f"{name} must be an integer of at least {minimum}, not {value!r}")


class Sampler:
    """Applies the temperature, top-k, top-p and min-p, and draws. Temperature 0 is greedy."""

    def __init__(
        self,
        *,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        min_p: float | None = None,
        seed: int | None = None,
    ) -> None:
        if temperature is None:
            temperature = 0.0 if top_k is None and top_p is None and min_p is None else 1.0
        if not (is_real(temperature) and 0 <= temperature <= sys.float_info.max):
            raise gb.ArgumentError(f"temperature must be finite and 0 or more, not {temperature!r}")
        if top_p is not None and not (is_real(top_p) and 0 < top_p <= 1):
            raise gb.ArgumentError(f"top_p must be above 0 and at most 1, not {top_p!r}")
        if min_p is not None and not (is_real(min_p) and 0 <= min_p <= 1):
            raise gb.ArgumentError(f"min_p must be from 0 to 1, not {min_p!r}")
        if top_k is not None:
            check_integer("top_k", top_k, 1)
        if seed is not None:
            check_integer("seed", seed, 0)
        self._temperature, self._top_k, self._top_p = temperature, top_k, top_p
        self._min_p = min_p
        self._random = np.random.default_rng(seed)

    def __call__(self, logits: NDArray[np.float32]) -> int:
        best = int(logits.argmax())  # the first NaN, if there is one
        if not np.isfinite(logits[best]):
            raise gb.ModelError(f"the model gave a logit of {logits[best]}; check its weights")
        if self._temperature == 0:
            return best
        ids = np.arange(len(logits))
        if self._top_k is not None and self._top_k < len(ids):
            ids = np.sort(np.argpartition(-logits, self._top_k - 1)[: self._top_k])
        with np.errstate(over="ignore"):  # a tiny temperature sends all but the best to -inf
            weights = np.exp((logits[ids].astype(np.float64) - logits[best]) / self._temperature)
        if self._top_p is not None:
            order = np.argsort(-weights)
            mass = np.cumsum(weights[order])
            kept = order[: np.searchsorted(mass, self._top_p * mass[-1]) + 1]
            ids, weights = ids[kept], weights[kept]
        if self._min_p:
            weights[weights < self._min_p] = 0  # the best has a weight of 1
        return int(self._random.choice(ids, p=weights / weights.sum()))


def is_real(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def log_probabilities(logits: NDArray[np.float32], token: int, others: int) -> dict[int, float]:
    """That of the token, and then those of the likeliest, by id."""
    shifted = logits.astype(np.float64) - logits.max()
    shifted -= np.log(np.exp(shifted).sum())
    best = np.argpartition(-shifted, min(others, len(logits)) - 1)[:others]
    best = best[np.argsort(-shifted[best], kind="stable")]
    return {index: float(shifted[index]) for index in (token, *best.tolist())}
