"""Free nodes, such as `gb.eye(3)`, which belong to no graph yet.

Each of their values knows the op that makes it, so nothing global records them. A builder copies
those ops when it meets such a node.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar, cast

from graphbuilder.core.builder import Builder
from graphbuilder.core.errors import GraphError
from graphbuilder.core.interop import ASSIGNING
from graphbuilder.core.ir import Location, Op, Value
from graphbuilder.core.node import Node, scope_of, value_of
from graphbuilder.core.recording import FREE_SCOPE, TRACING, add_op, at_root, located, tracing
from graphbuilder.core.tree import reachable
from graphbuilder.core.whole import Range, range_of

F = TypeVar("F", bound=Callable[..., Any])


class _FreeValue(Value):
    __slots__ = ("op", "range")
    op: Op
    range: Range | None


class _Met(GraphError):
    """A region of free nodes has met a node of this builder, and so belongs there."""

    def __init__(self, builder: Builder) -> None:
        super().__init__("this node was made inside a function and is used outside it; return it")
        self.builder = builder


class _FreeBuilder(Builder):
    """It has no state, except while it traces a region. So each region gets one of its own."""

    def __init__(self, *, is_shared: bool = False) -> None:
        self.name, self._root, self._scope = "free", FREE_SCOPE, FREE_SCOPE
        self._is_shared = is_shared

    @property
    def _location(self) -> Location | None:
        return None

    @_location.setter
    def _location(self, location: Location | None) -> None:
        """Threads may share it, so its ops always take the caller's line."""

    def parameter(self, name: str, shape: Any) -> NoReturn:
        raise GraphError("a node from gb.zeros or its kin has no graph yet; use a gb.Builder")

    def build(self, *outputs: Node) -> NoReturn:
        raise GraphError("a node from gb.zeros or its kin has no graph yet; use a gb.Builder")

    def _emit(self, op: Op) -> Sequence[Value]:
        if self._scope is not FREE_SCOPE:
            return super()._emit(op)
        known = range_of(op, [cast(_FreeValue, value).range for value in op.operands])
        results = [_FreeValue(value.shape, value.literal) for value in op.results]
        op.results = tuple(results)
        for value in results:
            value.op, value.range = op, known
        return op.results

    def _for_region(self) -> Builder:
        return _FreeBuilder() if self._is_shared else self

    def _own(self, node: Node) -> Node:
        if is_free(node):
            return node
        raise _Met(node.builder)

    def _lend(self, node: Node, builder: Builder, copies: dict[Value, Node]) -> Node:
        if not is_free(node):
            raise _Met(builder)
        pending = [value_of(node)]
        with at_root(builder):
            while pending:  # a loop, as recursion would limit how long a chain can be
                op = cast(_FreeValue, value := pending.pop()).op
                if missing := [x for x in op.operands if x not in copies]:
                    pending += [value, *missing]
                elif value not in copies:
                    operands = [copies[x] for x in op.operands]
                    with located(builder, op.location):
                        results = add_op(builder, op.primitive, operands, op.attrs)
                    copies.update(zip(op.results, results, strict=True))
        return copies[value_of(node)]


FREE: Builder = _FreeBuilder(is_shared=True)
_FREE_TO_ASSIGN = _FreeBuilder(is_shared=True)


def assignable(node: Node) -> Node:
    """Another node for the same value, which takes `x[i] = y`."""
    twin = node.copy()
    if is_free(twin):
        twin.builder = _FREE_TO_ASSIGN
    ASSIGNING.add(twin.builder)
    return twin


def is_free(node: Node) -> bool:
    return scope_of(node) is FREE_SCOPE


def whole_range(node: Node) -> Range | None:
    """Bounds on the elements of a free node, if they are known to be whole numbers."""
    return cast(_FreeValue, value_of(node)).range if is_free(node) else None


def host_of(values: Sequence[object]) -> Builder:
    """The builder in which to trace a function of these values, inside `finds_builder`."""
    for value in values:
        if isinstance(value, Node) and not is_free(value):
            return value.builder
    return TRACING.get() or _FreeBuilder()


def finds_builder(function: F) -> F:
    """Marks what traces a user's function. If only that shows the builder, it starts again."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if TRACING.get():
            return function(*args, **kwargs)
        try:
            result = function(*args, **kwargs)
        except _Met as met:
            builder = met.builder
        else:
            for leaf in reachable(result):  # from now on, any thread may use a free one
                if isinstance(leaf, Node) and isinstance(leaf.builder, _FreeBuilder):
                    leaf.builder._is_shared = True
            return result
        with tracing(builder):
            return function(*args, **kwargs)

    return cast(F, call)
