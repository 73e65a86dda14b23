"""A whole model, and the layers at its two ends."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import graphbuilder as gb
from graphbuilder.models.layers.layer import Layer
from graphbuilder.models.layers.needs import Matrix
from graphbuilder.models.settings import MAX_TABLE_SIZE, Settings


class Embedding(Layer):
    """Ids `[tokens]` to their rows of `NAME.weight`, times `scale`."""

    def __init__(self, name: str, vocab_size: int, size: int, scale: float = 1.0) -> None:
        self.vocab_size, self.size, self.scale = vocab_size, size, scale
        self.table = Matrix({f"{name}.weight": (vocab_size, size)}, is_table=True)

    def __call__(self, ids: gb.Node) -> gb.Node:
        return self.table.rows(ids) * self.scale


class Head(Layer):
    """Hidden states to logits: `norm`, then `NAME.weight` or, if `tied`, the embedding's table."""

    def __init__(self, name: str, norm: Layer, embedding: Embedding, tied: bool) -> None:
        parts = {f"{name}.weight": (embedding.vocab_size, embedding.size)}
        self.table = Matrix(parts, embedding.table if tied else None, is_table=True)
        self.norm = norm

    def __call__(self, x: gb.Node) -> gb.Node:
        return self.table.project(self.norm(x))


@dataclass(frozen=True)
class Model:
    """An architecture at one checkpoint's settings: what to load, and what to compute with it."""

    embedding: Embedding
    #: One object may stand for many blocks, each with its own weights. Only blocks have states.
    blocks: Sequence[Layer]
    #: It sees only the tokens whose logits are wanted, so it can need nothing but weights.
    head: Layer
    context_length: int
    #: The weights of block 3 are stored under `f"{blocks_name}.3."`.
    blocks_name: str = "model.layers"


def read_depth(settings: Settings, key: str = "num_hidden_layers") -> int:
    """The number of blocks."""
    return settings.count(key, most=MAX_TABLE_SIZE)
