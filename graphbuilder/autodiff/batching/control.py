"""Branches and loops, where examples may go different ways, and custom gradients."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

from graphbuilder.autodiff.batching.replay import DIFFERING, Batch, batches, has_batch
from graphbuilder.autodiff.reverse import settled_state
from graphbuilder.core import dtypes
from graphbuilder.core.ir import Graph, Op
from graphbuilder.core.node import Node
from graphbuilder.core.shape import shape_of
from graphbuilder.ops.control import cond
from graphbuilder.ops.custom import custom_gradient, stop_gradient
from graphbuilder.ops.define import full
from graphbuilder.ops.gather import take
from graphbuilder.ops.layout import expand_dims, zeros_like
from graphbuilder.ops.logic import where
from graphbuilder.ops.loops import scan, scan_groups, while_loop

Step: TypeAlias = Callable[[Sequence[Node]], list[Node]]


def _region(batch: Batch, graph: Graph, wanted: Iterable[bool] = itertools.repeat(True)) -> Step:
    return lambda nodes: batch.lifted(batch.replay(graph, nodes), graph.outputs, wanted)


def _outputs(batch: Batch, graph: Graph, flags: Sequence[bool]) -> list[bool]:
    found = batch.may_differ(graph, flags)
    return [value in found for value in graph.outputs]


def _of_cond(batch: Batch, op: Op, flags: list[bool]) -> list[bool]:
    yes, no = (_outputs(batch, graph, flags[1:]) for graph in op.regions)
    return [flags[0] or x or y for x, y in zip(yes, no, strict=True)]


def _of_while(batch: Batch, op: Op, flags: list[bool]) -> list[bool]:
    (test, body), carried = op.regions, len(op.results)
    flags = settled_state(body, flags, carried, batch.may_differ)
    return [True] * carried if _outputs(batch, test, flags)[0] else flags[:carried]


def _of_scan(batch: Batch, op: Op, flags: list[bool]) -> list[bool]:
    body, carried = op.attrs["body"], op.attrs["carried"]
    flags = settled_state(body, flags, carried, batch.may_differ)
    return flags[:carried] + _outputs(batch, body, flags)[carried:]


DIFFERING.update(cond=_of_cond, while_loop=_of_while, scan=_of_scan)


def _chosen(mask: Node, xs: Sequence[Node], ys: Sequence[Node]) -> list[Node]:
    pairs = zip(xs, ys, strict=True)
    return [where(expand_dims(mask, range(1, x.ndim)), x, y) for x, y in pairs]


def _only_where(batch: Batch, mask: Node, graph: Graph, arguments: Sequence[Node]) -> list[Node]:
    """A region's outputs for the examples that are marked, of which there is one at least.

    The others repeat one of those, so they meet no endless loop and give a gradient no NaN.
    """
    numbers = batch.builder.iota(shape_of(dtypes.int64, (batch.size,)))
    stand_ins = where(mask, numbers, numbers.max(where=mask))
    safe = [
        _chosen(mask, [x], [stop_gradient(take(x, stand_ins, 0))])[0] if differs else x
        for x, differs in zip(arguments, has_batch(arguments, graph.parameters), strict=True)
    ]
    return _region(batch, graph)(safe)


@batches("cond")
def _cond(batch: Batch, op: Op, pred: Node, *operands: Node) -> Any:
    if not pred.ndim:
        wanted = _of_cond(batch, op, has_batch([pred, *operands], op.operands))
        return cond(pred, *[partial(_region(batch, x, wanted), operands) for x in op.regions])
    blank = [full(batch.builder, 0, y.shape.dtype, (batch.size, *y.shape)) for y in op.results]
    yes, no = (
        cond(mask.any(), partial(_only_where, batch, mask, graph, operands), lambda: blank)
        for mask, graph in zip((pred, ~pred), op.regions, strict=True)
    )
    return _chosen(pred, yes, no)


@batches("while_loop")
def _while(batch: Batch, op: Op, *operands: Node) -> Any:
    (test, body), carried = op.regions, len(op.results)
    flags = has_batch(operands, op.operands)
    wanted = _of_while(batch, op, flags)
    ends_vary = _outputs(batch, test, wanted + flags[carried:])[0]
    state, rest = batch.lifted(operands[:carried], op.results, wanted), list(operands[carried:])

    def goes_on(state: list[Node]) -> Node:
        return _region(batch, test, [ends_vary])(state + rest)[0]

    def step(state: list[Node]) -> list[Node]:
        return _region(batch, body, wanted)(state + rest)

    if not ends_vary:
        return while_loop(goes_on, step, state)

    def step_some(loop: tuple[Node, list[Node]]) -> tuple[Node, list[Node]]:
        mask, state = loop
        may_hang = any(inner.name == "while_loop" for inner in body.walk())
        new = _only_where(batch, mask, body, state + rest) if may_hang else step(state)
        return goes_on(state := _chosen(mask, new, state)), state

    return while_loop(lambda loop: loop[0].any(), step_some, (goes_on(state), state))[1]


@batches("scan")
def _scan(batch: Batch, op: Op, *operands: Node) -> list[Node]:
    body, carried, scanned = (op.attrs[name] for name in ("body", "carried", "scanned"))
    wanted = _of_scan(batch, op, flags := has_batch(operands, op.operands))
    flags[:carried] = wanted[:carried]
    state, xs, rest = scan_groups(batch.lifted(operands, op.operands, flags), carried, scanned)

    def swapped(nodes: Sequence[Node], flags: Sequence[bool]) -> list[Node]:
        return [x.swapaxes(0, 1) if flag else x for x, flag in zip(nodes, flags, strict=False)]

    def step(state: list[Node], rows: list[Node]) -> tuple[list[Node], list[Node]]:
        results = _region(batch, body, wanted)(state + rows + rest)
        return results[:carried], results[carried:]

    how = {name: op.attrs[name] for name in ("length", "reverse")}
    last, ys = scan(step, state, swapped(xs, flags[carried:]), **how)
    return [*last, *swapped(ys, wanted[carried:])]


@batches("custom_gradient")
def _custom(batch: Batch, op: Op, *operands: Node) -> Any:
    forward, backward = op.regions
    count, used = len(backward.outputs), len(forward.parameters)

    def rule(cotangents: list[Node], results: list[Node], arguments: list[Node]) -> list[Node]:
        terms = _region(batch, backward)([*cotangents, *results, *arguments, *operands[used:]])
        return [
            term
            if term.ndim == x.ndim
            else term.sum(0)
            if x.dtype in dtypes.INEXACT
            else zeros_like(x)
            for term, x in zip(terms, arguments, strict=True)
        ]

    def function(arguments: list[Node]) -> list[Node]:
        return _region(batch, forward)([*arguments, *operands[count:used]])

    return custom_gradient(function, rule)(list(operands[:count]))
