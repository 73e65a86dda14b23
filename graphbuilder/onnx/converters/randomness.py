"""Ops that draw random numbers. ONNX fixes their distributions, and not the numbers."""

from __future__ import annotations

from typing import Any

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dtypes import accumulator
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.precision import in_float32
from graphbuilder.onnx.table import converter
from graphbuilder.onnx.tensors import CODES, dtype_of


@converter("RandomNormal", draws=True)
def normal(
    ctx: Context,
    *,
    shape: Any,
    dtype: int = 1,
    mean: float = 0.0,
    scale: float = 1.0,
    seed: float | None = None,
) -> Node:
    drawn = gb.random.normal(ctx.key(seed), shape, accumulator(dtype_of(dtype)))
    return (drawn * scale + mean).astype(dtype_of(dtype))


@converter("RandomNormalLike", draws=True)
def normal_like(
    ctx: Context,
    x: Node,
    *,
    dtype: int = 0,
    mean: float = 0.0,
    scale: float = 1.0,
    seed: float | None = None,
) -> Node:
    dtype = dtype or CODES[x.dtype]
    return normal(ctx, shape=x.shape.dims, dtype=dtype, mean=mean, scale=scale, seed=seed)


@converter("RandomUniform", draws=True)
def uniform(
    ctx: Context,
    *,
    shape: Any,
    dtype: int = 1,
    low: float = 0.0,
    high: float = 1.0,
    seed: float | None = None,
) -> Node:
    return gb.random.uniform(ctx.key(seed), shape, dtype_of(dtype), low, high)


@converter("RandomUniformLike", draws=True)
def uniform_like(
    ctx: Context,
    x: Node,
    *,
    dtype: int = 0,
    low: float = 0.0,
    high: float = 1.0,
    seed: float | None = None,
) -> Node:
    dtype = dtype or CODES[x.dtype]
    return uniform(ctx, shape=x.shape.dims, dtype=dtype, low=low, high=high, seed=seed)


@converter("Bernoulli", draws=True)
def bernoulli(ctx: Context, x: Node, *, dtype: int = 0, seed: float | None = None) -> Node:
    wide = x.astype(accumulator(x.dtype))
    hits = gb.random.uniform(ctx.key(seed), x.shape.dims, wide.dtype) < wide
    return hits.astype(dtype_of(dtype) if dtype else x.dtype)


@converter("Multinomial", draws=True)
def multinomial(
    ctx: Context, logits: Node, *, dtype: int = 6, sample_size: int = 1, seed: float | None = None
) -> Node:
    totals = gb.cumsum(gb.nn.softmax(logits.astype(gb.float64)), 1)
    marks = gb.random.uniform(ctx.key(seed), (logits.shape[0], sample_size, 1), gb.float64)
    passed = totals[:, None, :-1] <= marks * totals[:, None, -1:]
    return passed.astype(dtype_of(dtype)).sum(2)


@converter("Dropout", since=7, draws=True)
@in_float32
def dropout(
    ctx: Context,
    x: Node,
    ratio: Any = None,
    training_mode: Node | None = None,
    *,
    seed: int | None = None,
) -> tuple[Node, Node]:
    if training_mode is None or not ctx.item(training_mode):
        return x, gb.ones_like(x, gb.bool if ctx.version >= 10 else None)
    share = 0.5 if ratio is None else ratio.reshape(()).astype(x.dtype)
    kept = gb.random.uniform(ctx.key(seed), x.shape.dims, x.dtype) >= share
    return x * kept.astype(x.dtype) / (1 - share), kept
