"""Ops that make, move and repeat elements. All are exact."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

import graphbuilder as gb
from graphbuilder.conformance.tables import (
    LARGE,
    SOME,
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
    anything,
    close_edges,
    edges,
    fragile,
    in_order,
    indices,
    late,
)
from graphbuilder.core.dtypes import INTEGER, NUMBER, STANDARD, Array, DType
from graphbuilder.core.tolerances import widened


def as_numpy(
    op: str, kinds: Collection[DType], operands: str, call: Function, **options: Any
) -> Cases:
    """`call(f, *operands)`, where `f` is our function in the graph and numpy's in the reference."""
    yield from sweep(
        op,
        kinds,
        operands,
        lambda *xs: call(public(op), *xs),
        lambda *xs: call(getattr(np, op), *xs),
        fragile,
        **options,
    )


def _filled(x: gb.Node, fills: list[Any]) -> gb.Node:
    return gb.concatenate([gb.full_like(x, fill) for fill in fills])


def _sources() -> Cases:
    for dtype in in_order(STANDARD):
        for dims in [(2, 3), (), (3, 2000), (0, 3), (2, 0)]:
            x = anything(np.random.default_rng(0), dtype, dims)
            variant = "x".join(map(str, dims)) or "scalar"
            yield given("constant", variant, lambda x: x, [x], x, folded=True)
        yield given("constant", "edges", lambda x: x, [edges(dtype)], edges(dtype), folded=True)
        fills = close_edges(dtype)
        filled = partial(_filled, fills=widened(fills).tolist())
        yield given("full_like", "edges", filled, [fills[:2]], np.repeat(fills, 2))
    same = (lambda x: x,) * 2
    yield from probes("constant", "late", SOME, [[(LARGE,)]], *same, late, folded=True)
    yield from sweep("parameter", STANDARD, "ab", *same, fragile, scalar=True)
    for axis in (0, 1):
        yield from sweep(
            "iota",
            NUMBER,
            "ab",
            lambda x, axis=axis: x.builder.iota(x.shape, axis),
            lambda x, axis=axis: np.indices(x.shape)[axis].astype(x.dtype),
            form=f"axis{axis}",
        )
    counts = lambda x: x.builder.iota(x.shape), lambda x: np.arange(x.size, dtype=x.dtype)
    yield from probes("iota", "", SOME | {gb.int64}, [[(VERY_LONG,)]], *counts)
    yield from as_numpy("zeros_like", STANDARD, "ab", lambda f, x: f(x), scalar=True)
    yield from as_numpy("ones_like", STANDARD, "ab", lambda f, x: f(x), scalar=True)
    yield from as_numpy("full_like", STANDARD, "ab,", lambda f, x, value: f(x, value), scalar=True)


def _rearranging() -> Cases:
    yield from as_numpy("reshape", STANDARD, "abc", lambda f, x: f(x, x.shape[::-1]), scalar=True)
    yield from as_numpy("reshape", SOME, "a6", lambda f, x: f(x, (-1, 2)), form="rest", grow="a")
    yield from as_numpy("ravel", SOME, "ab", lambda f, x: f(x.T), scalar=True)
    yield from as_numpy("expand_dims", SOME, "ab", lambda f, x: f(x, (0, -1)), scalar=True)
    yield from as_numpy("squeeze", SOME, "a1b", lambda f, x: f(x), scalar=True)
    yield from as_numpy("transpose", STANDARD, "abc", lambda f, x: f(x, (2, 0, 1)))
    yield from as_numpy("transpose", SOME, "ab", lambda f, x: f(x), form="all", scalar=True)
    yield from as_numpy(
        "transpose", SOME, "abc", lambda f, x: f(f(x, (1, 2, 0)), (0, 2, 1)), form="twice"
    )
    yield from as_numpy("swapaxes", SOME, "abc", lambda f, x: f(x, 0, -1))
    yield from as_numpy("moveaxis", SOME, "abc", lambda f, x: f(x, (0, 1), (-1, 0)))
    yield from as_numpy("flip", STANDARD, "abc", lambda f, x: f(x, (0, 2)))
    yield from as_numpy("flip", SOME, "ab", lambda f, x: f(x), form="all", scalar=True)
    yield from as_numpy("roll", SOME, "ab", lambda f, x: f(x, -4, 1))
    yield from as_numpy("roll", SOME, "ab", lambda f, x: f(x, 2), form="flat")
    yield from as_numpy("tril", STANDARD, "abc", lambda f, x: f(x, -1))
    yield from as_numpy("triu", STANDARD, "abc", lambda f, x: f(x, 1))

    nothing, complexes = np.zeros((3, 0), gb.float32), np.zeros((0, 3), gb.complex64)
    yield given(
        "reshape", "3x0-to-0x4", lambda x: x.reshape(0, 4), [nothing], np.zeros((0, 4), "f")
    )
    yield given("transpose", "conjugate", lambda x: gb.conj(x).T, [complexes], complexes.T)
    yield refused("reshape", "ambiguous", lambda x: x.reshape(0, -1), [(0, 6)])
    yield refused("reshape", "negative", lambda x: x.reshape(-2, -3), [(6,)])
    yield refused("reshape", "negative-beside-0", lambda x: x.reshape(0, -2), [(0,)])
    yield refused("transpose", "repeated-axis", lambda x: gb.transpose(x, (0, 0)), [(0, 3)])


def _repeating() -> Cases:
    yield from as_numpy("broadcast_to", STANDARD, "a1c,b", lambda f, x, y: f(x, _dims(x, y)))
    yield from as_numpy("broadcast_to", SOME, ",b", lambda f, x, y: f(x, y.shape), grow="b")
    yield from sweep(
        "broadcast_in_dim",
        STANDARD,
        "ab,c",
        lambda x, y: gb.broadcast_in_dim(x, (x.shape[1], y.size, x.shape[0]), (2, 0)),
        lambda x, y: np.repeat(x.T[:, None], y.size, 1),
        fragile,
    )
    yield from as_numpy("tile", SOME, "ab", lambda f, x: f(x, (2, 1, 3)), scalar=True)
    yield from as_numpy("repeat", SOME, "ab", lambda f, x: f(x, 3, 1))
    yield from as_numpy("repeat", SOME, "ab", lambda f, x: f(x, 2), form="flat", scalar=True)
    yield from sweep(
        "one_hot",
        INTEGER,
        "ab",
        lambda x: gb.one_hot(x, 4, dtype=gb.float32),
        lambda x: (x[..., None] == np.arange(4)).astype(np.float32),
        lambda rng, dtype, dims: indices(-1, 4, dtype)(rng, dtype, dims),
        scalar=True,
        raw=True,
    )
    yield refused("broadcast_to", "0-to-2", lambda x: gb.broadcast_to(x, (2,)), [(0,)])
    yield refused("broadcast_to", "negative", lambda x: gb.broadcast_to(x, (0, -1)), [(1,)])
    for dims in [(-2, -3), (0, -1)]:
        variant = f"{dims[0]}x{dims[1]}"
        yield refused("parameter", variant, lambda dims=dims: gb.Shape(gb.float32, dims), [])


def _dims(x: Any, y: Any) -> tuple[int, ...]:
    return (2, x.shape[0], y.shape[0], x.shape[2])


def _joining() -> Cases:
    yield from as_numpy("concatenate", STANDARD, "ab,ac,ad", lambda f, *xs: f(xs, 1))
    yield from as_numpy("concatenate", SOME, "ba,ca", lambda f, *xs: f(xs), form="axis0")
    yield from as_numpy("concatenate", SOME, "a,b", lambda f, x, y: f([x, y, x]), form="repeated")
    yield from as_numpy("stack", SOME, "ab,ab", lambda f, *xs: f(xs, -1), scalar=True)
    yield from as_numpy("split", SOME, "a6", lambda f, x: f(x, 3, 1), grow="a")
    yield from as_numpy("split", SOME, "ad", lambda f, x: f(x, [1, 1, 9], 1), form="points")

    def join(*pieces: gb.Node) -> gb.Node:
        return gb.concatenate(pieces)

    yield refused("concatenate", "empty-of-another-rank", join, [(2, 3), (0,)])
    yield refused("concatenate", "empty-of-another-width", join, [(2, 3), (0, 4)])


def padded(x: Array, fill: Any, widths: Any, gaps: Any) -> Array:
    """Spreads the elements out, surrounds them with the fill value, and crops."""
    for axis, ((low, high), gap) in enumerate(zip(widths, gaps, strict=True)):
        x = np.moveaxis(x, axis, 0)
        size = low + len(x) + max(len(x) - 1, 0) * gap + high
        result = np.full((size, *x.shape[1:]), fill, x.dtype)
        for i, row in enumerate(x):
            if 0 <= (at := low + i * (gap + 1)) < size:
                result[at] = row
        x = np.moveaxis(result, 0, axis)
    return x


def _padding() -> Cases:
    forms = [
        ("", STANDARD, [(1, 2), (0, 3)], (0, 0)),
        ("interior", STANDARD, [(0, 1), (2, 0)], (2, 1)),
        ("negative", SOME, [(2, -1), (-1, 2)], (1, 2)),
    ]
    for form, kinds, widths, gaps in forms:
        yield from sweep(
            "pad",
            kinds,
            "ab,",
            lambda x, fill, widths=widths, gaps=gaps: gb.pad(x, widths, fill, interior=gaps),
            lambda x, fill, widths=widths, gaps=gaps: padded(x, fill, widths, gaps),
            fragile,
            form=form,
        )
    three = np.ones(3, gb.float32)
    yield given("pad", "cropped-to-0", lambda x: gb.pad(x, (-1, -2)), [three], three[:0])
    yield refused("pad", "cropped-below-0", lambda x: gb.pad(x, (-2, -2)), [(3,)])


def cases() -> Cases:
    for table in (_sources, _rearranging, _repeating, _joining, _padding):
        yield from table()
