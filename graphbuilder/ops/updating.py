"""`x.at[index]`: numpy's indexed assignment, as a function that gives a new node."""

from __future__ import annotations

from typing import Any

from graphbuilder.core.dim import same
from graphbuilder.core.dtypes import bool_
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.primitive import PRIMITIVES
from graphbuilder.core.requirements import agree
from graphbuilder.ops.define import as_node, as_nodes, op
from graphbuilder.ops.elementwise import apply_binary
from graphbuilder.ops.indexing import Selection, select
from graphbuilder.ops.layout import expand_dims, flip, full_like, squeeze, stretch
from graphbuilder.ops.logic import where
from graphbuilder.ops.scatter import COMBINERS, scatter_rows
from graphbuilder.ops.slicing import dynamic_update_slice, has_dims, spread


class Updater:
    """What `node.at[index]` gives. Duplicates all count, and an index out of range is dropped."""

    __slots__ = ("_index", "_node")

    def __init__(self, node: Node, index: Any) -> None:
        self._node, self._index = node, index

    def __getitem__(self, index: Any) -> Updater:
        """Chooses the elements to update, as `node[index]` would."""
        return Updater(self._node, index)

    def set(self, values: Operand) -> Node:
        """A new node with `values` in place of the chosen elements."""
        return at(self._node, self._index, values, "set")

    def add(self, values: Operand) -> Node:
        """A new node with `values` added to the chosen elements."""
        return at(self._node, self._index, values, "add")

    def multiply(self, values: Operand) -> Node:
        """A new node with the chosen elements multiplied by `values`."""
        return at(self._node, self._index, values, "multiply")

    def min(self, values: Operand) -> Node:
        """A new node with each chosen element the smaller of itself and its value."""
        return at(self._node, self._index, values, "min")

    def max(self, values: Operand) -> Node:
        """A new node with each chosen element the larger of itself and its value."""
        return at(self._node, self._index, values, "max")


@op
def at(x: Node, index: Any, values: Operand, combine: str) -> Node:
    """`x.at[index].<combine>(values)`."""
    x, values = as_nodes(x, values)
    selection = select(x, index)
    dims = selection.dims
    while values.ndim > len(dims) and agree(values.shape[0], 1):
        values = squeeze(values, 0)
    values, part = stretch(values, dims), selection.cut(x)
    if selection.arrays:
        starts, sizes = selection.windows(x)
        rows = values.reshape(selection.around_batch).transpose(1, 0, 2)
        rows = rows.reshape(starts.shape[0], *sizes)
        part = scatter_rows(part, starts, rows, tuple(selection.arrays), combine)
    elif combine == "set" and (any(map(has_dims, selection.spans)) or not x.shape.is_static):
        # The cut stays in the graph, so that the call checks that its integers are in range.
        part = dynamic_update_slice(part, values.reshape(part.shape), [0] * x.ndim)
    elif combine == "set":
        part = values.reshape(part.shape)
    else:
        part = apply_binary(PRIMITIVES[COMBINERS[combine]], part, values.reshape(part.shape))
    return _put_back(x, part, selection)


def assigned(x: Node, index: Any, values: Operand) -> Node:
    """What `x[index] = values` leaves, in the dtype of `x`. A computed mask takes one value."""
    x = x.astype(x.dtype)
    values = as_node(x.builder, values, x.dtype).astype(x.dtype)
    if isinstance(index, Node) and index.dtype == bool_ and not values.ndim:
        return where(expand_dims(index, range(index.ndim, x.ndim)), values, x)
    return at(x, index, values, "set")


def _put_back(x: Node, part: Node, selection: Selection) -> Node:
    """Undoes `selection.cut`."""
    part, spans = flip(part, selection.reversed_axes), selection.spans
    if same(part.shape, x.shape):
        return part
    starts, strides = tuple(span.start for span in spans), tuple(span.stride for span in spans)
    if same(part.size, 0) or set(strides) == {1}:
        return dynamic_update_slice(x, part, starts)
    inside = spread(full_like(part, True, bool), x.shape.dims, starts, strides)
    return where(inside, spread(part, x.shape.dims, starts, strides), x)
