"""A GGUF file's tensors, under transformers' names and with the converter's changes undone."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from numpy.typing import NDArray

import graphbuilder as gb
from graphbuilder.models.layers import Heads
from graphbuilder.models.layers.needs import Matrix, Stored
from graphbuilder.models.loading.extras import require
from graphbuilder.models.loading.gguf.file import Entry, GgufFile
from graphbuilder.models.loading.tensors import Tensor, in_file, joined
from graphbuilder.models.settings import Settings
from graphbuilder.nn.packed import PACKED

_FLOATS = {"F32": gb.float32, "F16": gb.float16, "BF16": gb.bfloat16}
#: The architectures whose queries and keys have each channel beside its partner in the rotation.
_PAIRED = ("llama", "granite", "smollm3")
_EXPERT = re.compile(r"model\.layers\.(\d+)\.\w+\.experts\.(\d+)\.(\w+)\.weight")
_ROLES = {"w1": "gate", "w2": "down", "w3": "up"}


class GgufCheckpoint:
    def __init__(self, file: GgufFile, config: Mapping[str, Any]) -> None:
        gguf = require("gguf", "a GGUF file")
        self._file, self._architecture = file, file.metadata["general.architecture"]
        self._settings = Settings(str(file.path), config)
        key = next(k for k, name in gguf.MODEL_ARCH_NAMES.items() if name == self._architecture)
        self._names = gguf.get_tensor_name_map(key, config["num_hidden_layers"])
        self._unread = {name for name in file.tensors if not name.startswith("rope_")}

    def __contains__(self, name: str) -> bool:
        return self._own_name(name) in self._file.tensors

    def tensor(self, name: str, dims: tuple[int, ...], need: Stored) -> Tensor:
        own = self._own_name(name)
        self._unread.discard(own)
        entry = _find(self._file, own)
        if (expert := _EXPERT.fullmatch(name)) and entry.dims[:1] == (len(need.parts),):
            size = entry.size // len(need.parts)
            start = entry.start + int(expert[2]) * size
            entry = entry._replace(start=start, size=size, dims=entry.dims[1:])
        if [n for n in entry.dims if n != 1] != [n for n in dims if n != 1]:
            raise gb.ModelError(
                f"{own} has shape {list(entry.dims)}, but {self._file.path} implies {list(dims)}"
            )
        tensor = _tensor(entry, dims, may_be_packed=isinstance(need, Matrix))
        if self._architecture in _PAIRED and re.search(r"\.attn_[qk]\.", own):
            return tensor.changed(partial(_in_halves, Heads.read(self._settings).size))
        if self._architecture.startswith("gemma") and own.endswith("norm.weight"):
            return tensor.changed(lambda weight: weight - 1)
        return tensor

    def require_all_read(self) -> None:
        """A tensor that the architecture has no place for shows that the model is a variant."""
        if self._unread:
            raise gb.UnsupportedError(
                f"{self._file.path} has {min(self._unread)}, "
                f"which is not supported in a {self._architecture} model"
            )

    def _own_name(self, name: str) -> str:
        if expert := _EXPERT.fullmatch(name):
            role = _ROLES.get(expert[3], expert[3].removesuffix("_proj"))
            return f"blk.{expert[1]}.ffn_{role}_exps.weight"
        return str(self._names.get_name(name, try_suffixes=(".weight", ".bias")) or name)


def read_numbers(file: GgufFile, name: str) -> Any:
    """A small tensor, as a list."""
    entry = _find(file, name)
    if len(entry.dims) != 1 or not entry.size:
        raise gb.ModelError(f"{name} has shape {list(entry.dims)}, but must be a list of numbers")
    return joined([_tensor(entry, entry.dims, may_be_packed=False)]).tolist()


def _find(file: GgufFile, name: str) -> Entry:
    if name not in file.tensors:
        raise gb.ModelError(f"{file.path} has no tensor {name}")
    return file.tensors[name]


def _tensor(entry: Entry, dims: tuple[int, ...], *, may_be_packed: bool) -> Tensor:
    kind = entry.kind.name
    if kind in _FLOATS:
        return in_file(entry.path, entry.start, _FLOATS[kind], dims)
    rows = dims[0] if len(dims) > 1 else 1
    blocks = in_file(entry.path, entry.start, gb.uint8, (rows, entry.size // rows))
    if may_be_packed and kind.lower() in PACKED:
        return blocks._replace(format=kind.lower())

    def widened() -> Iterator[NDArray[Any]]:
        dequantize = require("gguf", "a GGUF file").dequantize
        try:
            for piece in blocks.pieces():
                yield dequantize(piece, entry.kind).reshape(-1, *dims[1:])
        except NotImplementedError:
            raise gb.UnsupportedError(f"{entry.path} has weights of the kind {kind}") from None

    return Tensor(gb.float32, dims, widened)


def _in_halves(head_size: int, rows: NDArray[Any]) -> NDArray[Any]:
    """Each head's even rows, and then its odd ones."""
    pairs = rows.reshape(-1, head_size // 2, 2, *rows.shape[1:])
    return pairs.swapaxes(1, 2).reshape(rows.shape)
