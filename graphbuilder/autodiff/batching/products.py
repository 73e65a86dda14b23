"""Products, convolution and attention. An operand that all examples share is not repeated."""

from __future__ import annotations

from graphbuilder.autodiff.batching.replay import Batch, batches, has_batch, per_example, shifted
from graphbuilder.core.ir import Op
from graphbuilder.core.node import Node
from graphbuilder.ops.convolution import patches
from graphbuilder.ops.dot import dot_general
from graphbuilder.ops.layout import moveaxis
from graphbuilder.ops.slicing import pad


@batches("dot_general")
def _dot(batch: Batch, op: Op, x: Node, y: Node) -> Node:
    differ = has_batch([x, y], op.operands)
    contracting, stacked = (
        tuple(
            shifted(axes) if flag else axes
            for axes, flag in zip(op.attrs[name], differ, strict=True)
        )
        for name in ("contracting", "batch")
    )
    if all(differ):
        stacked, place = tuple((0, *axes) for axes in stacked), 0
    else:
        place = len(stacked[0]) if differ[0] else x.ndim - len(contracting[0])
    result = dot_general(x, y, (contracting, stacked), precision=op.attrs["precision"])
    return moveaxis(result, place, 0)


@batches("convolution")
def _convolution(batch: Batch, op: Op, x: Node, w: Node) -> Node:
    attrs, (x_differs, w_differs) = op.attrs, has_batch([x, w], op.operands)
    dims, groups, size = op.shape.dims, attrs["groups"], batch.size
    if not w_differs:
        images = x.reshape(size * x.shape[1], *x.shape[2:])
        return op.primitive(images, w, **attrs).reshape(size, *dims)
    w = w.reshape(*w.shape[:-1], groups, each := dims[-1] // groups)
    if not x_differs:
        kernels = moveaxis(w, 0, -2).reshape(*w.shape[1:-2], size * dims[-1])
        result = op.primitive(x, kernels, **attrs).reshape(*dims[:-1], groups, size, each)
        return moveaxis(result, -2, 0).reshape(size, *dims)
    # Groups would say this too, but their number cannot be 0 or a Dim.
    gaps = [factor - 1 for factor in attrs["lhs_dilation"]]
    images = pad(x, [(0, 0), (0, 0), *attrs["padding"], (0, 0)], interior=[0, 0, *gaps, 0])
    window = w.shape[1:-3]
    parts = patches(images, dims[1:-1], window, attrs["strides"], attrs["rhs_dilation"])
    parts = parts.reshape(*parts.shape[:-1], groups, w.shape[-3])
    summed = (*range(3, 2 + 2 * len(window), 2), -1), (*range(1, 1 + len(window)), -3)
    result = dot_general(parts, w, (summed, ((0, -2), (0, -2))), precision=attrs["precision"])
    return moveaxis(result, 1, -2).reshape(size, *dims)


@batches("attention")
def _attention(batch: Batch, op: Op, *operands: Node) -> Node:
    q, k, v = batch.lifted(operands[:3], op.operands[:3])
    pairs = zip(operands[3:], has_batch(operands, op.operands)[3:], strict=True)
    masks = [per_example(mask, q) if differs else mask for mask, differs in pairs]
    return op.primitive(q, k, v, *masks, **op.attrs)


@batches("quantized_matmul")
def _quantized_matmul(batch: Batch, op: Op, x: Node, *others: Node) -> Node | None:
    is_shared = not any(has_batch(others, op.operands[1:])) and all(y.ndim <= 2 for y in others)
    if is_shared and "x_zero_point" not in op.attrs["given"]:
        return op.primitive(x, *others, **op.attrs)
    return None
