"""What the layers keep about the tokens read so far, in the shapes that they state.

Changes of shape are rare, so they go through the host, a state at a time, and compile nothing.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

import graphbuilder as gb
from graphbuilder.models.layers import State

_MIN_SLOTS = 128
#: Up to this size a cache doubles, since its slots cost little beside the weights.
SMALL_SLOTS = 512


def slots_for(tokens: int) -> int:
    """The size of cache that holds this many tokens. Large caches have four sizes per doubling."""
    power = max(_MIN_SLOTS, 1 << (tokens - 1).bit_length())
    step = power if power <= SMALL_SLOTS else power // 8
    return -(-tokens // step) * step


class Cache:
    """A buffer for each state, holding one or more rows. A row is a sequence of tokens."""

    def __init__(self, states: Sequence[State], backend: gb.Backend) -> None:
        self._states, self._upload = states, backend.buffer_from_host
        self.rows, self.slots = 1, 0
        #: None exist until room is first made.
        self.buffers: list[gb.Buffer] = []

    def reserve(self, tokens: int) -> None:
        """Makes room for this many tokens in each row."""
        if tokens > self.slots:
            sources = [(self, row) for row in range(self.rows)] if self.slots else []
            self.refill(sources, self.rows, tokens)

    def can_rewind(self, length: int) -> bool:
        """Whether, with this many tokens, the last ones can be taken back by writing over them."""
        return all(length <= state.keeps for state in self._states)

    def save(self) -> dict[int, NDArray[np.float32]]:
        """Copies of the states that later tokens can overwrite, by their places."""
        places = [i for i, state in enumerate(self._states) if state.keeps < sys.maxsize]
        return {i: self.buffers[i].to_numpy().copy() for i in places}

    def restore(self, saved: Mapping[int, NDArray[np.float32]]) -> None:
        """Puts such copies back. The cache may have grown since."""
        for i, old in saved.items():
            new = np.zeros(self.buffers[i].shape.dims, np.float32)
            new[tuple(map(slice, old.shape))] = old
            self.buffers[i] = self._upload(new)

    def refill(self, sources: Sequence[tuple[Cache, int]], rows: int, tokens: int) -> None:
        """Holds these rows of caches, then empty ones up to `rows`, with room for `tokens` each.

        The sources are used up on the way, so that only one state is ever held twice.
        """
        slots, caches = slots_for(tokens), {cache for cache, _ in sources}
        buffers = []
        for state in self._states:
            old = {
                cache: cache.buffers.pop(0).to_numpy().reshape(cache.rows, *state.dims(cache.slots))
                for cache in caches
            }
            first, *rest = state.dims(slots)
            new = np.zeros((rows, first, *rest), np.float32)
            for target, (cache, row) in enumerate(sources):
                kept = tuple(map(slice, map(min, new.shape[1:], old[cache].shape[1:])))
                new[target][kept] = old[cache][row][kept]
            buffers.append(self._upload(new.reshape(rows * first, *rest)))
        self.buffers, self.rows, self.slots = buffers, rows, slots
