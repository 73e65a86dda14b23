"""Text to ids and back."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import graphbuilder as gb
from graphbuilder.core.arguments import as_flag
from graphbuilder.models.loading.chat_template import ChatTemplate, Message
from graphbuilder.models.loading.extras import require
from graphbuilder.models.loading.vocabulary import Vocabulary

Prompt = str | Sequence[Message]


class Tokenizer:
    """A model's vocabulary and chat template."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._tokenizer = _load(vocabulary)
        self._template = ChatTemplate(vocabulary.templates, vocabulary.special_tokens)
        self._names = vocabulary.templates.keys()
        added = vocabulary.description["added_tokens"]
        #: The ids of the tokens that `decode` leaves out, by their text.
        self.special = {token["content"]: token["id"] for token in added if token.get("special")}

    @property
    def variables(self) -> frozenset[str]:
        """What the chat template can be given."""
        return self._template.variables if self._names else frozenset()

    def is_chat(self, prompt: Prompt, chat: bool | None, variables: Mapping[str, Any]) -> bool:
        """Whether a prompt goes through the template."""
        if chat is None:
            return "default" in self._names or bool(variables) or not isinstance(prompt, str)
        return as_flag(chat, "chat")

    def encode(self, prompt: Prompt, chat: bool | None, variables: Mapping[str, Any]) -> list[int]:
        chat = self.is_chat(prompt, chat, variables)
        if variables and not chat:
            raise gb.ArgumentError(f"{next(iter(variables))} is for the template, but chat=False")
        text = self._render(prompt, variables) if chat else prompt
        if not isinstance(text, str):
            raise gb.ArgumentError("with chat=False, the prompt must be a string")
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise gb.ArgumentError(f"the prompt is not valid Unicode: {error}") from None
        # A template writes its own special tokens.
        return list(self._tokenizer.encode(text, add_special_tokens=not chat).ids)

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(ids, skip_special_tokens=True))

    def require_template(self) -> None:
        if not self._names:
            raise gb.ModelError("the model has no chat template; give it plain text to continue")

    def _render(self, prompt: Prompt, variables: Mapping[str, Any]) -> str:
        messages = as_messages(prompt)
        self.require_template()
        return self._template.render(messages, variables)


def as_messages(prompt: Prompt) -> Sequence[Message]:
    """A string is a message of the user's."""
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    if not (isinstance(messages, Sequence) and messages and all(map(_is_message, messages))):
        raise gb.ArgumentError(
            "a prompt is a string, or a list of messages that each have a 'role' and a "
            "'content' or 'tool_calls'; for token ids, use generate_ids"
        )
    return messages


def _load(vocabulary: Vocabulary) -> Any:
    """A tokenizer that neither pads nor truncates, whatever its file asks for."""
    tokenizers = require("tokenizers", "reading or writing text")
    source = json.dumps(vocabulary.description | {"truncation": None, "padding": None})
    try:
        tokenizer = tokenizers.Tokenizer.from_str(source)
        return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # from 1.0 on
    except Exception as error:  # before 1.0, tokenizers raises nothing more specific
        raise gb.ModelError(f"{vocabulary.origin} is cut short or damaged: {error}") from error


def _is_message(value: object) -> bool:
    if not isinstance(value, Mapping):
        return False
    return "role" in value and ("content" in value or "tool_calls" in value)
