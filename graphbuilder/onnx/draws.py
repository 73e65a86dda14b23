"""Keys for a model's random nodes: fresh for each node, each step of a loop and each run."""

from __future__ import annotations

import hashlib
import itertools
import os
import zlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from graphbuilder.core.dtypes import Array, uint32
from graphbuilder.core.node import Node
from graphbuilder.ops import prng

#: The name under which a run's keys join its feeds. No input can have it.
KEYS = ""


def keys_of_runs(seed: int | None) -> Iterator[Array]:
    """For each run: a key that is fresh, and for nodes with a `seed` one that counts the runs."""

    def keys(run: int) -> Array:
        fresh = os.urandom(8) if seed is None else hashlib.sha256(b"%d %d" % (seed, run)).digest()
        return np.stack([np.frombuffer(fresh, uint32, 2), prng.key(run)])

    return map(keys, itertools.count())


def key_for(
    keys: Callable[[], Node], place: Sequence[tuple[str, int] | Node], seed: float | None
) -> Node:
    """The key of the node at a place: the nodes that enclose it, and the steps of their loops.

    It depends on nothing else, since a body may be converted more than once.
    """
    if seed is None:
        words = [part for part in place if isinstance(part, tuple)]
        key = prng.fold_in(keys()[0], np.uint32(zlib.crc32(repr(words).encode())))
    else:
        key = keys()[1]
        for word in np.array([seed]).view(uint32):  # all 64 bits, of an int or a float
            key = prng.fold_in(key, word)
    for part in place:
        if isinstance(part, Node):
            key = prng.fold_in(key, part)
    return key
