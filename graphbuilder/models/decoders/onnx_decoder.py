"""Generation from a decoder that is exported to ONNX with its cache."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import graphbuilder as gb
from graphbuilder.models.decoders.protocols import Session, shared_length
from graphbuilder.models.loading.files import read_json
from graphbuilder.models.settings import Settings

if TYPE_CHECKING:
    from graphbuilder.onnx import NodeArg

_PAST, _PRESENT = "past_key_values.", "present."
#: The inputs that can be fed apart from the cache, and the ranks that each may have.
_RANKS = {
    "input_ids": (2,),
    "attention_mask": (2,),
    "position_ids": (2,),
    "cache_position": (1,),
    "use_cache_branch": (0, 1),
    "num_logits_to_keep": (0, 1),
}
#: What architectures call the length of their context.
_CONTEXT_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length")


class CacheTensor(NamedTuple):
    """One input of the cache, and the output that extends it."""

    past: str
    present: str
    #: Its shape before any token is read.
    empty: gb.Shape
    #: The axis that has a slot for each token.
    axis: int


class OnnxDecoder:
    """An export, with the limits that the `config.json` in `folder` gives it."""

    def __init__(self, path: Path, folder: Path, backend: gb.Backend) -> None:
        from graphbuilder.onnx import InferenceSession  # only ONNX models need the `onnx` extra

        self.path = path
        self._session = InferenceSession(path, backend)
        self.inputs = {arg.name: arg for arg in self._session.get_inputs()}
        outputs = {arg.name: arg for arg in self._session.get_outputs()}
        presents = {n: _PRESENT + n.removeprefix(_PAST) for n in self.inputs if n.startswith(_PAST)}
        self._check(presents, outputs)

        config = _read_settings(folder / "config.json")
        self.cache = [
            CacheTensor(past, present, *self._layout(self.inputs[past], config))
            for past, present in presents.items()
        ]
        match outputs["logits"].shape:
            case [*_, int(size)]:
                self.vocab_size: int = size
            case _:
                self.vocab_size = config.count("vocab_size")
        lengths = (config.count(key) for key in _CONTEXT_KEYS if key in config)
        self.context_length = next(lengths, sys.maxsize)
        self.stop_ids = config.ids("eos_token_id")

    def start(self) -> Session:
        return _Session(self)

    def run(
        self, ids: Sequence[int], cache: Sequence[Any]
    ) -> tuple[NDArray[np.float32], list[Any]]:
        """The logits of `ids` after the tokens in `cache`, and the cache with all of them."""
        past, new = cache[0].shape[self.cache[0].axis], len(ids)
        values: dict[str, Any] = {
            "input_ids": ids,
            "attention_mask": np.ones(past + new),
            "position_ids": past + np.arange(new),
            "cache_position": past + np.arange(new),
            "use_cache_branch": past > 0,
            "num_logits_to_keep": new,
        }
        feeds: dict[str, Any] = {
            name: np.array(values[name], _dtype(arg), ndmin=len(arg.shape))
            for name, arg in self.inputs.items()
            if name in values
        }
        feeds |= {tensor.past: buffer for tensor, buffer in zip(self.cache, cache, strict=True)}
        names = ["logits", *(tensor.present for tensor in self.cache)]
        logits, *presents = self._session.run_buffers(names, feeds)

        self._expect("logits", logits, (1, new, self.vocab_size))
        for tensor, present in zip(self.cache, presents, strict=True):
            dims = list(tensor.empty.dims)
            dims[tensor.axis] = past + new
            self._expect(tensor.present, present, tuple(dims))
        return logits.to_numpy()[0].astype(np.float32, copy=False), presents

    def _check(self, presents: dict[str, str], outputs: dict[str, NodeArg]) -> None:
        missing = [name for name in ("logits", *presents.values()) if name not in outputs]
        missing += [] if "input_ids" in self.inputs else ["input_ids"]
        missing += [] if presents else [f"{_PAST}*"]
        if missing:
            raise gb.ModelError(
                f"{self.path} is not a decoder with a cache: it lacks {', '.join(missing)}"
            )
        for name, arg in self.inputs.items():
            if name not in presents and len(arg.shape) not in _RANKS.get(name, ()):
                raise gb.UnsupportedError(
                    f"{self.path} takes {name} of shape {arg.shape}, which generation cannot feed"
                )

    def _layout(self, arg: NodeArg, config: Settings) -> tuple[gb.Shape, int]:
        """The empty shape and the token axis: the one axis after the batch that has no size."""
        batch, *rest = arg.shape or [None]
        open_axes = [axis for axis, size in enumerate(rest, 1) if not isinstance(size, int)]
        if len(open_axes) != 1:
            raise gb.UnsupportedError(
                f"{self.path} takes {arg.name} of shape {arg.shape}, but a cache must have "
                "exactly one dynamic axis after the batch"
            )
        rows = batch if isinstance(batch, int) else 1
        if isinstance(batch, str) and "head" in batch:  # as in "batch_size x num_heads"
            rows = config.count("n_head" if "n_head" in config else "num_attention_heads")
        dims = [rows, *(size if isinstance(size, int) else 0 for size in rest)]
        return gb.Shape(_dtype(arg), dims), open_axes[0]

    def _expect(self, name: str, output: gb.Buffer, dims: tuple[int, ...]) -> None:
        if output.shape != dims:
            raise gb.UnsupportedError(
                f"{self.path} gives {name} of shape {list(output.shape)}, but generation needs "
                f"{list(dims)}, with an entry for every position"
            )


class _Session:
    def __init__(self, decoder: OnnxDecoder) -> None:
        self._decoder = decoder
        empty = [np.zeros(tensor.empty.dims, tensor.empty.dtype) for tensor in decoder.cache]
        #: The ids and their cache change together, so that no interrupt parts them.
        self._held: tuple[list[int], list[Any]] = [], empty

    def feed(self, ids: Sequence[int], *, every_position: bool = False) -> NDArray[np.float32]:
        # The cached branch of a merged export may be traced for one token, with no causal mask.
        earlier, cache = self._held
        singly, parts = earlier and "use_cache_branch" in self._decoder.inputs, []
        for piece in [[token] for token in ids] if singly else [ids]:
            logits, cache = self._decoder.run(piece, cache)
            parts.append(logits)
        self._held = [*earlier, *ids], cache
        return np.concatenate(parts) if every_position else parts[-1][-1:]

    def resume(self, prompt: Sequence[int], settled: Callable[[], int], end: int) -> int:
        ids, cache = self._held
        length = shared_length(ids, prompt[:-1])
        if length < len(ids):
            pairs = zip(self._decoder.cache, cache, strict=True)
            kept = [np.asarray(x).take(np.arange(length), tensor.axis) for tensor, x in pairs]
            self._held = ids[:length], kept
        return length


def _read_settings(path: Path) -> Settings:
    """A multimodal model keeps its decoder's settings in a table of their own."""
    settings = Settings(str(path), read_json(path, optional=True))
    return Settings(settings.origin, settings.table("text_config") | settings.values)


def _dtype(arg: NodeArg) -> np.dtype[Any]:
    name = arg.type.removeprefix("tensor(").removesuffix(")")
    return np.dtype("float32" if name == "float" else name)
