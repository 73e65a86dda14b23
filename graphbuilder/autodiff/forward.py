"""Replays a graph with a tangent beside each value that varies.

Few ops need a rule for that. A pullback is linear, so its own pullback is the map of tangents.
"""

from __future__ import annotations

from collections.abc import Sequence

from graphbuilder.autodiff.reverse import active_values, linearize_op, transposed
from graphbuilder.autodiff.table import FORWARD_RULES, RULES, TANGENTS, Cotangents, Tangents
from graphbuilder.core import dtypes
from graphbuilder.core.builder import Builder
from graphbuilder.core.ir import Graph, Op
from graphbuilder.core.node import Node
from graphbuilder.core.recording import add_op, located
from graphbuilder.ops.layout import stretch

#: Ops that are linear in their first operand, and whose others are indices.
_LINEAR = frozenset(
    {"broadcast_in_dim", "flip", "reshape", "slice", "transpose", "with_sharding"}
    | {"cumsum", "dynamic_slice", "fft", "gather", "reduce_sum", "take"}
)
_BILINEAR = frozenset({"convolution", "dot_general"})


def push(
    builder: Builder, graph: Graph, arguments: Sequence[Node], tangents: Tangents
) -> tuple[list[Node], list[Node | None]]:
    """Adds a graph to a builder. Gives its outputs and their tangents."""
    varying = active_values(graph, [x is not None for x in tangents])
    nodes = dict(zip(graph.parameters, arguments, strict=True))
    slopes = {v: x for v, x in zip(graph.parameters, tangents, strict=True) if v in varying}
    for op in graph.ops:
        operands, given = [nodes[v] for v in op.operands], [slopes.get(v) for v in op.operands]
        with located(builder, op.location):
            if varying.isdisjoint(op.results) or all(x is None for x in given):
                results: Sequence[Node] = add_op(builder, op.primitive, operands, op.attrs)
            else:
                results, terms = _push_op(op, operands, given)
                for value, term in zip(op.results, terms, strict=False):
                    if term is not None and value in varying:
                        slopes[value] = stretch(term, value.shape.dims)
        nodes.update(zip(op.results, results, strict=True))
    return [nodes[v] for v in graph.outputs], [slopes.get(v) for v in graph.outputs]


def _push_op(op: Op, operands: list[Node], tangents: Tangents) -> tuple[Sequence[Node], Tangents]:
    name, primitive, attrs = op.name, op.primitive, op.attrs
    if name in FORWARD_RULES:
        return FORWARD_RULES[name](operands, tangents, **attrs)
    given = {i: x for i, x in enumerate(tangents) if x is not None}
    if name in TANGENTS:
        results = primitive.many(*operands, **attrs)
        return results, TANGENTS[name](given[0], *operands, *results, **attrs)
    if name in _LINEAR or name in _BILINEAR:
        terms = [primitive(*operands[:i], x, *operands[i + 1 :], **attrs) for i, x in given.items()]
        return primitive.many(*operands, **attrs), [_total(terms)]
    if _is_diagonal(op):
        result = primitive(*operands, **attrs)
        slopes = {i: RULES[name](x, result, *operands, **attrs) for i, x in given.items()}
        own = [(x if type(x) is tuple else (x, None))[i] for i, x in slopes.items()]
        return [result], [_total(own)]
    outputs, pullback = linearize_op(op, operands, [x is not None for x in tangents], RULES)

    def backward(*cotangents: Node) -> Cotangents:
        terms = [*pullback(cotangents), *[None] * len(operands)]
        return [terms[i] for i in given]

    return outputs, transposed(backward, outputs, list(given.values()))


def _is_diagonal(op: Op) -> bool:
    """Whether its gradient multiplies each element by a real slope, and so serves both ways."""
    dtype = op.shape.dtype
    is_real = dtype in dtypes.FLOAT and all(x.shape.dtype == dtype for x in op.operands)
    is_widened = op.primitive.widens and dtype in dtypes.HALF
    return op.primitive.elementwise and op.name in RULES and is_real and not is_widened


def _total(terms: Sequence[Node | None]) -> Node | None:
    present = [x for x in terms if x is not None]
    return sum(present[1:], present[0]) if present else None
