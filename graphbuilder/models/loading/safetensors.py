"""Finds tensors in safetensors files."""

from __future__ import annotations

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path

import graphbuilder as gb
from graphbuilder.core.dtypes import TABLE
from graphbuilder.models.layers.needs import Matrix, Stored
from graphbuilder.models.loading.files import ModelFiles, exists, read_json, reading
from graphbuilder.models.loading.tensors import Tensor, in_file, joined

_DTYPES = {TABLE[dtype].safetensors: dtype for dtype in (gb.bfloat16, gb.float16, gb.float32)}
_MAX_HEADER_BYTES = 100_000_000  # the format's own limit
#: What stands before a name depends on the class that was saved.
_WRAPPERS = re.compile(r"^((model|transformer|language_model)\.)+")


@dataclass(frozen=True)
class _Entry:
    path: Path
    dtype: str
    dims: tuple[int, ...]
    start: int
    end: int


class Safetensors:
    """The tensors of `model.safetensors`, or of the shards that its index lists."""

    def __init__(self, files: ModelFiles) -> None:
        self._folder = files.folder
        names = ["model.safetensors"]
        index = files.folder / "model.safetensors.index.json"
        if exists(index) and not exists(files.folder / names[0]):
            with reading(index):
                names = sorted(map(str, set(read_json(index)["weight_map"].values())))
        self._tensors: dict[str, _Entry] = {}
        for path in files.fetch(names):
            with reading(path):
                self._tensors |= _read_header(path)

    def __contains__(self, name: str) -> bool:
        return _WRAPPERS.sub("", name) in self._tensors

    def tensor(self, name: str, dims: tuple[int, ...], need: Stored) -> Tensor:
        if isinstance(need, Matrix) and need.transposed:
            stored = self._checked(name, dims[::-1])
            return Tensor(stored.dtype, dims, lambda: iter([joined([stored]).T]))
        return self._checked(name, dims)

    def _checked(self, name: str, dims: tuple[int, ...]) -> Tensor:
        tensor = self._tensors.get(_WRAPPERS.sub("", name))
        if tensor is None:
            raise gb.ModelError(f"the checkpoint in {self._folder} has no tensor {name}")
        if tensor.dtype not in _DTYPES:
            raise gb.UnsupportedError(
                f"{name} is stored as {tensor.dtype}; weights must be bfloat16, float16 or float32"
            )
        if tensor.dims != dims:
            raise gb.ModelError(
                f"{name} has shape {list(tensor.dims)}, but config.json implies {list(dims)}"
            )
        dtype, size = _DTYPES[tensor.dtype], tensor.end - tensor.start
        with reading(tensor.path):
            if size != math.prod(dims) * dtype.itemsize:
                raise ValueError(f"{name} has {size} bytes, which does not match its shape")
        return in_file(tensor.path, tensor.start, dtype, dims)


def _read_header(path: Path) -> dict[str, _Entry]:
    """A file is the length of its header in 8 bytes, the header in JSON, then the data."""
    size = path.stat().st_size
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if 8 + length > min(size, _MAX_HEADER_BYTES):
            raise ValueError("it does not start with a whole safetensors header")
        header = json.loads(file.read(length))
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        start, end = (8 + length + offset for offset in entry["data_offsets"])
        if not 8 + length <= start <= end <= size:
            raise ValueError(f"it has {size} bytes, but {name} lies at bytes {start} to {end}")
        tensors[_WRAPPERS.sub("", name)] = _Entry(
            path, entry["dtype"], tuple(entry["shape"]), start, end
        )
    return tensors
