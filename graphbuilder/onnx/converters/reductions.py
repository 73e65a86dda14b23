"""Reductions, running totals, softmax and top k."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dim import same
from graphbuilder.core.dtypes import FLOAT, accumulator
from graphbuilder.core.shape import as_axis
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.precision import in_float32
from graphbuilder.onnx.table import converter


def _in_floats(function: Callable[..., Node]) -> Callable[..., Node]:
    def reduce(x: Node, axes: Any, keepdims: bool) -> Node:
        wide = x.astype(accumulator(x.dtype) if x.dtype in FLOAT else gb.float64)
        return function(wide, axes, keepdims=keepdims).astype(x.dtype)

    return reduce


_REDUCTIONS: dict[str, Callable[..., Node]] = {
    "L1": lambda x, axes, **how: gb.sum(abs(x), axes, **how),
    "L2": _in_floats(lambda x, axes, **how: gb.sqrt(gb.sum(x * x, axes, **how))),
    "LogSum": _in_floats(lambda x, axes, **how: gb.log(gb.sum(x, axes, **how))),
    "LogSumExp": _in_floats(gb.nn.logsumexp),
    "Max": gb.max,
    "Mean": _in_floats(gb.mean),
    "Min": gb.min,
    "Prod": gb.prod,
    "Sum": gb.sum,
    "SumSquare": lambda x, axes, **how: gb.sum(x * x, axes, **how),
}


def _reducing(function: Callable[..., Node]) -> Callable[..., Node]:
    def convert(
        ctx: Context, x: Node, axes: Any = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Node:
        listed = {as_axis(axis, x.ndim) for axis in ([] if axes is None else ctx.ints(axes))}
        return function(
            x, listed if listed or noop_with_empty_axes else None, keepdims=bool(keepdims)
        )

    return in_float32(convert)


def _locating(function: Callable[..., Node]) -> Callable[..., Node]:
    def convert(
        ctx: Context, x: Node, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
    ) -> Node:
        if select_last_index:
            return x.shape[axis] - 1 - function(gb.flip(x, axis), axis, keepdims=bool(keepdims))
        return function(x, axis, keepdims=bool(keepdims))

    return convert


def _accumulating(function: Callable[..., Node], identity: int) -> Callable[..., Node]:
    def convert(ctx: Context, x: Node, axis: Node, *, exclusive: int = 0, reverse: int = 0) -> Node:
        number = as_axis(ctx.item(axis), x.ndim)
        if exclusive:
            shift = (-1, 1) if reverse else (1, -1)
            x = gb.pad(x, [shift if i == number else (0, 0) for i in range(x.ndim)], identity)
        return function(x, number, reverse=bool(reverse))

    return convert


def _hardmax(x: Node, axis: int) -> Node:
    if same(x.size, 0):
        return x
    return gb.one_hot(x.argmax(axis), x.shape[axis], dtype=x.dtype, axis=axis)


def _register_softmax(name: str, function: Callable[[Node, int], Node]) -> None:
    @converter(name, since=13)
    @in_float32
    def along_an_axis(ctx: Context, x: Node, *, axis: int = -1) -> Node:
        return function(x, axis)

    @converter(name)
    @in_float32
    def over_the_trailing_axes(ctx: Context, x: Node, *, axis: int = 1) -> Node:
        first = as_axis(axis, x.ndim)
        return function(x.reshape(*x.shape[:first], math.prod(x.shape[first:])), -1).reshape(
            x.shape
        )


for _name, _function in _REDUCTIONS.items():
    converter(f"Reduce{_name}")(_reducing(_function))
converter("ArgMax")(_locating(gb.argmax))
converter("ArgMin")(_locating(gb.argmin))
converter("CumSum")(_accumulating(gb.cumsum, 0))
converter("CumProd")(_accumulating(gb.cumprod, 1))
_register_softmax("Softmax", gb.nn.softmax)
_register_softmax("LogSoftmax", gb.nn.log_softmax)
_register_softmax("Hardmax", _hardmax)


@converter("TopK")
def top_k(
    ctx: Context, x: Node, k: Any, *, axis: int = -1, largest: int = 1, sorted: int = 1
) -> tuple[Node, Node]:
    count = ctx.size(k)
    if largest or x.dtype not in FLOAT:
        indices = gb.top_k(x if largest else ~x, count, axis)[1]
    else:  # NaN is the largest either way, and only the slower sort can put it last
        first = (slice(None),) * as_axis(axis, x.ndim) + (slice(count),)
        indices = gb.cond(
            gb.isnan(x).any(),
            lambda: gb.argsort(x, axis)[first],
            lambda: gb.top_k(-x, count, axis)[1],
        )
    return gb.take_along_axis(x, indices, axis), indices
