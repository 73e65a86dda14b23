"""Loops. Their functions may use outer nodes, which become the op's last operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphbuilder.core import dtypes
from graphbuilder.core.arguments import as_flag, check_callable
from graphbuilder.core.builder import Builder
from graphbuilder.core.errors import ArgumentError, ShapeError
from graphbuilder.core.free import host_of
from graphbuilder.core.ir import Graph, Value
from graphbuilder.core.node import LooseNode, Node, value_of
from graphbuilder.core.operand import Int
from graphbuilder.core.primitive import Primitive
from graphbuilder.core.recording import inline, open_scope, trace
from graphbuilder.core.requirements import agree, fits
from graphbuilder.core.shape import Shape, as_dims, shape_of
from graphbuilder.core.tree import Structure, flatten, unflatten
from graphbuilder.ops.control import PREDICATE, barrier_p, check_shapes, same_nesting
from graphbuilder.ops.define import as_node, check_min_rank, full, is_weak, op_with_functions
from graphbuilder.ops.loop_state import final_state, initial_state, output_shapes
from graphbuilder.ops.loose import loose_like
from graphbuilder.ops.slicing import dynamic_slice, dynamic_update_slice


def _while_rule(*operands: Shape, cond: Graph, body: Graph) -> list[Shape]:
    """The state after `body` has replaced it for as long as `cond` gives true, maybe never.

    The state is the leading `operands`, as many as `body` has outputs; the rest never change. Both
    graphs take the state and then the rest. `cond` gives a bool scalar.
    """
    state = operands[: len(body.outputs)]
    check_shapes("the condition's parameters", cond.parameter_shapes, operands)
    check_shapes("the body's parameters", body.parameter_shapes, operands)
    check_shapes("the condition", cond.output_shapes, [PREDICATE])
    check_shapes("the state that the body returns", body.output_shapes, state)
    return list(state)


while_p = Primitive("while_loop", _while_rule, several_results=True, regions=("cond", "body"))


def _next_state(
    builder: Builder, new: Any, structure: Structure, old: Sequence[Node]
) -> list[Node]:
    leaves = same_nesting("the new state", new, structure)
    pairs = zip(leaves, old, strict=True)
    return [_staying_loose(as_node(builder, leaf, x.dtype), leaf, x) for leaf, x in pairs]


def _staying_loose(new: Node, leaf: Any, old: Node) -> Node:
    return LooseNode(new) if is_weak(leaf) and is_weak(old) else new


def _loosely(function: Callable[..., list[Node]], state: list[Node]) -> Callable[..., list[Node]]:
    """The function, whose first arguments are loose where the state is."""
    if LooseNode not in map(type, state):
        return function
    return lambda *nodes: function(*map(loose_like, nodes, state), *nodes[len(state) :])


@op_with_functions
def while_loop(cond: Callable[[Any], Node], body: Callable[[Any], Any], state: Any) -> Any:
    """Repeats `state = body(state)` while `cond(state)`. The state may be nested."""
    check_callable(cond, "cond")
    check_callable(body, "body")
    leaves, structure = flatten(state)
    if not leaves:
        raise ArgumentError("the state must hold at least one value")
    builder = host_of(leaves)

    def step(*nodes: Node) -> list[Node]:
        return _next_state(builder, body(unflatten(structure, nodes)), structure, nodes)

    def test(*nodes: Node) -> list[Node]:
        return [as_node(builder, cond(unflatten(structure, nodes)))]

    nodes, draft = initial_state(builder, leaves, step)
    if draft and open_scope(builder).draft:
        return unflatten(structure, final_state(barrier_p.many(*nodes), nodes, leaves))
    traced = [trace(builder, _loosely(f, nodes), [x.shape for x in nodes]) for f in (test, step)]
    outer = {value_of(x): x for _, captured in traced for x in captured}
    regions = []
    for graph, captured in traced:
        own = dict(zip(map(value_of, captured), graph.parameters[len(nodes) :], strict=True))
        shared = [own.get(value) or Value(value.shape) for value in outer]
        regions.append(Graph((*graph.parameters[: len(nodes)], *shared), graph.ops, graph.outputs))
    results = while_p.many(*nodes, *outer.values(), cond=regions[0], body=regions[1])
    return unflatten(structure, final_state(results, nodes, leaves))


def _scan_rule(
    *operands: Shape, body: Graph, carried: int, scanned: int, length: int, reverse: bool
) -> list[Shape]:
    """Runs `body` `length` times, and gives the last state and then its other outputs, stacked.

    The `operands` are `carried` values of state, `scanned` values with a first axis of `length`,
    and values that never change. Step `i` gives `body` the state, entry `i` of each scanned value,
    and the rest. Its first `carried` outputs are the next state, and the others are entry `i` of
    the stacks. With `reverse`, `i` counts down.
    """
    if min(carried, scanned) < 0 or not fits(0, length) or carried + scanned > len(operands):
        raise ShapeError("the counts of carried and scanned operands do not fit")
    state, xs, rest = scan_groups(operands, carried, scanned)
    for x in xs:
        if not (x.rank and agree(x[0], length)):
            raise ShapeError(f"{x} does not have a first axis of {length} steps")
    steps = [shape_of(x.dtype, x.dims[1:]) for x in xs]
    check_shapes("the step's parameters", body.parameter_shapes, [*state, *steps, *rest])
    check_shapes("the state that the step returns", body.output_shapes[:carried], state)
    return [*state, *(shape_of(y.dtype, (length, *y)) for y in body.output_shapes[carried:])]


def scan_groups(items: Sequence[Any], carried: int, scanned: int) -> list[list[Any]]:
    """A scan's operands as the state, the scanned values, and the outer values that it uses."""
    cut = carried + scanned
    return [list(items[:carried]), list(items[carried:cut]), list(items[cut:])]


def _scan(
    *operands: Node, body: Graph, carried: int, scanned: int, length: int, reverse: bool
) -> list[Node]:
    builder = operands[0].builder
    state, xs, rest = scan_groups(operands, carried, scanned)
    ys = [full(builder, 0, y.dtype, (length, *y)) for y in body.output_shapes[carried:]]
    if not length:
        return state + ys

    def step(loop: Any) -> Any:
        count, state, ys = loop
        at = length - 1 - count if reverse else count
        rows = [dynamic_slice(x, [at] + [0] * (x.ndim - 1), (1, *x.shape[1:]))[0] for x in xs]
        results = inline(builder, body, state + rows + rest)
        pairs = zip(ys, results[carried:], strict=True)
        ys = [dynamic_update_slice(y, row[None], [at] + [0] * row.ndim) for y, row in pairs]
        return count + 1, results[:carried], ys

    start = full(builder, 0, dtypes.int64), state, ys
    _, state, ys = while_loop(lambda loop: loop[0] < length, step, start)
    return [*state, *ys]


scan_p = Primitive("scan", _scan_rule, decompose=_scan, several_results=True, regions=("body",))


@op_with_functions
def scan(
    step: Callable[[Any, Any], tuple[Any, Any]],
    state: Any,
    xs: Any = None,
    *,
    length: Int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Runs `state, y = step(state, x)` along the first axis of `xs`, or `length` times.

    Gives the last state and the stacked `y`. All three may be nested, or None.
    """
    check_callable(step, "the step")
    reverse = as_flag(reverse, "reverse")
    (leaves, structure), (inputs, input_structure) = flatten(state), flatten(xs)
    builder, carried = host_of(leaves + inputs), len(leaves)
    sequences = [as_node(builder, x) for x in inputs]
    for x in sequences:
        check_min_rank(x.shape, 1)
    if length is None and not sequences:
        raise ArgumentError("needs xs or a length")
    lengths = as_dims(sequences[0].shape[0] if length is None else length)
    if len(lengths) != 1:
        raise ShapeError(f"the length must be one number, not {length!r}")
    (length,) = lengths
    outputs: list[Any] = []
    output_structure: Structure = None

    def flat(*nodes: Node) -> list[Node]:
        nonlocal outputs, output_structure
        old = nodes[:carried]
        items = map(loose_like, nodes[carried:], inputs)
        result = step(unflatten(structure, old), unflatten(input_structure, items))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise ArgumentError("the step must return a pair: the new state, and an output or None")
        outputs, output_structure = flatten(result[1])
        new = _next_state(builder, result[0], structure, old)
        return new + [as_node(builder, y) for y in outputs]

    def nested(results: list[Node]) -> tuple[Any, Any]:
        last, ys = final_state(results, nodes, leaves), map(loose_like, results[carried:], outputs)
        return unflatten(structure, last), unflatten(output_structure, ys)

    rows = [shape_of(x.dtype, x.shape[1:]) for x in sequences]
    nodes, draft = initial_state(builder, leaves, flat, rows)
    if draft and open_scope(builder).draft:
        shapes = output_shapes(draft, nodes, outputs)
        if shapes is not None:
            ys = [full(builder, 0, y.dtype, (length, *y)) for y in shapes]
            return nested(barrier_p.many(*nodes, *ys))
    body, captured = trace(builder, _loosely(flat, nodes), [x.shape for x in nodes] + rows)
    attrs = {"carried": carried, "scanned": len(rows), "length": length, "reverse": reverse}
    return nested(scan_p.many(*nodes, *sequences, *captured, body=body, **attrs))
