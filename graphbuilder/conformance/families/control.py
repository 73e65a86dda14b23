"""Loops, branches and calls, against Python's own."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import graphbuilder as gb
from graphbuilder.conformance.tables import SINGLE, SOME, Cases, Function, given, sweep
from graphbuilder.conformance.values import anything, fragile, indices, tied
from graphbuilder.core.dtypes import NUMBER, STANDARD, Array


def _swaps(x: gb.Node, y: gb.Node, steps: gb.Node) -> Any:
    """A body that returns its state in another order, which a backend must not do in place."""
    start = gb.zeros_like(steps), x, y
    return gb.while_loop(lambda s: s[0] < steps, lambda s: (s[0] + 1, s[2], s[1]), start)


def _nested(x: gb.Node, y: gb.Node) -> Any:
    def times(count: int, body: Function, state: gb.Node) -> Any:
        return gb.while_loop(lambda s: s[0] < count, lambda s: (s[0] + 1, body(s[1])), (0, state))[
            1
        ]

    return times(3, lambda outer: times(2, lambda inner: inner + y, outer), x), x


def _loops() -> Cases:
    op = "while_loop"
    draws = fragile, fragile, indices(3, 3)
    yield from sweep(op, STANDARD, "ab,ab,", _swaps, lambda x, y, n: (n, y, x), *draws, scalar=True)
    draws = anything, anything, indices(0, 0)
    yield from sweep(op, SOME, "ab,ab,", _swaps, lambda x, y, n: (n, x, y), *draws, form="no-steps")
    yield from sweep(
        op,
        SOME,
        "ab,b",
        _nested,
        lambda x, y: (x + 6 * y, x),
        tied,
        form="nested",
        match="relative",
    )

    def collatz(n: gb.Node) -> Any:
        def step(s: Any) -> Any:
            return gb.cond(s[0] % 2 == 0, lambda: s[0] // 2, lambda: 3 * s[0] + 1), s[1] + 1

        return gb.while_loop(lambda s: s[0] != 1, step, (n, gb.zeros_like(n)))[1]

    yield given(op, "collatz", collatz, [np.int32(27)], np.int32(111))


def _running(state: Array, xs: Array, reverse: bool) -> tuple[Array, Array]:
    ys = np.zeros_like(xs)
    for i in range(len(xs))[:: -1 if reverse else 1]:
        state, ys[i] = state + xs[i], state
    return state, ys


def _scans() -> Cases:
    for form, kinds, reverse in [("", NUMBER, False), ("reverse", SOME, True)]:
        function = partial(gb.scan, lambda state, x: (state + x, state), reverse=reverse)
        reference = partial(_running, reverse=reverse)
        yield from sweep(
            "scan", kinds, "b,nb", function, reference, tied, form=form, match="relative"
        )
    yield from sweep(
        "scan",
        SINGLE,
        "b,b",
        lambda x, y: gb.scan(lambda state, _: (state + y, state), x, length=2),
        lambda x, y: (x + 2 * y, np.stack([x, x + y])),
        tied,
        form="length",
        match="relative",
    )


def _branches() -> Cases:
    def both(x: gb.Node, y: gb.Node, one: gb.Node) -> list[Any]:
        return [gb.cond(one == n, lambda a: a, lambda a: y, x) for n in (1, 0)]

    draws = fragile, fragile, indices(1, 1)
    yield from sweep("cond", STANDARD, "ab,ab,", both, lambda x, y, _: (x, y), *draws, scalar=True)

    def every(x: gb.Node, one: gb.Node) -> list[Any]:
        branches = [lambda a: a + 1, lambda a: a + x, lambda a: a - 3]
        return [gb.switch(one * n, branches, x) for n in (-5, 0, 1, 2, 9)]

    yield from sweep(
        "switch",
        SOME,
        "ab,",
        every,
        lambda x, _: (x + 1, x + 1, 2 * x, x - 3, x - 3),
        tied,
        indices(1, 1),
        match="relative",
        scalar=True,
    )


def _calls() -> Cases:
    def twice(x: gb.Node, y: gb.Node) -> Any:
        builder = gb.Builder("callee")
        a, b = builder.parameter("a", x.shape), builder.parameter("b", y.shape)
        callee = builder.build(a + b, a)
        return gb.call(callee, *gb.call(callee, x, y))

    yield from sweep(
        "call",
        SOME,
        "ab,ab",
        twice,
        lambda x, y: (2 * x + y, x + y),
        tied,
        match="relative",
        scalar=True,
    )
    barrier = lambda *xs: gb.optimization_barrier(xs), lambda *xs: xs
    yield from sweep("optimization_barrier", STANDARD, "ab,c", *barrier, scalar=True)


def cases() -> Cases:
    for table in (_loops, _scans, _branches, _calls):
        yield from table()
