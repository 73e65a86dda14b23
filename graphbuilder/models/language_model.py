"""The public face of a language model."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Self, TypeVar, Unpack, get_args

import numpy as np
from numpy.typing import NDArray

import graphbuilder as gb
from graphbuilder.models.decoders.onnx_decoder import OnnxDecoder
from graphbuilder.models.decoders.protocols import Decoder
from graphbuilder.models.decoders.staged import StagedDecoder
from graphbuilder.models.generation.answer import Answer
from graphbuilder.models.generation.chat import Chat
from graphbuilder.models.generation.config import GenerationConfig, read_generation_config
from graphbuilder.models.generation.loop import complete, pieces
from graphbuilder.models.generation.request import (
    MAX_NEW_TOKENS,
    Options,
    Parts,
    Request,
    Variables,
    checked_ids,
    checked_prompt,
    checked_variables,
)
from graphbuilder.models.generation.stream import TextStream
from graphbuilder.models.loading.config import read_config
from graphbuilder.models.loading.files import ModelFiles, read_json
from graphbuilder.models.loading.gguf.checkpoint import GgufCheckpoint
from graphbuilder.models.loading.gguf.config import read_gguf_config
from graphbuilder.models.loading.gguf.file import GgufFile
from graphbuilder.models.loading.gguf.vocabulary import read_gguf_vocabulary, read_stop_ids
from graphbuilder.models.loading.quantization import Quantization
from graphbuilder.models.loading.safetensors import Safetensors
from graphbuilder.models.loading.tokenizer import Prompt, Tokenizer
from graphbuilder.models.loading.vocabulary import read_vocabulary
from graphbuilder.models.loading.weights import load_weights

_T = TypeVar("_T")


class LanguageModel:
    """A pretrained text generator. Load one with `from_pretrained`.

    Every call has a cache of its own, so calls and streams do not affect each other.
    """

    def __init__(self, decoder: Decoder, rules: GenerationConfig, folder: Path | GgufFile) -> None:
        self._decoder = decoder
        self._parts = Parts(decoder, rules, cache(partial(_load_tokenizer, folder)))

    @classmethod
    def from_pretrained(
        cls,
        name_or_folder: str | os.PathLike[str],
        backend: str | gb.Backend | None = None,
        *,
        quantize: Quantization | None = None,
        revision: str | None = None,
    ) -> Self:
        """Loads a safetensors checkpoint or a GGUF file, from disk or from the Hugging Face hub.

        There, a GGUF file is `OWNER/REPO/FILE.gguf`, and `revision` is a branch, tag or commit.
        A folder may hold an ONNX decoder instead, and the path of its `.onnx` file works too.
        `quantize="int8"` or `"int4"` rounds the matrices: smaller and faster, but lossy.
        """
        if quantize is not None and not (
            isinstance(quantize, str) and quantize in get_args(Quantization)
        ):
            raise gb.ArgumentError(f"quantize must be 'int8', 'int4' or None, not {quantize!r}")
        backend = gb.get_backend(backend)
        files = ModelFiles(name_or_folder, revision)
        if files.gguf:
            file = GgufFile(files.gguf)
            rules = GenerationConfig(read_stop_ids(file))
            return cls(_load_gguf(file, backend, quantize), rules, file)
        if path := files.find_export():
            if quantize:
                raise gb.UnsupportedError(
                    f"quantize={quantize!r} needs a safetensors checkpoint, "
                    f"but {path} is an ONNX export"
                )
            export = OnnxDecoder(path, files.folder, backend)
            rules = read_generation_config(files.folder, export.stop_ids)
            return cls(export, rules, files.folder.absolute())
        path = files.folder / "config.json"
        model, stop_ids = read_config(str(path), read_json(path))
        rules = read_generation_config(files.folder, stop_ids)
        weights = load_weights(Safetensors(files), model, backend, quantize)
        return cls(StagedDecoder(model, weights, backend), rules, files.folder.absolute())

    @property
    def vocab_size(self) -> int:
        """The number of token ids."""
        return self._decoder.vocab_size

    @property
    def context_length(self) -> int:
        """The most tokens that the model can read."""
        return self._decoder.context_length

    def encode(
        self, prompt: Prompt, *, chat: bool | None = None, **variables: Unpack[Variables]
    ) -> list[int]:
        """The ids of a string, or of a list of `{"role": ..., "content": ...}` messages.

        If the model has a chat template, a string becomes a user's message, unless `chat=False`.
        """
        given = checked_variables(self._parts.tokenizer, variables)
        return self._parts.tokenizer().encode(prompt, chat, given)

    def decode(self, ids: Iterable[int]) -> str:
        """The text of these ids, without special tokens."""
        return self._parts.tokenizer().decode(checked_ids(self._decoder, ids))

    def logits(self, ids: Iterable[int]) -> NDArray[np.float32]:
        """The scores of the token that follows each position, as `[len(ids), vocab_size]`."""
        prompt = checked_prompt(self._decoder, ids)
        if not prompt:
            return np.zeros((0, self.vocab_size), np.float32)
        return self._decoder.start().feed(prompt, every_position=True)

    def generate_ids(
        self, ids: Iterable[int], max_new_tokens: int = MAX_NEW_TOKENS, **options: Unpack[Options]
    ) -> list[int]:
        """The ids that follow `ids`, the stop token included if one is reached."""
        answer = Request(self._parts, max_new_tokens, options, has_text=False).after_ids(ids)
        return complete(self._decoder, [answer])[0].ids

    def generate(
        self,
        text: Prompt,
        max_new_tokens: int = MAX_NEW_TOKENS,
        *,
        chat: bool | None = None,
        **options: Unpack[Options],
    ) -> str:
        """The model's answer to a prompt, which is read as `encode` reads it."""
        answer = Request(self._parts, max_new_tokens, options).after_text(text, chat)
        return "".join(pieces(self._decoder.start(), answer))

    def stream(
        self,
        text: Prompt,
        max_new_tokens: int = MAX_NEW_TOKENS,
        *,
        chat: bool | None = None,
        logprobs: int | None = None,
        **options: Unpack[Options],
    ) -> TextStream:
        """`generate`, as an iterator over pieces of text. Its `ids` are the new tokens so far.

        With `logprobs=k`, its `logprobs` are those of each token and of the `k` likeliest there.
        """
        request = Request(self._parts, max_new_tokens, options, logprobs=logprobs)
        answer = request.after_text(text, chat)
        return TextStream(answer, pieces(self._decoder.start(), answer))

    def chat(self, system: str | None = None, **options: Unpack[Options]) -> Chat:
        """A conversation that keeps its cache. The options hold for each of its turns."""
        return Chat(self._parts, system, options)

    def generate_ids_batch(
        self,
        list_of_ids: Iterable[Iterable[int]],
        max_new_tokens: int = MAX_NEW_TOKENS,
        **options: Unpack[Options],
    ) -> list[list[int]]:
        """What `generate_ids` gives for each prompt, decoded together. Their lengths may differ."""
        request = Request(self._parts, max_new_tokens, options, has_text=False)
        answers = _each_prompt(request.after_ids, list_of_ids)
        return [answer.ids for answer in complete(self._decoder, answers)]

    def generate_batch(
        self,
        texts: Iterable[Prompt],
        max_new_tokens: int = MAX_NEW_TOKENS,
        *,
        chat: bool | None = None,
        **options: Unpack[Options],
    ) -> list[str]:
        """What `generate` gives for each prompt, decoded together."""
        request = Request(self._parts, max_new_tokens, options)
        answers = _each_prompt(partial(request.after_text, chat=chat), texts)
        return ["".join(answer.pieces) for answer in complete(self._decoder, answers)]


def _load_gguf(file: GgufFile, backend: gb.Backend, quantize: Quantization | None) -> Decoder:
    config = read_gguf_config(file)
    model, checkpoint = read_config(str(file.path), config)[0], GgufCheckpoint(file, config)
    weights = load_weights(checkpoint, model, backend, quantize)
    checkpoint.require_all_read()
    return StagedDecoder(model, weights, backend)


def _load_tokenizer(source: Path | GgufFile) -> Tokenizer:
    if isinstance(source, GgufFile):
        return Tokenizer(read_gguf_vocabulary(source))
    return Tokenizer(read_vocabulary(source))


def _each_prompt(read: Callable[[_T], Answer], batch: Iterable[_T]) -> list[Answer]:
    """An answer for each prompt of a batch. An error says which prompt it is about."""
    if isinstance(batch, str | bytes | Mapping) or not np.iterable(batch):
        raise gb.ArgumentError(f"a batch is a list of prompts, not {type(batch).__name__}")
    prompts = []
    for index, prompt in enumerate(batch):
        try:
            prompts.append(read(prompt))
        except (gb.ArgumentError, gb.ModelError) as error:
            raise type(error)(f"prompt {index} of the batch: {error}") from error
    return prompts
