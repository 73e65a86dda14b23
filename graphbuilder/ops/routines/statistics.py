"""Weighted means, covariances and histograms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphbuilder.core import dtypes
from graphbuilder.core.arguments import as_flag, as_list
from graphbuilder.core.dim import Dim, interval, larger, same
from graphbuilder.core.dtypes import DTypeLike
from graphbuilder.core.errors import ArgumentError, ShapeError
from graphbuilder.core.free import FREE
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.operand import Int, Real
from graphbuilder.core.shape import Ints, as_axes, as_dims, as_size, check_lengths
from graphbuilder.ops.arithmetic import maximum
from graphbuilder.ops.convert import conj
from graphbuilder.ops.define import as_float, as_nodes, check_same_dims, op
from graphbuilder.ops.layout import broadcast_in_dim, matched, ones_like, zeros_like
from graphbuilder.ops.logic import where
from graphbuilder.ops.reduction import counted
from graphbuilder.ops.routines.creation import as_inexact, asarray, linspace
from graphbuilder.ops.routines.joining import vstack
from graphbuilder.ops.routines.products import diagonal
from graphbuilder.ops.routines.searching import check_vector, clamped_take, searchsorted
from graphbuilder.ops.slicing import as_index
from graphbuilder.ops.transcendental import sqrt


@op
def ptp(x: Node, axis: Ints | None = None, *, keepdims: bool = False) -> Node:
    """The largest element less the smallest."""
    return x.max(axis, keepdims=keepdims) - x.min(axis, keepdims=keepdims)


def _wide(x: Node) -> Node:
    return x.astype(dtypes.accumulator(x.dtype))


@op
def average(
    x: Node,
    axis: Ints | None = None,
    weights: Operand | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    """The mean under weights for each element or along the axes, and if `returned` their sum."""
    x, weights = as_inexact(x, ones_like(x) if weights is None else weights)
    axes = as_axes(axis, x.ndim)
    spanned = range(x.ndim) if weights.ndim == x.ndim else axes
    shares = broadcast_in_dim(_wide(weights), x.shape, spanned)
    total = shares.sum(axes, keepdims=keepdims)
    mean = ((_wide(x) * shares).sum(axes, keepdims=keepdims) / total).astype(x.dtype)
    return (mean, total.astype(x.dtype)) if as_flag(returned, "returned") else mean


def _variables(m: Operand, y: Operand | None, rowvar: bool, dtype: DTypeLike | None) -> Node:
    """A row for each variable."""
    given = [m] if y is None else [m, y]
    nodes = as_inexact(*given if dtype is None else [asarray(x, dtype) for x in given])
    if max(x.ndim for x in nodes) > 2:
        raise ShapeError(f"takes vectors or matrices, not {[x.shape.dims for x in nodes]}")
    return vstack(nodes if as_flag(rowvar, "rowvar") else [x.T for x in nodes])


def _covariances(rows: Node, ddof: Real, fweights: Any, aweights: Any) -> Node:
    def weights(given: Any) -> Node:
        line = ones_like(rows.real, shape=rows.shape[1:])
        return line if given is None else matched(asarray(given, line.dtype), line.shape.dims)

    importance = weights(aweights)
    shares = weights(fweights) * importance
    total = shares.sum()
    freedom = total - as_float(ddof, "ddof") * (shares * importance).sum() / total
    shares, total, freedom = (x.astype(rows.dtype) for x in (shares, total, maximum(freedom, 0)))
    deviations = rows - (rows * shares).sum(1, keepdims=True) / total
    return deviations @ conj(deviations * shares).T / freedom


def _squeezed(matrix: Node) -> Node:
    return matrix.reshape(()) if same(matrix.size, 1) else matrix


@op
def cov(
    m: Operand,
    y: Operand | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Real | None = None,
    fweights: Operand | None = None,
    aweights: Operand | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Node:
    """The covariances of the rows of `m` and `y`, or of their columns. That of one is a scalar."""
    rows = _variables(m, y, rowvar, dtype)
    ddof = int(not as_flag(bias, "bias")) if ddof is None else ddof
    return _squeezed(_covariances(_wide(rows), ddof, fweights, aweights).astype(rows.dtype))


@op
def corrcoef(
    x: Operand, y: Operand | None = None, rowvar: bool = True, *, dtype: DTypeLike | None = None
) -> Node:
    """Pearson's coefficients, laid out as in `cov`."""
    rows = _variables(x, y, rowvar, dtype)
    matrix = _covariances(_wide(rows), 1, None, None)
    spreads = sqrt(diagonal(matrix).real).astype(matrix.dtype)
    matrix = matrix / spreads[:, None] / spreads
    return _squeezed(
        (matrix if rows.dtype in dtypes.COMPLEX else matrix.clip(-1, 1)).astype(rows.dtype)
    )


def _totals(bins: Node, weights: Node | None, count: int) -> Node:
    """For each bin from 0, the sum of its weights. Other bins are dropped."""
    amounts = ones_like(bins) if weights is None else counted(weights, None)
    check_same_dims(bins.shape, amounts.shape)
    return zeros_like(amounts, shape=[count]).at[where(bins < 0, count, bins)].add(amounts)


@op
def bincount(
    x: Operand, weights: Operand | None = None, minlength: Int = 0, *, length: Int | None = None
) -> Node:
    """How often each integer below `length`, or else `minlength`, occurs. Others are dropped."""
    (count,) = as_dims([minlength if length is None else length])
    if length is None and same(count, 0):
        raise ArgumentError("the result's length would depend on the data; give it as length=")
    x = asarray(x)
    check_vector(x, "x")
    bins = as_index(x, counted(x, None))
    return _totals(bins, None if weights is None else as_inexact(asarray(weights))[0], count)


def _even_edges(x: Node, count: int, span: Sequence[Operand] | None) -> Node:
    if interval(count)[1] < 1:
        raise ArgumentError(f"needs at least one bin, not {count}")
    if span is None:
        has_any = ones_like(x, dtypes.bool_).any()
        span = where(has_any, x.min(), 0), where(has_any, x.max(), 1)
    ends = as_list(span, "the range")
    check_lengths(2, range=ends)
    low, high = as_inexact(*map(asarray, ends))  # as in numpy, Python's numbers keep 64 bits
    margin = where(low == high, 0.5, zeros_like(low))
    edges: Node = linspace(low - margin, high + margin, count + 1, dtype=x.dtype)
    return edges


@op
def histogram(
    x: Node,
    bins: Operand = 10,
    range: Sequence[Operand] | None = None,
    density: bool | None = None,
    weights: Operand | None = None,
) -> tuple[Node, Node]:
    """The counts between rising edges, or in so many even bins, and the edges.

    A bin holds its left edge, and the last its right one too.
    """
    if isinstance(bins, int | np.integer | Dim):
        bins = _even_edges(as_inexact(x)[0], as_size(bins, "bins"), range)
    check_vector(edges := asarray(bins), "the edges")
    is_whole = x.dtype in dtypes.INTEGER and edges.dtype in dtypes.INTEGER
    x, edges = as_nodes(x, edges) if is_whole else as_inexact(x, edges)
    last = clamped_take(edges, FREE.constant(edges.size - 1))
    numbers = searchsorted(edges, x, "right") - 1
    numbers = where(x == last, edges.size - 2, numbers)
    counts = _totals(
        numbers, None if weights is None else asarray(weights), larger(edges.size - 1, 0)
    )
    if as_flag(density, "density"):
        counts, widths = as_inexact(counts, edges[1:] - edges[:-1])
        counts = counts / widths / counts.sum()
    return counts, edges
