"""How ops are recorded: the library's own way into a builder, which users do not see."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import TYPE_CHECKING, Any

from graphbuilder.core.ir import Graph, Location, Op, Value, pruned
from graphbuilder.core.nesting import within_stack
from graphbuilder.core.node import Node, scope_of, value_in
from graphbuilder.core.shape import Shape

if TYPE_CHECKING:
    from graphbuilder.core.builder import Builder
    from graphbuilder.core.primitive import Primitive

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep

#: The builder for which a function is being traced, unless a newer one was made meanwhile. A loop
#: that is given no node of any graph belongs to it.
TRACING: ContextVar[Builder | None] = ContextVar("tracing", default=None)


class Scope:
    """The ops of one graph under construction: the computation's own, or a region's."""

    __slots__ = ("captures", "draft", "ops", "parent")

    def __init__(self, parent: Scope | None, draft: bool = False) -> None:
        self.parent = parent
        #: The graph will be thrown away, and only its shapes matter.
        self.draft = draft
        self.ops: list[Op] = []
        #: For each value of the parent scope that is used here, the parameter that stands for it.
        self.captures: dict[Value, Value] = {}

    @property
    def has_graph(self) -> bool:
        return self is not FREE_SCOPE


#: That of free nodes. It stays empty.
FREE_SCOPE = Scope(None)


class Recorder:
    """The base of `Builder`. Its members are for subclasses, and for this module's functions."""

    def __init__(self) -> None:
        self._root = self._scope = Scope(None)
        self._location: Location | None = None  # when set, it stands in for the caller's line
        TRACING.set(None)

    def _emit(self, op: Op) -> Sequence[Value]:
        """Records a checked op and gives the values that stand for its results."""
        self._scope.ops.append(op)
        return op.results

    def _resolve(self, node: Node) -> Value:
        """The node's value in the open scope."""
        raise NotImplementedError

    def _for_region(self) -> Any:
        """The builder that traces a region for this one."""
        return self


def open_scope(builder: Builder) -> Scope:
    """The scope that new ops go to."""
    return builder._scope


def add_op(
    builder: Builder, primitive: Primitive, operands: Sequence[Node], attrs: Mapping[str, Any]
) -> list[Node]:
    """Checks and records one op, and gives its results."""
    scope = builder._scope
    if scope is FREE_SCOPE and operands:
        builder = next((x for x in operands if scope_of(x) is not scope), operands[0]).builder
        scope = builder._scope
    values, operand_shapes = [], []
    for x in operands:
        values.append(value_in(scope, x) or builder._resolve(x))
        operand_shapes.append(x.shape)
    shapes = primitive.rule(*operand_shapes, **attrs)
    location = builder._location or user_line(sys._getframe(2))  # only we call this
    results = builder._emit(op_of(primitive, tuple(values), attrs, shapes, location))
    if len(results) == 1:  # spares nearly every op the comprehension
        return [Node(builder, scope, results[0])]
    return _nodes(builder, scope, results)


def _nodes(builder: Builder, scope: Scope, values: Sequence[Value]) -> list[Node]:
    return [Node(builder, scope, value) for value in values]


def op_of(
    primitive: Primitive,
    operands: tuple[Value, ...],
    attrs: Mapping[str, Any],
    shapes: Any,
    location: Location,
) -> Op:
    """The op for which the primitive's rule gave `shapes`."""
    # A third party's rule may give a list, though its primitive does not say so.
    if primitive.several_results or type(shapes) is not Shape:
        return Op(primitive, operands, attrs, tuple(map(Value, shapes)), location)
    result = Value(shapes, None if operands else attrs.get("value"))
    return Op(primitive, operands, attrs, (result,), location)


_shared_location = functools.lru_cache(maxsize=4096)(Location)  # ops in a loop share one object


@functools.lru_cache(maxsize=4096)  # a look-up is quicker than the test
def is_ours(file: str) -> bool:
    """Whether a file of code is graphbuilder's own."""
    return file.startswith(PACKAGE)


def user_line(frame: FrameType) -> Location:
    """From `frame` outward, the first line of the call stack that is not graphbuilder's own."""
    while is_ours(file := frame.f_code.co_filename) and (outer := frame.f_back):
        frame = outer
    return _shared_location(file, frame.f_lineno)


def fixed_location(builder: Builder) -> Location | None:
    """The line that `located` has put in place of the caller's, if any."""
    return builder._location


@contextmanager
def located(builder: Builder, location: Location | None) -> Iterator[None]:
    """Attributes the ops added in the block to `location`."""
    previous, builder._location = builder._location, location
    try:
        yield
    finally:
        builder._location = previous


@contextmanager
def at_root(builder: Builder) -> Iterator[None]:
    """Adds the ops of the block outside any region that is open."""
    previous, builder._scope = builder._scope, builder._root
    try:
        yield
    finally:
        builder._scope = previous


@contextmanager
def tracing(builder: Builder | None) -> Iterator[None]:
    """Makes this the builder of the functions that are traced in the block."""
    token = TRACING.set(builder)
    try:
        yield
    finally:
        TRACING.reset(token)


def owned(builder: Builder, node: Node) -> Node:
    """The node as one of the builder's open scope."""
    return Node(builder, builder._scope, builder._resolve(node))


def trace(
    builder: Builder,
    function: Callable[..., Sequence[Node]],
    shapes: Sequence[Shape],
    *,
    draft: bool = False,
) -> tuple[Graph, list[Node]]:
    """Records `function` on fresh nodes of the given shapes, as a region.

    Also gives the outer nodes that it used. They are the region's last parameters.
    """
    builder = builder._for_region()
    outer = builder._scope
    scope = builder._scope = Scope(outer, draft or outer.draft)
    token = TRACING.set(builder)
    try:
        with within_stack():
            parameters = [Value(shape) for shape in shapes]
            results = function(*_nodes(builder, scope, parameters))
            outputs = [builder._resolve(node) for node in results]
    finally:
        builder._scope = outer
        TRACING.reset(token)
    graph = pruned([*parameters, *scope.captures.values()], scope.ops, outputs)
    return graph, _nodes(builder, outer, list(scope.captures))


def inline(builder: Builder, graph: Graph, arguments: Sequence[Node]) -> list[Node]:
    """Adds the ops of `graph` to `builder`, and gives its outputs."""
    nodes = dict(zip(graph.parameters, arguments, strict=True))
    with located(builder, None):
        for op in graph.ops:
            builder._location = op.location
            results = add_op(builder, op.primitive, [nodes[v] for v in op.operands], op.attrs)
            nodes.update(zip(op.results, results, strict=True))
    return [nodes[value] for value in graph.outputs]
