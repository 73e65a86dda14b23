"""A checkpoint's tensors, which are read in pieces when they are needed.

They are read rather than mapped: mapped pages would count toward the process's memory beside the
backend's own copy of each weight.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

import graphbuilder as gb
from graphbuilder.models.layers.needs import Stored
from graphbuilder.models.loading.files import reading

#: The elements read at a time.
_PIECE_SIZE = 1 << 18


class Tensor(NamedTuple):
    dtype: np.dtype[Any]
    dims: tuple[int, ...]
    #: Gives its rows, a few at a time.
    pieces: Callable[[], Iterator[NDArray[Any]]]
    #: As `quantized_matmul` names it. A packed tensor has rows of bytes.
    format: str = "rows"

    def changed(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> Tensor:
        """With a function applied to the whole of it, which keeps its dtype and dimensions."""
        return self._replace(pieces=lambda: iter([change(joined([self]))]))


class Checkpoint(Protocol):
    """Tensors under the names that transformers gives them."""

    def __contains__(self, name: str) -> bool: ...

    def tensor(self, name: str, dims: tuple[int, ...], need: Stored) -> Tensor:
        """One of the need's parts, which must have these dimensions. Only a `Matrix` is packed."""


def in_file(path: Path, start: int, dtype: np.dtype[Any], dims: tuple[int, ...]) -> Tensor:
    return Tensor(dtype, dims, partial(_read, path, start, dtype, dims))


def joined(tensors: Sequence[Tensor]) -> NDArray[Any]:
    """Their rows as one array, which is float32 if their dtypes differ."""
    dtype, *others = {tensor.dtype for tensor in tensors}
    array, start = np.empty(joined_dims(tensors), gb.float32 if others else dtype), 0
    for piece in pieces_of(tensors):
        array[start : start + len(piece)] = piece
        start += len(piece)
    return array


def joined_dims(tensors: Sequence[Tensor]) -> tuple[int, ...]:
    return (sum(tensor.dims[0] for tensor in tensors), *tensors[0].dims[1:])


def pieces_of(tensors: Sequence[Tensor]) -> Iterator[NDArray[Any]]:
    return (piece for tensor in tensors for piece in tensor.pieces())


def _read(
    path: Path, start: int, dtype: np.dtype[Any], dims: tuple[int, ...]
) -> Iterator[NDArray[Any]]:
    rows, width = dims[0], math.prod(dims[1:])
    step = max(1, _PIECE_SIZE // width)
    with reading(path), path.open("rb") as file:
        file.seek(start)
        for first in range(0, rows, step):
            count = min(step, rows - first)
            data = file.read(count * width * dtype.itemsize)
            yield np.frombuffer(data, dtype).reshape(count, *dims[1:])
