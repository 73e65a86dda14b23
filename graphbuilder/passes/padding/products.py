"""Padding for sums of products, and for the ops on matrices and spectra."""

from __future__ import annotations

from collections.abc import Iterator

from graphbuilder.core.dim import same
from graphbuilder.core.ir import Op
from graphbuilder.core.node import Node
from graphbuilder.core.shape import Dims, replaced
from graphbuilder.linalg.composites import FACTORIZATIONS
from graphbuilder.nn.quantized import depth_of
from graphbuilder.ops.slicing import dilated, pad
from graphbuilder.passes.composites import attend_p
from graphbuilder.passes.padding.layout import shifted, unchanged
from graphbuilder.passes.padding.replay import Padder
from graphbuilder.passes.padding.table import EXACT, pads
from graphbuilder.passes.padding.values import Padded


def _paired(padder: Padder, x: Padded, y: Padded, left: Dims, right: Dims) -> tuple[Padded, Padded]:
    """The two values, with the same room on each pair of axes whose true sizes are equal."""
    x_dims, y_dims = list(x.node.shape), list(y.node.shape)
    for i, j in zip(left, right, strict=True):
        x_dims[i] = y_dims[j] = min(x_dims[i], y_dims[j])
    return padder.fitted(x, x_dims), padder.fitted(y, y_dims)


@pads("dot_general")
def _dot(padder: Padder, op: Op, x: Padded, y: Padded) -> Node:
    (left, right), batch = op.attrs["contracting"], op.attrs["batch"]
    x, y = _paired(padder, x, y, left + batch[0], right + batch[1])
    return op.primitive(padder.masked(x, left, 0), padder.masked(y, right, 0), **op.attrs)


@pads("quantized_matmul")
def _quantized_matmul(padder: Padder, op: Op, x: Padded, *others: Padded) -> list[Node]:
    w, *optional = (value.shape for value in op.operands[1:])
    given = dict(zip(op.attrs["given"], optional, strict=True))
    per_row = "x_zero_point" in given and not same(given["x_zero_point"].size, 1)
    if all(x.is_static for x in (w, *optional)) and w.rank == 2 and not per_row:
        rows = padder.fitted(x, (*x.node.shape[:-1], depth_of(w, op.attrs["format"])))
        return op.primitive.many(*[value.node for value in (rows, *others)], **op.attrs)
    return padder.expanded(op, x, *others)


@pads("attention", "attend")
def _attention(
    padder: Padder, op: Op, q: Padded, k: Padded, v: Padded, *masks: Padded
) -> Node | list[Node]:
    keys = q.node.ndim - 2
    shared = same(q.dims[:-2], k.dims[:-2]) or (
        same(q.dims[:-3], k.dims[:-3]) and not (q.loose([keys - 1]) or k.loose([keys - 1]))
    )
    if not shared or type(q.dims[-1]) is not int:
        return padder.expanded(op, q, k, v, *masks)
    k = padder.fitted(k, (*k.node.shape[:-1], q.dims[-1]))
    v = padder.fitted(v, (*k.node.shape[:-1], v.node.shape[-1]))
    scores = (*q.node.shape[:-1], k.node.shape[keys])
    optional = {"mask": padder.broadcastable(masks[0], scores)} if masks else {}
    optional["real"] = padder.true_sizes((q.dims[0], q.dims[-2], k.dims[-2]))
    attrs = {"nan": False, **op.attrs, "given": tuple(optional)}
    return attend_p(q.node, k.node, v.node, *optional.values(), **attrs)


def _kernel_sizes(op: Op) -> Iterator[int]:
    x, w = (value.shape for value in op.operands[:2])
    yield from w[:-2]
    if op.attrs["groups"] > 1 or op.name == "coded_convolution":
        yield from (x[-1], *w[-2:])


EXACT["convolution"] = EXACT["coded_convolution"] = (
    "a kernel's window and its groups have fixed sizes",
    _kernel_sizes,
)


@pads("convolution", "coded_convolution")
def _convolution(padder: Padder, op: Op, x: Padded, w: Padded, *zero_points: Padded) -> Node:
    attrs, channels, counts = dict(op.attrs), x.node.ndim - 1, padder.room(op)
    zero = zero_points[-1].node if "x_zero_point" in attrs.get("given", ()) else 0
    if attrs["groups"] == 1:
        x, w = _paired(padder, x, w, (channels,), (channels - 1,))
    # Padding becomes the zeros after the last element, if a real window reaches those.
    reached = [i for i, (_, high) in enumerate(attrs["padding"], 1) if padder.most(high)]
    image = padder.masked(x, [*reached, channels], zero)
    kernel = padder.masked(w, [channels - 1], 0)
    padding, spreads = [], list(attrs["lhs_dilation"])
    for i, (low, high) in enumerate(attrs["padding"]):
        axis, low, zeros = i + 1, padder.settled(low), (0,) * image.ndim
        span = (counts[axis] - 1) * attrs["strides"][i]
        span += dilated(kernel.shape[i], attrs["rhs_dilation"][i])
        if type(low) is not int:
            most = padder.most(low)
            widths = [(most, span) if j == axis else (0, 0) for j in range(image.ndim)]
            image = pad(image, widths, zero, interior=replaced(zeros, axis, spreads[i] - 1))
            dims = replaced(image.shape, axis, span)
            image = shifted(padder, image, replaced(zeros, axis, most - low), dims)
            low, spreads[i] = 0, 1
        static = type(high) is int and type(op.shape[axis]) is int and type(x.dims[axis]) is int
        if not (static and same(low, attrs["padding"][i][0])):
            high = span - low - dilated(image.shape[axis], spreads[i])
        padding.append((low, high))
    attrs |= {"padding": tuple(padding), "lhs_dilation": tuple(spreads)}
    return op.primitive(image, kernel, *[each.node for each in zero_points], **attrs)


EXACT["fft"] = (
    "every element depends on the length",
    lambda op: (op.operands[0].shape[-1], op.attrs["n"]),
)
pads("fft", "cholesky", *FACTORIZATIONS)(unchanged)
for _name in ("cholesky", "triangular_solve", "solve", *FACTORIZATIONS):
    EXACT[_name] = (
        "a solver may spread a NaN over its whole matrix",
        lambda op: (*op.operands[0].shape[-2:], op.operands[-1].shape[-2]),
    )


@pads("triangular_solve", "solve")
def _solve(padder: Padder, op: Op, a: Padded, b: Padded) -> Node:
    return op.primitive(padder.resized(a.node, b.node.shape[:-2] + a.node.shape[-2:]), b.node)
