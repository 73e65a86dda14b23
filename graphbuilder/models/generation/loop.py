"""The generation loops, for one prompt and for a batch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from graphbuilder.models.decoders.protocols import BatchDecoder, Decoder, Session
from graphbuilder.models.generation.answer import Answer

#: The most prompts that are decoded together.
_MAX_ROWS = 16


def pieces(session: Session, answer: Answer) -> Iterator[str]:
    """Completes an answer, as far as its text is read."""
    while answer.unread:
        if piece := answer.extend(session.feed(answer.unread)[-1]):
            yield piece


def complete(decoder: Decoder, answers: Sequence[Answer]) -> Sequence[Answer]:
    """Completes these answers, together where the decoder can."""
    if len(answers) == 1 or not isinstance(decoder, BatchDecoder):
        for answer in answers:
            list(pieces(decoder.start(), answer))
        return answers
    # Every row pays for the longest one's cache, so prompts of like lengths go together.
    ordered = sorted(answers, key=lambda answer: len(answer.prompt))
    for start in range(0, len(ordered), _MAX_ROWS):
        batch, group = decoder.start_batch(), ordered[start : start + _MAX_ROWS]
        while unread := {row: each.unread for row, each in enumerate(group) if each.unread}:
            for row, logits in batch.feed(unread).items():
                group[row].extend(logits)
    return answers
