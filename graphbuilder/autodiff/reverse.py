"""Replays a graph forward while noting each op's pullback, then applies those backward."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from graphbuilder.autodiff.reach import Reach
from graphbuilder.autodiff.table import (
    CONSTANT,
    IN_COMPOSITES,
    JOINT_RULES,
    RULES,
    TANGENTS,
    Cotangents,
    Pullback,
)
from graphbuilder.core.builder import Builder
from graphbuilder.core.dim import same
from graphbuilder.core.dtypes import HALF, INEXACT
from graphbuilder.core.errors import UnsupportedError
from graphbuilder.core.ir import Graph, Op, Value
from graphbuilder.core.node import Node
from graphbuilder.core.recording import add_op, located, trace, tracing
from graphbuilder.core.tree import flatten
from graphbuilder.ops.define import builder_of
from graphbuilder.ops.layout import stretch, zeros_like
from graphbuilder.passes.lowering import widened


def active_values(graph: Graph, active: Sequence[bool]) -> set[Value]:
    """The values that vary with the active parameters. Integers and empty values never do."""

    def can_vary(value: Value) -> bool:
        return value.shape.dtype in INEXACT and not same(value.shape.size, 0)

    found = {v for v, flag in zip(graph.parameters, active, strict=True) if flag and can_vary(v)}
    for op in graph.ops:
        if op.name not in CONSTANT and not found.isdisjoint(op.operands):
            found.update(filter(can_vary, op.results))
    return found


def linearize(
    builder: Builder,
    graph: Graph,
    arguments: Sequence[Node],
    active: Sequence[bool],
    rules: Mapping[str, Callable[..., Any]] = RULES,
) -> tuple[list[Node], Pullback]:
    """Adds a graph to a builder. Gives its outputs, and the map from their cotangents back."""
    varying = active_values(graph, active)
    is_static = all(value.shape.is_static for value in varying)
    nodes = dict(zip(graph.parameters, arguments, strict=True))
    tape: list[tuple[Op, Pullback]] = []
    for op in graph.ops:
        operands = [nodes[value] for value in op.operands]
        with located(builder, op.location):
            if varying.isdisjoint(op.results):
                results: Sequence[Node] = add_op(builder, op.primitive, operands, op.attrs)
            else:
                flags = [value in varying for value in op.operands]
                results, step = linearize_op(op, operands, flags, rules)
                tape.append((op, step))
        nodes.update(zip(op.results, results, strict=True))

    def pullback(cotangents: Cotangents) -> Cotangents:
        totals: dict[Value, Node] = {}
        pairs = zip(graph.outputs, cotangents, strict=False)
        reach = None if is_static else Reach(value for value, ct in pairs if ct is not None)

        def accumulate(values: Sequence[Value], terms: Cotangents, op: Op | None = None) -> None:
            for value, term in zip(values, terms, strict=False):
                if term is not None and value in varying:
                    if term.shape is not value.shape:  # named sizes may be written differently
                        term = stretch(term, value.shape.dims)
                    if reach and op:
                        term = reach.through(op, value, term)
                    totals[value] = totals[value] + term if value in totals else term

        accumulate(graph.outputs, cotangents)
        for op, step in reversed(tape):
            if not totals.keys().isdisjoint(op.results):
                with located(builder, op.location):
                    accumulate(op.operands, step([totals.pop(v, None) for v in op.results]), op)
        return [totals.get(value) for value in graph.parameters]

    return [nodes[value] for value in graph.outputs], pullback


def linearize_op(
    op: Op, operands: list[Node], active: list[bool], rules: Mapping[str, Callable[..., Any]]
) -> tuple[Sequence[Node], Pullback]:
    primitive, builder = op.primitive, operands[0].builder

    is_ruled = op.name in RULES or op.name in JOINT_RULES or op.name in TANGENTS
    if _is_widened(op) or (primitive.decompose and not is_ruled):
        return linearize(builder, expansion(op), operands, active, RULES | IN_COMPOSITES)
    if op.name in JOINT_RULES:
        return JOINT_RULES[op.name](operands, active, **op.attrs)
    results = primitive.many(*operands, **op.attrs)

    def pullback(cotangents: Cotangents) -> Cotangents:
        if op.name in TANGENTS:
            tangents = TANGENTS[op.name]
            return transposed(
                lambda x: tangents(x, *operands, *results, **op.attrs), operands, cotangents
            )
        if op.name not in RULES:
            hint = "; use gb.scan if the count of steps is known" if op.name == "while_loop" else ""
            raise UnsupportedError(f"{op.name} at {op.location} has no gradient{hint}")
        terms = rules[op.name](cotangents[0], results[0], *operands, **op.attrs)
        return terms if isinstance(terms, tuple | list) else [terms]

    return results, pullback


def _is_widened(op: Op) -> bool:
    return op.primitive.widens and op.operands[0].shape.dtype in HALF


def expansion(op: Op) -> Graph:
    """What an op stands for: itself in float32 if it widens, or else its decomposition."""

    def expand(*xs: Node) -> list[Node]:
        if _is_widened(op):
            return widened(op, xs)
        assert op.primitive.decompose
        return flatten(op.primitive.decompose(*xs, **op.attrs))[0]

    with tracing(None), located(own := Builder(op.name), op.location):
        xs = [own.parameter(f"x{i}", value.shape) for i, value in enumerate(op.operands)]
        return own.build(*expand(*xs)).graph


def transposed(
    linear: Callable[..., Cotangents], likes: Sequence[Node], cotangents: Cotangents
) -> Cotangents:
    """Takes cotangents back through a linear function of nodes that are shaped as `likes` are."""
    builder = builder_of([*likes, *cotangents])
    wanted: list[tuple[Node, Node]] = []

    def needed(*nodes: Node) -> list[Node]:
        pairs = zip(linear(*nodes), cotangents, strict=False)
        wanted.extend((y, ct) for y, ct in pairs if y is not None and ct is not None)
        return [stretch(y, ct.shape.dims) for y, ct in wanted]

    graph, outer = trace(builder, needed, [x.shape for x in likes])
    active = [True] * len(likes) + [False] * len(outer)
    _, pullback = linearize(builder, graph, [*map(zeros_like, likes), *outer], active)
    return pullback([ct for _, ct in wanted])[: len(likes)]


def settled_state(
    body: Graph,
    flags: Sequence[bool],
    carried: int,
    spread: Callable[[Graph, list[bool]], set[Value]],
) -> list[bool]:
    """The flags of a loop's operands, once those that `spread` to its state have reached it."""
    flags = list(flags)
    while True:
        found = spread(body, flags)
        grown = [flag or y in found for flag, y in zip(flags[:carried], body.outputs, strict=False)]
        if grown == flags[:carried]:
            return flags
        flags[:carried] = grown


def only(values: Sequence[Any], flags: Sequence[bool]) -> list[Any]:
    """The values, with None in place of those that are not flagged."""
    return [value if flag else None for value, flag in zip(values, flags, strict=True)]


def or_zeros(cotangents: Cotangents, likes: Sequence[Node]) -> list[Node]:
    """The cotangents with zeros in place of None."""
    pairs = zip(cotangents, likes, strict=True)
    return [zeros_like(like) if cotangent is None else cotangent for cotangent, like in pairs]
