"""Changes of dtype and of precision, and the parts of complex numbers."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import partial

import numpy as np

import graphbuilder as gb
from graphbuilder.conformance.families.elementwise import framed, pointwise
from graphbuilder.conformance.tables import (
    LARGE,
    Cases,
    Function,
    given,
    probes,
    public,
    refused,
    sweep,
)
from graphbuilder.conformance.values import INF, NAN, anything, between, edges, in_order
from graphbuilder.core import dtypes
from graphbuilder.core.dtypes import (
    COMPLEX,
    FLOAT,
    INEXACT,
    INTEGER,
    NUMBER,
    REAL,
    STANDARD,
    Array,
    DType,
)
from graphbuilder.core.tolerances import widened


def _saturated(x: float, dtype: DType) -> int:
    info = np.iinfo(dtype)
    return 0 if math.isnan(x) else int(min(max(x, info.min), info.max))


def _converted(x: Array, dtype: DType) -> Array:
    if dtype == gb.bool:
        return np.asarray(x != 0)
    if x.dtype in COMPLEX and dtype not in COMPLEX:
        x = x.real
    if x.dtype in INEXACT and dtype in INTEGER:
        values = [_saturated(value, dtype) for value in widened(x).ravel().tolist()]
        return np.array(values, dtype).reshape(x.shape)
    return widened(x).astype(dtype)


@np.errstate(over="ignore")
def _hard_to_convert(source: DType) -> Array:
    """Edges, and floats at the ends of each integer dtype or with more bits than float32 has."""
    if source not in INEXACT:
        return edges(source)
    ends = [127.5, 255.5, 4e4, 2**31, 2**32, 2**63, 2**64, 1e30]
    limits = np.array([*ends, 2**31 - 3, 2**53 - 1], float)
    x = np.concatenate([edges(source), limits.astype(source), (-limits).astype(source)])
    if source in COMPLEX:
        return x
    every_bit_set = np.frombuffer(b"\xff" * source.itemsize, source)  # a NaN that a carry ruins
    return np.concatenate([x, every_bit_set])


def _rounded_once() -> Cases:
    """Ties, which go to the even neighbour, and the values next to them, which do not."""
    for source, targets in {
        gb.float32: [gb.float16, gb.bfloat16],
        gb.float64: [gb.float16, gb.bfloat16, gb.float32],
        gb.int32: [gb.bfloat16, gb.float32],
        gb.uint32: [gb.bfloat16, gb.float32],
        gb.int64: [gb.bfloat16, gb.float32, gb.float64],
        gb.uint64: [gb.bfloat16, gb.float32, gb.float64],
    }.items():
        for dtype in targets:
            # In units of the source's last bit, `start` is a power of two and `gap` the target's.
            whole = source in INTEGER
            bits = int(np.iinfo(source).max).bit_length() - 1 if whole else np.finfo(source).nmant
            start, gap = 2**bits, 2 ** (bits - dtypes.float_info(dtype).nmant)
            near = [start + tie * gap // 2 + miss for tie in (1, 3) for miss in (-1, 0, 1)]
            rounded = [round(Fraction(value, gap)) * gap for value in near]
            unit = 1 if whole else 1 / start
            x = np.array([value * unit for value in near], source)
            expected = np.array([float(value * unit) for value in rounded]).astype(dtype)
            function = partial(gb.astype, dtype=dtype)
            for folded in (False, True):
                variant = f"ties-to-{dtype}" + "-folded" * folded
                yield given("astype", variant, function, [x], expected, folded=folded)


def _astype() -> Cases:
    targets, draw = in_order(STANDARD), framed(between(-200, 200), _hard_to_convert)
    for dtype in targets:
        function, reference = partial(gb.astype, dtype=dtype), partial(_converted, dtype=dtype)
        sources = {gb.int32, gb.float32} - {dtype}
        yield from sweep(
            "astype",
            sources,
            "ab",
            function,
            reference,
            draw,
            form=f"to-{dtype}",
            scalar=True,
            raw=True,
        )
        if dtype in INTEGER:
            others, how = FLOAT - sources, (function, reference, draw)
            yield from probes("astype", f"to-{dtype}", others, [[(LARGE + 3,)]], *how, raw=True)
    for source in targets:
        x = _hard_to_convert(source)
        for dtype in targets:
            function = partial(gb.astype, dtype=dtype)
            with np.errstate(all="ignore"):
                expected = _converted(x, dtype)
            yield given("astype", f"edges-to-{dtype}", function, [x], expected)
            yield given("astype", f"folded-to-{dtype}", function, [x], expected, folded=True)


def _bitcast_to(dtype: DType) -> tuple[Function, Function]:
    def reference(x: Array) -> Array:
        ratio = x.itemsize // dtype.itemsize
        dims = x.shape if ratio == 1 else (*x.shape, ratio) if ratio else x.shape[:-1]
        return np.frombuffer(x.tobytes(), dtype).reshape(dims)

    return lambda x: gb.bitcast_convert(x, dtype), reference


def _bitcast() -> Cases:
    op = "bitcast_convert"
    for dtype in in_order(REAL):
        other = np.dtype(f"{'i' if dtype.kind == 'u' else 'u'}{dtype.itemsize}")
        yield from sweep(op, [dtype], "ab", *_bitcast_to(other), scalar=True, raw=True)
        if dtype.itemsize > 1:
            yield from sweep(op, [dtype], "ab", *_bitcast_to(gb.uint8), form="split", raw=True)
            joined = _bitcast_to(dtype)
            yield from sweep(
                op,
                [gb.uint8],
                f"a{dtype.itemsize}",
                *joined,
                between(1, 120),  # bytes that make no NaN and no subnormal
                form=f"to-{dtype}",
                grow="a",
                raw=True,
            )


def _reduce_precision() -> Cases:
    def through(dtype: DType, exponent_bits: int, mantissa_bits: int) -> tuple[Function, Function]:
        return (
            lambda x: gb.reduce_precision(x, exponent_bits, mantissa_bits),
            lambda x: x.astype(dtype).astype(np.float64),
        )

    op, like_half = "reduce_precision", through(gb.float16, 5, 10)
    yield from sweep(op, FLOAT, "ab", *like_half, between(0.01, 900), scalar=True)
    yield from sweep(op, [gb.float32], "b", *through(gb.bfloat16, 8, 7), form="bfloat16")
    x = np.array([1 + 2**-11, 1 + 3 * 2**-11, 65519, 65520, -1e9, 1e-6, INF, NAN], gb.float32)
    rounded = np.array([1, 1 + 2**-9, 65504, INF, -INF, 0, INF, NAN], gb.float32)
    yield given(op, "edges", like_half[0], [x], rounded)


def _complex() -> Cases:
    for op in ("real", "imag", "conj"):
        yield from pointwise(op, NUMBER, 1, getattr(np, op), "exact")
    yield from pointwise("angle", INEXACT, 1, np.angle, "relative")

    def joined(x: Array, y: Array) -> Array:
        return np.stack([x, y], -1).view(np.complex128)[..., 0]

    yield from pointwise("complex", [gb.float32, gb.float64], 2, joined, "exact", anything)
    # Gradients are by real inputs, so only cases like these reach the rules for complex operands.
    for op in ("real", "imag", "conj", "abs", "sign"):
        yield from sweep(
            op,
            [gb.float64],
            "ab,ab",
            lambda x, y, op=op: public(op)(gb.complex(x, y) * gb.complex(y, -x * x)),
            lambda x, y, op=op: getattr(np, op)((x + 1j * y) * (y - 1j * x * x)),
            form="of-a-complex-product",
            match="scaled",
            grow="",
            never_empty="ab",
        )
    yield refused("complex", "integers", gb.complex, [(0,), (0,)], gb.DTypeError, dtype=gb.int32)


def cases() -> Cases:
    for table in (_astype, _rounded_once, _bitcast, _reduce_precision, _complex):
        yield from table()
