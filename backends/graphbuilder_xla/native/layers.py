"""Claims for what lies between a network's products: attention, norms, softmax and small moves."""

from __future__ import annotations

import math
from typing import Any

import graphbuilder as gb
from graphbuilder.extend import Op, is_fixed, same_value, source
from graphbuilder_xla.native.calls import call
from graphbuilder_xla.native.layouts import widened
from graphbuilder_xla.native.library import TARGET, Kernels
from graphbuilder_xla.native.views import REARRANGING, View, in_rank, seen_as

#: XLA fuses an op on fewer elements with its neighbours, which costs less than a call.
LEAST_SIZE = 2**8
#: With shorter rows, most of each vector would be idle.
LEAST_WIDTH = 16
#: The largest head that cpp/attention.h takes.
_MAX_HEAD = 256
#: About how many multiplications would take as long as one element of a pass over memory.
PASS = 16


def attention(
    kernels: Kernels, op: Op, q: gb.Node, k: gb.Node, v: gb.Node, *optional: gb.Node
) -> gb.Node | None:
    """Also for `attend`."""
    named = dict(zip(op.attrs.get("given", ("mask",)), optional, strict=False))
    batch, heads, queries, size = in_rank(q.shape.dims, 4)
    _, key_heads, keys, value_size = in_rank(v.shape.dims, 4)
    work = batch * heads * queries * keys * (size + value_size)
    if q.dtype != gb.float32 or max(size, value_size) > _MAX_HEAD:
        return None
    if not kernels.suit(q.size >= LEAST_SIZE, 2 * size >= LEAST_WIDTH):
        return None
    arguments: dict[str, Any] = {
        name: _with_unit_stride(seen_as(x, in_rank(x.shape.dims, 4), along=(2, 3)))
        for name, x in {"k": k, "v": v}.items()
    }
    if "mask" in named:
        scores = gb.broadcast_to(named["mask"], (*q.shape[:-1], keys))
        arguments["mask"] = seen_as(scores, (batch, heads, queries, keys))
    if "real" in named:  # its first size is that of the first axis, which the batch need not be
        batch_step = batch // len(q) if q.ndim > 3 else 0
        arguments |= {"real": named["real"], "batch_step": batch_step}
    # Heads come after the queries, as the product that usually follows wants them.
    result = call(
        kernels,
        "attention",
        gb.Shape(gb.float32, (batch, queries, heads, value_size)),
        work=work,
        columns=value_size,
        sizes=(batch, heads, key_heads, queries, keys, size, value_size),
        scale=float(op.attrs["scale"]),
        blind_rows_are_nan=int(op.attrs.get("nan", False)),
        q=seen_as(q, (batch, heads, queries, size)),
        **arguments,
    )
    if q.ndim == 2:
        return result.reshape(op.shape.dims)
    return result.reshape(*q.shape[:-3], queries, heads, value_size).swapaxes(-2, -3)


def _with_unit_stride(x: View[gb.Node]) -> View[gb.Node]:
    """The kernel looks for a stride of 1, which an axis of one element may be said to have."""
    strides = [1 if size == 1 else step for size, step in zip(x.dims, x.strides, strict=True)]
    return View(x.base, x.dims, tuple(strides), x.offset)


def along_rows(kernels: Kernels, op: Op, x: gb.Node, *affine: gb.Node) -> gb.Node | None:
    """Norms and softmax. The weight and the bias become steps of the epilogue."""
    axes = op.attrs["axes"]
    if x.dtype != gb.float32 or not axes or sorted(axes) != list(range(x.ndim))[-len(axes) :]:
        return None
    width = math.prod(x.shape[-len(axes) :])
    if not kernels.suit(x.size >= LEAST_SIZE, width >= LEAST_WIDTH):
        return None
    sizes, eps = (x.size // width, width), float(op.attrs.get("eps", 0))
    arguments: dict[str, Any] = {"x": seen_as(x, sizes), "sizes": sizes, "eps": eps}
    y = call(kernels, op.name, x.shape, work=PASS * x.size, columns=width, **arguments)
    if affine:
        y = y * affine[0]
    return y + affine[1] if len(affine) > 1 else y


def mapped(kernels: Kernels, op: Op, x: gb.Node, *others: gb.Node) -> gb.Node | None:
    """An elementwise composite. `fuse` turns it into steps, of this call or of the one before."""
    if x.dtype != gb.float32 or not kernels.suit(x.size >= LEAST_SIZE):
        return None
    width = x.shape[-1] if x.ndim and x.shape[-1] >= LEAST_WIDTH else x.size
    operands: dict[str, Any] = {f"operand{i}": y for i, y in enumerate((x, *others))}
    operands |= {"function": op.name, "sizes": (x.size // width, width)}
    return call(kernels, "map", op.shape, work=PASS * x.size, columns=width, **operands)


def extreme(kernels: Kernels, op: Op, x: gb.Node) -> gb.Node | None:
    """The least and the greatest of a whole value share one call, as equal ops are merged."""
    if x.dtype != gb.float32 or op.shape.size > 1 or not kernels.suit(x.size >= 16 * LEAST_SIZE):
        return None
    shape, view = gb.Shape(gb.float32, (2,)), seen_as(x, (x.size,))
    both = call(kernels, "extremes", shape, work=PASS * x.size, x=view, size=x.size)
    return both[int(op.name == "reduce_max")].reshape(op.shape.dims)


def rotation(kernels: Kernels, op: Op, *halves: gb.Node) -> gb.Node | None:
    """`first * cos - second * sin` beside `second * cos + first * sin`."""
    if len(halves) != 2 or op.shape.dtype != gb.float32 or op.attrs["axis"] != op.shape.rank - 1:
        return None
    sides = source(halves[0], "subtract"), source(halves[1], "add")
    terms = [source(x, "multiply") for side in sides if side for x in side.operands]
    factors = [x for term in terms if term for x in term.operands]
    if len(factors) != 8 or not kernels.suit(2 * halves[0].shape[-1] >= LEAST_WIDTH):
        return None
    first, cos, second, sin, *again = factors
    if not all(map(same_value, (second, cos, first, sin), again)):
        return None
    dims = in_rank(first.shape.dims, 4)
    named = {"first": first, "second": second, "cos": cos, "sin": sin}
    views: dict[str, Any] = {name: seen_as(x, dims) for name, x in named.items()}
    return call(kernels, "rotate", op.shape, work=PASS * op.shape.size, sizes=dims, **views)


def update(kernels: Kernels, op: Op, x: gb.Node, new: gb.Node, *starts: gb.Node) -> gb.Node | None:
    """Writing what a kernel made into a cache."""
    if x.dtype != gb.float32 or not 0 < x.ndim <= 4:
        return None
    view = seen_as(new, in_rank(new.shape.dims, 4), along=())
    made = source(_base(view.base), "custom_call")
    if not made or made.attrs["target"] != TARGET or same_value(_base(x), _base(view.base)):
        return None
    named: dict[str, Any] = {
        f"start{i}": seen_as(s, (1,)) for i, s in enumerate(starts, 4 - x.ndim)
    }
    named |= {"update": view, "sizes": view.dims, "whole": in_rank(x.shape.dims, 4)}
    return call(kernels, "update", x.shape, work=PASS * new.size, updates=x, **named)


def _base(x: gb.Node) -> gb.Node:
    while inner := source(x, *REARRANGING, "real_rows"):
        x = inner.operands[0]
    return x


def widening(kernels: Kernels, op: Op, x: gb.Node) -> gb.Node | None:
    """A fixed vector in half precision, such as a norm's weight, is converted once for all."""
    wanted = x.ndim == 1 and x.dtype in (gb.float16, gb.bfloat16) and op.shape.dtype == gb.float32
    return widened(x) if wanted and is_fixed(x) else None
