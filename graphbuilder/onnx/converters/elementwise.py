"""Arithmetic and logic."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dim import same
from graphbuilder.core.dtypes import FLOAT, INTEGER, accumulator, float_info
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.precision import in_float32
from graphbuilder.onnx.table import converter

_SAME_NAME = """Abs Ceil Cos Cosh Exp Expm1 Floor IsNaN Log1p Reciprocal Round Sigmoid Sign Sin Sinh
    Sqrt Tan Tanh"""
_INVERSES = "cos cosh sin sinh tan tanh"
_UNARY: dict[str, Callable[[Node], Node]] = {
    **{name: getattr(gb, name.lower()) for name in _SAME_NAME.split()},
    **{f"A{name}": getattr(gb, f"arc{name}") for name in _INVERSES.split()},
    "BitwiseNot": gb.bitwise_not,
    "Erf": lambda x: gb.erf(x if x.dtype in FLOAT else x.astype(gb.float64)).astype(x.dtype),
    "Identity": lambda x: x,
    "Neg": gb.negative,
    "Not": gb.logical_not,
}
_BINARY: dict[str, Callable[[Node, Node], Node]] = {
    "Add": gb.add,
    "And": gb.logical_and,
    "BitwiseAnd": gb.bitwise_and,
    "BitwiseOr": gb.bitwise_or,
    "BitwiseXor": gb.bitwise_xor,
    "Div": lambda x, y: gb.trunc_divide(x, y) if x.dtype in INTEGER else x / y,
    "Equal": gb.equal,
    "Greater": gb.greater,
    "GreaterOrEqual": gb.greater_equal,
    "Less": gb.less,
    "LessOrEqual": gb.less_equal,
    "Max": gb.maximum,
    "Min": gb.minimum,
    "Mul": gb.multiply,
    "Or": gb.logical_or,
    "Sub": gb.subtract,
    "Xor": gb.logical_xor,
}


def _applying(function: Callable[[Node], Node]) -> Callable[..., Node]:
    return lambda ctx, x: function(x)


def _folding(function: Callable[[Node, Node], Node]) -> Callable[..., Node]:
    return lambda ctx, *inputs: functools.reduce(function, inputs)


#: These are continuous, so their operands need not be rounded first.
_SMOOTH = "Add Cos Div Erf Exp Mul Neg Reciprocal Sigmoid Sin Sqrt Sub Tanh"
_CONVERTERS = {name: _applying(function) for name, function in _UNARY.items()}
_CONVERTERS |= {name: _folding(function) for name, function in _BINARY.items()}
for _name, _function in _CONVERTERS.items():
    converter(_name)(in_float32(_function) if _name in _SMOOTH.split() else _function)


@converter("Sum")
@in_float32
def total(ctx: Context, *inputs: Node) -> Node:
    return functools.reduce(gb.add, inputs)


@converter("Mean")
@in_float32
def mean(ctx: Context, *inputs: Node) -> Node:
    return total(ctx, *inputs) / len(inputs)


@converter("Log")
@in_float32
def log(ctx: Context, x: Node) -> Node:
    """Exports spell `logsumexp` out. Step by step, it would lose the small probabilities."""
    kept = ctx.source(x, "reshape")
    total = ctx.source(kept.operands[0] if kept else x, "reduce_sum")
    if total and (terms := ctx.source(total.operands[0], "exp")) and x.dtype in FLOAT:
        return gb.nn.logsumexp(terms.operands[0], total.attrs["axes"]).reshape(x.shape)
    return gb.log(x)


@converter("Pow")
@in_float32
def power(ctx: Context, x: Node, y: Node) -> Node:
    known = ctx.known(y) if same(y.size, 1) and y.ndim <= x.ndim else None
    if known is not None and known.item() in (2, 3):
        return x * x if known.item() == 2 else x * x * x
    if x.dtype in INTEGER and y.dtype in INTEGER:
        return (x.astype(gb.int64) ** y.astype(gb.int64)).astype(x.dtype)
    dtype = gb.float64 if x.dtype in INTEGER or y.dtype == gb.float64 else accumulator(x.dtype)
    return (x.astype(dtype) ** y.astype(dtype)).astype(x.dtype)


@converter("Mod")
def mod(ctx: Context, x: Node, y: Node, *, fmod: int = 0) -> Node:
    if fmod:
        return gb.fmod(x, y)
    return gb.copysign(x % y, y) if x.dtype in FLOAT else x % y


@converter("BitShift", direction=("LEFT", "RIGHT"))
def bit_shift(ctx: Context, x: Node, y: Node, *, direction: str) -> Node:
    return x << y if direction == "LEFT" else x >> y


@converter("Clip", since=6)
def clip(ctx: Context, x: Node, min: Any = None, max: Any = None) -> Node:
    low, high = (b.reshape(()) if isinstance(b, Node) else b for b in (min, max))
    if x.dtype not in FLOAT:
        return gb.clip(x, low, high)
    # A bound that is left out is finite. As attributes, the bounds were float32.
    wide = x if ctx.version >= 11 else x.astype(accumulator(x.dtype))
    largest = float(float_info(x.dtype if ctx.version >= 11 else gb.float32).max)
    clipped = gb.clip(wide, -largest if low is None else low, largest if high is None else high)
    return clipped.astype(x.dtype)


@converter("IsInf")
def is_inf(ctx: Context, x: Node, *, detect_negative: int = 1, detect_positive: int = 1) -> Node:
    return ((x == math.inf) & bool(detect_positive)) | ((x == -math.inf) & bool(detect_negative))


@converter("Where")
def where(ctx: Context, condition: Node, x: Node, y: Node) -> Node:
    chosen = gb.where(condition, ctx.precision.widened(x), ctx.precision.widened(y))
    return ctx.precision.rounded(chosen, x.dtype)
