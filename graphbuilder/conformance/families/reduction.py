"""Reductions, cumulative ops and sorting."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

import graphbuilder as gb
from graphbuilder.conformance.compare import Match
from graphbuilder.conformance.rows import ODD, along_rows, keys, rivals, terms
from graphbuilder.conformance.tables import (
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
    VERY_LONG,
    Draw,
    anything,
    between,
    in_order,
    late,
    offset,
    tied,
    typed,
    with_nan,
)
from graphbuilder.core import dtypes
from graphbuilder.core.dtypes import (
    BITS,
    COMPLEX,
    FLOAT,
    HALF,
    INEXACT,
    INTEGER,
    NUMBER,
    ORDERED,
    STANDARD,
    Array,
    DType,
)


def factors(rng: np.random.Generator, dtype: DType, dims: tuple[int, ...]) -> Array:
    """Values whose long products neither vanish nor overflow: odd integers, or mostly 1 and -1."""
    if dtype in INTEGER:
        return np.asarray(anything(rng, dtype, dims) | 1)
    x = np.asarray(rng.choice([1, -1, 1j] if dtype in COMPLEX else [1.0, -1.0], dims))
    if x.size:
        x.flat[rng.integers(x.size, size=6)] = rng.uniform(0.5, 1.5, 6)
    return x.astype(dtype)


def _summands(rng: np.random.Generator, dtype: DType, dims: tuple[int, ...]) -> Array:
    """Mostly positive floats, so that a sum is not lost in the rounding of its terms."""
    return (anything if dtype in BITS else between(-1, 3))(rng, dtype, dims)


def _rarely(value: int) -> Draw:
    """Truths for `all` and `any`, with so few exceptions that both answers occur."""

    def draw(rng: np.random.Generator, dtype: DType, dims: tuple[int, ...]) -> Array:
        odds = 1 / max(dims[-1:], default=1) if all(dims) else 0
        return np.where(rng.random(dims) < 0.7 * odds, value, 1 - value).astype(dtype)

    return draw


def _few_bits_clear(rng: np.random.Generator, dtype: DType, dims: tuple[int, ...]) -> Array:
    return np.where(_rarely(1)(rng, gb.bool, dims), anything(rng, dtype, dims), ~dtype.type(0))


def _fold(combine: np.ufunc, x: Array, **how: Any) -> Any:
    return combine.reduce(x, dtype=x.dtype, **how)


def _mean(x: Array, axis: Any = None, keepdims: bool = False) -> Any:
    count = x.size if axis is None else math.prod(np.take(x.shape, np.ravel(axis)))
    return x.sum(axis, keepdims=keepdims) / np.float64(count)


def _var(x: Array, axis: Any = None, keepdims: bool = False) -> Any:
    return _mean(abs(x - _mean(x, axis, keepdims=True)) ** 2, axis, keepdims)


#: For each op: its dtypes, its reference, its inputs and how closely it must match.
_REDUCTIONS: dict[str, tuple[frozenset[DType], Function, Draw, Match]] = {
    "sum": (NUMBER, partial(_fold, np.add), _summands, "scaled"),
    "prod": (NUMBER, partial(_fold, np.multiply), factors, "relative"),
    "max": (ORDERED, lambda x, **how: x.max(initial=_end(x, 0), **how), anything, "exact"),
    "min": (ORDERED, lambda x, **how: x.min(initial=_end(x, 1), **how), anything, "exact"),
    "all": (STANDARD, np.all, _rarely(0), "exact"),
    "any": (STANDARD, np.any, _rarely(1), "exact"),
    "reduce_and": (BITS, partial(_fold, np.bitwise_and), _few_bits_clear, "exact"),
    "reduce_or": (
        BITS,
        partial(_fold, np.bitwise_or),
        lambda *how: np.asarray(~_few_bits_clear(*how)),
        "exact",
    ),
    "reduce_xor": (BITS, partial(_fold, np.bitwise_xor), anything, "exact"),
    "mean": (INEXACT, _mean, between(-1, 3), "scaled"),
    "var": (INEXACT, _var, between(-1, 3), "relative"),
    "std": (INEXACT, lambda x, **how: np.sqrt(_var(x, **how)), between(-1, 3), "relative"),
}


def _end(x: Array, which: int) -> Any:
    """The lowest (0) or highest (1) value of an array's dtype."""
    if x.dtype in INTEGER:
        return (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)[which]
    return bool(which) if x.dtype == dtypes.bool_ else (-np.inf, np.inf)[which]


def _reductions() -> Cases:
    for op, (kinds, reference, draw, match) in _REDUCTIONS.items():
        forms: list[tuple[str, frozenset[DType], str, dict[str, Any]]] = [
            ("", kinds, "db", {"axis": -1}),
            ("all", kinds & SOME, "ab", {"axis": None}),
            ("outer", kinds & SOME, "abc", {"axis": (0, 2), "keepdims": True}),
        ]
        for form, among, operands, how in forms:
            pair = partial(public(op), **how), partial(reference, **how)
            yield from sweep(
                op, among, operands, *pair, draw, form=form, match=match, scalar=form == "all"
            )

    for op in ("max", "min"):
        for form, how in {"nan": {"axis": 1}, "nan-all": {}, "nan-axis0": {"axis": 0}}.items():
            pair = partial(public(op), **how), partial(_REDUCTIONS[op][1], **how)
            yield from sweep(op, FLOAT, "db", *pair, with_nan, form=form, sizes={"b": 40})
        # A compiler may hand the reductions of a graph with a product to another library.
        yield from sweep(
            op,
            SINGLE,
            "b,ik,kj",
            lambda x, p, q, op=op: (public(op)(x), p @ q),
            lambda x, p, q, op=op: (_REDUCTIONS[op][1](x), p @ q),
            with_nan,
            between(1, 2),
            form="nan-beside-product",
            match="relative",
            never_empty="bijk",
            alone=True,
        )

    for dtype in in_order(HALF):
        ones = np.ones(5000, dtype)
        yield given("sum", "5000-ones", gb.sum, [ones], np.sum)
        yield given("sum", "5000-ones-axis0", lambda x: x.sum(0), [ones[:, None]], _column_sums)
        yield given("mean", "5000-hundreds", gb.mean, [np.full(5000, 100, dtype)], np.mean)
        yield given("cumsum", "5000-ones", lambda x: gb.cumsum(x, 0), [ones], np.cumsum)
    yield refused("sum", "axis-of-empty", lambda x: gb.sum(x, 2), [(0, 3)])
    yield given("sum", "no-bools", gb.sum, [np.zeros(0, bool)], np.int64(0))


def _column_sums(x: Array) -> Any:
    return x.sum(0)


def _positions() -> Cases:
    for op in ("argmax", "argmin"):
        ours, numpys = public(op), getattr(np, op)
        pair = partial(ours, axis=1), partial(numpys, axis=1)
        yield from sweep(op, ORDERED, "abc", *pair, tied, grow="b", never_empty="b")
        yield from sweep(op, FLOAT, "ad", *pair, with_nan, form="nan", never_empty="d")
        yield from sweep(op, SOME, "ab", ours, numpys, form="all", never_empty="ab", scalar=True)
        yield refused(op, "empty-axis", pair[0], [(2, 0)])
        yield refused(op, "empty-axis-of-empty", pair[0], [(0, 0)])


def _cumulative() -> Cases:
    table: list[tuple[str, frozenset[DType], np.ufunc, Draw, Match]] = [
        ("cumsum", NUMBER, np.add, _summands, "scaled"),
        ("cumprod", NUMBER, np.multiply, factors, "relative"),
        ("cummax", ORDERED, np.maximum, anything, "exact"),
        ("cummin", ORDERED, np.minimum, anything, "exact"),
    ]
    for op, kinds, combine, draw, match in table:
        for form, among, axis in [("", kinds, 1), ("axis0", SOME, 0)]:
            function = partial(public(op), axis=axis)
            reference = partial(_accumulated, combine, axis)
            yield from sweep(op, among, "ab", function, reference, draw, form=form, match=match)
        pair = partial(public(op), reverse=True), partial(_from_the_end, combine)
        yield from sweep(op, SINGLE, "w", *pair, draw, form="reverse", match=match)
        if match == "exact":
            pair = partial(public(op), axis=0), partial(_accumulated, combine, 0)
            yield from sweep(op, SINGLE, "w", *pair, with_nan, form="nan")


def _accumulated(combine: np.ufunc, axis: int, x: Array) -> Array:
    return np.asarray(combine.accumulate(x, axis, x.dtype))


def _from_the_end(combine: np.ufunc, x: Array) -> Array:
    return _accumulated(combine, 0, x[::-1])[::-1]


def _order(x: Array, descending: bool = False) -> Array:
    """The stable order along the last axis, by Python's sort, with NaN as the largest."""
    order = np.zeros(x.shape, np.int64)
    for at in np.ndindex(x.shape[:-1]):
        keys = [(True, 0) if value != value else (False, value) for value in x[at].tolist()]
        order[at] = sorted(range(len(keys)), key=keys.__getitem__, reverse=descending)
    return order


def _sorted(x: Array) -> Array:
    return np.take_along_axis(x, _order(x), -1)


def _top(x: Array, k: int) -> tuple[Array, Array]:
    order = _order(x, descending=True)[..., :k]
    return np.take_along_axis(x, order, -1), order


def _sorting() -> Cases:
    top = partial(gb.top_k, k=2), partial(_top, k=2)
    for form, kinds, draw in [("", ORDERED, anything), ("nan", FLOAT, with_nan)]:
        yield from sweep("sort", kinds, "aw", gb.sort, _sorted, draw, form=form)
        yield from sweep("argsort", kinds, "aw", gb.argsort, _order, draw, form=form)
        yield from sweep("top_k", kinds, "aw", *top, draw, form=form, never_empty="w")
    first = partial(gb.argsort, axis=0), lambda x: _order(x.T).T
    yield from sweep("argsort", SOME, "wa", *first, tied, form="axis0", grow="w")
    yield from sweep("top_k", SOME, "aw", partial(gb.top_k, k=0), partial(_top, k=0), form="k0")
    down = partial(gb.sort, descending=True), lambda x: _top(x, x.shape[-1])[0]
    yield from sweep("sort", SINGLE, "aw", *down, tied, form="descending")
    yield from sweep("sort", SINGLE, "aw", *down, with_nan, form="descending-nan")
    yield from sweep(
        "sort_by",
        ORDERED,
        "aw,aw",
        lambda *xs: gb.sort_by(xs, lambda a, b: a[0] > b[0]),
        lambda *xs: [np.take_along_axis(x, _order(xs[0], descending=True), -1) for x in xs],
        tied,
        typed(gb.int32),
    )
    zeros = np.array([0.0, -0.0, 0.0, -0.0], gb.float32)
    yield given("sort", "zeros-are-equal", gb.sort, [zeros], zeros)
    yield given("top_k", "zeros-are-equal", top[0], [-zeros], top[1])
    yield refused("top_k", "k-too-large", top[0], [(3, 1)])
    yield refused("top_k", "k-too-large-for-empty", top[0], [(0, 1)])


def _along(reference: Function, **how: Any) -> Function:
    """A reference for the last axis, on either axis of a matrix."""

    def run(x: Array, axis: int) -> Any:
        return reference(x, **how) if axis else np.swapaxes(reference(x.T, **how), -1, -2)

    return run


def _lone_values() -> Cases:
    numbers, ordered = NUMBER - HALF, ORDERED - HALF  # half precision arrives as float32
    for op, (kinds, reference, _, _) in _REDUCTIONS.items():
        if op in ("sum", "prod", "mean"):
            yield from along_rows(op, kinds & numbers, public(op), reference, terms, "relative")
        elif op in ("var", "std"):
            pair = partial(public(op), axis=1), partial(reference, axis=1)
            yield from probes(op, "offset", WIDE, [[(3, 2)]], *pair, offset, match="relative")
        elif op in ("max", "min"):
            yield from along_rows(op, ordered, public(op), reference, rivals, "exact")
        elif op in ("all", "any"):
            yield from along_rows(op, [gb.bool], public(op), reference, rivals, "exact")
    run = partial(along_rows, longest=ODD)
    yield from run("cumsum", WIDE | COMPLEX, gb.cumsum, np.cumsum, terms, "relative")
    yield from run("cumprod", WIDE, gb.cumprod, np.cumprod, terms, "relative")
    yield from run("cummax", ordered, gb.cummax, np.maximum.accumulate, rivals, "exact")
    yield from run("cummin", ordered, gb.cummin, np.minimum.accumulate, rivals, "exact")
    for op in ("argmax", "argmin"):
        yield from along_rows(op, ordered, public(op), getattr(np, op), keys, "exact")
    yield from run("sort", ordered, gb.sort, _along(_sorted), keys, "exact")
    yield from run("argsort", ordered, gb.argsort, _along(_order), keys, "exact")
    down = partial(gb.argsort, descending=True), _along(_order, descending=True)
    yield from run("argsort", ordered, *down, keys, "exact", form="lone-descending")
    top = lambda x, axis: gb.top_k(x, 2, axis)[1], _along(lambda x: _top(x, 2)[1])
    yield from run("top_k", ordered, *top, keys, "exact")
    positions: dict[str, tuple[Function, Function]] = {
        "argmax": (gb.argmax, np.argmax),
        "argmin": (gb.argmin, np.argmin),
        "argsort": (gb.argsort, _order),
        "top_k": (partial(gb.top_k, k=9), partial(_top, k=9)),
    }
    for op, both in positions.items():
        yield from probes(op, "late", SOME, [[(VERY_LONG,)]], *both, late)


def cases() -> Cases:
    for table in (_reductions, _positions, _cumulative, _sorting, _lone_values):
        yield from table()
