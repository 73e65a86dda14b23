"""Gradients of products, convolution, Fourier transforms and triangular matrices."""

from __future__ import annotations

from typing import Any

from graphbuilder.autodiff.table import rule
from graphbuilder.core.dim import Dim, larger, same
from graphbuilder.core.dtypes import int64
from graphbuilder.core.node import Node
from graphbuilder.core.shape import Dims, inverse, other_axes, shape_of
from graphbuilder.ops import fourier
from graphbuilder.ops.arranging import diagonal_offsets, tril
from graphbuilder.ops.convolution import convolution, patches
from graphbuilder.ops.dot import dot_general
from graphbuilder.ops.layout import flip, moveaxis
from graphbuilder.ops.logic import where
from graphbuilder.ops.slicing import dilated, pad
from graphbuilder.ops.triangular import triangular_solve


@rule("dot_general")
def _dot(
    ct: Node,
    out: Node,
    *operands: Node,
    contracting: tuple[Dims, Dims],
    batch: tuple[Dims, Dims],
    precision: str,
) -> list[Node]:
    free = [other_axes(x.ndim, contracting[i] + batch[i]) for i, x in enumerate(operands)]
    stacked, middle = range(len(batch[0])), len(batch[0]) + len(free[0])
    in_result = range(len(stacked), middle), range(middle, ct.ndim)
    cotangents = []
    for own, other in ((0, 1), (1, 0)):
        numbers = (in_result[other], free[other]), (stacked, batch[other])
        term = dot_general(ct, operands[other], numbers, precision=precision)
        summed = [
            axis for _, axis in sorted(zip(contracting[other], contracting[own], strict=True))
        ]
        cotangents.append(term.transpose(inverse([*batch[own], *free[own], *summed])))
    return cotangents


@rule("convolution")
def _convolution(
    ct: Node,
    out: Node,
    x: Node,
    w: Node,
    *,
    strides: Dims,
    padding: Any,
    lhs_dilation: Dims,
    rhs_dilation: Dims,
    groups: int,
    precision: str,
) -> tuple[Node, ...]:
    if same(x.size, 0) or same(w.size, 0):
        return ()
    *window, inputs, outputs = w.shape
    last, space, taps = x.ndim - 1, range(1, x.ndim - 1), range(len(window))
    around_ct, around_x = [], []
    for i, (low, _) in enumerate(padding):
        length, span = dilated(x.shape[i + 1], lhs_dilation[i]), dilated(window[i], rhs_dilation[i])
        count = dilated(ct.shape[i + 1], strides[i])
        around_ct.append(_widths(span - 1 - low, count, length + span - 1))
        around_x.append(_widths(low, length, span + count - 1))
    turned = flip(w, taps).reshape(*window, inputs, groups, outputs // groups).swapaxes(-1, -3)
    by_input = convolution(
        ct,
        turned.reshape(*window, outputs // groups, groups * inputs),
        lhs_dilation,
        around_ct,
        lhs_dilation=strides,
        rhs_dilation=rhs_dilation,
        dimension_numbers=((0, last, *space), (last, last - 1, *taps), (0, last, *space)),
        feature_group_count=groups,
        precision=precision,
    )
    by_input = _completed(by_input, x)
    if Dim in map(type, ct.shape[1:-1]) and Dim not in map(type, window):
        # The convolution below would have a named window, and be compiled for each size.
        image = pad(x, [(0, 0), *padding, (0, 0)], interior=[0, *(i - 1 for i in lhs_dilation), 0])
        return by_input, _by_patches(ct, image, w, strides, rhs_dilation, groups, precision)
    # Here the batch is summed over as channels are, and the cotangent slides as a kernel does.
    by_kernel = convolution(
        x,
        ct,
        rhs_dilation,
        around_x,
        lhs_dilation=lhs_dilation,
        rhs_dilation=strides,
        dimension_numbers=((last, 0, *space), (last, 0, *space), (last - 1, last, *taps)),
        batch_group_count=groups,
        precision=precision,
    )
    return by_input, _completed(by_kernel, w)


def _by_patches(
    ct: Node, image: Node, w: Node, strides: Dims, gaps: Dims, groups: int, precision: str
) -> Node:
    """The cotangent of a kernel, as one product with all the windows of the padded image."""
    *window, inputs, outputs = w.shape
    parts = patches(image, ct.shape[1:-1], tuple(window), strides, gaps)
    parts = parts.reshape(*parts.shape[:-1], groups, inputs)
    ct = ct.reshape(*ct.shape[:-1], groups, outputs // groups)
    summed = (0, *range(1, 2 * len(window), 2)), range(len(window) + 1)
    product = dot_general(parts, ct, (summed, (-2, -2)), precision=precision)
    return moveaxis(product, 0, -2).reshape(w.shape)


def _widths(low: int, length: int, total: int) -> tuple[int, int]:
    """The padding that brings a length to a total."""
    return low, larger(total, 0) - length - low


def _completed(term: Node, like: Node) -> Node:
    """Where a named window turns out empty, a convolution may give too few of its zeros."""
    if same(term.shape, like.shape):
        return term
    return pad(term, [(0, size - have) for size, have in zip(like.shape, term.shape, strict=True)])


@rule("fft")
def _fft(ct: Node, out: Node, x: Node, *, kind: str, n: int) -> Node:
    if kind == "rfft":
        return fourier.fft(ct, n).real
    if kind == "irfft":  # each frequency but the first and the middle stands for its mirror too
        spectrum = fourier.rfft(ct, norm="forward").conj()
        if type(n) is not Dim:
            return spectrum * [1 if 2 * k % n == 0 else 2 for k in range(n // 2 + 1)]
        k = ct.builder.iota(shape_of(int64, spectrum.shape[-1:]))
        return where((k == 0) | (2 * k == n), spectrum, spectrum * 2)
    return fourier.fft_p(ct, kind=kind, n=n)


def _halve_diagonal(x: Node) -> Node:
    return tril(where(diagonal_offsets(x) == 0, x / 2, x))


@rule("cholesky")
def _cholesky(ct: Node, out: Node, a: Node) -> Node:
    """Only the lower triangle is read, so it takes the share of the upper one too."""
    inner = _halve_diagonal(tril(out).mT @ tril(ct))
    half = triangular_solve(out, inner, transpose_a=True)
    whole = triangular_solve(out, half, left_side=False, conjugate_a=True)
    return _halve_diagonal(whole + whole.conj().mT)


@rule("triangular_solve")
def _triangular_solve(ct: Node, out: Node, a: Node, b: Node) -> tuple[Node, Node]:
    by_rhs = triangular_solve(a, ct, transpose_a=True)
    return -tril(by_rhs @ out.mT), by_rhs
