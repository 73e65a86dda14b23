"""The metadata of a GGUF file, and where its tensors lie."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import graphbuilder as gb
from graphbuilder.models.loading.extras import require
from graphbuilder.models.loading.files import reading

#: Far above any model's numbers of keys or tensors, and of strings in a list.
_MAX_ENTRIES, _MAX_STRINGS = 2**16, 2**22
_LENGTH = struct.Struct("<Q")


class Entry(NamedTuple):
    """A tensor. `dims` are in numpy's order, and count weights."""

    path: Path
    start: int
    size: int
    kind: Any
    dims: tuple[int, ...]


class Strings(NamedTuple):
    """A list of strings as it is stored, each after its length."""

    data: bytes

    def read(self) -> list[str]:
        strings, end = [], 0
        while end < len(self.data):
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(self.data, end)[0]
            strings.append(self.data[start:end].decode(errors="replace"))
        return strings


class GgufFile:
    """A whole file, or all the parts of a split one."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.path = paths[0]
        #: Numbers, strings, `Strings` and arrays of numbers.
        self.metadata: dict[str, Any] = {}
        self.tensors: dict[str, Entry] = {}
        for path in reversed(paths):
            with reading(path), np.errstate(over="ignore"):
                self._read(path)
        if (count := self.metadata.get("split.count", 1)) not in (0, len(paths)):
            raise gb.ModelError(
                f"{self.path} is one of {count} parts; "
                "each must keep the end of its name, as in -00001-of-00002.gguf"
            )

    def _read(self, path: Path) -> None:
        reader = _reader()(path)
        for key, field in reader.fields.items():
            self.metadata[key] = _value(field)
        for each in reader.tensors:
            dims = tuple(reversed(each.shape.tolist()))
            entry = Entry(path, each.data_offset, each.n_bytes, each.tensor_type, dims)
            self.tensors[each.name] = entry


def _value(field: Any) -> Any:
    match [kind.name for kind in field.types]:
        case ["ARRAY", "STRING"]:
            return Strings(field.parts[-1].tobytes())
        case ["ARRAY", _]:
            return np.array(field.parts[-1])
    return field.contents()


@cache
def _reader() -> Any:
    """The package's reader, held to the file's size.

    Its own way with a list makes arrays for each item, which for a vocabulary takes seconds and
    hundreds of megabytes. This one takes a list as a single part.
    """
    gguf = require("gguf", "a GGUF file")
    kinds = gguf.GGUFValueType

    class Reader(gguf.GGUFReader):  # type: ignore[misc, name-defined]
        def _get(self, offset: int, dtype: Any, count: int = 1, **options: Any) -> Any:
            end = int(offset) + int(count) * np.dtype(dtype).itemsize
            if end > len(self.data):
                raise ValueError(f"it has {len(self.data)} bytes, but describes at least {end}")
            return super()._get(offset, dtype, count, **options)

        def _build_fields(self, offset: int, count: int) -> Any:
            if self.endianess != gguf.GGUFEndian.LITTLE:
                raise gb.UnsupportedError(f"{self.data.filename} is big-endian")
            return super()._build_fields(offset, self._counted(count, _MAX_ENTRIES, "keys"))

        def _build_tensor_info(self, offset: int, count: int) -> Any:
            return super()._build_tensor_info(offset, self._counted(count, _MAX_ENTRIES, "tensors"))

        def _counted(self, count: int, most: int, what: str) -> int:
            if count > min(most, len(self.data) // _LENGTH.size):
                raise ValueError(f"it declares {count} {what} in {len(self.data)} bytes")
            return int(count)

        def _get_field_parts(self, offset: int, raw_type: int) -> Any:
            if raw_type != kinds.ARRAY:
                return super()._get_field_parts(offset, raw_type)
            code, count = struct.unpack("<IQ", self._get(offset, np.uint8, 12))
            kind, start = kinds(code), offset + 12
            if kind == kinds.STRING:
                items = self._get(start, np.uint8, self._end_of_strings(start, count) - start)
            else:
                items = self._get(start, self.gguf_scalar_to_np[kind], count)
            return 12 + items.nbytes, [items], [0], [kinds.ARRAY, kind]

        def _end_of_strings(self, end: int, count: int) -> int:
            data = memoryview(self.data)
            for _ in range(self._counted(count, _MAX_STRINGS, "strings")):
                if end + _LENGTH.size > len(data):
                    raise ValueError("it ends inside a list of strings")
                end += _LENGTH.size + _LENGTH.unpack_from(data, end)[0]
            return end

    return Reader
