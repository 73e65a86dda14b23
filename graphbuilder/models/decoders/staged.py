"""Runs a model in three stages: the embedding, the blocks over their cache, and the head.

Compiling dominates the wait for the first token, so a few blocks are compiled and then called for
all the blocks in turn, and shapes are rounded up to a few buckets. Where a backend compiles
quickly, the step that decodes one token is a single executable.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

import graphbuilder as gb
from graphbuilder.models.decoders.cache import SMALL_SLOTS, Cache
from graphbuilder.models.decoders.protocols import shared_length
from graphbuilder.models.decoders.stage import Stage
from graphbuilder.models.layers import Input, Model, State, Step
from graphbuilder.models.layers.layer import needs_of
from graphbuilder.models.loading.weights import Weights

#: Tokens are fed in chunks that are padded to one of these lengths.
_CHUNK_LENGTHS = (1, 16, 32, 64, 128)
#: Native kernels skip padding, so a chunk of 16 would save less time than it takes to compile.
_QUICK_CHUNK_LENGTHS = (1, 32, 64, 128)
#: Longer chunks, for tokens that fill them. They pay only where a further shape costs little.
_LONG_CHUNKS = (256, 512)
#: One block on one token is so quick that threads idle between calls. A call runs up to this many.
_BLOCKS_PER_CALL = 6


class StagedDecoder:
    """A `BatchDecoder` whose weights and executables are shared by all of its sessions."""

    def __init__(self, model: Model, weights: Weights, backend: gb.Backend) -> None:
        self.backend = backend
        self.vocab_size, self.context_length = model.embedding.vocab_size, model.context_length
        depth = len(model.blocks)
        size = max(n for n in range(1, _BLOCKS_PER_CALL + 1) if depth % n == 0)
        self._embed = Stage("embed", [weights.embedding], 1, backend)
        self._singly = Stage("layers", weights.blocks, 1, backend)
        self._grouped = Stage("layers", weights.blocks, size, backend) if size > 1 else self._singly
        self._head = Stage("head", [weights.head], 1, backend)
        layers = [weights.embedding, *weights.blocks, weights.head]
        quick = backend.compiles_quickly
        self._whole = Stage("step", layers, len(layers), backend) if quick else None
        self._lengths = _QUICK_CHUNK_LENGTHS if quick else _CHUNK_LENGTHS
        self.full_chunks = self._lengths[-1:] + (_LONG_CHUNKS if quick else ())
        self._states = [need for block in model.blocks for need in needs_of(block, State).values()]
        inputs = [need for block in model.blocks for need in needs_of(block, Input).values()]
        self._turns = {need.turns_past for need in inputs if need.turns_past is not None}

    def start(self) -> _Session:
        return _Session(self)

    def start_batch(self) -> _Batch:
        return _Batch(self)

    def empty_cache(self) -> Cache:
        return Cache(self._states, self.backend)

    def padded(self, tokens: int) -> int:
        """The length of the chunk that holds this many tokens."""
        return next((length for length in self._lengths if length >= tokens), tokens)

    def era(self, length: int) -> int:
        """What a cache holds is of no use to a sequence whose length gives another number."""
        return sum(length > turn for turn in self._turns)

    def advance(
        self,
        cache: Cache,
        ids: NDArray[np.int64],
        positions: NDArray[np.int64],
        length: int,
        totals: NDArray[np.int64],
    ) -> gb.Buffer:
        """Adds `length` tokens to each row, and gives the last block's hidden states for `ids`.

        A cache of one row takes consecutive tokens, then padding. Any other takes one for each row.
        """
        step = Step(positions, cache.rows, length, cache.slots, totals)
        blocks = self._grouped if len(ids) == 1 else self._singly
        return blocks(self._embedded(ids, step), step, cache.buffers)

    def _embedded(self, ids: NDArray[np.int64], step: Step) -> gb.Buffer:
        """Looking ids up takes far less time than compiling to, so all chunks share one length."""
        upload, size = self.backend.buffer_from_host, self._lengths[-1]
        if len(ids) in (step.rows, size):
            return self._embed(upload(ids), step, [])
        pieces = []
        for start in range(0, len(ids), size):
            some, positions = (np.resize(each[start:], size) for each in (ids, step.positions))
            own = step._replace(positions=positions)
            pieces.append(self._embed(upload(some), own, []).to_numpy())
        return upload(np.concatenate(pieces)[: len(ids)])

    def decode(self, cache: Cache, token: int, position: int) -> NDArray[np.float32]:
        """Adds one token to a cache of one row, and gives the logits that follow it."""
        ids, positions = np.array([[token], [position]], np.int64)
        if self._whole is None:
            return self.logits(self.advance(cache, ids, positions, 1, positions + 1))
        step = Step(positions, 1, 1, cache.slots, positions + 1)
        return self._whole(self.backend.buffer_from_host(ids), step, cache.buffers).to_numpy()

    def logits(self, x: gb.Buffer) -> NDArray[np.float32]:
        """The scores that these hidden states give each token."""
        return self._head(x, None, []).to_numpy()


class _Session:
    def __init__(self, model: StagedDecoder) -> None:
        self._model = model
        self._clear()

    def _clear(self) -> None:
        self.cache = self._model.empty_cache()
        #: That in which the cache was filled. A rewind leaves it, so `ids` do not tell.
        self._era = 0
        self.ids: list[int] = []
        #: A length, and the copies of states that take the cache back to it.
        self._mark: tuple[int, dict[int, NDArray[np.float32]]] | None = None
        #: False while the cache is changing, and so after an interrupt.
        self._is_whole = True

    def resume(self, prompt: Sequence[int], settled: Callable[[], int], end: int) -> int:
        length = shared_length(self.ids, prompt[:-1]) if self._is_whole else 0
        self._rewind(length)
        mark = 0 if self.cache.can_rewind(end) else min(settled(), len(prompt) - 1)
        if len(self.ids) < mark:
            self.feed(prompt[len(self.ids) : mark])
            self._mark = mark, self.cache.save()
        return len(self.ids)

    def _rewind(self, length: int) -> None:
        """To this length, or else to the nearest one before it that can be reached."""
        self._is_whole = False
        if self._mark and self._mark[0] > length:
            self._mark = None
        if length and (length == len(self.ids) or self.cache.can_rewind(len(self.ids))):
            del self.ids[length:]
        elif self._mark:
            self.cache.restore(self._mark[1])
            del self.ids[self._mark[0] :]
        else:
            self._clear()
        self._is_whole = True

    def feed(self, ids: Sequence[int], *, every_position: bool = False) -> NDArray[np.float32]:
        count, era = len(ids), self._model.era(len(self.ids) + len(ids))
        if era != self._era:
            self._is_whole, ids = False, [*self.ids, *ids]
            self._clear()
        self._is_whole, self._era = False, era
        logits = self._read(ids, every_position)
        self._is_whole = True
        return logits[-count:]

    def _read(self, ids: Sequence[int], every_position: bool) -> NDArray[np.float32]:
        model, total = self._model, len(self.ids) + len(ids)
        if len(ids) == 1:
            self.cache.reserve(total)
            self.ids += ids
            return model.decode(self.cache, ids[0], total - 1)
        chunks = list(_chunks(ids, model.full_chunks))
        last = len(chunks[-1])
        advance = partial(self._advance, total, total - last + model.padded(last))
        if every_position:
            return np.concatenate([model.logits(advance(c))[: len(c)] for c in chunks])
        for chunk in chunks:
            x = advance(chunk)
        if len(chunk) > 1:
            x = model.backend.buffer_from_host(x.to_numpy()[len(chunk) - 1 : len(chunk)])
        return model.logits(x)

    def _advance(self, total: int, end: int, ids: Sequence[int]) -> gb.Buffer:
        """The last block's hidden states for a chunk, on the way to `total` ids in `end` slots."""
        padded = np.zeros(self._model.padded(len(ids)), np.int64)
        padded[: len(ids)] = ids
        filled = len(self.ids) + len(padded)
        if end > self.cache.slots:
            # Doubling spares early chunks most empty slots, at the cost of few compiles. The last
            # size has room to spare, so that what soon follows need not compile everything again.
            doubled = max(SMALL_SLOTS, _power_of_two(filled))
            roomy = max(end, min(total + total // 8, self._model.context_length))
            self.cache.reserve(doubled if doubled < end else roomy)
        positions = np.arange(len(self.ids), filled, dtype=np.int64)
        self.ids += ids
        return self._model.advance(self.cache, padded, positions, len(ids), np.array([total]))


class _Batch:
    """Reads each prompt alone, then joins their caches into one with a power of two of rows."""

    def __init__(self, model: StagedDecoder) -> None:
        self._model = model
        self._cache = model.empty_cache()
        #: For each sequence, its ids, and the cache and row that hold them.
        self._ids: dict[int, list[int]] = {}
        self._places: dict[int, tuple[Cache, int]] = {}

    def feed(self, ids: Mapping[int, Sequence[int]]) -> dict[int, NDArray[np.float32]]:
        era, anew = self._model.era, []
        for key, new in ids.items():
            held = self._ids.setdefault(key, [])
            if not held or era(len(held)) != era(len(held) + len(new)):
                anew.append(key)
            held += new
        together = [key for key in ids if key not in anew]
        logits = self._step(together) if together else {}
        return logits | {key: self._read_alone(key) for key in anew}

    def _read_alone(self, key: int) -> NDArray[np.float32]:
        session = self._model.start()
        logits = session.feed(self._ids[key]).ravel()
        self._places[key] = session.cache, 0
        return logits

    def _step(self, keys: Sequence[int]) -> dict[int, NDArray[np.float32]]:
        """Reads the last id of each of these."""
        self._arrange(keys)
        rows = {key: self._places[key][1] for key in keys}
        # A row without a sequence reads token 0 at position 0, and its logits are dropped.
        tokens, positions = np.zeros((2, self._cache.rows), np.int64)
        for key, row in rows.items():
            tokens[row], positions[row] = self._ids[key][-1], len(self._ids[key]) - 1
        x = self._model.advance(self._cache, tokens, positions, 1, positions + 1)
        logits = self._model.logits(x)
        return {key: logits[row] for key, row in rows.items()}

    def _arrange(self, keys: Sequence[int]) -> None:
        """Rebuilds the cache if a sequence is elsewhere or too long, or half its rows would do."""
        cache, places = self._cache, [self._places[key] for key in keys]
        rows, longest = _power_of_two(len(keys)), max(len(self._ids[key]) for key in keys)
        if rows != cache.rows or longest > cache.slots or any(at is not cache for at, _ in places):
            cache.refill(places, rows, longest)
            self._places = {key: (cache, row) for row, key in enumerate(keys)}


def _chunks(ids: Sequence[int], lengths: Sequence[int]) -> Iterator[Sequence[int]]:
    """Chunks of these lengths, as long as the ids fill them, and then the rest."""
    start = 0
    while left := len(ids) - start:
        length = max((each for each in lengths if each <= left), default=left)
        yield ids[start : start + length]
        start += length


def _power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()
