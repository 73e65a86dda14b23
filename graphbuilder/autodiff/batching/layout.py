"""Ops whose attributes only need to tell of one more axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphbuilder.autodiff.batching.replay import (
    Batch,
    batches,
    has_batch,
    on_leading_axes,
    per_example,
    shifted,
)
from graphbuilder.core.ir import Op
from graphbuilder.core.node import Node
from graphbuilder.core.sharding import Sharding
from graphbuilder.linalg.composites import FACTORIZATIONS
from graphbuilder.ops.cumulative import CUMULATIVE
from graphbuilder.ops.layout import ones_like
from graphbuilder.ops.logic import where
from graphbuilder.ops.reduction import REDUCTIONS
from graphbuilder.ops.slicing import padded

batches("cholesky", "fft", "solve", "top_k", "triangular_solve", *FACTORIZATIONS)(on_leading_axes)


@batches("argmax", "argmin", "argsort", "concatenate", "sort", "sort_by")
@batches(*(primitive.name for primitive in CUMULATIVE.values()))
def _along_axis(batch: Batch, op: Op, *operands: Node) -> list[Node]:
    return on_leading_axes(batch, op, *operands, axis=op.attrs["axis"] + 1)


@batches("flip", "layer_norm", "log_softmax", "reduce", "rms_norm", "softmax")
@batches(*(primitive.name for primitive in REDUCTIONS.values()))
def _along_axes(batch: Batch, op: Op, *operands: Node) -> list[Node] | None:
    return _with_shared_rest(batch, op, operands, axes=shifted(op.attrs["axes"]))


@batches("reduce_window")
def _window(batch: Batch, op: Op, *operands: Node) -> list[Node] | None:
    changes = {name: (1, *op.attrs[name]) for name in ("sizes", "strides", "dilations")}
    return _with_shared_rest(batch, op, operands, **changes)


def _with_shared_rest(
    batch: Batch, op: Op, operands: Sequence[Node], **changes: Any
) -> list[Node] | None:
    """For an op with a value for each result, and then weights or initial values."""
    count = len(op.results)
    if any(has_batch(operands, op.operands)[count:]):
        return None
    values = batch.lifted(operands[:count], op.operands[:count])
    return op.primitive.many(*values, *operands[count:], **{**op.attrs, **changes})


@batches("reshape")
def _reshape(batch: Batch, op: Op, x: Node) -> Node:
    return op.primitive(x, dims=(batch.size, *op.attrs["dims"]))


@batches("transpose")
def _transpose(batch: Batch, op: Op, x: Node) -> Node:
    return x.transpose(0, *shifted(op.attrs["axes"]))


@batches("broadcast_in_dim")
def _broadcast(batch: Batch, op: Op, x: Node) -> Node:
    dims, axes = op.attrs["dims"], op.attrs["axes"]
    return op.primitive(x, dims=(batch.size, *dims), axes=(0, *shifted(axes)))


@batches("slice")
def _slice(batch: Batch, op: Op, x: Node) -> Node:
    firsts = {"starts": 0, "limits": batch.size, "strides": 1}
    return op.primitive(x, **{name: (first, *op.attrs[name]) for name, first in firsts.items()})


@batches("pad")
def _pad(batch: Batch, op: Op, *operands: Node) -> Node:
    (x,), fill = batch.lifted(operands[:1], op.operands[:1]), operands[1]
    widths = {name: (0, *amounts) for name, amounts in op.attrs.items()}
    if not fill.ndim:
        return op.primitive(x, fill, **widths)
    inside, result = (
        padded(y, 0, widths["low"], widths["high"], widths["interior"])
        for y in (ones_like(x, bool), x)
    )
    return where(inside, result, per_example(fill, result))


@batches("with_sharding")
def _with_sharding(batch: Batch, op: Op, x: Node) -> Node:
    sharding = op.attrs["sharding"]
    return op.primitive(x, sharding=Sharding(sharding.mesh, None, *sharding.spec))


@batches("optimization_barrier")
def _barrier(batch: Batch, op: Op, *operands: Node) -> list[Node]:
    return op.primitive.many(*operands)
