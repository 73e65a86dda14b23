"""numpy's wider vocabulary, against numpy. It is made of other ops, so few dtypes will do."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import graphbuilder as gb
from graphbuilder.conformance.tables import SOME, Cases, Function, as_numpy, given
from graphbuilder.conformance.values import (
    INF,
    NAN,
    anything,
    between,
    flags,
    fragile,
    indices,
    tied,
    with_nan,
)
from graphbuilder.core.dtypes import Array, DType
from graphbuilder.core.shape import Dims

_COMPLEX = {gb.float32, gb.complex64}
_WHOLE = {gb.int32}
_positive = between(0.5, 2)
_exactly = partial(as_numpy, match="exact")


def _rising(rng: np.random.Generator, dtype: DType, dims: Dims) -> Array:
    return np.asarray(np.cumsum(between(0.2, 1)(rng, dtype, dims)) - 2)


def _creation() -> Cases:
    """Each meets an operand, whose dtype it must take."""
    table: dict[str, Function] = {
        "zeros": lambda f, x: f(x.shape),
        "ones": lambda f, x: f(x.shape),
        "full": lambda f, x: f(x.shape, 3),
        "eye": lambda f, x: f(*x.shape, k=1),
        "tri": lambda f, x: f(*x.shape, k=-1),
        "identity": lambda f, x: f(x.shape[1])[:1].sum(0),
        "arange": lambda f, x: f(3 * x.shape[1] + 5, 5, -3),
        "asarray": lambda f, x: f([x, x])[1],
    }
    for op, make in table.items():
        meets = partial(lambda make, f, x: (x + make(f, x)).astype(x.dtype), make)
        yield from as_numpy(op, "ab", meets, tied, kinds=SOME)
    yield from _exactly("empty", "ab", lambda f, x: f(x.shape, x.dtype), reference=np.zeros_like)
    yield from _exactly("empty_like", "ab", reference=np.zeros_like)
    yield from as_numpy("linspace", "ab", lambda f, x: x + f(-1, 2, x.shape[1]))
    yield from as_numpy("linspace", "a,a", lambda f, x, y: f(x, y, 4, False, axis=1), form="ends")
    yield from as_numpy("logspace", "ab", lambda f, x: x + f(-1, 2, x.shape[1]))
    for size in 0, 3:
        x = np.arange(size, dtype=np.float32)
        yield given("from_dlpack", f"{size}", lambda y, x=x: y + gb.from_dlpack(x), [x], x + x)
    yield from _exactly("meshgrid", "a,b,2")


def _joining() -> Cases:
    for op, operands in {"hstack": "ab,ac", "vstack": "b,ab", "dstack": "ab,abc"}.items():
        yield from _exactly(op, operands, lambda f, *xs: f(xs))
    yield from _exactly("column_stack", "a,ab", lambda f, *xs: f(xs))
    yield from _exactly("block", "ab,ac,b,c", lambda f, w, x, y, z: f([[w, x], [y, z]]))
    for op in "atleast_1d", "atleast_2d", "atleast_3d":
        yield from _exactly(op, ",a,ab")
    for op in "hsplit", "vsplit", "dsplit":
        yield from _exactly(op, "abc", lambda f, x: f(x, [1]))
    yield from _exactly("array_split", "da", lambda f, x: f(x, 3))
    yield from _exactly("unstack", "a3", lambda f, x: f(x, axis=1))
    yield from _exactly("append", "ab,c")
    yield from _exactly("broadcast_arrays", "a1,b,")
    for op in "fliplr", "flipud", "rot90", "matrix_transpose", "positive":
        yield from _exactly(op, "ab")
    yield from _exactly("roll", "ab", lambda f, x: f(x, (1, -2), (0, 1)), form="two-axes")
    sides = {"constant_values": ((1, 2), (3, 4))}
    yield from _exactly("pad", "ab", lambda f, x: f(x, 1, "constant", **sides), form="by-side")
    for mode in "mean", "maximum", "linear_ramp":
        computed = partial(lambda mode, f, x: f(x, ((0, 0), (2, 1)), mode), mode)
        yield from as_numpy("pad", "ab", computed, never_empty="b", form=mode)
    yield from _exactly("ravel", "ab", lambda f, x: f(x, "F"), form="by-columns")


def _products() -> Cases:
    table = {"dot": "abk,kc", "inner": "ak,bk", "vdot": "ab,ab", "vecdot": "ak,k", "outer": "a,b"}
    for op, operands in (table | {"tensordot": "abc,bc", "kron": "ab,c", "cross": "a3,3"}).items():
        yield from as_numpy(op, operands, kinds=_COMPLEX)
    stacks = [np.arange(12.0).reshape(4, 3), np.arange(12.0).reshape(2, 3, 2)]
    yield given("dot", "stack", gb.dot, stacks, partial(np.einsum, "ak,bkc->abc"))
    yield from _exactly("diag", "b", lambda f, x: (f(x, 1), f(x, -2)))
    for op in "diagonal", "trace":
        yield from as_numpy(op, "bac", lambda f, x: (f(x, 1, 0, 2), f(x, -1)))
    yield from as_numpy("linalg.diagonal", "abc")
    yield from as_numpy("linalg.trace", "abc")


def _mathematics() -> Cases:
    for op in "exp2", "deg2rad", "rad2deg", "sinc":
        yield from as_numpy(op, "ab", kinds={gb.float16, gb.float32})
    special = np.array([0, 1, -1e30, 1e30, INF, -INF, NAN], np.float32)
    pairs = np.meshgrid(special, special)
    for op in "hypot", "logaddexp", "fmax", "fmin":
        yield from as_numpy(op, "ab,b", kinds={gb.float16, gb.float32})
        yield given(op, "edges", getattr(gb, op), pairs, getattr(np, op), match="relative")
    yield given("isclose", "edges", gb.isclose, pairs, np.isclose)
    for op in "isclose", "allclose":
        yield from _exactly(op, "ab,b", lambda f, x, y: f(x, y, 0.25, 0.5, True), with_nan)
    yield from _exactly("array_equal", "ab,ab", lambda f, x, y: (f(x, y), f(x, x, True)), with_nan)
    yield from _exactly("select", "ab,b", lambda f, x, y: f([x > 1, y > 0], [x, y], 7))
    yield from _exactly("nan_to_num", "ab", None, fragile, kinds={gb.float16}, raw=True)
    for places in 2, -1:
        rounds = partial(lambda places, f, x: f(x, places), places)
        draw = between(-99, 99)
        yield from _exactly("round", "ab", rounds, draw, kinds=SOME, raw=True, form=f"to-{places}")


def _reductions() -> Cases:
    for op in "sum", "prod", "max", "min":
        masked = lambda f, x, mask: f(x, 1, initial=1, where=mask)  # noqa: E731
        yield from as_numpy(op, "ab,b", masked, anything, flags, form="where")
    yield from _exactly("sum", "ab", lambda f, x: f(x, 0), kinds={gb.bool}, form="counts")
    yield from _exactly("sum", "ab", lambda f, x: f(x, 0, gb.int64), kinds=_WHOLE, form="wider")
    for op in "cumulative_sum", "cumulative_prod":
        yield from as_numpy(op, "ab", lambda f, x: f(x, axis=1, include_initial=True))
    for op in "sum", "prod", "cumsum", "cumprod", "mean", "var", "std":
        yield from as_numpy(f"nan{op}", "ad", lambda f, x: f(x, 1), with_nan)
    for op in "nanmax", "nanmin":
        yield from _exactly(op, "ad", lambda f, x: f(x, 1), with_nan, never_empty="d")
    for op in "nanargmax", "nanargmin":
        yield from _exactly(op, "a5", lambda f, x: f(x, 1), with_nan)
    yield from as_numpy("ptp", "ab", lambda f, x: f(x, 1), never_empty="b")
    yield from _exactly("count_nonzero", "ab", lambda f, x: f(x, 1), tied, kinds=_WHOLE)
    yield from as_numpy("average", "ab,b", lambda f, x, w: f(x, 1, w), _positive, never_empty="b")
    for op in "cov", "corrcoef":
        yield from as_numpy(op, "3d,33", lambda f, *xs: f(np.hstack(xs)), kinds=_COMPLEX)
    yield from as_numpy("cov", "2d", lambda f, x: f(x, bias=True), form="biased")
    yield from as_numpy("median", "ac", lambda f, x: f(x, 1), kinds={gb.float16, gb.float32})
    yield from as_numpy("median", "ac", lambda f, x: f(x, 1), with_nan, form="nan")
    yield from as_numpy("nanmedian", "ad", lambda f, x: f(x, 1), with_nan, never_empty="d")
    for op, whole in {"quantile": 1, "percentile": 100}.items():
        along = partial(lambda q, f, x: f(x, q, 1), [0, 0.3 * whole, whole])
        yield from as_numpy(op, "ad", along, never_empty="d")
        of_all = partial(lambda q, f, x: f(x, q), 0.85 * whole)
        yield from as_numpy(f"nan{op}", "ad", of_all, with_nan)
    nothing = np.zeros((2, 0), np.float32)
    yield given("quantile", "of-nothing", lambda x: gb.quantile(x, 0.3), [nothing], np.float32(NAN))


def _sized(values: Array, fill: Any, size: int = 4) -> Array:
    return np.concatenate([values, np.full((size, *values.shape[1:]), fill, values.dtype)])[:size]


def _unique(x: Array) -> list[Array]:
    values, first, inverse, counts = np.unique(x, True, True, True)
    return [_sized(values, 9), _sized(first, first[:1].sum()), inverse, _sized(counts, 0)]


def _searching() -> Cases:
    find = partial(_exactly, kinds=_WHOLE)
    both_sides = lambda f, a, v: (f(np.sort(a), v), f(np.sort(a), v, "right"))  # noqa: E731
    yield from _exactly("searchsorted", "d,ab", both_sides, with_nan, grow="d")
    yield from _exactly("digitize", "ab,d", lambda f, x, b: (f(x, b), f(x, -b)), anything, _rising)
    yield from find("isin", "ab,d", None, tied, grow="d")
    yield from find("isin", "a,d", None, tied, sizes={"d": 40}, form="many")
    sized = lambda f, x: f(x, size=4, fill_value=9)  # noqa: E731
    references: dict[str, Function] = {
        "flatnonzero": lambda x: _sized(np.flatnonzero(x), 9),
        "nonzero": lambda x: [_sized(places, 9) for places in np.nonzero(x)],
        "argwhere": lambda x: _sized(np.argwhere(x), 9),
        "unique": lambda x: _unique(x)[0],
        "unique_values": lambda x: _unique(x)[0],
        "unique_all": _unique,
        "unique_counts": lambda x: _unique(x)[::3],
        "unique_inverse": lambda x: _unique(x)[::2],
    }
    for op, reference in references.items():
        yield from find(op, "ab", sized, between(-1, 2), reference=reference)
    rows = lambda f, x: f(x, axis=0, size=4, fill_value=9)  # noqa: E731
    distinct = lambda x: _sized(np.unique(x, axis=0), 9)  # noqa: E731
    yield from find("unique", "da", rows, between(-1, 2), reference=distinct, form="rows")
    yield from find("bincount", "d", lambda f, x: f(x, minlength=5), indices(0, 4))
    yield from as_numpy("histogram", "ab,ab", lambda f, x, w: f(x, [-1, 0, 0.5, 1], weights=w))
    yield from _exactly("histogram", "ab", lambda f, x: f(x, 4, (-2, 2))[0], tied, kinds=_WHOLE)


def _signals() -> Cases:
    yield from as_numpy("diff", "ad", lambda f, x: (f(x, 2), f(x, axis=0, prepend=1)))
    yield from as_numpy("trapezoid", "ad,d")
    yield from as_numpy("polyval", "c,ab")
    yield from as_numpy("interp", "ab,d,d", None, anything, _rising, anything, never_empty="d")
    modes = lambda f, a, v: [f(a, v, mode) for mode in ("full", "same", "valid")]  # noqa: E731
    for op in "convolve", "correlate":
        yield from as_numpy(op, "d,c", modes, never_empty="dc", kinds=_COMPLEX)
        yield from as_numpy(op, "a,d", modes, never_empty="ad", form="longer-kernel")
        x, zeros = np.ones(3, np.float32), [np.zeros(size, np.float32) for size in (2, 3, 4)]
        for name, inputs in {"no-kernel": [x, x[:0]], "no-signal": [x[:0], x]}.items():
            yield given(op, name, partial(modes, getattr(gb, op)), inputs, zeros)
    for op in "fft2", "ifft2", "rfft2", "irfft2", "hfft", "ihfft":
        kinds = {gb.float32 if op in ("rfft2", "ihfft") else gb.complex64}
        yield from as_numpy(f"fft.{op}", "a34", kinds=kinds)
    for op in "fft.fftshift", "fft.ifftshift":
        yield from _exactly(op, "bc")
    for op in "fft.fftfreq", "fft.rfftfreq":
        spaced = lambda f, x: x.sum(1)[:, None] + f(x.shape[1], 0.5)  # noqa: E731
        yield from as_numpy(op, "ad", spaced, never_empty="d")


def cases() -> Cases:
    for table in _creation, _joining, _products, _mathematics, _reductions, _searching, _signals:
        yield from table()
