"""Rounding to 8-bit codes, and products of values that were just made from such codes."""

from __future__ import annotations

from typing import Any, NamedTuple

from graphbuilder.core.dim import same
from graphbuilder.core.dtypes import DType, float32
from graphbuilder.core.node import Node
from graphbuilder.core.shape import Dims
from graphbuilder.nn.quantized import CODES, quantized_matmul_p
from graphbuilder.ops.define import full
from graphbuilder.ops.layout import ones_like, zeros_like
from graphbuilder.passes.composites import coded_convolution_p, quantize_p
from graphbuilder.passes.patterns.matching import WIDE, constant_of, number_of
from graphbuilder.passes.rewriter import Rules, after, same_value, source


@after("add", "round")
def _quantize(whole: Node, *, dtype: DType) -> Node | None:
    if dtype not in CODES or whole.dtype != float32:
        return None
    shift = source(whole, "add")
    rounding = source(shift.operands[0] if shift else whole, "round")
    if not rounding:
        return None
    x, scale = _quotient(steps := rounding.operands[0]) or (steps, ones_like(steps))
    return quantize_p(x, scale, shift.operands[1] if shift else zeros_like(x), dtype=dtype)


def _quotient(steps: Node) -> tuple[Node, Node] | None:
    """The operands of `composites.quotient`."""
    division = source(steps, "divide")
    if not division or not (choice := source(division.operands[1], "where")):
        return None
    x, (test, same_x, scale) = division.operands[0], choice.operands
    comparison = source(test, "not_equal")
    if not comparison or not all(same_value(x, y) for y in (same_x, *comparison.operands)):
        return None
    return x, scale


class _Coded(NamedTuple):
    """`(codes - zero) * scale`. Each of those two is absent, a scalar, or a vector along `axis`."""

    codes: Node
    zero: Node | None
    scale: Node | None
    #: The axes that they vary along.
    axes: frozenset[int]


def _coded(x: Node) -> _Coded | None:
    if inner := source(x, "transpose"):
        order, found = inner.attrs["axes"], _coded(inner.operands[0])
        return found and found._replace(
            codes=found.codes.transpose(order), axes=frozenset(map(order.index, found.axes))
        )
    terms: dict[str, Node] = {}
    axes: set[int] = set()
    for name in "multiply", "subtract":
        if inner := source(x, name):
            if (term := _vector(inner.operands[1])) is None:
                return None
            x, terms[name] = inner.operands[0], term[0]
            axes.update(term[1])
    inner = source(x, "astype")
    if not inner or (codes := inner.operands[0]).dtype not in CODES:
        return None
    zero = terms.get("subtract")
    if zero is not None and (zero := _as_code(zero, codes.dtype)) is None:
        return None
    zero = None if zero is None or number_of(zero) == 0 else zero
    return _Coded(codes, zero, terms.get("multiply"), frozenset(axes))


def _vector(x: Node) -> tuple[Node, Dims] | None:
    """The scalar or vector that `x` repeats, and the axis of a vector."""
    if (value := constant_of(x)) is not None:
        return full(x.builder, value, x.dtype), ()
    if not (inner := source(x, "broadcast_in_dim")):
        return None
    small = inner.operands[0]
    sizes = zip(inner.attrs["axes"], small.shape, strict=True)
    axes = tuple(axis for axis, size in sizes if not same(size, 1))
    return (small.reshape([x.shape[axis] for axis in axes]), axes) if len(axes) < 2 else None


def _as_code(zero: Node, dtype: DType) -> Node | None:
    """A zero point, if it was converted from this dtype."""
    small = zero
    while inner := source(small, "reshape"):
        small = inner.operands[0]
    if (inner := source(small, "astype")) and inner.operands[0].dtype == dtype:
        if (value := constant_of(inner.operands[0])) is not None and not zero.ndim:
            return full(zero.builder, value, dtype)
        return inner.operands[0].reshape(zero.shape.dims)
    return None


def _zeros(x: _Coded, w: _Coded) -> dict[str, Node]:
    named = {"zero_point": w.zero, "x_zero_point": x.zero}
    return {name: zero for name, zero in named.items() if zero is not None}


def _scaled(y: Node, x: _Coded, w: _Coded) -> Node:
    scales = [each.scale for each in (x, w) if each.scale is not None]
    return y * (scales[0] * scales[1] if len(scales) == 2 else scales[0]) if scales else y


def _convolution(image: Node, kernel: Node, **attrs: Any) -> Node | None:
    if image.dtype not in WIDE or max(attrs["lhs_dilation"]) > 1:
        return None
    x, w = _coded(image), _coded(kernel)
    if not (x and w) or x.axes or w.axes - {kernel.ndim - 1}:
        return None
    zeros = _zeros(x, w)
    y = coded_convolution_p(
        x.codes, w.codes, *zeros.values(), given=tuple(zeros), dtype=image.dtype, **attrs
    )
    return _scaled(y, x, w)


def _product(
    left: Node, right: Node, *, contracting: tuple[Dims, Dims], batch: Any, precision: str
) -> Node | None:
    if left.dtype != float32 or right.ndim != 2 or batch[0] or contracting[0] != (left.ndim - 1,):
        return None
    (summed,), w = contracting[1], _coded(right)
    if not w or summed in w.axes or not right.shape.is_static or right.shape[summed] > _EXACT_DEPTH:
        return None
    rows = w.codes if summed else w.codes.T
    if (x := _coded(left)) and not x.axes:
        zeros = _zeros(x, w)
        y = quantized_matmul_p(x.codes, rows, *zeros.values(), given=tuple(zeros), format="rows")
        return _scaled(y.astype(float32), x, w)
    if w.zero is None and w.scale is not None:  # only the weights are codes, and they can stay so
        return quantized_matmul_p(left, rows, w.scale, given=("scale",), format="rows")
    return None


#: No sum of this many products of codes overflows int32.
_EXACT_DEPTH = 2**15

RULES: Rules = {"astype": [_quantize], "convolution": [_convolution], "dot_general": [_product]}
