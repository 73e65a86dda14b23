"""Claims for matrix products."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

import graphbuilder as gb
from graphbuilder.extend import Op, scalar_of, source
from graphbuilder_xla.native.calls import call
from graphbuilder_xla.native.layouts import UNIT, in_panels, widened
from graphbuilder_xla.native.library import Kernels
from graphbuilder_xla.native.views import Dims, View, in_rank, seen_as

CODES = (gb.int8, gb.uint8)
#: The dtypes that kernels widen as they read. Each names a format in cpp/weights.h.
_STORED = (gb.float32, gb.bfloat16, gb.float16, *CODES)
#: The formats of `quantized_matmul` that hold their own scales. They have the same names there.
_SELF_SCALED = ("q8_0", "q4_0", "q5_0", "q4_k", "q5_k", "q6_k")
#: Formats with scales are read in groups of this many weights.
_GROUP = 32

#: Deeper sums must be cut up, or they drift; those of codes could overflow.
MAX_DEPTH = 2**15
#: XLA fuses a smaller product with its neighbours, which costs less than a call.
LEAST_WORK = 2**13
#: With fewer outputs, most of each vector would be idle.
LEAST_OUTPUTS = 8
#: Up to this many rows, it does not pay to widen weights into panels.
_MAX_THIN_ROWS = 16
#: XLA's own code is quicker for so few rows, on a float32 matrix whose lines are shorter than this.
_LEAST_THIN_RUN = 32


class Weights(NamedTuple):
    """`[stack, outputs, depth]` in the layout "rows", or `[stack, depth, outputs]`."""

    view: View[gb.Node]
    layout: str
    format: str
    #: `scales`, `zeros` and `block` for a format with scales apart, or a computed `first_row`.
    extras: dict[str, Any] | None = None

    @property
    def arguments(self) -> dict[str, Any]:
        size = self.view.base.dtype.itemsize
        named = {"w": self.view, "layout": self.layout, "format": self.format, "item_bytes": size}
        return named | (self.extras or {})


def stored(w: gb.Node, dims: Dims) -> Weights:
    """Weights of `[stack, depth, outputs]` as they lie, and before any conversion to float32."""
    order = tuple(range(w.ndim))
    if inner := source(w, "transpose"):
        w, order = inner.operands[0], inner.attrs["axes"]
    if (inner := source(w, "astype")) and inner.operands[0].dtype in _STORED:
        w = inner.operands[0] if w.dtype == gb.float32 else w
    view = seen_as(w.transpose(order), dims, along=(1, 2))
    if view.runs_along(2) and (dims[2] > 1 or not view.runs_along(1)):
        return Weights(view, "columns", w.dtype.name)
    return Weights(view.transposed((0, 2, 1)), "rows", w.dtype.name)


def as_windows(x: View[gb.Node]) -> dict[str, Any]:
    """Rows of `[a, b, c, depth]`, as an image whose windows are single places."""
    images, *sizes, _ = x.dims
    return {"x": x, "windows": [images, *(n for size in sizes for n in (size, size, 1, 1, 1, 0))]}


def dot(kernels: Kernels, op: Op, x: gb.Node, y: gb.Node) -> gb.Node | None:
    if x.dtype != gb.float32:
        return None
    (x_summed, y_summed), (x_batch, y_batch) = op.attrs["contracting"], op.attrs["batch"]
    x_free = tuple(i for i in range(x.ndim) if i not in x_batch + x_summed)
    y_free = tuple(i for i in range(y.ndim) if i not in y_batch + y_summed)
    stack, rows, depth = (math.prod(x.shape[i] for i in a) for a in (x_batch, x_free, x_summed))
    outputs = y.size // (stack * depth)
    work = rows * depth * outputs
    large = stack * work >= LEAST_WORK, work >= LEAST_WORK // 4, max(rows, outputs) >= LEAST_OUTPUTS
    if depth > MAX_DEPTH or not kernels.suit(*large, depth >= LEAST_OUTPUTS):
        return None
    if outputs < min(rows, LEAST_OUTPUTS):  # the weights are on the left, as in `w @ vector`
        left, right = y.transpose(y_batch + y_free + y_summed), x_batch + x_summed + x_free
        result = _floats(kernels, left, x.transpose(right), stack, outputs, depth, rows)
        result = None if result is None else result.reshape(stack, outputs, rows).mT
    else:
        left, right = x.transpose(x_batch + x_free + x_summed), y_batch + y_summed + y_free
        result = _floats(kernels, left, y.transpose(right), stack, rows, depth, outputs)
    return None if result is None else result.reshape(op.shape.dims)


def _floats(
    kernels: Kernels, x: gb.Node, w: gb.Node, stack: int, rows: int, depth: int, outputs: int
) -> gb.Node | None:
    """`[stack * rows, outputs]`, of `[stack, rows, depth]` and `[stack, depth, outputs]`."""
    # A panel of very few outputs would be mostly padding.
    packs = stack == 1 and kernels.suit(4 * outputs >= kernels.panel_width)
    if packs and (panels := in_panels(w, (1, depth), 1, kernels.panel_width)) is not None:
        return _product(kernels, "product", x, (1, rows, depth, outputs), w=panels, layout="panels")
    weights = stored(w, (stack, depth, outputs))
    run = depth if weights.layout == "rows" else min(depth, outputs)
    has_work = run >= _LEAST_THIN_RUN or rows > _MAX_THIN_ROWS
    if stack == 1 and weights.format == "float32" and not kernels.suit(has_work):
        return None
    return _on_stored(kernels, x, weights, (stack, rows, depth, outputs))


def _on_stored(kernels: Kernels, x: gb.Node, weights: Weights, sizes: Dims) -> gb.Node:
    """Where rows may be padding, a "product" turns thin if no more than `few` of them are real."""
    _, rows, depth, _ = sizes
    # Along short rows of weights, adding up the lanes of each sum would take most of the time.
    is_short = weights.layout == "rows" and depth < 2 * _GROUP
    few = _MAX_THIN_ROWS // (2 if is_short else 1)
    if rows > few:
        return _product(kernels, "product", x, sizes, few=few, **weights.arguments)
    return _product(kernels, "thin_product", x, sizes, **weights.arguments)


def _product(kernels: Kernels, kernel: str, x: gb.Node, sizes: Dims, **weights: Any) -> gb.Node:
    stack, rows, depth, outputs = sizes
    view, floats = seen_as(x, (stack, 1, 1, rows, depth)), x.dtype == gb.float32
    each = View(view.base, view.dims[1:], view.strides[1:], view.offset)
    return call(
        kernels,
        kernel,
        gb.Shape(gb.float32 if floats else gb.int32, (stack * rows, outputs)),
        work=math.prod(sizes),
        columns=outputs,
        sizes=(stack, 4 * view.strides[0], 0, depth if floats else depth // UNIT, outputs),
        **as_windows(each),
        **weights,
    )


def quantized(kernels: Kernels, op: Op, x: gb.Node, w: gb.Node, *rest: gb.Node) -> gb.Node | None:
    """Float products with a scale for each output, or none, come here bare after expanding."""
    named, format = dict(zip(op.attrs["given"], rest, strict=True)), op.attrs["format"]
    (rows, depth), outputs = in_rank(x.shape.dims, 2), op.shape[-1]
    large = rows * depth * outputs >= LEAST_WORK, min(depth, outputs) >= LEAST_OUTPUTS
    if w.ndim != 2 or depth > MAX_DEPTH or not kernels.suit(*large):
        return None
    columns, sizes = w.T if format == "rows" else w, (1, rows, depth, outputs)
    if x.dtype in CODES:
        result = _codes(kernels, x, columns, sizes, **named)
    elif x.dtype == gb.float64 or w.dtype not in _STORED or "x_zero_point" in named:
        return None
    elif x.dtype == gb.float32 and not named and (weights := _chosen_rows(w, format)):
        result = _on_stored(kernels, x, weights, sizes)
    elif format in ("rows", "columns") and not named:
        if x.dtype != gb.float32:
            return None
        result = _on_stored(kernels, x, stored(columns, (1, depth, outputs)), sizes)
    elif weights := _in_blocks(w, format, depth, **named):
        result = _on_stored(kernels, x.astype(gb.float32), weights, sizes)
    else:
        return None
    return None if result is None else result.reshape(op.shape.dims).astype(op.shape.dtype)


def _chosen_rows(w: gb.Node, format: str) -> Weights | None:
    """Whole rows from a computed start, such as one expert's, are read where they lie."""
    window = source(w, "dynamic_slice")
    if not window or format not in ("rows", *_SELF_SCALED):
        return None
    whole, start, _ = window.operands
    if whole.shape[1] != w.shape[1] or start.dtype not in (gb.int32, gb.int64):
        return None
    view = replace(seen_as(whole, (1, *whole.shape)), dims=(1, *w.shape))
    first = gb.clip(start.astype(gb.int64), 0, len(whole) - len(w))
    name = w.dtype.name if format == "rows" else format
    return Weights(view, "rows", name, {"first_row": seen_as(first, (1,))})


def _in_blocks(
    w: gb.Node,
    format: str,
    depth: int,
    scale: gb.Node | None = None,
    zero_point: gb.Node | None = None,
) -> Weights | None:
    if format in _SELF_SCALED:
        return Weights(seen_as(w, (1, *w.shape)), "rows", format)
    counts = {each.shape[-1] for each in (scale, zero_point) if each is not None and each.ndim == 2}
    blocks = max(counts, default=1)
    block = depth // blocks if blocks > 1 else MAX_DEPTH
    if format == "columns" or w.dtype not in CODES or counts - {1, blocks}:
        return None
    if depth % _GROUP or block % 16 or block & (block - 1):
        return None
    if format == "rows" and blocks == 1 and zero_point is None:
        return None

    def table(x: gb.Node) -> View[gb.Node]:
        dims = len(w), blocks
        return seen_as(gb.broadcast_to(x[:, None] if x.ndim == 1 else x, dims), dims, along=())

    scales = table(w.builder.constant(1, gb.float32) if scale is None else widened(scale))
    zeros = table(w.builder.constant(0, w.dtype) if zero_point is None else zero_point)
    name = f"scaled_{w.dtype}" if format == "rows" else format
    tables = {"scales": scales, "zeros": zeros, "block": block}
    return Weights(seen_as(w, (1, *w.shape)), "rows", name, tables)


def _codes(
    kernels: Kernels,
    x: gb.Node,
    w: gb.Node,
    sizes: Dims,
    zero_point: gb.Node | None = None,
    x_zero_point: gb.Node | None = None,
) -> gb.Node | None:
    _, rows, depth, outputs = sizes
    if x_zero_point is not None and x_zero_point.size > 1:
        return None
    if (panels := in_panels(w, (1, depth), 1, kernels.panel_width)) is None:
        return None
    x = in_whole_units(x, x_zero_point)
    zeros = {"x_zero": x_zero_point, "w_zeros": signed_zeros(w, zero_point, outputs)}
    sizes = 1, rows, x.shape[-1], outputs
    return _product(kernels, "integer_product", x, sizes, w=panels, layout="panels", **zeros)


def in_whole_units(x: gb.Node, zero: gb.Node | None) -> gb.Node:
    """Codes whose last axis is filled up with their zero point."""
    widths = [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % UNIT)]
    return gb.pad(x, widths, 0 if zero is None else zero.reshape(()))


def signed_zeros(w: gb.Node, zero: gb.Node | None, outputs: int) -> gb.Node | None:
    """The zero point of each output's weights once those are int8, unless all are 0."""
    shift = 128 if w.dtype == gb.uint8 else 0
    known = 0 if zero is None else scalar_of(zero)
    if known is not None:
        value = int(known) - shift
        return w.builder.constant([value] * outputs, gb.int32) if value else None
    assert zero is not None
    return gb.broadcast_to(zero.ravel().astype(gb.int32) - shift, (outputs,))
