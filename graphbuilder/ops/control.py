"""Branches, calls and barriers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphbuilder.core import dtypes
from graphbuilder.core.arguments import check_callable, check_listable
from graphbuilder.core.builder import Builder
from graphbuilder.core.computation import Computation, Parameter
from graphbuilder.core.dim import Dim, at, names_of, same
from graphbuilder.core.errors import ArgumentError, DTypeError, ShapeError, joined
from graphbuilder.core.foreign import kept_as
from graphbuilder.core.free import host_of
from graphbuilder.core.ir import Graph
from graphbuilder.core.node import LooseNode, Node, Operand, WeakNode, value_of
from graphbuilder.core.primitive import Primitive
from graphbuilder.core.recording import inline, trace
from graphbuilder.core.requirements import all_agree
from graphbuilder.core.shape import Shape, shape_of
from graphbuilder.core.specialize import shape_at, specialized
from graphbuilder.core.tree import Structure, flatten, outline, unflatten
from graphbuilder.ops.define import as_node, builder_of, op, op_with_functions, weak_like
from graphbuilder.ops.elementwise import weak_if
from graphbuilder.ops.layout import matched
from graphbuilder.ops.slicing import as_index

PREDICATE = shape_of(dtypes.bool_, ())


def check_shapes(what: str, given: Sequence[Shape], wanted: Sequence[Shape]) -> None:
    sized = len(given) == len(wanted) and all(
        x is y or all_agree(x.dims, y.dims) for x, y in zip(given, wanted, strict=True)
    )
    if not sized or [x.dtype for x in given] != [x.dtype for x in wanted]:
        error = DTypeError if sized else ShapeError
        expected, actual = (", ".join(map(str, shapes)) for shapes in (wanted, given))
        raise error(f"{what} must be {expected or 'nothing'}, not {actual or 'nothing'}")


def is_python_scalar(value: object) -> bool:
    return type(value) in (int, float, complex, Dim, WeakNode, LooseNode)


def same_nesting(what: str, tree: Any, structure: Structure) -> list[Any]:
    """The leaves of a tree that must be nested in a given way. Lists and tuples count alike."""

    def outlines(structure: Structure) -> list[Any]:
        parts = [structure]  # breadth first, as comparing nested lists could overflow the stack
        for part in parts:
            parts.extend(part[2] if part else ())
        return list(map(outline, parts))

    leaves, actual = flatten(tree)
    if outlines(actual) != outlines(structure):
        wanted, given = (unflatten(s, iter(lambda: "x", "")) for s in (structure, actual))
        raise ShapeError(f"{what} must be nested as {wanted!r}, not as {given!r}")
    return leaves


def _cond_rule(pred: Shape, *operands: Shape, if_true: Graph, if_false: Graph) -> list[Shape]:
    """The outputs of `if_true` if the bool scalar `pred` holds, or else those of `if_false`.

    Both graphs take all the `operands`, and give the same shapes. Only the chosen one may run.
    """
    check_shapes("the predicate", [pred], [PREDICATE])
    check_shapes("a branch's parameters", if_true.parameter_shapes, operands)
    check_shapes("a branch's parameters", if_false.parameter_shapes, operands)
    check_shapes("the second branch's results", if_false.output_shapes, if_true.output_shapes)
    return list(if_true.output_shapes)


cond_p = Primitive("cond", _cond_rule, several_results=True, regions=("if_true", "if_false"))


def _beside(x: Node, leaf: Any, twin: Any) -> Node:
    """`x`, the node for a branch's result `leaf`, given the other branch's result."""
    if type(leaf) in (int, float, complex, Dim) and isinstance(twin, Node):
        return as_node(x.builder, leaf, twin.dtype)
    return as_node(x.builder, weak_like(x, leaf), twin.dtype) if type(twin) is Node else x


class _Branch:
    """A traced branch. Python scalars among its results wait to learn the other branch's dtype."""

    def __init__(self, builder: Builder, function: Callable[[], Any]) -> None:
        def flat() -> list[Node]:
            self.result = function()
            return [as_node(builder, leaf) for leaf in flatten(self.result)[0]]

        self.builder = builder
        self.graph, self.captured = trace(builder, flat, ())

    def region(self, other: _Branch, outer: Sequence[Node]) -> Graph:
        def replay(*parameters: Node) -> list[Node]:
            inner = {value_of(x): parameter for x, parameter in zip(outer, parameters, strict=True)}
            nodes = inline(self.builder, self.graph, [inner[value_of(x)] for x in self.captured])
            own, others = flatten(self.result)[0], flatten(other.result)[0]
            return [
                _beside(x, leaf, twin) for x, leaf, twin in zip(nodes, own, others, strict=True)
            ]

        return trace(self.builder, replay, [x.shape for x in outer])[0]


@op_with_functions
def cond(
    pred: Operand, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    """`if_true(*operands)` or `if_false(*operands)`; only the chosen one runs."""
    check_callable(if_true, "a branch")
    check_callable(if_false, "a branch")
    leaves, structure = flatten(operands)
    builder = host_of([pred, *leaves])
    nodes = [x if is_python_scalar(x) else as_node(builder, x) for x in leaves]
    arguments = unflatten(structure, nodes)
    yes = _Branch(builder, lambda: if_true(*arguments))
    no = _Branch(builder, lambda: if_false(*arguments))
    firsts, structure = flatten(yes.result)
    seconds = same_nesting("the second branch's results", no.result, structure)
    outer = list({value_of(x): x for x in yes.captured + no.captured}.values())
    regions = {"if_true": yes.region(no, outer), "if_false": no.region(yes, outer)}
    results = zip(
        cond_p.many(as_node(builder, pred), *outer, **regions), firsts, seconds, strict=True
    )
    return unflatten(structure, [weak_if(result, x, y, pred) for result, x, y in results])


def _as_branches(branches: Sequence[Callable[..., Any]]) -> list[Callable[..., Any]]:
    check_listable(branches, "the branches")
    try:
        functions = [branches[i] for i in range(len(branches))]
    except (TypeError, LookupError) as error:
        problem = f"takes a list of functions, not a {type(branches).__name__}"
        raise kept_as(ArgumentError, error)(problem) from None
    for function in functions:
        check_callable(function, "a branch")
    return functions


@op_with_functions
def switch(index: Node, branches: Sequence[Callable[..., Any]], *operands: Any) -> Any:
    """`branches[index](*operands)`, with the index clamped to the range of branches."""
    branches = _as_branches(branches)
    if not branches:
        raise ArgumentError("needs at least one branch")
    index = as_index(index, index)

    def among(first: int, limit: int) -> Callable[..., Any]:
        middle = (first + limit) // 2
        if middle == first:
            return branches[first]
        return lambda *xs: cond(index < middle, among(first, middle), among(middle, limit), *xs)

    return among(0, len(branches))(*operands)


def _sizes_for(parameters: Sequence[Parameter], nodes: Sequence[Node]) -> dict[str, int]:
    """For each Dim that is an axis of a parameter, the size of that axis in its argument."""
    axes = [
        (name, size, given)
        for (name, shape), x in zip(parameters, nodes, strict=True)
        for size, given in zip(shape, x.shape, strict=False)
        if type(size) is Dim and shape.rank == x.ndim
    ]
    sizes = {str(size): given for _, size, given in reversed(axes) if str(size).isidentifier()}
    for name, size, given in axes:
        if (unknown := names_of([size]).difference(sizes)) and not same(at(size, sizes), given):
            raise ShapeError(
                f"parameter {name!r} has the size {size} and is given {given}, but no axis is just "
                f"{min(unknown)}; use computation.specialize({min(unknown)}=...)"
            )
    return sizes


@op
def call(computation: Computation, *arguments: Operand) -> Any:
    """Adds a built computation to this graph. Gives a node, or a tuple for several outputs.

    Its Dims take the sizes of the arguments, which may be named too.
    """
    if not isinstance(computation, Computation):
        raise joined(ArgumentError, AttributeError)(
            f"takes what Builder.build returns, not a {type(computation).__name__}"
        )
    builder, parameters = builder_of(arguments), computation.parameters
    if len(arguments) != len(parameters):
        raise ArgumentError(f"{computation!r} cannot take {len(arguments)} arguments")
    nodes = [as_node(builder, x, p.shape.dtype) for x, p in zip(arguments, parameters, strict=True)]
    sizes = _sizes_for(parameters, nodes)
    for i, (name, shape) in enumerate(parameters):
        wanted = shape_at(shape, sizes)
        check_shapes(f"parameter {name!r}", [nodes[i].shape], [wanted])
        nodes[i] = matched(nodes[i], wanted.dims)
    graph = specialized(computation.graph, sizes) if sizes else computation.graph
    results = inline(builder, graph, nodes)
    return results[0] if len(results) == 1 else tuple(results)


def _barrier_rule(*values: Shape) -> list[Shape]:
    """The `values`, unchanged. A compiler must move and fuse nothing across this op."""
    return list(values)


barrier_p = Primitive("optimization_barrier", _barrier_rule, several_results=True)


@op
def optimization_barrier(values: Any) -> Any:
    """The same nested values. A compiler moves and fuses nothing across this point."""
    leaves, structure = flatten(values)
    builder = builder_of(leaves)
    return unflatten(structure, barrier_p.many(*[as_node(builder, leaf) for leaf in leaves]))
