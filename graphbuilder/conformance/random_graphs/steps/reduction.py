"""Ops that combine or order the elements along axes."""

from __future__ import annotations

import re

import graphbuilder as gb
from graphbuilder.conformance.random_graphs.draft import Draft, step
from graphbuilder.conformance.random_graphs.reference import Variable
from graphbuilder.core.dtypes import BITS, COMPLEX, FLOAT, HALF, INTEGER, STANDARD


def combiner(g: Draft, x: Variable) -> tuple[str, str]:
    """An associative and commutative expression in `p` and `q`, and its identity."""
    if x.dtype == gb.bool:
        return g.pick(("p | q", "False"), ("q & p", "True"))
    sums = [("p + q", "0"), ("q + p", "0")]
    if x.dtype in FLOAT:
        return g.pick(*sums, ("gb.maximum(p, q)", "-np.inf"), ("gb.minimum(q, p)", "np.inf"))
    if x.dtype in COMPLEX:
        return g.pick(*sums)
    return g.pick(*sums, ("p * q", "1"), ("p ^ q", "0"), ("p + q + p * q", "0"))


def paired(g: Draft, *values: Variable) -> tuple[str, str]:
    """A function that combines several values at once, and its identities."""
    functions, identities = zip(*[combiner(g, x) for x in values], strict=True)
    parts = [re.sub(r"\b[pq]\b", rf"\g<0>[{i}]", text) for i, text in enumerate(functions)]
    return f"lambda p, q: [{', '.join(parts)}]", f"[{', '.join(identities)}]"


def wide(g: Draft, x: Variable) -> Variable:
    """A user's reducer rounds at each step, in an order that is left to the backend."""
    return g.tame(g.as_kind(x, STANDARD - HALF))


def window(g: Draft, rank: int) -> tuple[list[int], list[int], str, list[int], list[int]]:
    """Sizes, strides, padding, and the dilations of the input and of the window."""
    widths = str(list(zip(g.ints(rank, -2, 2), g.ints(rank, -1, 2), strict=True)))
    padding = g.pick(widths, widths, '"SAME"', '"VALID"')
    strides, base, dilation = ([g.pick(1, 1, 1, 1, 2, 3) for _ in range(rank)] for _ in range(3))
    return [min(g.size(), g.pick(2, 3)) for _ in range(rank)], strides, padding, base, dilation


def _totals(x: Variable) -> str:
    """A long product of floats could overflow before it meets a zero, or not."""
    return "sum sum" + " prod" * (x.dtype in INTEGER or (x.dtype in FLOAT and x.array.size < 9))


@step(6)
def reduction(g: Draft, x: Variable) -> None:
    how = f"{g.axes(x) or None}{g.pick('', ', keepdims=True')}"
    if g.chance():
        g.add(f"gb.{g.word(_totals(x))}({g.tame(x)}, {how})", "arithmetic")
    else:
        names = "max max min all any" + " reduce_and reduce_or reduce_xor" * (x.dtype in BITS)
        g.add(f"gb.{g.word(names)}({x}, {how})")


@step(4)
def along_an_axis(g: Draft, x: Variable) -> None:
    axis, flag = g.axis(x), g.chance()
    if g.chance(0.3):
        g.add(f"gb.cum{g.word(_totals(x))}({g.tame(x)}, {axis}, reverse={flag})", "arithmetic")
        return
    source = g.pick(
        f"gb.{g.word('cummax cummin')}({x}, {axis}, reverse={flag})",
        f"gb.{g.word('argmax argmin')}({x}, {axis}, keepdims={flag})",
        f"gb.{g.word('sort argsort')}({x}, {axis}, descending={flag})",
    )
    g.add(source)


@step(2)
def ranking(g: Draft, x: Variable) -> None:
    if g.chance():
        g.add(f"gb.top_k({x}, {g.size()}, {g.axis(x)})")
    elif x.array.size < 5000:
        operands = [g.finite(x), g.new(x.shape)]
        g.add(f"gb.sort_by({operands}, lambda p, q: p[0] {g.word('< >')} q[0], {g.axis(x)})")


@step(2)
def reduce(g: Draft, x: Variable) -> None:
    values = [wide(g, x)] + ([wide(g, g.new(x.shape))] if g.chance() else [])
    function, identities = paired(g, *values)
    g.add(f"gb.reduce({values}, {identities}, {function}, {g.axes(x)})", "arithmetic")


@step(3)
def reduce_window(g: Draft, x: Variable) -> None:
    x = wide(g, x)
    (function, identity), how = combiner(g, x), ", ".join(map(str, window(g, x.ndim)))
    g.add(f"gb.reduce_window({x}, {identity}, lambda p, q: {function}, {how})", "arithmetic")


@step()
def select_and_scatter(g: Draft, x: Variable) -> None:
    x, how = g.finite(wide(g, x)), ", ".join(map(str, window(g, x.ndim)[:3]))
    source = g.twin(g.add(f"gb.reduce_window({x}, 0, gb.maximum, {how})"))
    g.add(f"gb.select_and_scatter({x}, {source}, 0, gb.greater_equal, gb.add, {how})", "arithmetic")
