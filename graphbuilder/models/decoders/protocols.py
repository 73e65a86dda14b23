"""What the generation loop needs from a model: something that turns ids into logits."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray


class Session(Protocol):
    """One sequence of tokens, and whatever is cached about it."""

    def feed(self, ids: Sequence[int], *, every_position: bool = False) -> NDArray[np.float32]:
        """Appends one or more valid ids. Returns logits, `[1, vocab]` or `[len(ids), vocab]`."""

    def resume(self, prompt: Sequence[int], settled: Callable[[], int], end: int) -> int:
        """Comes to hold a beginning of `prompt`, short of its last id, and gives that one's length.

        It keeps what it can of the ids that it has, also after a `feed` that was interrupted. The
        sequence may then grow to `end` ids, of which the next prompt likely shares `settled()`.
        """


class Decoder(Protocol):
    """A loaded model. Its sessions are independent of each other."""

    @property
    def vocab_size(self) -> int: ...

    @property
    def context_length(self) -> int: ...

    def start(self) -> Session:
        """A session that holds no tokens."""


class Batch(Protocol):
    """Several sequences that advance together, each under a number of the caller's choice."""

    def feed(self, ids: Mapping[int, Sequence[int]]) -> dict[int, NDArray[np.float32]]:
        """Appends valid ids to each sequence, and returns its next logits, `[vocab]`.

        The first call gives the prompts. Later calls give one id each; a sequence left out ends.
        """


@runtime_checkable
class BatchDecoder(Decoder, Protocol):
    """A decoder that can read its weights once for a token of each of several sequences."""

    def start_batch(self) -> Batch:
        """A batch that holds no sequences."""


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """How many ids both begin with."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))
