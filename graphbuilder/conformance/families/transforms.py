"""`vmap` and the derivatives besides `grad`, against loops and formulas."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import graphbuilder as gb
from graphbuilder.conformance.tables import SINGLE, Cases, Function, sweep
from graphbuilder.conformance.values import anything, between, indices
from graphbuilder.core.dtypes import Array


def _doubled(x: gb.Node) -> Any:
    """Doubles until the value is past 4, in a number of steps that depends on it."""
    return gb.while_loop(lambda x: x < 4, lambda x: 2 * x, x)


def _doublings(x: Array) -> Any:
    return 2 ** np.ceil(np.log2(4 / x))


def _branching(x: gb.Node, y: gb.Node) -> Any:
    return gb.cond(x > 0, lambda: gb.sqrt(x) * y, lambda: -y)


def _running(xs: gb.Node) -> Any:
    return gb.scan(lambda total, x: (total + x, total + x), 0.0, xs)[1]


def _layer(x: gb.Node, w: gb.Node) -> gb.Node:
    return gb.tanh(w @ x)


def _slopes(x: Array, w: Array) -> Any:
    return (1 - np.tanh(w @ x) ** 2)[:, None] * w


def _curvature(x: Array, w: Array) -> Any:
    return _slopes(x, w).T @ (-2 * np.tanh(w @ x)[:, None] * w)


def _case(
    op: str, form: str, operands: str, ours: Function, theirs: Function, *draws: Any, **how: Any
) -> Cases:
    return sweep(
        op, SINGLE, operands, ours, theirs, *draws, form=form, match="scaled", grow="", **how
    )


def _vmap() -> Cases:
    run, vmap = partial(_case, "vmap"), gb.vmap
    yield from run("shared", "ab,cb", vmap(_layer, (0, None), 1), lambda x, w: np.tanh(w @ x.T))
    yield from run(
        "both", "ba,acb", vmap(_layer, (1, 0)), lambda x, w: np.tanh(np.einsum("ba,acb->ac", x, w))
    )
    yield from run(
        "cond",
        "a,b",
        vmap(_branching, (0, None)),
        lambda x, y: np.where(x > 0, np.sqrt(abs(x)), -1)[:, None] * y,
    )
    yield from run("scan", "ab", vmap(_running), lambda x: x.cumsum(1))
    picked = lambda x, i: np.take_along_axis(x, i, 1)  # noqa: E731
    yield from run("indices", "a3,ab", vmap(lambda x, i: x[i]), picked, anything, indices(0, 2))
    nested = vmap(
        vmap(lambda x, y: gb.stop_gradient(_doubled(gb.stop_gradient(x)) / x) * y, (0, None)),
        (None, 0),
    )
    yield from run("loops", "a,b", nested, lambda x, y: np.outer(y, _doublings(x)), between(0.1, 3))


def _derivatives() -> Cases:
    def forward(x: gb.Node, dx: gb.Node, w: gb.Node) -> Any:
        return gb.jvp(lambda x: _layer(x, w), [x], [dx])[1]

    def backward(x: gb.Node, ct: gb.Node, w: gb.Node) -> Any:
        return gb.vjp(lambda x: _layer(x, w), x)[1](ct)

    yield from _case("jvp", "", "b,b,cb", forward, lambda x, dx, w: _slopes(x, w) @ dx)
    yield from _case("vjp", "", "b,c,cb", backward, lambda x, ct, w: ct @ _slopes(x, w))
    yield from _case("jacrev", "", "b,cb", gb.jacrev(_layer), _slopes)
    yield from _case("jacfwd", "", "b,cb", gb.jacfwd(_layer), _slopes)
    yield from _case("hessian", "", "b,cb", gb.hessian(lambda x, w: _layer(x, w).sum()), _curvature)

    def looped(x: gb.Node) -> Any:
        return gb.jvp(gb.vmap(_doubled), [gb.stop_gradient(x)], [gb.ones_like(x)])[1]

    yield from _case("jvp", "loop", "a", looped, _doublings, between(0.1, 3))


def cases() -> Cases:
    yield from _vmap()
    yield from _derivatives()
