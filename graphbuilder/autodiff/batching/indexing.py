"""Reading and writing at computed places. Places that differ among examples make one gather."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from graphbuilder.autodiff.batching.replay import Batch, batches, has_batch, shifted
from graphbuilder.core import dtypes
from graphbuilder.core.ir import Graph, Op
from graphbuilder.core.node import Node
from graphbuilder.core.shape import Dims, shape_of
from graphbuilder.ops.gather import gather_p
from graphbuilder.ops.layout import concatenate, moveaxis, stack, stretch
from graphbuilder.ops.regions import named_region
from graphbuilder.ops.scatter import scatter_p
from graphbuilder.ops.slicing import dynamic_slice, dynamic_update_slice


def _rows(batch: Batch, starts: Node, *, numbered: bool) -> Node:
    """All examples' starts as one list. If `numbered`, each begins with its example's number."""
    size, count, _ = starts.shape
    if numbered:
        numbers = batch.builder.iota(shape_of(dtypes.int64, (size, count, 1)))
        starts = concatenate([numbers, starts], 2)
    return starts.reshape(size * count, starts.shape[2])


def _gathered(batch: Batch, x: Node, starts: Node, axes: Dims, sizes: Dims) -> Node:
    if starts.ndim == 2:
        return gather_p(x, starts, axes=shifted(axes), sizes=(batch.size, *sizes)).swapaxes(0, 1)
    dims = (*starts.shape[:2], *sizes)
    if differs := x.ndim > len(sizes):
        axes, sizes = (0, *shifted(axes)), (1, *sizes)
    rows = _rows(batch, starts, numbered=differs)
    return gather_p(x, rows, axes=axes, sizes=sizes).reshape(dims)


@batches("gather")
def _gather(batch: Batch, op: Op, x: Node, starts: Node) -> Node:
    return _gathered(batch, x, starts, **op.attrs)


@batches("take")
def _take(batch: Batch, op: Op, x: Node, indices: Node) -> Node | None:
    axis, (x_differs, indices_differ) = op.attrs["axis"], has_batch([x, indices], op.operands)
    if not indices_differ:
        return op.primitive(x, indices, axis=axis + 1)
    return None if x_differs else moveaxis(op.primitive(x, indices, axis=axis), axis, 0)


def _one_row_each(batch: Batch, starts: Sequence[Node]) -> Node:
    return stack([stretch(start, (batch.size,)) for start in starts], 1)[:, None]


@batches("dynamic_slice")
def _dynamic_slice(batch: Batch, op: Op, x: Node, *starts: Node) -> Node:
    sizes = op.attrs["sizes"]
    if not any(start.ndim for start in starts):
        return dynamic_slice(x, (0, *starts), (batch.size, *sizes))
    return _gathered(batch, x, _one_row_each(batch, starts), tuple(range(len(sizes))), sizes)[:, 0]


def _scattered(
    batch: Batch,
    values: Sequence[Node],
    starts: Node,
    updates: Sequence[Node],
    axes: Dims,
    combiner: Graph,
) -> list[Node]:
    if starts.ndim == 2:
        windows, axes = [x.swapaxes(0, 1) for x in updates], shifted(axes)
    else:
        starts, axes = _rows(batch, starts, numbered=True), (0, *shifted(axes))
        windows = [x.reshape(starts.shape[0], 1, *x.shape[2:]) for x in updates]
    return scatter_p.many(*values, starts, *windows, axes=axes, combiner=combiner)


@batches("scatter")
def _scatter(batch: Batch, op: Op, *operands: Node) -> list[Node]:
    count, nodes = len(op.results), batch.lifted(operands, op.operands)
    return _scattered(batch, nodes[:count], operands[count], nodes[count + 1 :], **op.attrs)


@batches("dynamic_update_slice")
def _update(batch: Batch, op: Op, *operands: Node) -> Node | list[Node]:
    (x, update), starts = batch.lifted(operands[:2], op.operands[:2]), operands[2:]
    if not any(start.ndim for start in starts):
        return dynamic_update_slice(x, update, (0, *starts))
    latest = map(operator.sub, x.shape[1:], update.shape[1:])
    rows = _one_row_each(
        batch, [start.clip(0, most) for start, most in zip(starts, latest, strict=True)]
    )
    combiner = named_region(batch.builder, "set", x.dtype)
    return _scattered(batch, [x], rows, [update[:, None]], tuple(range(len(starts))), combiner)
