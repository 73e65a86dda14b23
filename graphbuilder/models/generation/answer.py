"""What follows one prompt, as it grows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from graphbuilder.models.generation.config import GenerationConfig
from graphbuilder.models.generation.sampling import Sampler, log_probabilities
from graphbuilder.models.generation.text import Text


class Answer:
    """Up to `limit` ids. `unread` is what the model reads next: none, at the end.

    With a `text`, it also has `pieces`. With a number of `alternatives`, it has `logprobs`.
    """

    def __init__(
        self,
        prompt: Sequence[int],
        limit: int,
        rules: GenerationConfig,
        sample: Sampler,
        text: Text | None,
        alternatives: int | None,
    ) -> None:
        self.prompt, self.limit = prompt, limit
        self._rules, self._sample, self._text = rules, sample, text
        self._alternatives, self._seen = alternatives, set(prompt)
        self.unread = prompt if limit else []
        self.ids: list[int] = []
        self.pieces: list[str] = []
        self.logprobs: list[dict[int, float]] = []

    def extend(self, logits: NDArray[np.float32]) -> str:
        """Chooses the next id from the logits that follow `unread`, and gives any new text."""
        token = self._sample(self._penalized(logits))
        self._seen.add(token)
        self.ids.append(token)
        if self._alternatives is not None:
            self.logprobs.append(log_probabilities(logits, token, self._alternatives))
        is_stop, piece = token in self._rules.stop_ids, ""
        ended = is_stop or len(self.ids) == self.limit
        if self._text:
            piece = self._text.add([] if is_stop else [token], is_last=ended)
            self.pieces.append(piece)
            ended |= self._text.is_stopped
        self.unread = [] if ended else [token]
        return piece

    def _penalized(self, logits: NDArray[np.float32]) -> NDArray[np.float32]:
        if (penalty := self._rules.repetition_penalty) == 1:
            return logits
        logits, seen = logits.copy(), list(self._seen)
        with np.errstate(over="ignore"):
            logits[seen] *= np.where(logits[seen] < 0, penalty, 1 / penalty)
        return logits
