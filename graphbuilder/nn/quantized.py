"""Products with weights that stay as they are stored: in 4 or 8 bits, or in a narrower float."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Literal, TypeVar

from graphbuilder.core.dim import Dim, same
from graphbuilder.core.dtypes import FLOAT, Array, accumulator, bounds, float32, int8, int32, uint8
from graphbuilder.core.errors import ArgumentError, DTypeError, ShapeError
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.primitive import Primitive
from graphbuilder.core.requirements import agree
from graphbuilder.core.shape import Dims, Shape, broadcast_dims, shape_of, show
from graphbuilder.nn.packed import PACKED, unpacked
from graphbuilder.ops.arithmetic import add
from graphbuilder.ops.arranging import repeat
from graphbuilder.ops.define import (
    as_node,
    builder_of,
    check_choice,
    check_min_rank,
    op,
    scalar_of,
)
from graphbuilder.ops.sizes import divides, share

W = TypeVar("W", Node, Array)

#: The dtypes whose products with each other are exact.
CODES = frozenset({int8, uint8})
#: The operands that may follow `x` and `w`, in order. The attribute `given` names those that do.
OPTIONAL = ("scale", "zero_point", "x_zero_point")
#: How `w` holds each output's weights.
FORMATS = ("rows", "columns", *PACKED)

#: Up to this magnitude, float32 holds every integer.
_EXACT = 2**24


def _rule(x: Shape, w: Shape, *optional: Shape, given: tuple[str, ...], format: str) -> Shape:
    """`(x - x_zero_point) @ ((w - zero_point) * scale).mT`, with numpy's broadcasting.

    `x` is `[..., depth]`. `w` is `[..., outputs, depth]` if `format` is "rows", and `[..., depth,
    outputs]` if it is "columns". Each is int8, uint8 or a float. `given` names the `optional`
    operands, from "scale", "zero_point" and "x_zero_point" in that order.

    The other formats are rows of uint8, for a float `x`. "uint4" has two codes in each byte, the
    earlier in its low half. So have "fp4" and "nf4", whose codes stand for bitsandbytes' 16 levels
    from -1 to 1. "q8_0", "q4_0" and "q5_0" are GGUF's blocks of 32 weights, and "q4_k", "q5_k"
    and "q6_k" its blocks of 256. They hold their own scales, and so take no `scale` or
    `zero_point`. `extend.unpacked` gives the weights of any of these formats.

    In all formats, the float `scale` and the `zero_point` are scalars, `[outputs]`, or `[...,
    outputs, blocks]` for equal blocks of the depth. `x_zero_point` is a scalar, `[rows]` or `[...,
    rows, 1]`. Any of these sizes may be 1, and a zero point has the dtype of its operand. A float
    `x` gives its own dtype, computed in float32 at least. An 8-bit `x` has 8-bit weights with no
    scale or blocks, and gives exact int32.

    A float product with no `zero_point` and no blocks expands around a bare one, whose `given` is
    empty and whose `x` is float32 or float64. So a backend may claim only that.
    """
    check_choice("format", format, FORMATS)
    if len(given) != len(optional) or given != tuple(name for name in OPTIONAL if name in given):
        raise ArgumentError(f"{given} must name {len(optional)} of {OPTIONAL}, in that order")
    named = dict(zip(given, optional, strict=True))
    _check_dtypes(x, w, **named)
    check_min_rank(x, 1)
    check_min_rank(w, 2)
    if format in PACKED:
        _check_packed(x, w, format, given)
    outputs, depth = w[-1 if format == "columns" else -2], depth_of(w, format)
    if not agree(x[-1], depth):
        lines = f"{format} rows" if format in PACKED else format
        raise ShapeError(f"the rows of x {x} have length {x[-1]}, the {lines} of w {w} {depth}")
    for name, shape in named.items():
        if name == "x_zero_point":
            _check_fit(name, shape, x.dims[:-1], "row of x")
        else:
            divisible = depth if x.dtype in FLOAT else None
            _check_fit(name, shape, (*w.dims[:-2], outputs), "output", divisible)
    dims = (*broadcast_dims(x.dims[:-2], w.dims[:-2]), *x.dims[-2:-1], outputs)
    return shape_of(x.dtype if x.dtype in FLOAT else int32, dims)


def depth_of(w: Shape, format: str) -> int:
    """How many weights each output has."""
    if format in PACKED:
        return w[-1] // PACKED[format].size * PACKED[format].weights
    return w[-1 if format == "rows" else -2]


def _check_packed(x: Shape, w: Shape, format: str, given: tuple[str, ...]) -> None:
    _, size, _, is_scaled = PACKED[format]
    if x.dtype not in FLOAT or w.dtype != uint8:
        raise DTypeError(f"the format {format!r} takes a float x and uint8 w, not {x} and {w}")
    if is_scaled and {"scale", "zero_point"}.intersection(given):
        raise ArgumentError(f"the format {format!r} has its own scales, and takes no others")
    if not divides(size, w[-1]):
        raise ShapeError(f"the rows of w {w} are not whole {format} blocks of {size} bytes")


def _check_dtypes(x: Shape, w: Shape, **named: Shape) -> None:
    for name, shape in {"x": x, "w": w}.items():
        if shape.dtype not in FLOAT and shape.dtype not in CODES:
            raise DTypeError(f"{name} must be int8, uint8 or a float, not {shape}")
    if x.dtype in CODES and w.dtype not in CODES:
        raise DTypeError(f"x {x} needs int8 or uint8 weights, not {w}; convert x with astype")
    if x.dtype in CODES and "scale" in named:
        raise DTypeError(f"x {x} gives exact integers and takes no scale; scale the result")
    if "scale" in named and named["scale"].dtype not in FLOAT:
        raise DTypeError(f"the scale must be a float, not {named['scale']}; use astype")
    for name, owner in {"zero_point": w, "x_zero_point": x}.items():
        if name in named and named[name].dtype != owner.dtype:
            raise DTypeError(f"the {name} of {owner} must be {owner.dtype}, not {named[name]}")


def _check_fit(name: str, shape: Shape, dims: Dims, what: str, depth: int | None = None) -> None:
    """Checks a value for each of `dims`. Given a `depth`, its last axis may cut that in blocks."""
    own, blocks = (shape.dims[:-1], shape[-1]) if shape.rank > 1 else (shape.dims, 1)
    pairs = zip(reversed(own), reversed(dims), strict=False)
    if len(own) > len(dims) or not all(same(size, 1) or agree(size, n) for size, n in pairs):
        raise ShapeError(
            f"the {name} {shape} must be a scalar, or have an entry for each {what}: {show(dims)}"
        )
    if depth is None and not agree(blocks, 1):
        raise ShapeError(f"the {name} {shape} has blocks, which are for the weights of a float x")
    if depth is not None and not divides(blocks, depth):
        raise ShapeError(f"the {blocks} blocks of the {name} {shape} do not divide {depth} evenly")


def _decompose(x: Node, w: Node, *optional: Node, given: tuple[str, ...], format: str) -> Node:
    named = dict(zip(given, optional, strict=True))
    if format in PACKED:
        w, format = unpacked(w, format), "rows"
    product: Callable[..., Node] = integer_product if x.dtype in CODES else _float_product
    return product(x, w, format, **named)


def _float_product(
    x: Node,
    w: Node,
    format: str,
    scale: Node | None = None,
    zero_point: Node | None = None,
    x_zero_point: Node | None = None,
) -> Node:
    """Works outward from a *bare* product, of a wide `x` and `w` alone, if the weights allow."""
    dtype = accumulator(x.dtype)
    if x.dtype == dtype and all(node is None for node in (scale, zero_point, x_zero_point)):
        return x @ _as_columns(w.astype(dtype), format)
    wide = _centred(x.astype(dtype), x_zero_point)
    in_blocks = scale is not None and scale.ndim > 1 and not same(scale.shape[-1], 1)
    if zero_point is None and not in_blocks:
        y = quantized_matmul_p(wide, w, given=(), format=format)  # which a backend may claim
    else:
        weights = _as_columns(w.astype(dtype), format)
        if zero_point is not None:
            weights = weights - _for_weights(zero_point.astype(dtype), x.shape[-1])
        if scale is not None and in_blocks:
            weights = weights * _for_weights(scale.astype(dtype), x.shape[-1])
        y = wide @ weights
    if scale is not None and not in_blocks:
        y = y * _for_result(scale.astype(dtype), x)
    return y.astype(x.dtype)


@dataclass(frozen=True)
class Piece:
    """Some of the depth of 8-bit weights, less `centre`, as float32 columns."""

    format: str
    start: int
    stop: int
    centre: int

    def __call__(self, w: W) -> W:
        wide = _as_columns(w, self.format)[..., self.start : self.stop, :].astype(float32)
        return wide - self.centre if self.centre else wide


def integer_product(
    x: Node,
    w: Node,
    format: str,
    zero_point: Node | None = None,
    x_zero_point: Node | None = None,
    *,
    piece_of: Callable[[Node, Piece], Node] = lambda w, piece: piece(w),
) -> Node:
    """Few backends have a fast integer product, so this adds pieces that float32 sums exactly.

    A piece depends on `w` alone, and so can be kept from call to call. Unless the zero point is
    one constant, the weights are centred in their range, and the difference is taken off after.
    """
    if type(x.shape[-1]) is Dim:  # the pieces cannot be counted
        weights = _as_columns(w.astype(int32), format)
        if zero_point is not None:
            weights = weights - _for_weights(zero_point.astype(int32), x.shape[-1])
        return _centred(x.astype(int32), x_zero_point) @ weights
    low, high = bounds(w.dtype)
    known = _constant(zero_point)
    centre = (low + high + 1) // 2 if known is None else known
    step = _EXACT // (_reach(x, _constant(x_zero_point)) * _reach(w, centre))
    depth, terms = x.shape[-1], []
    for start in range(0, max(depth, 1), step):
        piece = Piece(format, start, min(start + step, depth), centre)
        left = _centred(x[..., start : piece.stop].astype(float32), x_zero_point)
        terms.append((left @ piece_of(w, piece)).astype(int32))
    y: Node = reduce(add, terms)
    if zero_point is not None and known is None:
        sums = _centred(x.astype(int32), x_zero_point).sum(-1, keepdims=True)
        y = y - sums * _for_result(zero_point.astype(int32) - centre, x)
    return y


def _constant(zero_point: Node | None) -> int | None:
    """A zero point's one value, if it is known while building."""
    value = 0 if zero_point is None else scalar_of(zero_point)
    return None if value is None else int(value)


def _reach(x: Node, centre: int | None) -> int:
    """How far an element of `x` can be from a centre, which may be unknown."""
    low, high = bounds(x.dtype)
    return int(high - low if centre is None else max(high - centre, centre - low))


def _as_columns(w: W, format: str) -> W:
    return w.mT if format == "rows" else w


def _centred(x: Node, zero_point: Node | None) -> Node:
    if zero_point is None:
        return x
    zero_point = zero_point.astype(x.dtype)
    return x - (zero_point[:, None] if zero_point.ndim == 1 else zero_point)


def _for_weights(values: Node, depth: int) -> Node:
    """A scale or zero point, to broadcast against weights in columns."""
    if values.ndim < 2:
        return values
    blocks = values.shape[-1]
    return (values if same(blocks, 1) else repeat(values, share(depth, blocks), -1)).mT


def _for_result(values: Node, x: Node) -> Node:
    """A scale or zero point that has no blocks, to broadcast against the product."""
    if values.ndim < 2:
        return values
    return values[..., 0] if x.ndim == 1 else values.mT


quantized_matmul_p = Primitive("quantized_matmul", _rule, decompose=_decompose)


@op
def quantized_matmul(
    x: Operand,
    w: Operand,
    scale: Operand | None = None,
    zero_point: Operand | None = None,
    x_zero_point: Operand | None = None,
    *,
    format: Literal[
        "rows", "columns", "uint4", "fp4", "nf4", "q8_0", "q4_0", "q5_0", "q4_k", "q5_k", "q6_k"
    ] = "rows",
) -> Node:
    """`(x - x_zero_point) @ ((w - zero_point) * scale).mT`, on weights as they are stored.

    `w` is int8, uint8 or any float: `[..., outputs, depth]`, or `[..., depth, outputs]` in the
    format "columns". The formats "uint4" (two codes a byte, the low half first), "fp4" and "nf4"
    (the same, for bitsandbytes' levels) and GGUF's "q8_0", "q4_0", "q5_0", "q4_k", "q5_k" and
    "q6_k" are rows of uint8. `scale` and `zero_point` are scalars, `[outputs]`, or
    `[..., outputs, blocks]` for equal blocks of the depth. `x_zero_point` is a scalar, `[rows]` or
    `[..., rows, 1]`. A zero point has the dtype of its operand. A float `x` gives its own dtype.
    An int8 or uint8 `x` takes 8-bit weights with no scale or blocks, and gives exact int32.
    """
    builder = builder_of((x, w, scale, zero_point, x_zero_point))
    x, w = as_node(builder, x), as_node(builder, w)
    values = scale, zero_point, x_zero_point
    kinds = accumulator(x.dtype) if x.dtype in FLOAT else float32, w.dtype, x.dtype
    named = {
        name: as_node(builder, value, dtype)
        for name, value, dtype in zip(OPTIONAL, values, kinds, strict=True)
        if value is not None
    }
    return quantized_matmul_p(x, w, *named.values(), given=tuple(named), format=format)
