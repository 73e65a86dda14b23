"""Ops that read images at computed, fractional places."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dtypes import accumulator
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.converters.convolution import kernel_of
from graphbuilder.onnx.converters.interpolation import cubic_far, cubic_near
from graphbuilder.onnx.converters.windows import Window
from graphbuilder.onnx.precision import in_float32
from graphbuilder.onnx.table import converter
from graphbuilder.ops.arithmetic import quotient

#: Along one axis, the elements that make up a sample: whole places, as floats, and their weights.
Taps = list[tuple[Node, Node]]


def _nearest(place: Node) -> Taps:
    return [(gb.round(place), gb.ones_like(place))]


def _linear(place: Node) -> Taps:
    low = gb.floor(place)
    return [(low, 1 - (place - low)), (low + 1, place - low)]


def _cubic(place: Node, a: float = -0.75) -> Taps:
    low = gb.floor(place)
    t = place - low
    weights = cubic_far(1 + t, a), cubic_near(t, a), cubic_near(1 - t, a), cubic_far(2 - t, a)
    return [(low + (i - 1), weight) for i, weight in enumerate(weights)]


_FILTERS: dict[str, Callable[[Node], Taps]] = {
    "nearest": _nearest,
    "linear": _linear,
    "bilinear": _linear,
    "cubic": _cubic,
    "bicubic": _cubic,
}


def _zero_outside(taps: Taps, length: int) -> Taps:
    return [(i, gb.where((i >= 0) & (i < length), weight, 0)) for i, weight in taps]


def _reflected(taps: Taps, length: int, align_corners: int) -> Taps:
    """The mirrors stand on the outermost elements, or without `align_corners` just past them."""
    edge = 0 if align_corners else 1
    period = max(2 * (length - 1 + edge), 1)
    return [(gb.minimum(i % period, period - edge - i % period), weight) for i, weight in taps]


def _terms(images: Node, which: Node, axes: Sequence[Taps]) -> Iterator[Node]:
    """The weighted elements of `[image, *spatial, channel]` that add up to the samples.

    `which` names each sample's image. A place outside the image reads its border.
    """
    for corner in itertools.product(*axes):
        places = [gb.maximum(place, 0).astype(gb.int32) for place, _ in corner]
        places = [gb.minimum(i, n - 1) for i, n in zip(places, images.shape[1:-1], strict=True)]
        weight = functools.reduce(gb.multiply, [weight for _, weight in corner])
        yield images[(which, *places)] * weight[..., None]


def _numbered(ctx: Context, count: int, rank: int) -> Node:
    """The numbers up to `count`, on the first of `rank` axes."""
    return ctx.builder.iota(gb.Shape(gb.int32, (count, *[1] * (rank - 1))))


@converter("GridSample", mode=_FILTERS, padding_mode=("zeros", "border", "reflection"))
def grid_sample(
    ctx: Context,
    x: Node,
    grid: Node,
    *,
    align_corners: int = 0,
    mode: str = "linear",
    padding_mode: str = "zeros",
) -> Node:
    if (len(grid), grid.shape[-1]) != (len(x), x.ndim - 2):
        raise gb.ShapeError(f"{grid.shape} is not a grid for {x.shape}")
    dtype = gb.float32 if np.can_cast(accumulator(x.dtype), gb.float32) else gb.float64
    axes = []
    for axis, length in enumerate(x.shape[2:]):
        unit = (grid[..., -1 - axis].astype(dtype) + 1) / 2
        taps = _FILTERS[mode](unit * (length - 1) if align_corners else unit * length - 0.5)
        if padding_mode == "zeros":
            taps = _zero_outside(taps, length)
        elif padding_mode == "reflection":
            taps = _reflected(taps, length, align_corners)
        axes.append(taps)
    terms = _terms(gb.moveaxis(x.astype(dtype), 1, -1), _numbered(ctx, len(x), grid.ndim - 1), axes)
    return gb.moveaxis(functools.reduce(gb.add, terms), -1, 1).astype(x.dtype)


def _check_images(ctx: Context, x: Node, numbers: Node) -> None:
    ctx.check_range(numbers, 0, x.shape[0], "index", f"is out of range for the batch {x.shape}")


@converter("MaxRoiPool")
@in_float32
def max_roi_pool(
    ctx: Context, x: Node, rois: Node, *, pooled_shape: list[int], spatial_scale: float = 1.0
) -> Node:
    """A region is an image's number and two corners, which count as inside."""
    numbers, corners = rois[:, 0].astype(gb.int64), rois[:, 1:] * spatial_scale
    _check_images(ctx, x, numbers)

    def bins(axis: int, first: Node, last: Node) -> Node:
        """Whether each `[bin, place]` belongs together."""
        count, places = (
            pooled_shape[axis],
            ctx.builder.iota(gb.Shape(x.dtype, (x.shape[2 + axis],))),
        )
        extent = gb.maximum(last - first + 1, 1)
        edges = np.arange(count + 1, dtype=x.dtype)[:, None] * quotient(extent, count)
        return (places >= gb.floor(edges[:-1]) + first) & (places < gb.ceil(edges[1:]) + first)

    def pool(_: None, region: tuple[Node, Node]) -> tuple[None, Node]:
        left, top, right, bottom = gb.copysign(gb.floor(abs(region[1]) + 0.5), region[1])
        rows, columns = bins(0, top, bottom), bins(1, left, right)
        strips = gb.where(rows[:, :, None], x[region[0]][:, None], -math.inf).max(2)
        cells = gb.where(columns, strips[:, :, None], -math.inf).max(3)
        return None, gb.where(rows.any(1)[:, None] & columns.any(1), cells, 0)

    y: Node = gb.scan(pool, None, (numbers, corners))[1]
    return y


@converter(
    "RoiAlign",
    mode=("avg", "max"),
    coordinate_transformation_mode=("half_pixel", "output_half_pixel"),
)
def roi_align(
    ctx: Context,
    x: Node,
    rois: Node,
    batch_indices: Node,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Node:
    """A bin's number of samples may depend on its region, so a loop takes one from every bin."""
    dtype, bins = accumulator(x.dtype), (output_height, output_width)
    _check_images(ctx, x, batch_indices)
    images, which = gb.moveaxis(x.astype(dtype), 1, -1), batch_indices[:, None, None]
    corners = rois.astype(dtype) * spatial_scale
    starts, extents = corners[:, 1::-1], corners[:, :1:-1] - corners[:, 1::-1]
    if ctx.version >= 16 and coordinate_transformation_mode == "half_pixel":
        starts = starts - 0.5
    else:
        extents = gb.maximum(extents, 1)
    sizes = extents / np.array(bins, dtype)
    counts = gb.full_like(sizes, sampling_ratio) if sampling_ratio > 0 else gb.ceil(sizes)
    counts = gb.maximum(counts, 0).astype(gb.int32)
    totals, columns = counts.prod(1)[:, None, None, None], gb.maximum(counts[:, 1], 1)

    def taps(axis: int, sample: Node) -> Taps:
        within = (sample.astype(dtype) + 0.5) / counts[:, axis].astype(dtype)
        steps = np.arange(bins[axis], dtype=dtype) + within[:, None]
        place = gb.expand_dims(starts[:, axis, None] + steps * sizes[:, axis, None], 2 - axis)
        length = x.shape[2 + axis]
        near = (place >= -1) & (place <= length)
        return [(i, gb.where(near, w, 0)) for i, w in _linear(gb.clip(place, 0, length - 1))]

    def take_sample(state: tuple[Node, Node]) -> tuple[Node, Node]:
        k, pooled = state
        # ONNX's maximum is over the weighted elements, not over the samples that they add up to.
        combine = gb.add if mode == "avg" else gb.maximum
        terms = _terms(images, which, [taps(0, k // columns), taps(1, k % columns)])
        sample = functools.reduce(combine, terms)
        return k + 1, gb.where(
            k < totals, gb.where(k == 0, sample, combine(pooled, sample)), pooled
        )

    zeros = gb.broadcast_to(ctx.builder.constant(0, dtype), (len(rois), *bins, x.shape[1]))
    start, most = (ctx.builder.constant(0, gb.int32), zeros), totals.max()
    _, y = gb.while_loop(lambda state: state[0] < most, take_sample, start)
    if mode == "avg":
        y = y / gb.maximum(totals, 1).astype(dtype)
    return gb.moveaxis(y, -1, 1).astype(x.dtype)


@converter("DeformConv")
def deform_conv(
    ctx: Context,
    x: Node,
    weight: Node,
    offset: Node,
    bias: Node | None = None,
    mask: Node | None = None,
    *,
    dilations: list[int] | None = None,
    group: int = 1,
    kernel_shape: list[int] | None = None,
    offset_group: int = 1,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Node:
    """Samples each window's elements into channels, and convolves those pointwise."""
    (batch, channels, *lengths), dtype = x.shape, accumulator(x.dtype)
    window = Window.of(kernel_of(weight, kernel_shape), strides, dilations, pads)
    regular = window.coordinates(lengths)
    spatial = regular[0].shape[len(lengths) :]
    count, elements, windows = batch * offset_group, math.prod(window.sizes), math.prod(spatial)
    shifts = offset.astype(dtype).reshape(count, elements, len(lengths), windows)
    axes = [
        _zero_outside(_linear(shifts[:, :, i] + places.reshape(elements, windows).astype(dtype)), n)
        for i, (places, n) in enumerate(zip(regular, lengths, strict=True))
    ]
    images = gb.moveaxis(x.astype(dtype).reshape(count, channels // offset_group, *lengths), 1, -1)
    samples = functools.reduce(gb.add, _terms(images, _numbered(ctx, count, 3), axes))
    if mask is not None:
        samples = samples * mask.astype(dtype).reshape(count, elements, windows, 1)
    y = gb.nn.conv(
        gb.moveaxis(samples, -1, 1).reshape(batch, channels * elements, windows),
        weight.astype(dtype).reshape(len(weight), weight.shape[1] * elements, 1),
        None if bias is None else bias.astype(dtype),
        groups=group,
    )
    return y.reshape(batch, len(weight), *spatial).astype(x.dtype)
