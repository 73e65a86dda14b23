"""Matrix products and determinants."""

from __future__ import annotations

import numpy as np

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dtypes import FLOAT, HALF, accumulator
from graphbuilder.core.node import value_of
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.precision import in_float32
from graphbuilder.onnx.table import converter


def product(ctx: Context, a: Node, b: Node, transposed: bool = False) -> Node:
    """`a @ b` or `a @ b.T`. Half precision gives float32, and its weights stay as they are."""
    a = ctx.precision.widened(a)
    if not transposed and (on_codes := ctx.products.get(value_of(b))):
        return on_codes(a)
    if b.dtype in HALF and b.ndim == 2 and a.dtype == gb.float32:
        return gb.nn.quantized_matmul(a, b if transposed else b.T)
    b = ctx.precision.widened(b)
    return gb.dot_general(a, b, (((a.ndim - 1,), (1,)), ((), ()))) if transposed else a @ b


@converter("MatMul")
def matmul(ctx: Context, a: Node, b: Node) -> Node:
    return ctx.precision.rounded(product(ctx, a, b), a.dtype)


def _scaled(x: Node, factor: float) -> Node:
    if factor == 1:
        return x
    if x.dtype in FLOAT:
        return x * factor
    return x * int(factor) if factor.is_integer() else x.astype(gb.float64) * factor


@converter("Gemm")
def gemm(
    ctx: Context,
    a: Node,
    b: Node,
    c: Node | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    broadcast: int = 0,
) -> Node:
    if b.ndim != 2:
        raise gb.ShapeError(f"{b.shape} is not a matrix")
    y = _scaled(product(ctx, a.mT if transA else a, b, bool(transB)), alpha)
    if c is not None and beta:
        c = gb.broadcast_to(_scaled(ctx.precision.widened(c), beta), y.shape.dims)
        y = y + c if y.dtype == c.dtype else y.astype(gb.float64) + c.astype(gb.float64)
    return ctx.precision.rounded(y, a.dtype).astype(a.dtype)


@converter("Einsum")
@in_float32
def einsum(ctx: Context, *inputs: Node, equation: str) -> Node:
    return gb.einsum(equation.replace(" ", ""), *inputs)


@converter("Det")
def det(ctx: Context, x: Node) -> Node:
    """Gaussian elimination with partial pivoting, on all matrices at once."""
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise gb.ShapeError(f"{x.shape} is not a stack of square matrices")
    rows = ctx.builder.constant(np.arange(x.shape[-1]))

    def eliminate(state: tuple[Node, Node], k: Node) -> tuple[tuple[Node, Node], None]:
        a, product = state
        best = gb.where(rows >= k, abs(gb.take(a, k, -1)), -1).argmax(-1, keepdims=True)
        order = gb.where(rows == k, best, gb.where(rows == best, k, rows))
        a = gb.take_along_axis(a, order[..., None], -2)
        row, column = gb.take(a, k, -2), gb.take(a, k, -1)
        pivot = gb.take(row, k, -1)
        factors = gb.where(rows > k, column / gb.where(pivot == 0, 1, pivot)[..., None], 0)
        product = product * gb.where(best[..., 0] == k, pivot, -pivot)
        return (a - factors[..., None] * row[..., None, :], product), None

    wide = x.astype(accumulator(x.dtype))
    result: Node = ctx.builder.constant(np.ones(x.shape[:-2], wide.dtype))
    if x.size:
        (_, result), _ = gb.scan(eliminate, (wide, result), rows)
    return result.astype(x.dtype)
