"""StableHLO's gather and scatter, against a loop over the windows."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import graphbuilder as gb
from graphbuilder.conformance.families.indexing import distinct, far_indices, window
from graphbuilder.conformance.rows import ODD, ROWS, SHORT, lone, rivals, terms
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
    edges,
    fragile,
    in_order,
    indices,
    tied,
    with_nan,
)
from graphbuilder.core.dtypes import FLOAT, HALF, INTEGER, NUMBER, ORDERED, REAL, STANDARD, Array


def _gather_blocks(x: gb.Node, starts: gb.Node) -> gb.Node:
    """Blocks of 2 by 3 that span the middle axis, with the starts given last axis first."""
    return gb.gather(
        x,
        starts,
        offset_dims=(1, 2, 3),
        collapsed_slice_dims=(),
        start_index_map=(2, 0),
        slice_sizes=(2, x.shape[1], 3),
    )


def _blocks(x: Array, starts: Array) -> Array:
    sizes = 2, x.shape[1], 3
    result = np.zeros((len(starts), *sizes), x.dtype)
    for n, (last, first) in enumerate(starts.tolist()):
        result[n] = x[window(x, (first, 0, last), sizes)]
    return result


def gather_rows(x: gb.Node, starts: gb.Node) -> gb.Node:
    """Whole rows, laid out as columns of the result."""
    return gb.gather(
        x,
        starts,
        offset_dims=(0,),
        collapsed_slice_dims=(0,),
        start_index_map=(0,),
        slice_sizes=(1, x.shape[1]),
        index_vector_dim=starts.ndim,
    )


def rows_at(x: Array, starts: Array) -> Array:
    clamped = [min(max(start, 0), len(x) - 1) for start in starts.ravel().tolist()]
    rows: Array = x[np.array(clamped, int).reshape(starts.shape)]
    return np.moveaxis(rows, -1, 0)


def _gather() -> Cases:
    draws = fragile, indices(-3, 9)
    yield from sweep("gather", STANDARD, "5b7,n2", _gather_blocks, _blocks, *draws, grow="n")
    yield from sweep("gather", SOME, "5b,ij", gather_rows, rows_at, *draws, form="rows")
    batched = partial(
        gb.gather,
        offset_dims=(),
        collapsed_slice_dims=(1,),
        start_index_map=(1,),
        slice_sizes=(1, 1),
        operand_batching_dims=(0,),
        start_indices_batching_dims=(0,),
    )
    yield from sweep(
        "gather",
        SOME,
        "a5,an1",
        batched,
        lambda x, starts: np.take_along_axis(x, starts[..., 0].clip(0, 4), 1),
        *draws,
        form="batched",
        grow="n",
    )
    far = gather_rows, rows_at, fragile, far_indices
    yield from probes("gather", "far", SINGLE, [[(VERY_LONG, 1), (5,)]], *far)
    table = np.arange(10, dtype=gb.float32).reshape(5, 2)
    for dtype in in_order(INTEGER):
        for folded in (False, True):
            variant, inputs = f"{dtype}-starts" + "-folded" * folded, [table, edges(dtype)]
            yield given("gather", variant, gather_rows, inputs, rows_at, folded=folded)
    yield given("gather", "none-from-empty", gather_rows, [table[:0], np.zeros(0, int)], rows_at)
    yield refused(
        "gather", "some-from-empty", lambda x: gather_rows(x, x.builder.constant([0])), [(0, 3)]
    )


def _scatter_blocks(combine: Any, x: Any, starts: gb.Node, updates: Any) -> Any:
    return gb.scatter(
        x,
        starts,
        updates,
        combine,
        update_window_dims=(1, 2),
        inserted_window_dims=(),
        scatter_dims_to_operand_dims=(1,),
    )


def _scattered(combine: Function, x: Array, starts: Array, updates: Array) -> Array:
    x, width = x.copy(), updates.shape[2]
    for (start,), update in zip(starts.tolist(), updates, strict=True):
        if 0 <= start <= x.shape[1] - width:
            x[:, start : start + width] = combine(x[:, start : start + width], update)
    return x


def _apart(rng: np.random.Generator, dtype: np.dtype[Any], dims: tuple[int, ...]) -> Array:
    """Starts of windows of width 2 that do not overlap."""
    return np.asarray(2 * distinct(rng, dtype, dims)[:, None] - 2)


def _scatter() -> Cases:
    op, anywhere = "scatter", indices(-2, 7)
    table: list[tuple[str, frozenset[Any], Any, Function]] = [
        ("set", STANDARD, "set", lambda old, new: new),
        ("add", NUMBER, "add", np.add),
        ("multiply", NUMBER, "multiply", np.multiply),
        ("min", ORDERED, "min", np.minimum),
        ("max", ORDERED, "max", np.maximum),
        ("custom", SOME, lambda old, new: old - new, np.subtract),
    ]
    for form, kinds, combine, reference in table:
        pair = partial(_scatter_blocks, combine), partial(_scattered, reference)
        draws = (fragile, _apart, fragile) if form == "set" else (tied, anywhere, tied)
        match: Any = "relative" if form in ("add", "multiply", "custom") else "exact"
        options = {"form": form, "match": match, "grow": "b", "never_empty": "w"}
        yield from sweep(op, kinds, "bw,n1,nb2", *pair, *draws, **options)
        if form in ("min", "max"):
            options["form"] = f"{form}-nan"
            yield from sweep(op, FLOAT, "bw,n1,nb2", *pair, with_nan, anywhere, with_nan, **options)

    add = partial(_scatter_blocks, "add"), partial(_scattered, np.add)
    draws = tied, anywhere, tied
    yield from sweep(
        op,
        SOME,
        "bw,n1,nbi",
        *add,
        *draws,
        form="many",
        match="relative",
        grow="n",
        never_empty="w",
    )
    yield from sweep(
        op,
        SOME,
        "bw,bw,n1,nb2,nb2",
        lambda x, y, starts, *updates: _scatter_blocks(
            lambda old, new: (old[0] + new[0], gb.maximum(old[1], new[1])), (x, y), starts, updates
        ),
        lambda x, y, starts, u, v: (
            _scattered(np.add, x, starts, u),
            _scattered(np.maximum, y, starts, v),
        ),
        *(tied, *draws),
        form="two-operands",
        match="relative",
        never_empty="w",
    )
    row = np.zeros((1, 6), gb.float32)
    yield given(
        op, "into-empty", add[0], [row[:, :0], np.zeros((1, 1), int), row[None, :, :1]], add[1]
    )
    for dtype in in_order(INTEGER):
        starts = edges(dtype)[:, None]
        inputs = [row, starts, np.ones((len(starts), 1, 3), gb.float32)]
        for folded in (False, True):
            variant = f"{dtype}-starts" + "-folded" * folded
            yield given(op, variant, add[0], inputs, add[1], folded=folded)


def _into_first_column(name: str, combine: np.ufunc) -> tuple[Function, Function]:
    """Every other column of a matrix arrives at the first, so that each row is combined."""

    def function(x: gb.Node, starts: gb.Node) -> Any:
        return _scatter_blocks(name, x[:, :1], starts, x[:, 1:].T[..., None])

    return function, lambda x, _: combine.reduce(x, 1, x.dtype, keepdims=True)


def _lone_values() -> Cases:
    for name, combine, pairs in [
        ("add", np.add, terms),
        ("multiply", np.multiply, terms),
        ("min", np.minimum, rivals),
        ("max", np.maximum, rivals),
    ]:
        how = *_into_first_column(name, combine), lone(pairs), indices(0, 0)
        match: Any = "relative" if pairs is terms else "exact"
        for kinds, n in [(FLOAT, SHORT), (REAL - HALF, ODD)]:
            shapes = [(ROWS, n), (n - 1, 1)]
            yield from probes("scatter", f"lone-{name}", kinds, [shapes], *how, match=match)


def cases() -> Cases:
    for table in (_gather, _scatter, _lone_values):
        yield from table()
