"""Takes the weights out of a model's bytes before protobuf parses the rest.

Protobuf would hold them twice while it parses, and twice again while they are copied out.
"""

from __future__ import annotations

import io
import mmap
from collections.abc import Callable, Iterator
from typing import BinaryIO

import numpy as np
from google.protobuf.message import DecodeError

from graphbuilder.core.dtypes import Array
from graphbuilder.core.memory import require_memory

#: The keys of `ModelProto.graph`, `GraphProto.initializer` and `TensorProto.raw_data`.
_GRAPH, _INITIALIZER, _RAW_DATA = (number << 3 | 2 for number in (7, 5, 9))
#: By wire type, the size of a value that does not give its own.
_FIXED_SIZES = {1: 8, 5: 4}
_LEAST_BYTES = 2**16


def without_weights(file: BinaryIO) -> tuple[bytes, dict[int, Array]]:
    """The model, and apart from it the data of its large initializers, by their positions."""
    weights: dict[int, Array] = {}
    position = -1

    def raw_data(size: int) -> bytes:
        weights[position] = _read_pages(file, size)
        return b""

    def initializer(size: int) -> bytes:
        nonlocal position
        position += 1
        if size < _LEAST_BYTES:
            return file.read(size)
        return b"".join(_rewritten(file, size, _RAW_DATA, raw_data))

    def graph(size: int) -> bytes:
        return b"".join(_rewritten(file, size, _INITIALIZER, initializer))

    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    return b"".join(_rewritten(file, size, _GRAPH, graph)), weights


def _rewritten(
    file: BinaryIO, size: int, wanted: int, rewrite: Callable[[int], bytes]
) -> Iterator[bytes]:
    """The fields of the message that comes next. `rewrite(size)` reads those with one key."""
    end = file.tell() + size
    while file.tell() < end:
        key = _read_number(file)
        yield _number(key)
        kind = key & 7
        if kind == 0:
            yield _number(_read_number(file))
            continue
        size = _read_number(file) if kind == 2 else _FIXED_SIZES.get(kind, end)
        if file.tell() + size > end:
            raise DecodeError
        value = rewrite(size) if key == wanted else file.read(size)
        yield _number(len(value)) + value if kind == 2 else value


def _read_number(file: BinaryIO) -> int:
    number = 0
    for shift in range(0, 70, 7):
        for byte in file.read(1):
            number |= (byte & 127) << shift
            if byte < 128:
                return number
    raise DecodeError


def _number(number: int) -> bytes:
    *most, last = (number >> shift & 127 for shift in range(0, number.bit_length() or 1, 7))
    return bytes([*(byte | 128 for byte in most), last])


def _read_pages(file: BinaryIO, size: int) -> Array:
    """In memory that returns to the system after the upload. On the heap, much of it would stay."""
    require_memory(size, "a weight of the model")
    data = np.frombuffer(mmap.mmap(-1, size + 1, access=mmap.ACCESS_COPY), np.uint8, size)
    if file.readinto(data) != size:  # type: ignore[attr-defined]
        raise DecodeError
    return data
