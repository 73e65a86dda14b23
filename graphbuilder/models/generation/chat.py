"""A conversation, which reads only what its cache does not hold yet."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, Unpack

import graphbuilder as gb
from graphbuilder.models.decoders.protocols import shared_length
from graphbuilder.models.generation.answer import Answer
from graphbuilder.models.generation.loop import pieces
from graphbuilder.models.generation.request import (
    MAX_NEW_TOKENS,
    Options,
    Parts,
    Request,
    checked_ids,
)
from graphbuilder.models.generation.stream import TextStream
from graphbuilder.models.loading.chat_template import Message
from graphbuilder.models.loading.tokenizer import Prompt, as_messages


class Chat:
    """Made by `LanguageModel.chat`. Each answer is what `generate` gives for the messages so far.

    One thread at a time may use it.
    """

    def __init__(self, parts: Parts, system: str | None, options: Mapping[str, Any]) -> None:
        if system is not None and not isinstance(system, str):
            raise gb.ArgumentError(f"system must be a string or None, not {system!r}")
        parts.tokenizer().require_template()
        if (stop_ids := options.get("stop_ids")) is not None:  # an iterator would serve only once
            options = {**options, "stop_ids": checked_ids(parts.decoder, stop_ids)}
        Request(parts, 0, options)  # checks them
        self._parts, self._options, self._session = parts, options, parts.decoder.start()
        self._turn: Generator[str, None, None] | None = None
        #: The history. It may be changed between turns.
        self.messages: list[Message] = []
        if system is not None:
            self.messages.append({"role": "system", "content": system})

    def send(
        self, text: Prompt, max_new_tokens: int = MAX_NEW_TOKENS, **options: Unpack[Options]
    ) -> str:
        """The answer to a user's message, or to a list of messages such as the results of tools."""
        return "".join(self._start(text, max_new_tokens, options, None))

    def stream(
        self,
        text: Prompt,
        max_new_tokens: int = MAX_NEW_TOKENS,
        *,
        logprobs: int | None = None,
        **options: Unpack[Options],
    ) -> TextStream:
        """`send`, as pieces of text. The history has what was read; the next turn ends the rest."""
        return self._start(text, max_new_tokens, options, logprobs)

    def _start(
        self, text: Prompt, limit: int, options: Mapping[str, Any], logprobs: int | None
    ) -> TextStream:
        request = Request(self._parts, limit, {**self._options, **options}, logprobs=logprobs)
        new = [] if isinstance(text, list) and not text else list(as_messages(text))
        messages = [*self.messages, *new]
        answer = request.after_text(messages, chat=True)

        def settled() -> int:
            """Templates may rewrite a reply and what introduces it, but seldom what came before."""
            closed = request.variables | {"add_generation_prompt": False}
            ids = self._parts.tokenizer().encode(messages, True, closed)
            return shared_length(answer.prompt, ids)

        if self._turn:
            self._turn.close()
        self._turn = self._answer(new, answer, settled)
        return TextStream(answer, self._turn)

    def _answer(
        self, new: Sequence[Message], answer: Answer, settled: Callable[[], int]
    ) -> Generator[str, None, None]:
        """The history gains nothing until the answer has a first piece, or ends without one."""
        if answer.unread:
            held = self._session.resume(answer.prompt, settled, len(answer.prompt) + answer.limit)
            answer.unread = answer.prompt[held:]
        reply = {"role": "assistant", "content": ""}
        for piece in pieces(self._session, answer):
            if not reply["content"]:
                self.messages += [*new, reply]
            reply["content"] += piece
            yield piece
        if not reply["content"]:
            self.messages += [*new, reply]
