"""Python scalars in the state of a loop, which take the dtype that one step gives them.

That step is traced as a draft. A loop inside a draft stops after its own draft and stands in for
its results, as tracing it twice would double the work at each level.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

from graphbuilder.core import dtypes
from graphbuilder.core.builder import Builder
from graphbuilder.core.errors import DTypeError
from graphbuilder.core.free import whole_range
from graphbuilder.core.ir import Graph, Value, pruned
from graphbuilder.core.node import LooseNode, Node, WeakNode
from graphbuilder.core.recording import trace
from graphbuilder.core.scalars import UNKNOWN
from graphbuilder.core.shape import Shape, shape_of
from graphbuilder.ops.control import is_python_scalar
from graphbuilder.ops.define import as_node
from graphbuilder.ops.loose import loose_like


def initial_state(
    builder: Builder, leaves: list[Any], step: Callable[..., list[Node]], rows: Sequence[Shape] = ()
) -> tuple[list[Node], Graph | None]:
    """The state as nodes, and the draft of `step(*state, *rows)` if one was needed.

    What the step gives no dtype is loose.
    """
    nodes = [as_node(builder, leaf) for leaf in leaves]
    if not any(map(is_python_scalar, leaves)):
        return nodes, None
    results: list[Node] = []

    def weakly(*inner: Node) -> list[Node]:
        state = [
            loose_like(WeakNode(x, UNKNOWN), leaf) if is_python_scalar(leaf) else x
            for leaf, x in zip(leaves, inner, strict=False)
        ]
        results[:] = step(*state, *inner[len(state) :])
        return results

    try:
        draft, _ = trace(builder, weakly, [*(x.shape for x in nodes), *rows], draft=True)
    except DTypeError:
        if not any(map(_is_whole, leaves)):
            raise
        return _as_integers(builder, leaves, step, rows), None
    settled = [
        _settled(builder, leaf, new) if is_python_scalar(leaf) else x
        for leaf, x, new in zip(leaves, nodes, results, strict=False)
    ]
    is_loose = [type(x) is LooseNode for x in settled]
    firmed = [is_python_scalar(x) and not flag for x, flag in zip(leaves, is_loose, strict=True)]
    loose_part = pruned((), draft.ops, list(compress(draft.outputs, is_loose)))
    if not _sources(loose_part).isdisjoint(compress(draft.parameters, firmed)):
        again = [
            leaf if type(x) is LooseNode else x for leaf, x in zip(leaves, settled, strict=True)
        ]
        return initial_state(builder, again, step, rows)
    return settled, draft


def _is_whole(leaf: Any) -> bool:
    return type(leaf) is LooseNode and leaf.dtype == dtypes.float64 and bool(whole_range(leaf))


def _as_integers(
    builder: Builder, leaves: list[Any], step: Callable[..., list[Node]], rows: Sequence[Shape]
) -> list[Node]:
    """The state of a step that adds integers to such as `gb.zeros`, which seemed floats to it."""
    whole = [LooseNode(x.astype(dtypes.int64)) if _is_whole(x) else x for x in leaves]
    pairs = zip(initial_state(builder, whole, step, rows)[0], leaves, strict=True)
    return [leaf if type(x) is LooseNode and _is_whole(leaf) else x for x, leaf in pairs]


def _settled(builder: Builder, leaf: Any, new: Node) -> Node:
    return loose_like(as_node(builder, leaf, new.dtype), new)


def _sources(graph: Graph) -> set[Value]:
    """The outputs of a pruned graph, and all that they are made of."""
    return {*graph.outputs, *(operand for op in graph.ops for operand in op.operands)}


def final_state(results: Sequence[Node], state: Sequence[Node], leaves: list[Any]) -> list[Node]:
    """A loop's last state keeps its dtype, but for what began loose and stayed so."""
    triples = zip(results, state, leaves, strict=False)
    return [loose_like(x, leaf) if type(old) is LooseNode else x for x, old, leaf in triples]


def output_shapes(draft: Graph, state: Sequence[Node], outputs: list[Any]) -> list[Shape] | None:
    """The shapes of a step's outputs for the settled `state`, if its draft tells them.

    `outputs` is what the step returned in the draft.
    """
    pairs = zip(draft.parameters, state, strict=False)
    changed = {value: x.dtype for value, x in pairs if value.shape.dtype != x.dtype}
    unsettled = {dtypes.float64, dtypes.complex128, *(value.shape.dtype for value in changed)}
    shapes = []
    for output, value in zip(outputs, draft.outputs[len(state) :], strict=True):
        dtype = value.shape.dtype
        if changed and dtype in unsettled and isinstance(output, Node):
            part = pruned((), draft.ops, [value])
            sources = {changed[source] for source in _sources(part) & changed.keys()}
            is_arithmetic = isinstance(output, WeakNode) and all(
                op.shape.dtype in unsettled for op in part.ops
            )
            if not is_arithmetic or len(sources) > 1 or not sources <= dtypes.REAL:
                return None
            dtype = sources.pop() if sources else dtype
        shapes.append(shape_of(dtype, value.shape.dims))
    return shapes
