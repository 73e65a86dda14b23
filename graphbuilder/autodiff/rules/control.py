"""Gradients of branches, scans, barriers and functions with a rule of their own.

A branch or step is computed again on the way back, so a scan stores only its states.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Any

from graphbuilder.autodiff.reverse import active_values, linearize, only, or_zeros, settled_state
from graphbuilder.autodiff.table import Cotangents, Pullback, joint_rule
from graphbuilder.core.errors import UnsupportedError
from graphbuilder.core.ir import Graph
from graphbuilder.core.node import Node
from graphbuilder.core.recording import fixed_location, inline
from graphbuilder.ops.control import barrier_p, cond, cond_p
from graphbuilder.ops.custom import custom_gradient_p
from graphbuilder.ops.layout import zeros_like
from graphbuilder.ops.loops import scan, scan_groups

Linearized = tuple[Sequence[Node], Pullback]


def _pull(
    graph: Graph, arguments: list[Node], active: list[bool], cotangents: Cotangents
) -> list[Any]:
    """The cotangents of a region's active parameters, with None for the others."""
    _, pullback = linearize(arguments[0].builder, graph, arguments, active)
    return only(or_zeros(pullback(cotangents), arguments), active)


@joint_rule("cond")
def _cond(operands: list[Node], active: list[bool], **regions: Graph) -> Linearized:
    def pullback(cotangents: Cotangents) -> Cotangents:
        pull = partial(_pull, arguments=operands[1:], active=active[1:], cotangents=cotangents)
        branches = partial(pull, regions["if_true"]), partial(pull, regions["if_false"])
        return [None, *cond(operands[0], *branches)]

    return cond_p.many(*operands, **regions), pullback


@joint_rule("scan")
def _scan(
    operands: list[Node],
    active: list[bool],
    *,
    body: Graph,
    carried: int,
    scanned: int,
    length: int,
    reverse: bool,
) -> Linearized:
    builder, (state, xs, outer) = operands[0].builder, scan_groups(operands, carried, scanned)
    active = settled_state(body, active, carried, active_values)

    def forward(state: list[Node], rows: list[Node]) -> Any:
        results = inline(builder, body, state + rows + outer)
        return results[:carried], (results[carried:], state)

    def backward(totals: Any, saved: Any) -> Any:
        (by_state, by_outer), (state, rows, by_outputs) = totals, saved
        terms = _pull(body, state + rows + outer, active, by_state + by_outputs)
        by_state, by_rows, more = scan_groups(terms, carried, scanned)
        sums = [None if a is None else a + b for a, b in zip(by_outer, more, strict=True)]
        return (by_state, sums), by_rows

    def pullback(cotangents: Cotangents) -> Cotangents:
        by_last = only(or_zeros(cotangents[:carried], last), active[:carried])
        start = by_last, only([zeros_like(x) for x in outer], active[carried + scanned :])
        saved = states, xs, list(cotangents[carried:])
        (by_state, by_outer), by_xs = scan(
            backward, start, saved, length=length, reverse=not reverse
        )
        return [*by_state, *by_xs, *by_outer]

    last, (ys, states) = scan(forward, state, xs, length=length, reverse=reverse)
    return [*last, *ys], pullback


@joint_rule("optimization_barrier")
def _barrier(operands: list[Node], active: list[bool]) -> Linearized:
    return barrier_p.many(*operands), lambda cotangents: cotangents


@joint_rule("custom_gradient")
def _custom(
    operands: list[Node], active: list[bool], *, forward: Graph, backward: Graph
) -> Linearized:
    count, used = len(backward.outputs), len(forward.parameters)
    results = custom_gradient_p.many(*operands, forward=forward, backward=backward)

    def pullback(cotangents: Cotangents) -> Cotangents:
        for outer in compress(operands[count:used], active[count:used]):
            raise UnsupportedError(
                f"custom_gradient at {fixed_location(outer.builder)}: its function uses an outer "
                f"{outer.shape} that needs a gradient; pass that as an argument"
            )
        given = [*or_zeros(cotangents, results), *results, *operands[:count], *operands[used:]]
        return inline(operands[0].builder, backward, given)

    return results, pullback
