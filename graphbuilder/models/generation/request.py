"""Checks what a call asks for, and starts its answers."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypedDict

import numpy as np

import graphbuilder as gb
from graphbuilder.core.arguments import check_listable
from graphbuilder.models.decoders.protocols import Decoder
from graphbuilder.models.generation.answer import Answer
from graphbuilder.models.generation.config import GenerationConfig
from graphbuilder.models.generation.sampling import Sampler, check_integer, is_integer, is_real
from graphbuilder.models.generation.text import Text
from graphbuilder.models.loading.tokenizer import Prompt, Tokenizer

MAX_NEW_TOKENS = 256


class Variables(TypedDict, total=False):
    """For the chat template. Any other variable that it uses may be given too."""

    #: The JSON schema of each function that the model may call.
    tools: Sequence[Mapping[str, Any]] | None
    documents: Sequence[Mapping[str, Any]] | None
    enable_thinking: bool | None


class Options(Variables, total=False):
    """How to generate. With none of the first four, generation is greedy."""

    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    seed: int | None
    repetition_penalty: float | None
    #: Replaces the checkpoint's stop tokens; with `()`, no token ends generation.
    stop_ids: Iterable[int] | None
    #: Text that ends the answer, and is not part of it.
    stop: str | list[str] | tuple[str, ...] | None


_SAMPLING = ("temperature", "top_k", "top_p", "min_p", "seed")
_OWN = (*_SAMPLING, "repetition_penalty", "stop_ids", "stop")


class Parts(NamedTuple):
    """Those of a model. Its tokenizer is loaded when text first needs it."""

    decoder: Decoder
    rules: GenerationConfig
    tokenizer: Callable[[], Tokenizer]


class Request:
    """One call's options. Unless it `has_text`, its prompts are ids."""

    def __init__(
        self,
        parts: Parts,
        limit: int,
        options: Mapping[str, Any],
        *,
        has_text: bool = True,
        logprobs: int | None = None,
    ) -> None:
        others = {name: value for name, value in options.items() if name not in _OWN}
        self.variables = checked_variables(parts.tokenizer if has_text else None, others)
        check_integer("max_new_tokens", limit, 0)
        if logprobs is not None:
            check_integer("logprobs", logprobs, 0)
        self._parts, self._limit, self._logprobs = parts, int(limit), logprobs
        self._sampler = partial(Sampler, **{name: options.get(name) for name in _SAMPLING})
        self._sampler()  # checks its options, even for a batch of no prompts
        self._rules, self._has_text = _rules(parts, options), has_text

    def after_text(self, prompt: Prompt, chat: bool | None) -> Answer:
        tokenizer = self._parts.tokenizer()
        ids = tokenizer.encode(prompt, chat, self.variables)
        return self.after_ids(ids, continues=not tokenizer.is_chat(prompt, chat, self.variables))

    def after_ids(self, ids: Iterable[int], continues: bool = True) -> Answer:
        """The answer's text `continues` the prompt's, or else begins a message."""
        decoder, rules, text = self._parts.decoder, self._rules, None
        prompt = checked_prompt(decoder, ids)
        if not prompt:
            raise gb.ModelError("the prompt is empty; generating needs at least one token")
        if self._has_text or rules.stop:
            text = Text(self._parts.tokenizer().decode, prompt if continues else (), rules.stop)
        limit = min(self._limit, decoder.context_length - len(prompt) + 1)
        return Answer(prompt, limit, rules, self._sampler(), text, self._logprobs)


def checked_variables(
    tokenizer: Callable[[], Tokenizer] | None, values: Mapping[str, Any]
) -> dict[str, Any]:
    """A variable that the template never reads is an error, as it would silently do nothing."""
    given = {k: v for k, v in values.items() if v is not None or k not in Variables.__annotations__}
    known = tokenizer().variables if tokenizer and given else frozenset()
    if unknown := sorted(given.keys() - known):
        hint = f", and the chat template reads {', '.join(sorted(known))}" if known else ""
        own = ", ".join(_OWN)
        raise gb.ArgumentError(f"unknown option {unknown[0]!r}; the options are {own}{hint}")
    tools = given.get("tools", [])
    if not isinstance(tools, list | tuple) or not all(isinstance(x, Mapping) for x in tools):
        raise gb.ArgumentError("tools must be a list of JSON schemas, as dicts")
    return given


def _rules(parts: Parts, options: Mapping[str, Any]) -> GenerationConfig:
    rules = parts.rules
    if (ids := options.get("stop_ids")) is not None:
        rules = replace(rules, stop_ids=frozenset(checked_ids(parts.decoder, ids)))
    if (penalty := options.get("repetition_penalty")) is not None:
        if not (is_real(penalty) and 0 < penalty <= sys.float_info.max):
            raise gb.ArgumentError(
                f"repetition_penalty must be finite and above 0, not {penalty!r}"
            )
        rules = replace(rules, repetition_penalty=float(penalty))
    if (stop := options.get("stop")) is not None:
        strings = tuple(stop) if isinstance(stop, list | tuple | set) else (stop,)
        if not all(isinstance(each, str) and each for each in strings):
            raise gb.ArgumentError(f"stop must be some text or a list of texts, not {stop!r}")
        rules = replace(rules, stop=strings)
    return _with_special_stops(rules, parts.tokenizer().special) if rules.stop else rules


def _with_special_stops(rules: GenerationConfig, special: Mapping[str, int]) -> GenerationConfig:
    """Special tokens have no text, so a stop string that spells one stands for its id."""
    for stop in rules.stop:
        if stop not in special and (inner := next((x for x in special if x in stop), None)):
            raise gb.ArgumentError(f"stop {stop!r} holds the special token {inner}; give it alone")
    ids = {special[stop] for stop in rules.stop if stop in special}
    return replace(rules, stop_ids=rules.stop_ids | ids)


def checked_prompt(decoder: Decoder, ids: Iterable[int]) -> list[int]:
    prompt = checked_ids(decoder, ids)
    if len(prompt) > decoder.context_length:
        raise gb.ModelError(
            f"the prompt has {len(prompt)} tokens, "
            f"but the model's context holds {decoder.context_length}"
        )
    return prompt


def checked_ids(decoder: Decoder, ids: Iterable[int]) -> list[int]:
    if isinstance(ids, str | bytes) or not np.iterable(ids):
        raise gb.ArgumentError(f"token ids are a list of integers, not {type(ids).__name__}")
    if isinstance(ids, np.ndarray):
        check_listable(ids, "the list of token ids")
    checked = []
    for position, token in enumerate(ids):
        if not is_integer(token):
            raise gb.ArgumentError(f"token ids are integers, but item {position} is {token!r}")
        if not 0 <= token < decoder.vocab_size:
            raise gb.ModelError(
                f"token id {token} at position {position} is outside the vocabulary, "
                f"which has ids 0 to {decoder.vocab_size - 1}"
            )
        checked.append(int(token))
    return checked
