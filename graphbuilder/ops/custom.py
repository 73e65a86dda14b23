"""Ops that change only what gradients see."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from graphbuilder.core.arguments import check_callable
from graphbuilder.core.errors import ArgumentError
from graphbuilder.core.free import finds_builder, host_of
from graphbuilder.core.ir import Graph
from graphbuilder.core.node import Node
from graphbuilder.core.primitive import Primitive
from graphbuilder.core.recording import inline, trace
from graphbuilder.core.shape import Shape
from graphbuilder.core.tree import Structure, flatten, unflatten
from graphbuilder.ops.control import check_shapes, same_nesting
from graphbuilder.ops.define import as_node, op, op_with_functions, weak_like
from graphbuilder.ops.layout import zeros_like


def _stop_rule(x: Shape) -> Shape:
    """`x`, unchanged. Only gradients treat it otherwise."""
    return x


stop_gradient_p = Primitive("stop_gradient", _stop_rule, decompose=lambda x: x, elementwise=True)


@op
def stop_gradient(values: Any) -> Any:
    """The same nested values, which gradients take to be constants."""
    leaves, structure = flatten(values)
    results = [weak_like(stop_gradient_p(x), x) if isinstance(x, Node) else x for x in leaves]
    return unflatten(structure, results)


def _custom_rule(*operands: Shape, forward: Graph, backward: Graph) -> list[Shape]:
    """The outputs of `forward`, which takes as many leading `operands` as it has parameters.

    Only gradients run `backward`. The operands are the arguments, then what `forward` captures,
    then what `backward` does.
    """
    results, count = forward.output_shapes, len(backward.outputs)
    arguments, rest = operands[:count], operands[len(forward.parameters) :]
    check_shapes(
        "the function's parameters", forward.parameter_shapes, operands[: len(forward.parameters)]
    )
    check_shapes("the rule's parameters", backward.parameter_shapes, results * 2 + arguments + rest)
    check_shapes("the cotangents that the rule returns", backward.output_shapes, arguments)
    return list(results)


def _forward(*operands: Node, forward: Graph, backward: Graph) -> list[Node]:
    return inline(operands[0].builder, forward, operands[: len(forward.parameters)])


custom_gradient_p = Primitive(
    "custom_gradient",
    _custom_rule,
    decompose=_forward,
    several_results=True,
    regions=("forward", "backward"),
)


@op_with_functions
def custom_gradient(fn: Callable[..., Any], rule: Callable[..., Any]) -> Callable[..., Any]:
    """`fn`, with `rule(cotangent, result, *args)` in place of its own gradient.

    The rule gives the cotangent of the one argument, or a tuple with one for each; None is zero.
    """
    check_callable(fn, "fn")
    check_callable(rule, "the rule")

    @functools.wraps(fn)
    @finds_builder
    def custom(*args: Any) -> Any:
        leaves, structure = flatten(args)
        builder = host_of(leaves)
        nodes = [as_node(builder, leaf) for leaf in leaves]
        result_structure: Structure = None

        def flat(*inner: Node) -> list[Node]:
            nonlocal result_structure
            results, result_structure = flatten(fn(*unflatten(structure, inner)))
            return [as_node(builder, result) for result in results]

        def flat_rule(*inner: Node) -> list[Node]:
            given = iter(inner)
            cotangent, result = (unflatten(result_structure, given) for _ in range(2))
            arguments = unflatten(structure, given)
            returned = rule(cotangent, result, *arguments)
            terms = (returned,) if len(args) == 1 else returned
            if not isinstance(terms, tuple | list) or len(terms) != len(args):
                raise ArgumentError(f"the rule must return a tuple of {len(args)} cotangents")
            cotangents = []
            for term, argument in zip(terms, arguments, strict=True):
                likes, nesting = flatten(argument)
                if term is None:
                    cotangents += [zeros_like(like) for like in likes]
                else:
                    cotangents += [
                        as_node(builder, x) for x in same_nesting("a cotangent", term, nesting)
                    ]
            return cotangents

        shapes = tuple(x.shape for x in nodes)
        forward, outer = trace(builder, flat, shapes)
        backward, rule_outer = trace(builder, flat_rule, forward.output_shapes * 2 + shapes)
        results = custom_gradient_p.many(
            *nodes, *outer, *rule_outer, forward=forward, backward=backward
        )
        return unflatten(result_structure, results)

    return custom
