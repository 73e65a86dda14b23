"""An answer that is generated as it is read."""

from __future__ import annotations

from collections.abc import Iterator

from graphbuilder.models.generation.answer import Answer


class TextStream(Iterator[str]):
    """Pieces of text that never end inside a character."""

    def __init__(self, answer: Answer, pieces: Iterator[str]) -> None:
        #: The new tokens so far.
        self.ids = answer.ids
        #: If they were asked for: for each of those, log-probabilities by id, its own first.
        self.logprobs = answer.logprobs
        self._pieces = pieces

    def __next__(self) -> str:
        return next(self._pieces)
