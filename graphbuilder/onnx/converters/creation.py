"""Ops that make a tensor from attributes or from shapes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dim import larger, names_of
from graphbuilder.core.dtypes import INTEGER, accumulator
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.table import converter
from graphbuilder.onnx.tensors import Tensor, dtype_of
from graphbuilder.ops.arranging import diagonal_offsets
from graphbuilder.ops.define import full


@converter("Constant")
def constant(
    ctx: Context,
    *,
    value: Tensor | None = None,
    sparse_value: Tensor | None = None,
    value_int: Any = None,
    value_ints: Any = None,
    value_float: Any = None,
    value_floats: Any = None,
) -> Node:
    if stored := value or sparse_value:
        return ctx.tensor(stored)
    if value_int is not None or value_ints is not None:
        return ctx.builder.constant(value_ints if value_int is None else value_int, gb.int64)
    return ctx.builder.constant(value_floats if value_float is None else value_float, gb.float32)


@converter("ConstantOfShape")
def constant_of_shape(ctx: Context, shape: Node, *, value: Tensor | None = None) -> Node:
    fill = np.float32(0) if value is None else value.read().reshape(())
    return full(ctx.builder, fill, fill.dtype, tuple(ctx.sizes(shape)))


@converter("Shape")
def shape(ctx: Context, x: Node, *, start: int = 0, end: int | None = None) -> Node:
    dims = x.shape[start:end]
    if not names_of(dims):
        return ctx.builder.constant(dims, gb.int64)
    return gb.stack([ctx.builder.constant(size, gb.int64) for size in dims])


@converter("Size")
def size(ctx: Context, x: Node) -> Node:
    return ctx.builder.constant(x.size, gb.int64)


def _changing_range(ctx: Context, start: Node, limit: Node, delta: Node) -> Node:
    if start.dtype in INTEGER:
        count = -((ctx.size(start) - ctx.size(limit)) // ctx.item(delta))
    else:
        span = limit.astype(gb.float64) - start.astype(gb.float64)
        count = ctx.size(gb.ceil(span / ctx.item(delta)).astype(gb.int64))
    wide = accumulator(start.dtype)
    length = (count if count >= 0 else 0) if ctx.has_sizes else larger(count, 0)
    steps = ctx.builder.iota(gb.Shape(wide, (length,)))
    return gb.astype(steps * delta.astype(wide) + start.astype(wide), start.dtype)


@converter("Range")
def range_(ctx: Context, start: Node, limit: Node, delta: Node, *, stash_type: int = 1) -> Node:
    if any(map(ctx.changes, (start, limit, delta))):
        return _changing_range(ctx, *(x.reshape(()) for x in (start, limit, delta)))
    first, last, step = (ctx.item(x) for x in (start, limit, delta))
    count = (
        len(range(first, last, step))
        if start.dtype in INTEGER
        else math.ceil((last - first) / step)
    )
    steps = ctx.builder.iota(gb.Shape(accumulator(start.dtype), (max(count, 0),)))
    return gb.astype(steps * step + first, start.dtype)


@converter("EyeLike")
def eye_like(ctx: Context, x: Node, *, dtype: int = 0, k: int = 0) -> Node:
    return (diagonal_offsets(x) == k).astype(dtype_of(dtype) if dtype else x.dtype)


@converter("OneHot")
def one_hot(ctx: Context, indices: Node, depth: Node, values: Node, *, axis: int = -1) -> Node:
    classes, indices = ctx.size(depth), indices.astype(gb.int64)
    if ctx.version >= 11:
        indices = gb.where(indices < 0, indices + classes, indices)
    return gb.where(gb.one_hot(indices, classes, dtype=gb.bool, axis=axis), values[1], values[0])
