"""General convolution. The primitive has one layout: `[N, *spatial, C]` by `[*window, I, O]`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphbuilder.core import dtypes
from graphbuilder.core.arguments import as_list
from graphbuilder.core.dtypes import NUMBER, check_dtype
from graphbuilder.core.errors import ArgumentError, ShapeError
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.operand import Int
from graphbuilder.core.primitive import Primitive
from graphbuilder.core.requirements import agree, fits
from graphbuilder.core.shape import (
    Dims,
    Ints,
    Shape,
    as_axes,
    as_int,
    check_lengths,
    inverse,
    shape_of,
)
from graphbuilder.ops.define import as_nodes, check_choice, check_min_rank, check_same_dtype, op
from graphbuilder.ops.dot import PRECISIONS
from graphbuilder.ops.gather import take
from graphbuilder.ops.layout import matched, moveaxis
from graphbuilder.ops.slicing import dilated
from graphbuilder.ops.windows import as_windows, per_axis, window_counts


def _conv_rule(
    x: Shape,
    w: Shape,
    *,
    strides: Dims,
    padding: tuple[tuple[int, int], ...],
    lhs_dilation: Dims,
    rhs_dilation: Dims,
    groups: int,
    precision: str,
) -> Shape:
    """`x`, `[N, *spatial, C]`, convolved with `w`, `[*window, C / groups, O]`, as `[N, *out, O]`.

    The tuples have an entry for each spatial axis, of which there is at least one. First the
    elements of `x` are set `lhs_dilation` apart, with zeros between. Then `padding` adds (low,
    high) zeros, or crops if negative. Along an axis, result `i` sums the products of `w[j]` and
    element `i * stride + j * dilation`, by `strides` and `rhs_dilation`, for each window that fits
    wholly. The kernel is not flipped.

    The C channels and the O outputs are each cut into `groups` consecutive parts, and part `g` of
    the outputs reads only part `g` of the channels. The dtypes and `precision` are as in
    `dot_general`.
    """
    check_same_dtype(x, w)
    check_dtype(x.dtype, NUMBER)
    check_min_rank(x, 3)
    check_choice("precision", precision, PRECISIONS)
    check_lengths(x.rank - 2, padding=padding, lhs_dilation=lhs_dilation, the_window=w.dims[:-2])
    if groups < 1 or not (agree(x[-1], w[-2] * groups) and agree(w[-1] % groups, 0)):
        raise ShapeError(
            f"{x[-1]} input and {w[-1]} output channels do not make {groups} group(s) for a kernel "
            f"that reads {w[-2]} channels"
        )
    spread = map(dilated, x.dims[1:-1], per_axis(lhs_dilation, x.rank - 2, "lhs_dilation"))
    padded = tuple(low + size + high for size, (low, high) in zip(spread, padding, strict=True))
    if not all(fits(0, size) for size in padded):
        raise ShapeError(f"padding {padding} would crop the input to the sizes {padded}")
    counts = window_counts(padded, w.dims[:-2], strides, rhs_dilation)
    return shape_of(x.dtype, (x[0], *counts, w[-1]))


conv_p = Primitive("convolution", _conv_rule, widens=True)


def _layouts(numbers: Sequence[str] | Sequence[Ints] | None, rank: int) -> list[Dims]:
    """For input, kernel and output: the axes (batch or O, feature or I, *spatial)."""
    specs: list[Any] = (
        [range(rank)] * 3 if numbers is None else as_list(numbers, "dimension_numbers")
    )
    if len(specs) != 3:
        raise ArgumentError("dimension_numbers needs a layout for the input, kernel and output")
    if all(isinstance(spec, str) for spec in specs):
        spatial = "".join(letter for letter in specs[1] if letter not in "OI")
        orders = [lead + spatial for lead in ("NC", "OI", "NC")]
        if list(map(sorted, specs)) != list(map(sorted, orders)):
            raise ArgumentError(f"{numbers} are not layouts like ('NCHW', 'OIHW', 'NCHW')")
        specs = [list(map(spec.index, order)) for spec, order in zip(specs, orders, strict=True)]
    layouts = [as_axes(spec, rank) for spec in specs]
    check_lengths(rank, the_input=layouts[0], the_kernel=layouts[1], the_output=layouts[2])
    return layouts


@op
def convolution(
    lhs: Operand,
    rhs: Operand,
    window_strides: Ints | None = None,
    padding: Any = "VALID",
    *,
    lhs_dilation: Ints | None = None,
    rhs_dilation: Ints | None = None,
    dimension_numbers: Sequence[str] | Sequence[Ints] | None = None,
    feature_group_count: Int = 1,
    batch_group_count: Int = 1,
    precision: str = "highest",
) -> Node:
    """StableHLO's convolution, which does not flip the kernel.

    `dimension_numbers` is three layouts such as the default `("NCHW", "OIHW", "NCHW")`, or for
    each the axes of (batch or output channel, input channel, spatial...).
    """
    x, w = as_nodes(lhs, rhs)
    check_min_rank(x.shape, 2)
    if x.ndim != w.ndim:
        raise ShapeError(f"the input {x.shape} and the kernel {w.shape} differ in rank")
    (n, c, *space), (o, i, *window), (out_n, out_c, *out) = _layouts(dimension_numbers, x.ndim)
    x, w = x.transpose(n, *space, c), w.transpose(*window, i, o)
    groups = as_int(feature_group_count, "feature_group_count")
    if (parts := as_int(batch_group_count, "batch_group_count")) != 1:
        batch, *rest = x.shape
        if groups != 1 or parts < 1 or not agree(batch % parts, 0):
            raise ShapeError(f"cannot make {parts} batch groups of {batch}, with {groups} others")
        x = matched(x, (batch // parts * parts, *rest))
        stacked = moveaxis(x.reshape(parts, batch // parts, *rest), 0, -2)
        x, groups = stacked.reshape(*stacked.shape[:-2], parts * x.shape[-1]), parts
    windows = as_windows(
        x.shape[1:-1], w.shape[:-2], window_strides, padding, lhs_dilation, rhs_dilation
    )
    if not space:
        x, w, windows = x[:, None], w[None], as_windows((1,), (1,))
    y = conv_p(
        x,
        w,
        strides=windows.strides,
        padding=windows.padding,
        lhs_dilation=windows.base_dilations,
        rhs_dilation=windows.dilations,
        groups=groups,
        precision=precision,
    )
    return (y if space else y[:, 0]).transpose(inverse((out_n, *out, out_c)))


def patches(image: Node, counts: Dims, window: Dims, strides: Dims, gaps: Dims) -> Node:
    """Each spatial axis, before the channels, as two: its windows, and the elements of one."""
    first = image.ndim - 1 - len(window)
    for i in reversed(range(len(window))):
        grid = shape_of(dtypes.int64, (counts[i], window[i]))
        places = image.builder.iota(grid, 0) * strides[i] + image.builder.iota(grid, 1) * gaps[i]
        image = take(image, places, first + i)
    return image
