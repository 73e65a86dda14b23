"""Random numbers from an explicit key. One key gives the same bits on every backend."""

from __future__ import annotations

from graphbuilder.ops.prng import bits, fold_in, key, normal, split, uniform
from graphbuilder.ops.routines.sampling import bernoulli, categorical, choice, permutation, randint

__all__ = [
    "bernoulli",
    "bits",
    "categorical",
    "choice",
    "fold_in",
    "key",
    "normal",
    "permutation",
    "randint",
    "split",
    "uniform",
]
