"""Sampled functions: differences, integrals, interpolation and convolution."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import cast

from graphbuilder.core import dtypes
from graphbuilder.core.arguments import require_items
from graphbuilder.core.dim import Dim, interval, larger, smaller
from graphbuilder.core.errors import ArgumentError
from graphbuilder.core.free import FREE
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.operand import Int, Real
from graphbuilder.core.shape import as_axis, as_int, broadcast_dims, replaced
from graphbuilder.ops import convert
from graphbuilder.ops.arranging import PART_BYTES
from graphbuilder.ops.convert import conj, imag, real
from graphbuilder.ops.convolution import convolution
from graphbuilder.ops.define import as_float, as_nodes, builder_of, check_choice, check_min_rank, op
from graphbuilder.ops.gather import take
from graphbuilder.ops.layout import concatenate, flip, matched, moveaxis, stretch, zeros_like
from graphbuilder.ops.logic import isfinite, isinf, isnan, where
from graphbuilder.ops.loops import scan
from graphbuilder.ops.routines.creation import as_inexact, asarray
from graphbuilder.ops.routines.joining import atleast_1d
from graphbuilder.ops.routines.searching import check_vector, clamped_take, searchsorted
from graphbuilder.ops.slicing import dynamic_slice, pad
from graphbuilder.ops.sorting import argsort

#: A polynomial with more coefficients is a loop.
_UNROLLED = 64


@op
def diff(
    x: Node,
    n: Int = 1,
    axis: Int = -1,
    prepend: Operand | None = None,
    append: Operand | None = None,
) -> Node:
    """Each element less the one before, `n` times over. For bools, whether they differ."""
    axis = as_axis(axis, x.ndim)
    if (order := as_int(n, "n")) < 0:
        raise ArgumentError(f"n must be 0 or more, not {n}")
    if not order:
        return x
    pieces = as_nodes(*[piece for piece in (prepend, x, append) if piece is not None])
    edge = replaced(x.shape, axis, 1)
    x = concatenate([piece if piece.ndim else stretch(piece, edge) for piece in pieces], axis)
    steps = min(order, interval(x.shape[axis])[1])
    require_items(int(steps), "the list of differences", PART_BYTES)
    leading = (slice(None),) * axis
    for _ in range(int(steps)):
        later, earlier = x[*leading, 1:], x[*leading, :-1]
        x = later != earlier if x.dtype == dtypes.bool_ else later - earlier
    return x


@op
def trapezoid(y: Operand, x: Operand | None = None, dx: Operand = 1.0, axis: Int = -1) -> Node:
    """The integral of samples at `x`, or `dx` apart, by the trapezoidal rule."""
    y, steps = as_inexact(y, dx if x is None else x)
    y = moveaxis(y, axis, -1)
    if x is not None:
        steps = diff(steps if steps.ndim == 1 else moveaxis(steps, axis, -1))
    return (steps * (y[..., 1:] + y[..., :-1])).sum(-1) / 2


@op
def polyval(p: Operand, x: Operand) -> Node:
    """The polynomial with these coefficients, the highest first, by Horner's rule."""
    p, at = as_nodes(p, x)
    check_min_rank(p.shape, 1)
    start = zeros_like(at, shape=broadcast_dims(p.shape[1:], at.shape.dims))
    if type(p.shape[0]) is Dim or p.shape[0] > _UNROLLED:
        return cast(Node, scan(lambda total, c: (total * at + c, None), start, p)[0])
    return functools.reduce(lambda total, c: total * at + c, p, start)


@op
def interp(
    x: Operand,
    xp: Operand,
    fp: Operand,
    left: Operand | None = None,
    right: Operand | None = None,
    period: Real | None = None,
) -> Node:
    """The straight lines through the points `(xp, fp)` at `x`. `xp` rises. With none, it is NaN."""
    values = asarray(fp)
    if values.dtype in dtypes.COMPLEX:

        def of(part: Callable[[Node], Node]) -> Node:
            low, high = (None if end is None else part(asarray(end)) for end in (left, right))
            return interp(x, xp, part(values), low, high, period)

        return convert.complex(of(real), of(imag))
    builder_of([x, xp, fp])
    x, xp, fp = as_inexact(x, xp, values)
    check_vector(xp, "xp")
    check_vector(fp, "fp")
    dtype = x.dtype
    x, xp, fp = (a.astype(dtypes.accumulator(dtype)) for a in (x, xp, matched(fp, xp.shape.dims)))
    if period is not None:
        if not (length := abs(as_float(period, "the period"))):
            raise ArgumentError("the period cannot be 0")
        order = argsort(xp % length)
        x, xp, fp, left, right = x % length, take(xp % length, order), take(fp, order), None, None
        xp = concatenate([xp[-1:] - length, xp, xp[:1] + length])
        fp = concatenate([fp[-1:], fp, fp[:1]])
    after = searchsorted(xp, x, "right")
    (x0, x1), (y0, y1) = ([clamped_take(a, i) for i in (after - 1, after)] for a in (xp, fp))
    is_flat = (x0 == x1) | (y0 == y1) & isinf(y0)
    slope = where(is_flat, 0, y1 - y0) / where(is_flat, 1, x1 - x0)
    y = where(is_flat | ((x == x0) & ~isfinite(slope)), y0, y0 + slope * where(is_flat, 0, x - x0))
    y = y.astype(dtype)
    y = y if left is None else where(after == 0, left, y)
    y = y if right is None else where((after == xp.size) & (x > x0), right, y)
    return where(isnan(x) | (FREE.constant(xp.size) == 0), math.nan, y)


def _slid(a: Node, v: Node, mode: str, *, leans_right: bool) -> Node:
    """The sums of `v` times each window of `a`."""
    check_choice("mode", mode, ("full", "same", "valid"))
    a, v = atleast_1d(a, v)
    check_vector(a, "a")
    check_vector(v, "v")
    n, m = a.size, v.size
    short, long = smaller(n, m), larger(n, m)
    lean = smaller(long - n, 1) if leans_right else 0
    skipped, count = {
        "full": (0, larger(n + m - 1, 0)),
        "same": ((short - 1 + lean) // 2, long),
        "valid": (short - 1, long - short + 1),
    }[mode]
    v = pad(v, (0, 1 - smaller(m, 1)))  # nothing has the sums of one zero
    a = where(FREE.constant(m) > 0, a, 0)
    reach = v.size - 1
    if Dim in (type(n), type(m)):  # all sums have a simpler size than some
        sums = convolution(pad(a, (reach, reach + 1))[None, None], v[None, None])[0, 0]
        return dynamic_slice(pad(sums, (0, 1)), skipped, count)
    windows = pad(a, (max(reach - skipped, 0), count + reach))[: count + reach]
    return convolution(windows[None, None], v[None, None])[0, 0]


@op
def convolve(a: Operand, v: Operand, mode: str = "full") -> Node:
    """The convolution of two vectors: "full", as long as the longer ("same"), or "valid"."""
    a, v = as_nodes(a, v)
    return _slid(a, flip(v), mode, leans_right=False)


@op
def correlate(a: Operand, v: Operand, mode: str = "valid") -> Node:
    """`convolve` with `v` reversed and conjugated."""
    a, v = as_nodes(a, v)
    return _slid(a, conj(v), mode, leans_right=True)
