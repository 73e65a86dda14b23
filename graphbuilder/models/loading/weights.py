"""Moves the tensors that a model's layers ask for from a checkpoint into fixed buffers."""

from __future__ import annotations

from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import graphbuilder as gb
from graphbuilder.models.layers import Layer, Matrix, Model
from graphbuilder.models.layers.layer import needs_of
from graphbuilder.models.layers.needs import Stored
from graphbuilder.models.loading.quantization import (
    BLOCK,
    Quantization,
    quantize_blocks,
    quantize_rows,
)
from graphbuilder.models.loading.tensors import Checkpoint, Tensor, joined, joined_dims, pieces_of
from graphbuilder.runtime.backend import fixed_from_host

#: One weight, by the names under which its need is given the nodes.
Buffers = dict[str, gb.Buffer]


class Loaded(NamedTuple):
    """A layer, and its weights by their paths in it."""

    layer: Layer
    weights: dict[str, Buffers]


class Weights(NamedTuple):
    """The layers of a `Model`, loaded."""

    embedding: Loaded
    blocks: list[Loaded]
    head: Loaded


def load_weights(
    checkpoint: Checkpoint, model: Model, backend: gb.Backend, quantize: Quantization | None
) -> Weights:
    """Uploads one weight at a time, the largest first, to keep the peak of memory low."""
    loader = _Loader(checkpoint, backend, quantize)
    head = loader.layer(model.head)  # first, as it knows of any tie
    embedding = loader.layer(model.embedding)
    blocks = [
        loader.layer(block, f"{model.blocks_name}.{index}.")
        for index, block in enumerate(model.blocks)
    ]
    return Weights(embedding, blocks, head)


class _Loader:
    def __init__(
        self, checkpoint: Checkpoint, backend: gb.Backend, quantize: Quantization | None
    ) -> None:
        self._checkpoint, self._backend, self._quantize = checkpoint, backend, quantize
        self._loaded: dict[tuple[Stored, str], Buffers] = {}

    def layer(self, layer: Layer, prefix: str = "") -> Loaded:
        needs = needs_of(layer, Stored)
        return Loaded(layer, {path: self._weight(need, prefix) for path, need in needs.items()})

    def _weight(self, need: Stored, prefix: str) -> Buffers:
        if (need, prefix) not in self._loaded:
            other = need.tied_to if isinstance(need, Matrix) else None
            if other and (source := self._shared(need, other, prefix)):
                self._loaded[need, prefix] = self._loaded[other, prefix] = self._read(
                    source, prefix
                )
            else:
                self._loaded[need, prefix] = self._read(need, prefix)
        return self._loaded[need, prefix]

    def _shared(self, need: Stored, other: Stored, prefix: str) -> Stored | None:
        """Which of two tied matrices to read. As in transformers, stored ones may differ."""
        for absent, present in (need, other), (other, need):
            if not any(prefix + name in self._checkpoint for name in absent.parts):
                return present
        pieces = (pieces_of(self._tensors(each, prefix)) for each in (need, other))
        return other if all(map(np.array_equal, *pieces)) else None

    def _tensors(self, need: Stored, prefix: str) -> list[Tensor]:
        return [self._checkpoint.tensor(prefix + n, dims, need) for n, dims in need.parts.items()]

    def _read(self, need: Stored, prefix: str) -> Buffers:
        tensors = self._tensors(need, prefix)
        if not isinstance(need, Matrix):
            return {"stored": self._upload(joined(tensors))}
        if not self._quantize or any(tensor.format != "rows" for tensor in tensors):
            runs = enumerate(groupby(tensors, attrgetter("format")))
            return {f"{kind}.{i}": self._upload(joined(list(run))) for i, (kind, run) in runs}
        pieces, dims = pieces_of(tensors), joined_dims(tensors)
        if self._quantize == "int4" and not need.is_table and dims[1] % BLOCK == 0:
            return {"q4_0.0": self._upload(quantize_blocks(pieces, dims))}
        integers, scales = quantize_rows(pieces, dims)
        return {"rows.0": self._upload(integers), "scales": self._upload(scales)}

    def _upload(self, array: NDArray[Any]) -> gb.Buffer:
        return fixed_from_host(self._backend, array)
