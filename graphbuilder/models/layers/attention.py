"""Causal attention with grouped heads, over a cache of keys and values."""

from __future__ import annotations

import sys
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import graphbuilder as gb
from graphbuilder.models.layers.layer import Layer
from graphbuilder.models.layers.needs import Input, State, Step
from graphbuilder.models.settings import MAX_TABLE_SIZE, Settings
from graphbuilder.nn.dot_attention import scores_of


@dataclass(frozen=True)
class Heads:
    """How many heads the queries have, how many the keys and the values each have, and how wide."""

    queries: int
    keys: int
    size: int

    @classmethod
    def read(cls, settings: Settings) -> Heads:
        """From `num_attention_heads`, `num_key_value_heads` and `head_dim`."""
        hidden, queries = settings.count("hidden_size"), settings.count("num_attention_heads")
        keys = settings.count("num_key_value_heads", queries)
        size = settings.count("head_dim", hidden // queries, MAX_TABLE_SIZE)
        if queries % keys:
            settings.reject("num_key_value_heads", f"a divisor of the {queries} attention heads")
        return cls(queries, keys, size)

    @property
    def width(self) -> int:
        """The features of all the queries, and so of attention's result."""
        return self.queries * self.size

    def widths(self, query: str, key: str, value: str) -> dict[str, int]:
        """The outputs of the `Linear` whose result `split` takes, under these names."""
        return {query: self.width, key: self.keys * self.size, value: self.keys * self.size}

    def split(self, qkv: gb.Node) -> tuple[gb.Node, gb.Node, gb.Node]:
        """Queries, keys and values, each as `[heads, tokens, size]`."""
        qkv = qkv.reshape(len(qkv), self.queries + 2 * self.keys, self.size).transpose(1, 0, 2)
        return qkv[: self.queries], qkv[self.queries : -self.keys], qkv[-self.keys :]


class Attention(Layer):
    """Each token attends to itself and those before it, or to the last `window` of them.

    Scores are multiplied by `scale`, or else divided by the root of a head's size, and are then
    squeezed between `-cap` and `cap`. A window is a ring: each token takes the oldest one's slot.
    """

    def __init__(
        self,
        heads: Heads,
        window: int | None = None,
        scale: float | None = None,
        cap: float | None = None,
    ) -> None:
        self.scale, self.cap = heads.size**-0.5 if scale is None else scale, cap
        most = min(window or sys.maxsize, sys.maxsize)
        # Values are transposed, so that both products run along contiguous memory.
        self.keys = State(lambda slots: (heads.keys, min(slots, most), heads.size), most)
        self.values = State(lambda slots: (heads.keys, heads.size, min(slots, most)), most)
        self.places, self.mask = Input(_places, most), Input(_mask, most)

    def __call__(self, q: gb.Node, k: gb.Node, v: gb.Node) -> gb.Node:
        """From `[heads, tokens, size]` each, to `[tokens, heads * size]`."""
        if self.mask.node.shape[-1] > self.keys.node.shape[1]:
            attend = self._beside_ring
        else:
            attend = self._across_rows if self.places.node.ndim else self._along_row
        return attend(q, k, v).reshape(q.shape[1], -1)

    def _along_row(self, q: gb.Node, k: gb.Node, v: gb.Node) -> gb.Node:
        """For consecutive tokens of one sequence, in consecutive slots."""
        keys, values, start = self.keys, self.values, self.places.node
        keys.node = gb.dynamic_update_slice(keys.node, k, (0, start, 0))
        values.node = gb.dynamic_update_slice(values.node, v.mT, (0, 0, start))
        return self._attend(q, keys.node, values.node.mT, self.mask.node).transpose(1, 0, 2)

    def _beside_ring(self, q: gb.Node, k: gb.Node, v: gb.Node) -> gb.Node:
        """For tokens that would overwrite slots which the first of them still sees."""
        keys = gb.concatenate([self.keys.node, k], axis=1)
        values = gb.concatenate([self.values.node, v.mT], axis=2)
        self.keys.node = gb.take(keys, self.places.node, axis=1)
        self.values.node = gb.take(values, self.places.node, axis=2)
        return self._attend(q, keys, values.mT, self.mask.node).transpose(1, 0, 2)

    def _across_rows(self, q: gb.Node, k: gb.Node, v: gb.Node) -> gb.Node:
        """For one token of each sequence."""
        keys, values, (heads, rows, size) = self.keys, self.values, k.shape
        for row in range(rows):
            first, at = row * heads, self.places.node[row]
            keys.node = gb.dynamic_update_slice(keys.node, k[:, row, None], (first, at, 0))
            values.node = gb.dynamic_update_slice(values.node, v[:, row, :, None], (first, 0, at))
        return self._attend(
            q.transpose(1, 0, 2)[:, :, None],
            keys.node.reshape(rows, heads, -1, size),
            values.node.reshape(rows, heads, size, -1).mT,
            self.mask.node[:, None, None],
        )

    def _attend(self, q: gb.Node, k: gb.Node, v: gb.Node, mask: gb.Node) -> gb.Node:
        if self.cap is None:
            return gb.nn.attention(q, k, v, mask, scale=self.scale)
        grouped = scores_of(q, k, None, self.scale / self.cap)
        scores = self.cap * gb.tanh(grouped).reshape(*q.shape[:-1], -1)
        shares = gb.nn.softmax(gb.where(mask, scores, -np.inf))
        return (shares.reshape(grouped.shape) @ v).reshape(q.shape)


@dataclass(eq=False)
class SelfAttention(Layer):
    """Projects to heads, adjusts the queries and the keys, attends, and projects back."""

    heads: Heads
    qkv: Layer
    attend: Attention
    out: Layer
    rotate: Layer | None = None
    #: For the queries and for the keys, before their rotation.
    norms: tuple[Layer, Layer] | None = None

    def __call__(self, x: gb.Node) -> gb.Node:
        q, k, v = self.heads.split(self.qkv(x))
        if self.norms:
            q, k = self.norms[0](q), self.norms[1](k)
        if self.rotate:
            q, k = self.rotate(q), self.rotate(k)
        return self.out(self.attend(q, k, v))


def _goes_beside(step: Step, window: int) -> bool:
    return window < step.slots and len(step.positions) > step.rows


def _holders(last: NDArray[np.int64], ring: int) -> NDArray[np.int64]:
    """The position in each slot once the `last` is written. That of an empty slot is negative."""
    return last[..., None] - (last[..., None] - np.arange(ring)) % ring


def _places(step: Step, window: int) -> NDArray[np.int64]:
    """The slot of each row's first new token: a scalar if there is one row.

    Beside a ring, it is where each slot's next contents lie among the old slots and the new tokens.
    """
    if _goes_beside(step, window):
        new = _holders(step.positions[step.length - 1], window) - step.positions[0]
        return np.where(new < 0, np.arange(window), window + new)
    return np.array((step.positions if step.rows > 1 else step.positions[0]) % window)


def _mask(step: Step, window: int) -> NDArray[np.bool_]:
    """The slots that each token sees, as `[tokens, slots]`, and any new tokens beside them.

    Padding follows the real tokens, so none of them sees it, and the slots that it fills are
    written again before any later token can. It sees one slot alone, which is the least work.
    """
    own = step.positions[:, None]
    if not _goes_beside(step, window):
        mask = np.arange(min(step.slots, window)) <= own
    else:
        held = np.concatenate([_holders(step.positions[0] - 1, window), step.positions])
        mask = (held >= 0) & (held <= own) & (held > own - window)
    mask[step.rows * step.length :] = np.arange(mask.shape[1]) == 0
    return mask
