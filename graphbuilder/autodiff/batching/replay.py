"""Replays a graph for many examples at once. A value that differs among them gains a first axis.

An elementwise op needs no rule, and a composite without one is batched through its decomposition.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import Any, TypeVar

from graphbuilder.autodiff.reverse import expansion
from graphbuilder.core.builder import Builder
from graphbuilder.core.errors import UnsupportedError
from graphbuilder.core.ir import Graph, Op, Value
from graphbuilder.core.node import Node
from graphbuilder.core.recording import add_op, located
from graphbuilder.core.shape import Dims
from graphbuilder.ops.layout import expand_dims, stretch

#: `rule(batch, op, *operands)` gives the results, or None to leave the op to its decomposition.
RULES: dict[str, Callable[..., Any]] = {}
#: For ops that keep some results shared: which results differ, given which operands do.
DIFFERING: dict[str, Callable[[Batch, Op, list[bool]], list[bool]]] = {}
F = TypeVar("F", bound=Callable[..., Any])


def batches(*names: str) -> Callable[[F], F]:
    """Registers the rule of these ops."""

    def register(function: F) -> F:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


def has_batch(nodes: Sequence[Node], values: Sequence[Value]) -> list[bool]:
    """Which nodes have one axis more than the values that they stand for."""
    return [x.ndim > value.shape.rank for x, value in zip(nodes, values, strict=True)]


class Batch:
    def __init__(self, builder: Builder, size: int) -> None:
        self.builder, self.size = builder, size
        # Each level of nested loops asks about the one inside it several times.
        self._differing = functools.cache(self._may_differ)

    def may_differ(self, graph: Graph, flags: Sequence[bool]) -> set[Value]:
        """The values that depend on the parameters which are flagged."""
        return self._differing(graph, tuple(flags))

    def _may_differ(self, graph: Graph, flags: Sequence[bool]) -> set[Value]:
        found = set(compress(graph.parameters, flags))
        for op in graph.ops:
            if not any(given := [value in found for value in op.operands]):
                continue
            rule = DIFFERING.get(op.name)
            found.update(compress(op.results, rule(self, op, given)) if rule else op.results)
        return found

    def replay(self, graph: Graph, arguments: Sequence[Node]) -> list[Node]:
        """Adds the ops of a graph, and gives its outputs."""
        nodes = dict(zip(graph.parameters, arguments, strict=True))
        for op in graph.ops:
            with located(self.builder, op.location):
                results = self._results(op, [nodes[value] for value in op.operands])
            nodes.update(zip(op.results, results, strict=True))
        return [nodes[value] for value in graph.outputs]

    def lifted(
        self,
        nodes: Sequence[Node],
        values: Sequence[Value],
        wanted: Iterable[bool] = itertools.repeat(True),
    ) -> list[Node]:
        """The nodes, of which those that are wanted are repeated for each example if need be."""
        return [
            stretch(x, (self.size, *x.shape)) if flag and not has else x
            for x, has, flag in zip(nodes, has_batch(nodes, values), wanted, strict=False)
        ]

    def _results(self, op: Op, operands: list[Node]) -> Sequence[Node]:
        if not any(has_batch(operands, op.operands)):
            return add_op(self.builder, op.primitive, operands, op.attrs)
        if op.primitive.elementwise:
            return on_leading_axes(self, op, *operands)
        if op.name in RULES and (results := RULES[op.name](self, op, *operands)) is not None:
            return [results] if isinstance(results, Node) else list(results)
        if not op.primitive.decompose:
            raise UnsupportedError(f"vmap has no rule for {op.name} at {op.location}")
        return self.replay(expansion(op), operands)


def on_leading_axes(batch: Batch, op: Op, *operands: Node, **changes: Any) -> list[Node]:
    """The rule of an op that keeps apart the positions along any further leading axis."""
    return op.primitive.many(*batch.lifted(operands, op.operands), **{**op.attrs, **changes})


def shifted(axes: Iterable[int]) -> Dims:
    return tuple(axis + 1 for axis in axes)


def per_example(x: Node, like: Node) -> Node:
    """`x`, with axes of 1 after its first, to broadcast against `like`."""
    return expand_dims(x, range(1, 1 + like.ndim - x.ndim))
