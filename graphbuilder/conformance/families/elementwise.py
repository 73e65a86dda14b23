"""Arithmetic on floats, rounding, comparison and logic. numpy in float64 is the reference."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection

import numpy as np

import graphbuilder as gb
from graphbuilder.conformance.compare import Match
from graphbuilder.conformance.tables import (
    LARGE,
    SINGLE,
    SOME,
    WIDE,
    Cases,
    Function,
    given,
    probes,
    public,
    refused,
    sweep,
)
from graphbuilder.conformance.values import (
    INF,
    NAN,
    Draw,
    anything,
    between,
    close_edges,
    edges,
    flags,
    fragile,
    in_order,
    tied,
    with_nan,
)
from graphbuilder.core.dtypes import (
    BITS,
    COMPLEX,
    FLOAT,
    INEXACT,
    NUMBER,
    ORDERED,
    REAL,
    STANDARD,
    Array,
    DType,
)
from graphbuilder.core.shape import Dims


def pairs(values: Array) -> list[Array]:
    """Two operands that hold every pair of the values."""
    return [np.repeat(values, values.size), np.tile(values, values.size)]


def framed(draw: Draw, ends: Callable[[DType], Array]) -> Draw:
    """A draw that starts and ends with given values if it is large, to reach the fast paths."""

    def framed_draw(rng: np.random.Generator, dtype: DType, dims: Dims) -> Array:
        x = draw(rng, dtype, dims)
        if x.size >= LARGE and dtype not in COMPLEX:
            values = ends(dtype)
            x.flat[: values.size] = x.flat[-values.size :] = values
        return x

    return framed_draw


def pointwise(
    op: str,
    kinds: Collection[DType],
    arity: int,
    reference: Function,
    match: Match,
    *draws: Draw,
    values: Callable[[DType], Array] = edges,
) -> Cases:
    """An elementwise op at every size, and on every combination of a dtype's edge `values`."""

    def combined(dtype: DType) -> list[Array]:
        return pairs(values(dtype)) if arity == 2 else [values(dtype)]

    def operand(i: int) -> Draw:
        return framed(
            draws[min(i, len(draws) - 1)] if draws else anything, lambda d: combined(d)[i]
        )

    function, operands = public(op), ",".join(["ab"] * arity)
    how = function, reference, *map(operand, range(arity))
    yield from sweep(op, kinds, operands, *how, match=match, scalar=True)
    yield from probes(op, "", SINGLE.intersection(kinds), [[(64, 64)] * arity], *how, match=match)
    for dtype in in_order(FLOAT.intersection(kinds)):
        inputs = combined(dtype)
        yield given(op, "edges", function, inputs, reference, match=match)
        if dtype in WIDE:
            yield given(op, "edges-folded", function, inputs, reference, match=match, folded=True)


def _comparing(op: str, kinds: Collection[DType], match: Match, *draws: Draw) -> Cases:
    """Also with one value on both sides, and beside scalars: compilers have a rule for each."""
    function, reference = public(op), getattr(np, op)
    yield from pointwise(op, kinds, 2, reference, match, *draws, values=close_edges)

    def uses(f: Function) -> Function:
        return lambda x: [f(x, x), f(x, 0), f(1, x), f(x, INF), f(-INF, x), f(x, NAN)]

    for dtype in in_order(FLOAT):
        x = edges(dtype)
        yield given(op, "known-operands", uses(function), [x], uses(reference), match=match)


def _trunc_divide(x: Array, y: Array) -> Array:
    quotient: Array = np.trunc(x / y)
    return quotient


def _arithmetic() -> Cases:
    yield from pointwise("add", INEXACT, 2, np.add, "relative")
    yield from pointwise("subtract", INEXACT, 2, np.subtract, "relative")
    yield from pointwise("multiply", INEXACT, 2, np.multiply, "relative")
    yield from pointwise("divide", INEXACT, 2, np.divide, "relative", anything, between(0.5, 4))
    yield from pointwise("power", INEXACT, 2, np.power, "relative", between(0.5, 2), anything)
    yield from pointwise("negative", INEXACT, 1, np.negative, "exact")
    yield from pointwise("abs", INEXACT, 1, np.abs, "relative")
    yield from pointwise("sign", INEXACT, 1, np.sign, "relative", values=close_edges)
    yield from pointwise("square", INEXACT, 1, np.square, "relative")
    yield from pointwise("reciprocal", INEXACT, 1, np.reciprocal, "relative", between(0.5, 4))
    yield from pointwise("fmod", FLOAT, 2, np.fmod, "exact", between(-20, 20), between(0.5, 4))
    yield from pointwise("remainder", FLOAT, 2, np.remainder, "relative", between(-20, 20))
    yield from pointwise("floor_divide", FLOAT, 2, np.floor_divide, "relative", anything, tied)
    yield from pointwise("trunc_divide", FLOAT, 2, _trunc_divide, "relative", tied)
    yield from pointwise("copysign", FLOAT, 2, np.copysign, "exact")
    yield from pointwise("signbit", FLOAT, 1, np.signbit, "exact")
    for dtype in in_order(FLOAT):
        units = pairs(np.array([0.0, -0.0, 1, -1, INF, -INF], dtype))
        for op in ("add", "subtract", "multiply", "divide"):
            yield given(op, "signed-zeros", public(op), units, getattr(np, op))
        for op in ("abs", "sqrt"):
            yield given(op, "signed-zeros", public(op), units[:1], getattr(np, op))
    for dtype, size in [(gb.complex64, 1e30), (gb.complex128, 1e300)]:
        z = np.array([size * (3 + 4j), (4 - 3j) / size], dtype)  # whose squares are out of range
        yield given("abs", "far", gb.abs, [z], np.abs, match="relative")
        yield given("divide", "far", gb.divide, [z, z.conj()], np.divide, match="relative")
    yield given("floor_divide", "near-whole", gb.floor_divide, [1.0, 0.1], 9.0)
    for dtype in in_order(FLOAT):
        # Zeros are left out: their neighbours are subnormal.
        starts = pairs(edges(dtype)[edges(dtype) != 0])
        yield given("nextafter", "edges", gb.nextafter, starts, _next(*starts))
    yield from sweep("nextafter", FLOAT, "ab,ab", gb.nextafter, _next, scalar=True, raw=True)


@np.errstate(all="ignore")
def _next(x: Array, y: Array) -> Array:
    return np.asarray(np.nextafter(x, y))


def _rounding() -> Cases:
    for op in ("floor", "ceil", "round", "trunc"):
        yield from pointwise(
            op, REAL, 1, getattr(np, op), "exact", between(-9, 9), values=close_edges
        )
    halves = np.array([0.49999997, 0.5, 1.5, 2.5, -2.5, 8388609], gb.float32)
    rounded = np.array([0, 0, 2, 2, -2, 8388609], gb.float32)
    for folded in (False, True):
        variant = "half-to-even" + "-folded" * folded
        yield given("round", variant, gb.round, [halves], rounded, folded=folded)


def _extremes() -> Cases:
    for op in ("maximum", "minimum"):
        reference = getattr(np, op)
        # Not exact on the edges, as the sign of maximum(0.0, -0.0) is the backend's choice.
        yield from _comparing(op, ORDERED, "relative")
        yield from sweep(op, FLOAT, "a,a", public(op), reference, with_nan, form="nan")
    yield from sweep("clip", ORDERED, "ab,ab,b", gb.clip, np.clip)
    yield from sweep("clip", FLOAT, "b,b,b", gb.clip, np.clip, with_nan, form="nan", scalar=True)


def _logic() -> Cases:
    for op in ("equal", "not_equal"):
        yield from _comparing(op, STANDARD, "exact", tied)
    for op in ("logical_and", "logical_or", "logical_xor"):
        yield from pointwise(op, STANDARD, 2, getattr(np, op), "exact", tied)
    for op in ("less", "less_equal", "greater", "greater_equal"):
        yield from _comparing(op, ORDERED, "exact")
    for op in ("logical_not", "isnan", "isinf", "isfinite"):
        yield from pointwise(op, STANDARD, 1, getattr(np, op), "exact", tied)
    for op in ("isnan", "isinf", "isfinite"):
        for dtype in in_order(COMPLEX):
            parts = np.stack(pairs(edges(gb.float64)), -1).view(gb.complex128).astype(dtype)
            yield given(op, "edges", public(op), [parts], getattr(np, op))
    for op in ("bitwise_and", "bitwise_or", "bitwise_xor"):
        yield from pointwise(op, BITS, 2, getattr(np, op), "exact")
    yield from pointwise("bitwise_not", BITS, 1, np.invert, "exact")
    yield from sweep("where", STANDARD, "ab,ab,ab", gb.where, np.where, flags, fragile, scalar=True)
    yield from sweep("where", SOME, "a1,b,", gb.where, np.where, flags, anything, grow="b")
    nothing = np.zeros((2, 1, 1, 0), gb.float32)
    yield given("equal", "2x1x1x0", gb.equal, [nothing, nothing], np.zeros((2, 1, 1, 0), bool))


def _total_order(direction: str) -> tuple[Function, Function]:
    """The comparison that ranks -NaN < -inf < -0 < 0 < inf < NaN, and its reference."""

    def rank(x: Array) -> Array:
        magnitude = np.where(np.isnan(x), 1e300, np.minimum(abs(x), 1e299)) + 1e-300
        return np.where(np.signbit(x), -magnitude, magnitude)

    test = getattr(operator, direction.lower())
    return (
        lambda x, y: gb.compare(x, y, direction, total_order=True),
        lambda x, y: test(rank(x), rank(y)),
    )


def _compare() -> Cases:
    less = (lambda x, y: gb.compare(x, y, "LT"), np.less)
    yield from sweep("compare", ORDERED, "ab,ab", *less, scalar=True)
    yield from sweep("compare", FLOAT, "ab,ab", *_total_order("LT"), with_nan, form="total")
    for dtype in in_order(FLOAT):
        inputs = pairs(np.append(edges(dtype), np.array(-NAN, dtype)))
        for direction in ("EQ", "NE", "LT", "LE", "GT", "GE"):
            function, reference = _total_order(direction)
            yield given("compare", f"total-{direction}", function, inputs, reference)


def _mixing() -> Cases:
    yield from sweep("add", SOME, "a1c,b1", gb.add, np.add, tied, form="broadcast")
    doubled = (lambda x: 2 * x + 1,) * 2
    yield from sweep("add", NUMBER, "a", doubled[0], doubled[1], tied, form="python", grow="")
    yield refused("add", "0-with-2", gb.add, [(0,), (2,)])
    wrong = gb.DTypeError
    yield refused("add", "two-dtypes", lambda x: x + x.astype(gb.float64), [(0,)], wrong, "astype")
    yield refused("add", "float-scalar", lambda x: x + 0.5, [(2,)], wrong, dtype=gb.int32)
    yield refused("add", "300", lambda x: x + 300, [(2,)], wrong, dtype=gb.int8)
    for op in ("add", "subtract", "multiply", "power"):
        hints = ("logical_and", "astype")
        yield refused(op, "bool", public(op), [(2,), (2,)], wrong, *hints, dtype=gb.bool)
    hints = ("floor_divide", "trunc_divide")
    yield refused("divide", "integers", gb.divide, [(2,), (2,)], wrong, *hints, dtype=gb.int32)


def cases() -> Cases:
    for table in (_arithmetic, _rounding, _extremes, _logic, _compare, _mixing):
        yield from table()
