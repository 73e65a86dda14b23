"""Slices, `take`, numpy's indexing and `.at[]`."""

from __future__ import annotations

from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

import graphbuilder as gb
from graphbuilder.conformance.tables import (
    SINGLE,
    SOME,
    Cases,
    Function,
    given,
    probes,
    refused,
    sweep,
)
from graphbuilder.conformance.values import (
    VERY_LONG,
    Draw,
    anything,
    edges,
    fragile,
    in_order,
    indices,
    tied,
)
from graphbuilder.core.dtypes import FLOAT, INTEGER, NUMBER, ORDERED, STANDARD, Array

far_indices = indices(2**16, VERY_LONG - 9)


def _static() -> Cases:
    yield from sweep(
        "slice",
        STANDARD,
        "hw",
        lambda x: gb.slice(x, [size // 3 for size in x.shape], x.shape.dims, (1, 2)),
        lambda x: x[x.shape[0] // 3 :, x.shape[1] // 3 :: 2],
        fragile,
    )
    forms: dict[str, Function] = {
        "ranges": lambda x: x[1:, :-1, ::2],
        "backward": lambda x: x[::-1, 5:0:-2],
        "new-axes": lambda x: x[None, ..., None, 1:99],
        "nothing": lambda x: (x[1:1], x[:, 4:2]),
    }
    for form, index in forms.items():
        yield from sweep("indexing", SOME, "ahw", index, index, form=form)
    whole = itemgetter((-1, slice(None), 2))
    yield from sweep("indexing", SOME, "2b4", whole, whole, form="integers", grow="b")
    yield refused("indexing", "out-of-range", lambda x: x[3], [(3, 0)], IndexError)
    yield refused("indexing", "into-empty", lambda x: x[0], [(0,)], IndexError)


def window(x: Array, starts: Any, sizes: Any) -> tuple[slice, ...]:
    clamped = [
        min(max(int(start), 0), whole - part)
        for start, whole, part in zip(starts, x.shape, sizes, strict=True)
    ]
    return tuple(slice(start, start + size) for start, size in zip(clamped, sizes, strict=True))


def _dynamic_slice(x: Array, starts: Any, sizes: Any) -> Array:
    return x[window(x, starts, sizes)]


def _updated(x: Array, update: Array, starts: Any) -> Array:
    x = x.copy()
    x[window(x, starts, update.shape)] = update
    return x


def _dynamic() -> Cases:
    def halves(f: Function) -> Function:
        return lambda x, starts: f(x, starts, [(size + 1) // 2 for size in x.shape])

    def nested(f: Function) -> Function:
        return lambda x, outer, inner: f(f(x, outer, (4,)), inner, (2,))

    def each(f: Function) -> Function:
        return lambda x, starts: [f(x, starts[i : i + 1], (3,)) for i in range(starts.size)]

    def update_each(f: Function) -> Function:
        return lambda x, starts: [f(x, -x[:3], starts[i : i + 1]) for i in range(starts.size)]

    op, update, at = "dynamic_slice", "dynamic_update_slice", indices(-2, 6)
    pair = halves(gb.dynamic_slice), halves(_dynamic_slice)
    yield from sweep(op, STANDARD, "hw,2", *pair, fragile, at)
    pair = gb.dynamic_update_slice, _updated
    yield from sweep(update, STANDARD, "hw,ab,2", *pair, fragile, fragile, at, never_empty="hw")
    yield from probes(
        update, "large", FLOAT, [[(70, 70), (60, 60), (2,)]], *pair, fragile, fragile, at
    )
    shapes = [(VERY_LONG,), (3,), (1,)]
    yield from probes(update, "far", SINGLE, [shapes], *pair, anything, anything, far_indices)
    yield from sweep(update, SOME, "ab,ab,2", *pair, anything, anything, at, form="whole")
    pair = each(gb.dynamic_slice), each(_dynamic_slice)
    yield from probes(op, "far", SINGLE, [[(VERY_LONG,), (2,)]], *pair, anything, far_indices)
    ten = np.arange(1, 11, dtype=gb.float32)
    for folded in (False, True):
        suffix = "-folded" * folded
        for outer, inner in [(1, 5), (9, -3), (-4, 1)]:
            inputs = [ten, np.array([outer]), np.array([inner])]
            pair = nested(gb.dynamic_slice), nested(_dynamic_slice)
            yield given(
                op, f"nested{outer:+}{inner:+}{suffix}", pair[0], inputs, pair[1], folded=folded
            )
        for dtype in in_order(INTEGER):
            inputs, variant = [ten, edges(dtype)[[0, -1]]], f"{dtype}-starts{suffix}"
            pair = each(gb.dynamic_slice), each(_dynamic_slice)
            yield given(op, variant, pair[0], inputs, pair[1], folded=folded)
            pair = update_each(gb.dynamic_update_slice), update_each(_updated)
            yield given(update, variant, pair[0], inputs, pair[1], folded=folded)


def _in_range(positions: Array, size: int) -> Array:
    """Negative positions count from the end, and then all are clamped."""
    flat = [min(max(i + size * (i < 0), 0), size - 1) for i in positions.ravel().tolist()]
    return np.array(flat, np.int64).reshape(positions.shape)


def _take(x: Array, positions: Array, axis: int = 0) -> Array:
    return np.asarray(np.take(x, _in_range(positions, x.shape[axis]), axis))


def _taking() -> Cases:
    draws = fragile, indices(-9, 9)
    pair = partial(gb.take, axis=1), partial(_take, axis=1)
    yield from sweep("take", STANDARD, "adb,ij", *pair, *draws, never_empty="d", grow="j")
    yield from sweep("take", SOME, "adb,", *pair, *draws, never_empty="d", form="one", grow="d")
    flat = gb.take, lambda x, positions: _take(x.ravel(), positions)
    yield from sweep("take", SOME, "ab,j", *flat, *draws, never_empty="ab", form="flat")
    yield from probes("take", "far", SINGLE, [[(VERY_LONG,), (5,)]], *flat, anything, far_indices)
    ten = np.arange(10, dtype=gb.float32)
    for dtype in in_order(INTEGER):
        for folded in (False, True):
            variant = f"{dtype}-indices" + "-folded" * folded
            yield given("take", variant, gb.take, [ten, edges(dtype)], _take, folded=folded)
    yield given("take", "none-from-empty", gb.take, [ten[:0], np.zeros(0, int)], ten[:0])
    yield refused("take", "some-from-empty", lambda x: gb.take(x, [0], 0), [(0, 3)])

    yield from sweep(
        "take_along_axis",
        STANDARD,
        "adb,ajb",
        partial(gb.take_along_axis, axis=1),
        lambda x, at: np.take_along_axis(x, _in_range(at, x.shape[1]), 1),
        *draws,
        never_empty="d",
        grow="j",
    )
    forms: list[tuple[str, str, Function]] = [
        ("array", "5b,ij", lambda x, i: x[i]),
        ("adjacent", "a55,j,i1", lambda x, i, j: x[:, i, j]),
        ("apart", "5b5,j,j", lambda x, i, j: x[i, ::-1, j]),
    ]
    for form, operands, index in forms:
        reference = partial(_clamping, index)
        yield from sweep("indexing", SOME, operands, index, reference, *draws, form=form, grow="j")


def _clamping(index: Function, x: Array, *positions: Array) -> Any:
    return index(x, *[_in_range(at, 5) for at in positions])


def _at_rows(combine: Function, x: Array, rows: Array, updates: Array) -> Array:
    x = x.copy()
    for row, update in zip(rows.tolist(), updates, strict=True):
        if -len(x) <= row < len(x):
            x[row] = combine(x[row], update)
    return x


def distinct(rng: np.random.Generator, dtype: np.dtype[Any], dims: tuple[int, ...]) -> Array:
    """Rows without repeats, since which of two writes wins is not defined."""
    return rng.permutation(dims[0] + 3)[: dims[0]]


def _updating() -> Cases:
    anywhere = indices(-7, 7)
    table: list[tuple[str, frozenset[Any], Function, Draw]] = [
        ("set", STANDARD, lambda old, new: new, distinct),
        ("add", NUMBER, np.add, anywhere),
        ("multiply", SOME, np.multiply, anywhere),
        ("min", ORDERED, np.minimum, anywhere),
        ("max", ORDERED, np.maximum, anywhere),
    ]
    for name, kinds, combine, rows in table:
        yield from sweep(
            "at",
            kinds,
            "db,w,wb",
            lambda x, rows, updates, name=name: getattr(x.at[rows], name)(updates),
            partial(_at_rows, combine),
            *((fragile, rows, fragile) if name == "set" else (tied, rows, tied)),
            form=name,
            match="relative" if name in ("add", "multiply") else "exact",
            grow="b",
        )

    far = np.array([2**16 + 1, 2**32 + 2, -(2**32) + 3, 2**62])  # only the first is in range
    for name, _, combine, _ in table[:2]:
        yield given(
            "at",
            f"{name}-far",
            lambda x, rows, updates, name=name: getattr(x.at[rows], name)(updates),
            [np.zeros(VERY_LONG, gb.float32), far, np.ones(4, gb.float32)],
            partial(_at_rows, combine),
        )

    def with_slices(x: Array, value: Array) -> Array:
        x = x.copy()
        x[1:, ::-2] += value
        return x

    yield from sweep(
        "at", SOME, "bw,", lambda x, v: x.at[1:, ::-2].add(v), with_slices, tied, form="slices"
    )
    yield from sweep(
        "at",
        SINGLE,
        "db,w,wb",
        lambda x, rows, updates: x.at[rows].add(updates),
        partial(_at_rows, np.add),
        *(tied, anywhere, tied),
        form="many-repeats",
        match="relative",
        grow="w",
    )


def cases() -> Cases:
    for table in (_static, _dynamic, _taking, _updating):
        yield from table()
