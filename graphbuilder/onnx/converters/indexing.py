"""Gathers and scatters. A negative index counts from the end, and one out of range fails a run."""

from __future__ import annotations

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dim import same
from graphbuilder.core.dtypes import FLOAT, UNSIGNED
from graphbuilder.core.shape import as_axis
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.table import converter

_REDUCTIONS = {
    "none": "set",
    "add": "add",
    "mul": "multiply",
    "min": "min",
    "max": "max",
    "mean": "add",
}


def _positions(like: Node, axis: int) -> Node:
    """Each element's own index along an axis, in dimensions that broadcast to those of `like`."""
    dims = [size if i == axis else 1 for i, size in enumerate(like.shape)]
    return like.builder.iota(gb.Shape(gb.int64, dims), axis)


def _along(ctx: Context, x: Node, indices: Node, axis: int) -> tuple[Node, ...]:
    axis = as_axis(axis, indices.ndim)
    ctx.check_indices(indices, x, axis)
    if ctx.has_sizes and any(indices.shape[i] > x.shape[i] for i in range(x.ndim) if i != axis):
        raise gb.ShapeError(f"the indices {indices.shape} reach past {x.shape} off axis {axis}")
    return tuple(indices if i == axis else _positions(indices, i) for i in range(indices.ndim))


def _coordinates(ctx: Context, x: Node, indices: Node, first: int = 0) -> list[Node]:
    coordinates = list(gb.moveaxis(indices, -1, 0))
    for axis, each in enumerate(coordinates, first):
        ctx.check_indices(each, x, axis)
    return coordinates


def _zeros(indices: Node) -> Node:
    """Indexes an added axis of 1, so that an index of no coordinates works like any other."""
    return gb.broadcast_to(indices.builder.constant(0), indices.shape[:-1])


def _scatter(x: Node, index: tuple[Node, ...], updates: Node, reduction: str) -> Node:
    method = _REDUCTIONS[reduction]
    if x.dtype == gb.bool:
        method = {"add": "max", "multiply": "min"}.get(method, method)
    if reduction == "mean":
        wide = gb.float64 if x.dtype in FLOAT else gb.uint64 if x.dtype in UNSIGNED else gb.int64
        sums, ones = x.astype(wide).at[index].add(updates.astype(wide)), gb.ones_like(x, wide)
        counts = ones.at[index].add(gb.ones_like(updates, wide))
        return (sums / counts if x.dtype in FLOAT else sums // counts).astype(x.dtype)
    result: Node = getattr(x.at[index], method)(updates)
    return result


@converter("Gather")
def gather(ctx: Context, x: Node, indices: Node, *, axis: int = 0) -> Node:
    axis = as_axis(axis, x.ndim)
    size, known = x.shape[axis], None if indices.ndim else ctx.known(indices)
    if known is not None and (not ctx.faults.active or -size <= int(known) < size):
        return x[(slice(None),) * axis + (int(known),)]
    ctx.check_indices(indices, x, axis)
    if ctx.faults.active and same(size, 0):  # it fails a run only if it is reached
        x = gb.pad(x, [(0, int(i == axis)) for i in range(x.ndim)])
    return gb.take(x, indices, axis)


@converter("GatherElements")
def gather_elements(ctx: Context, x: Node, indices: Node, *, axis: int = 0) -> Node:
    return x[_along(ctx, x, indices, axis)]


@converter("GatherND")
def gather_nd(ctx: Context, x: Node, indices: Node, *, batch_dims: int = 0) -> Node:
    first = _zeros(indices)
    batch = [_positions(first, axis) for axis in range(batch_dims)]
    return x[None][first, *batch, *_coordinates(ctx, x, indices, batch_dims)]


@converter("ScatterElements", "Scatter", reduction=_REDUCTIONS)
def scatter_elements(
    ctx: Context, x: Node, indices: Node, updates: Node, *, axis: int = 0, reduction: str = "none"
) -> Node:
    return _scatter(x, _along(ctx, x, indices, axis), updates, reduction)


@converter("ScatterND", reduction=_REDUCTIONS)
def scatter_nd(
    ctx: Context, x: Node, indices: Node, updates: Node, *, reduction: str = "none"
) -> Node:
    return _scatter(x[None], (_zeros(indices), *_coordinates(ctx, x, indices)), updates, reduction)[
        0
    ]


@converter("TensorScatter", mode=("linear", "circular"))
def tensor_scatter(
    ctx: Context,
    cache: Node,
    update: Node,
    starts: Node | None = None,
    *,
    axis: int = -2,
    mode: str = "linear",
) -> Node:
    cache, update = gb.moveaxis(cache, axis, 1), gb.moveaxis(update, axis, 1)
    grid = gb.Shape(gb.int64, update.shape[:2])
    slots = ctx.builder.iota(grid, 1) + (0 if starts is None else starts[:, None])
    if starts is not None and mode == "linear":
        limit, problem = cache.shape[1] - update.shape[1] + 1, f"leaves no room in {cache.shape}"
        ctx.check_range(starts, 0, limit, "the start", problem)
    slots = slots % cache.shape[1] if mode == "circular" else slots
    return gb.moveaxis(cache.at[ctx.builder.iota(grid, 0), slots].set(update), 1, axis)


@converter("ReverseSequence")
def reverse_sequence(
    ctx: Context, x: Node, lengths: Node, *, batch_axis: int = 1, time_axis: int = 0
) -> Node:
    time, problem = _positions(x, time_axis), f"does not fit axis {time_axis} of {x.shape}"
    ctx.check_range(lengths, 0, x.shape[time_axis] + 1, "the length", problem)
    ends = lengths.reshape(_positions(x, batch_axis).shape)
    return gb.take_along_axis(x, gb.where(time < ends, ends - 1 - time, time), time_axis)
