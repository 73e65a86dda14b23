"""`nn.quantized_matmul`, against its formula in float64 or int64."""

from __future__ import annotations

from functools import partial
from itertools import product
from statistics import NormalDist
from typing import Any

import numpy as np

import graphbuilder as gb
from graphbuilder.conformance import gguf_blocks
from graphbuilder.conformance.tables import SINGLE, Cases, Function, given, probes, refused, sweep
from graphbuilder.conformance.values import INF, NAN, Draw, anything, between, in_order, typed
from graphbuilder.core.dtypes import FLOAT, HALF, Array, DType, bounds

_OP = "nn.quantized_matmul"
_CODES = (gb.int8, gb.uint8)
_scales = between(0.01, 0.1)
_FP4 = [0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4]
#: Quantiles of the normal distribution, as in the QLoRA paper.
_QUANTILES = [*np.linspace(0.0322917, 0.5, 8), *np.linspace(0.5, 0.9677083, 9)[1:]]
_NF4 = np.array([NormalDist().inv_cdf(share) for share in _QUANTILES])
_LEVELS: dict[str, Any] = {
    "uint4": range(16),
    "fp4": [*_FP4, *np.negative(_FP4)],
    "nf4": _NF4 / _NF4[-1],
}


def _unpacked(w: Array, format: str) -> Any:
    if format in _LEVELS:
        nibbles = np.stack([w % 16, w // 16], -1).reshape(len(w), 2 * w.shape[1])
        return np.array(_LEVELS[format])[nibbles]
    return gguf_blocks.weights(w, format)


def _formula(
    x: Array,
    w: Array,
    scale: Any = 1,
    zero_point: Any = 0,
    x_zero_point: Any = 0,
    format: str = "rows",
) -> Any:
    wide = np.int64 if x.dtype in _CODES else np.float64
    if format not in ("rows", "columns"):
        w, format = _unpacked(w.astype(np.uint8), format), "rows"

    def spread(values: Any) -> Any:
        """Gives each place along the depth the value of its block."""
        values = np.asarray(values).astype(wide)
        values = values[:, None] if values.ndim == 1 else values
        depth = x.shape[-1]
        return values[..., np.arange(depth) * values.shape[-1] // depth] if values.ndim else values

    rows = (w if format == "rows" else w.mT).astype(wide)
    y = (x.astype(wide) - spread(x_zero_point)) @ ((rows - spread(zero_point)) * spread(scale)).mT
    return y.astype(np.int32) if x.dtype in _CODES else y


def both(*names: str, **constants: Any) -> tuple[Function, Function]:
    """The op and its formula, as functions of `x`, `w` and the operands of these names."""

    def call(function: Function, x: Any, w: Any, *rest: Any) -> Any:
        return function(x, w, **dict(zip(names, rest, strict=True)), **constants)

    return partial(call, gb.nn.quantized_matmul), partial(call, _formula)


def _floats() -> Cases:
    run = partial(sweep, _OP, match="scaled")
    signed, unsigned, half = typed(gb.int8), typed(gb.uint8), typed(gb.bfloat16)
    scaled, shifted = both("scale"), both("scale", "zero_point")
    yield from run(FLOAT, "ik,jk,j", *scaled, anything, signed, typed(gb.float32, _scales))
    yield from run(FLOAT, "ik,jk", *both(), anything, half, form="bfloat16")
    yield from run(FLOAT, "ik,jk,j", *scaled, form="float")
    asymmetric = anything, unsigned, _scales, unsigned
    for form, operands in {
        "zero-point": "aik,jk,j,j",
        "per-tensor": "ik,jk,,",
        "vector": "k,ajk,aj1,aj1",
        "stacks": "a1ik,bjk,bj1,j",
    }.items():
        yield from run(SINGLE, operands, *shifted, *asymmetric, form=form)
    yield from run(FLOAT, "ih,jh,j2,j3", *shifted, *asymmetric, form="blocks", grow="j")
    columns = both("scale", "zero_point", format="columns")
    yield from run(SINGLE, "ih,ahj,aj3,j", *columns, *asymmetric, form="columns", grow="j")
    centred = both("zero_point", "x_zero_point")
    yield from run(SINGLE, "aik,jk,j,ai1", *centred, form="float-zero-points")
    numbers = both(scale=0.125, zero_point=100, x_zero_point=0.5)
    yield from run(SINGLE, "ik,jk", *numbers, anything, unsigned, form="numbers")


def _large() -> Cases:
    """The sizes at which backends change their method."""
    run = partial(probes, _OP, match="scaled", alone=True)
    counts = [(), (1,), (2,), (16,), (2, 16), (257,)]
    for stored in (gb.bfloat16, gb.int8):
        draws = anything, typed(stored), _scales
        shapes = [[(*rows, 40), (600, 40), (600,)] for rows in counts]
        shapes += [[(17, 128), (33_001, 128), (33_001,)], [(2, 40_000), (3, 40_000), (3,)]]
        yield from run(f"large-{stored}", SINGLE, shapes, *both("scale"), *draws)
        shapes = [[(rows, 40), (40, 600)] for rows in (1, 8)]
        yield from run(f"large-{stored}", SINGLE, shapes, *both(format="columns"), *draws)
    shapes = [[(rows, 64), (600, 64), (600, 2)] for rows in (1, 8, 32)]
    draws = anything, typed(gb.int8), _scales
    yield from run("large-blocks", {gb.bfloat16, gb.float32}, shapes, *both("scale"), *draws)


def _on_chosen_rows(function: Function) -> Function:
    """On 17 of the rows of `w`, from a start that is computed and may have to be clamped."""

    def call(x: Any, w: Any) -> Any:
        start = (x[0, :20] > 0).astype(gb.int32).sum() * 9 - 70
        if isinstance(w, gb.Node):
            return function(x, gb.dynamic_slice(w, (start, start * 0), (17, w.shape[1])))
        return function(x, w[np.clip(start, 0, len(w) - 17) :][:17])

    return call


def _times(*factors: float) -> Draw:
    """Values that are multiplied by these in turn."""
    return lambda rng, dtype, dims: (
        anything(rng, dtype, dims) * np.resize(factors, dims).astype(dtype)
    )


#: What a backend must mind if it takes a row as whole numbers, with one unit for each block.
_ROWS = {
    "ordinary": anything,
    "zero-blocks": _times(*[0] * 96, 1),
    "tiny": _times(1e-30),
    "huge": _times(1e30),
    "uneven": _times(*[1e-3] * 32, *[1, 30] * 16),
    "nan": _times(*[1] * 300, NAN),
}


def _packed() -> Cases:
    run, kinds = partial(probes, _OP, match="scaled"), {gb.bfloat16, gb.float32}
    sizes = [(1, 32, 3), (1, 160, 67), (4, 1056, 17), (17, 96, 65), (19, 2080, 9), (0, 32, 3)]
    sizes += [(2, 32, 0)]
    for format, (count, size, _) in gguf_blocks.FORMATS.items():
        counts = [(m, -(-k // count), n) for m, k, n in [*sizes, (2, 0, 3)]]
        shapes = [[(m, k * count), (n, k * size)] for m, k, n in counts]
        how = *both(format=format), anything, gguf_blocks.draw(format)
        yield from run(format, kinds, shapes, *how)
        yield from run(f"{format}-constants", SINGLE, shapes[1:4], *how, folded=True)
        row = [[(1, 512), (67, 512 // count * size)]]
        for name, draw in _ROWS.items():
            yield from run(f"{format}-{name}", SINGLE, row, *how[:2], draw, how[3])
        function = both(format=format)[0]
        yield refused(
            _OP, f"{format}-floats", function, [(2, count), (3, size)], gb.DTypeError, "uint8"
        )
        shapes = [[(m, 2 * count), (50, 2 * size)] for m in (1, 3, 20)]
        chosen = map(_on_chosen_rows, both(format=format))
        yield from run(f"{format}-chosen-rows", SINGLE, shapes, *chosen, *how[2:])
    chosen = map(_on_chosen_rows, both())
    shapes = [[(m, 200), (50, 200)] for m in (1, 3, 20)]
    yield from run("chosen-rows", SINGLE, shapes, *chosen, anything, typed(gb.bfloat16))
    codes = typed(gb.uint8)
    for block in 16, 32:
        for format, stored in ("uint4", codes), ("rows", codes), ("rows", typed(gb.int8)):
            width = 2 if format == "uint4" else 1
            shapes = [[(m, k), (n, k // width), *[(n, k // block)] * 2] for m, k, n in sizes]
            form = f"{format}-{'uint8' if stored is codes else 'int8'}-blocks-of-{block}"
            pair = both("scale", "zero_point", format=format)
            draws = anything, stored, _scales, stored
            yield from run(form, SINGLE, shapes, *pair, *draws)
            yield from run(f"{form}-constants", SINGLE, shapes[2:4], *pair, *draws, folded=True)
    for format in "fp4", "nf4":
        shapes = [[(m, k), (n, k // 2), (n, k // 32)] for m, k, n in sizes]
        yield from run(
            format, SINGLE, shapes, *both("scale", format=format), anything, codes, _scales
        )
    shapes = [[(m, k), (n, k // 2)] for m, k, n in [*sizes, (3, 6, 5)]]
    how = *both(format="uint4"), anything, codes
    yield from run("uint4", SINGLE, shapes, *how)
    yield from run("uint4-constants", SINGLE, shapes[1:4], *how, folded=True)


def _extreme(end: int) -> Draw:
    """Values next to the lowest (0) or highest (1). Their long sums are inexact in float32."""

    def draw(rng: np.random.Generator, dtype: DType, dims: tuple[int, ...]) -> Array:
        inward = rng.integers(0, 3, dims) * (-1 if end else 1)
        return np.asarray(bounds(dtype)[end] + inward).astype(dtype)

    return draw


def _integers() -> Cases:
    run, centred = partial(sweep, _OP, _CODES), both("zero_point", "x_zero_point")
    low, high = _extreme(0), _extreme(1)
    for stored in _CODES:
        draws = anything, typed(stored), typed(stored), anything
        yield from run("ik,jk", *both(), *draws, form=f"{stored}")
        yield from run("ik,jk,j,i", *centred, *draws, form=f"{stored}-zero-points")
        for (name, x), w in product({"low": low, "high": high}.items(), (low, high)):
            form = f"{stored}-{name}-by-{'low' if w is low else 'high'}"
            far = x, typed(stored, w), typed(stored, low if w is high else high)
            shapes = [[(2, 3001), (3, 3001), (3,), ()]]
            yield from probes(_OP, form, _CODES, shapes, *centred, *far, high if x is low else low)
    for form, operands in {"stacks": "a1ik,bjk,bj1,a1i1", "vector": "k,ajk,aj1,"}.items():
        yield from run(operands, *centred, form=form)
    numbers = both(zero_point=3, x_zero_point=1, format="columns")
    yield from run("ik,kj", *numbers, high, form="numbers")


def _edges() -> Cases:
    function, w = gb.nn.quantized_matmul, np.array([[0, 1], [2, 3]], np.int8)
    for dtype in in_order(FLOAT):
        x = np.array([[INF, 1], [1, 1]], dtype)
        yield given(_OP, "zero-times-inf", function, [x, w], np.array([[NAN, INF], [1, 5]], dtype))
        scale = np.array([NAN, 2], dtype)
        yield given(_OP, "nan-scale", function, [x[1], w, scale], np.array([NAN, 10], dtype))
        nothing = [x[:, :0], w[:, :0], scale]
        yield given(_OP, "nan-scale-of-nothing", function, nothing, np.zeros((2, 2), dtype))
    for dtype in in_order(HALF):  # the sum overflows float16 before it is scaled, or stalls
        inputs = [np.ones(5000, dtype), np.full((1, 5000), 127, np.int8), np.float32(2**-10)]
        yield given(_OP, "5000-ones", function, inputs, _formula)
    blocks = np.full((1, 2, 18), 0x99, np.uint8)  # weights of 1, and a first one of 0
    blocks[..., :3] = 0x00, 0x3C, 0x98
    inputs = [np.array([1e9, *[1] * 31] * 2, np.float32), blocks.reshape(1, 36)]
    expected = np.array([62], np.float32)
    yield given(_OP, "outlier-times-zero", both(format="q4_0")[0], inputs, expected)
    x = np.full(40_000, 255, np.uint8)
    wrapped = np.array([255 * 255 * 40_000 - 2**32], np.int32)
    yield given(_OP, "wraps", function, [x, x[None]], wrapped)
    yield refused(_OP, "depth", function, [(0, 2), (3, 4)], gb.ShapeError, "2", "4")
    yield refused(_OP, "scale", function, [(2, 4), (3, 4), (4,)], gb.ShapeError, "scale")
    yield refused(_OP, "blocks", function, [(2, 4), (3, 4), (3, 3)], gb.ShapeError, "blocks")


def cases() -> Cases:
    for table in (_floats, _large, _packed, _integers, _edges):
        yield from table()
