"""Tangents through branches and loops, which carry them beside their values."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

from graphbuilder.autodiff.forward import push
from graphbuilder.autodiff.reverse import active_values, only, or_zeros, settled_state
from graphbuilder.autodiff.table import Tangents, forward_rule
from graphbuilder.core.ir import Graph
from graphbuilder.core.node import Node
from graphbuilder.core.recording import inline
from graphbuilder.ops.control import cond
from graphbuilder.ops.loops import scan, scan_groups, while_loop


def _pushed(
    graph: Graph, arguments: Sequence[Node], tangents: Tangents, wanted: Sequence[bool]
) -> Any:
    """A region's outputs, and tangents for just those that are wanted."""
    outputs, slopes = push(arguments[0].builder, graph, arguments, tangents)
    return outputs, only(or_zeros(slopes, outputs), wanted)


def _has(tangents: Tangents) -> list[bool]:
    return [x is not None for x in tangents]


def _varying_outputs(graph: Graph, active: Sequence[bool]) -> list[bool]:
    varying = active_values(graph, active)
    return [value in varying for value in graph.outputs]


@forward_rule("cond")
def _cond(operands: list[Node], tangents: Tangents, *, if_true: Graph, if_false: Graph) -> Any:
    (pred, *arguments), given = operands, tangents[1:]
    flags = [_varying_outputs(graph, _has(given)) for graph in (if_true, if_false)]
    wanted = list(map(operator.or_, *flags))
    return cond(pred, *[partial(_pushed, x, arguments, given, wanted) for x in (if_true, if_false)])


def _start(body: Graph, operands: list[Node], tangents: Tangents, carried: int) -> Any:
    """The first state with its tangents, and which of the body's outputs have any."""
    active = settled_state(body, _has(tangents), carried, active_values)
    state = operands[:carried]
    slopes = only(or_zeros(tangents[:carried], state), active[:carried])
    return (state, slopes), active[:carried] + _varying_outputs(body, active)[carried:]


@forward_rule("while_loop")
def _while(operands: list[Node], tangents: Tangents, *, cond: Graph, body: Graph) -> Any:
    carried, builder = len(body.outputs), operands[0].builder
    (start, wanted), rest = _start(body, operands, tangents, carried), operands[carried:]
    return while_loop(
        lambda state: inline(builder, cond, state[0] + rest)[0],
        lambda state: _pushed(body, state[0] + rest, [*state[1], *tangents[carried:]], wanted),
        start,
    )


@forward_rule("scan")
def _scan(
    operands: list[Node], tangents: Tangents, *, body: Graph, carried: int, scanned: int, **how: Any
) -> Any:
    start, wanted = _start(body, operands, tangents, carried)
    (_, xs, rest), (_, dxs, d_rest) = (
        scan_groups(x, carried, scanned) for x in (operands, tangents)
    )

    def step(state: Any, rows: Any) -> Any:
        values, slopes = _pushed(
            body, state[0] + rows[0] + rest, state[1] + rows[1] + d_rest, wanted
        )
        return (values[:carried], slopes[:carried]), (values[carried:], slopes[carried:])

    last, stacks = scan(step, start, (xs, dxs), **how)
    return last[0] + stacks[0], last[1] + stacks[1]
