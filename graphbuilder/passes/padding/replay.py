"""Replays a graph with Dims through the padding rules."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from graphbuilder.core.bounds import Ranges
from graphbuilder.core.builder import Builder
from graphbuilder.core.dim import Dim
from graphbuilder.core.dtypes import accumulator, int64
from graphbuilder.core.ir import Graph, Op
from graphbuilder.core.nesting import within_stack
from graphbuilder.core.node import Node
from graphbuilder.core.recording import add_op, located
from graphbuilder.core.shape import Dims, Shape, shape_of
from graphbuilder.ops.define import full
from graphbuilder.passes.padding.table import RULES, sizes_of
from graphbuilder.passes.padding.values import Padded, Room, most_of

#: The ops for which it pays to skip the rows that are padding.
_DEAR = frozenset(
    {"dot_general", "quantized_matmul", "convolution", "coded_convolution", "reduce_window"}
    | {"layer_norm", "rms_norm", "softmax"}
)


@within_stack()
def padded(
    graph: Graph, ranges: Ranges, poisoned: bool = False, growing: Collection[str] = ()
) -> Graph:
    """The static graph for these ranges. Its last parameter has their true sizes, in order.

    An axis of a parameter that is one of the `growing` Dims has room for one more.
    """

    def room(size: int) -> int:
        return most_of(size, ranges) + (type(size) is Dim and str(size) in growing)

    builder = Builder("padded")
    arguments = [
        builder.parameter(f"x{i}", shape_of(x.dtype, tuple(map(room, x))))
        for i, x in enumerate(graph.parameter_shapes)
    ]
    sizes = builder.parameter("sizes", shape_of(int64, (len(ranges),)))
    true = {name: sizes[i] for i, (name, _) in enumerate(ranges)}
    return builder.build(*Padder(builder, ranges, true, poisoned).replay(graph, arguments)).graph


class Padder(Room):
    """Between ops, each value has just the room that its shape needs."""

    def replay(self, graph: Graph, arguments: Sequence[Node]) -> list[Node]:
        """Adds the ops of a graph, and gives its outputs."""
        given = self.laid(arguments, graph.parameter_shapes)
        nodes = dict(zip(graph.parameters, given, strict=True))
        for op in graph.ops:
            with located(self.builder, op.location):
                results = self._results(op, [nodes[value] for value in op.operands])
            nodes.update(zip(op.results, results, strict=True))
        return [nodes[value] for value in graph.outputs]

    def laid(self, nodes: Sequence[Node], shapes: Sequence[Shape]) -> list[Node]:
        """Each node with just the room that its shape needs."""
        return [self.resized(x, self.room_for(s)) for x, s in zip(nodes, shapes, strict=True)]

    def room(self, op: Op) -> Dims:
        """The dimensions that the op's first result will have."""
        return self.room_for(op.shape)

    def expanded(self, op: Op, *operands: Padded) -> list[Node]:
        """The rule of a composite that leaves padding to the ops that define it."""
        assert op.primitive.decompose
        builder = Builder(op.name)
        with located(builder, op.location):
            xs = [builder.parameter(f"x{i}", value.shape) for i, value in enumerate(op.operands)]
            if op.primitive.widens:
                xs = [x.astype(accumulator(x.dtype)) for x in xs]
            result = op.primitive.decompose(*xs, **op.attrs).astype(op.shape.dtype)
        return self.replay(builder.build(result).graph, [x.node for x in operands])

    def _results(self, op: Op, nodes: list[Node]) -> list[Node]:
        shapes = [value.shape for value in op.results]
        if shapes[0].is_static and not sizes_of(op):
            return add_op(self.builder, op.primitive, nodes, op.attrs)
        if all(0 in self.room_for(shape) for shape in shapes):
            return [full(self.builder, 0, x.dtype, self.room_for(x)) for x in shapes]
        if op.name not in RULES:
            assert op.primitive.elementwise, f"{op.name} was to get exact sizes"
            operands = [self.resized(x, self.room(op)) for x in nodes]
            return add_op(self.builder, op.primitive, operands, op.attrs)
        pairs = zip(nodes, op.operands, strict=True)
        values = [Padded(node, tuple(map(self.settled, x.shape.dims))) for node, x in pairs]
        results = RULES[op.name](self, op, *values)
        nodes = self.laid([results] if isinstance(results, Node) else results, shapes)
        if op.name in _DEAR and len(nodes) == 1:
            return [self.marked(Padded(nodes[0], tuple(map(self.settled, op.shape.dims))))]
        return nodes
