"""What a layer can ask for: weights, a cache, and values that the host computes for each step.

A layer keeps each need as an attribute. By the time that it is called, the need holds its nodes.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

import graphbuilder as gb
from graphbuilder.nn.packed import unpacked
from graphbuilder.passes.composites import real_rows_p

#: The tensors, with their dimensions, that are joined along the first axis to make one weight.
Parts = Mapping[str, tuple[int, ...]]


class Need:
    """A statement of something that a graph will take as parameters."""

    def given(self, **nodes: gb.Node) -> Self:
        """A copy that holds these nodes."""
        met = copy(self)
        vars(met).update(nodes)
        return met


class Stored(Need):
    """Tensors of the checkpoint. Inside a block, their names are relative to the block's."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts


class Weight(Stored):
    """A weight of any shape, which is never rounded."""

    stored: gb.Node

    @property
    def node(self) -> gb.Node:
        """The weight in float32."""
        return self.stored.astype(gb.float32)


class Matrix(Stored):
    """A weight of `[outputs, inputs]`, which may be packed, or integers with a scale for each row.

    It is one buffer with `tied_to`, unless the checkpoint stores other values for it. A table of
    the vocabulary is never rounded below 8 bits. A `transposed` one is `[inputs, outputs]` in
    safetensors.
    """

    #: Its rows from first to last, each with their format for `quantized_matmul`.
    runs: list[tuple[Any, gb.Node]]
    scales: gb.Node | None

    def __init__(
        self,
        parts: Parts,
        tied_to: Matrix | None = None,
        *,
        is_table: bool = False,
        transposed: bool = False,
    ) -> None:
        super().__init__(parts)
        self.tied_to, self.is_table, self.transposed = tied_to, is_table, transposed

    def given(self, **nodes: gb.Node) -> Self:
        """The runs are named by their formats and places, as in "q4_k.0"."""
        met = copy(self)
        met.scales = nodes.pop("scales", None)
        met.runs = [(name.partition(".")[0], node) for name, node in nodes.items()]
        return met

    def project(self, x: gb.Node, real: gb.Node | None = None) -> gb.Node:
        """`x @ matrix.T`, in float32.

        If `real` is `[1, n]`, rows past the first n are padding. They may repeat the last real
        row, but hold nothing arbitrary: they reach the cache, where a NaN would spread.
        """
        ys = [gb.nn.quantized_matmul(x, w, self.scales, format=format) for format, w in self.runs]
        if real is not None and len(x) > 1:
            ys = [real_rows_p(y, real, pitch=len(x), repeats=True) for y in ys]
        return gb.concatenate(ys, axis=-1) if len(ys) > 1 else ys[0]

    def rows(self, ids: gb.Node) -> gb.Node:
        """`matrix[ids]`, in float32."""
        ((format, w),) = self.runs
        x = gb.take(w, ids, axis=0)
        x = x.astype(gb.float32) if format == "rows" else unpacked(x, format)
        return x if self.scales is None else x * gb.take(self.scales, ids, axis=0)[:, None]

    def part(self, index: gb.Node) -> Self:
        """One of its parts, which must all have the same size."""
        ((format, w),) = self.runs
        count = len(w) // len(self.parts)
        nodes = {format: gb.dynamic_slice(w, (index * count, 0), (count, w.shape[1]))}
        if self.scales is not None:
            nodes["scales"] = gb.dynamic_slice(self.scales, (index * count,), (count,))
        return self.given(**nodes)


class State(Need):
    """A float32 array that each sequence keeps from step to step. It starts as zeros.

    `dims(slots)` gives its dimensions when the cache has room for that many tokens. When they
    change, each element keeps its index. `node` holds the arrays of the step's rows, joined along
    the first axis; the layer assigns their new value to it.

    While a sequence is no longer than `keeps`, each token has slots of its own in the state, so
    the last ones can be taken back by writing over them.
    """

    node: gb.Node

    def __init__(self, dims: Callable[[int], tuple[int, ...]], keeps: float = 0) -> None:
        self.dims, self.keeps = dims, keeps


class Step(NamedTuple):
    """The tokens that one pass reads: some in a row of one sequence, or one each of several."""

    #: Each token's position in its sequence, padding included.
    positions: NDArray[np.int64]
    #: The number of sequences.
    rows: int
    #: How many tokens of each sequence are real. The rest are padding, which follows them.
    length: int
    #: The tokens of each sequence that the cache has room for.
    slots: int
    #: The length of each sequence once all that it was fed is read, which may take several steps.
    totals: NDArray[np.int64]


def real_rows(step: Step) -> NDArray[np.int64]:
    """An input of `[1, n]`, where all rows of the activations past the first n are padding."""
    return np.array([1, step.rows * step.length], np.int64)


class Input(Need):
    """The array `function(step, *settings)`, computed on the host once for all equal inputs.

    Settings that act only through an input, such as a window, cost no further compilation. If its
    values for every token change once a sequence is longer than `turns_past`, all are read again.
    """

    node: gb.Node

    def __init__(
        self,
        function: Callable[..., NDArray[Any]],
        *settings: Hashable,
        turns_past: int | None = None,
    ) -> None:
        self.function, self.settings, self.turns_past = function, settings, turns_past
