"""`jvp` and `vjp`: the products of a function's Jacobian with a vector, from either side."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphbuilder.autodiff.forward import push
from graphbuilder.autodiff.reverse import or_zeros
from graphbuilder.autodiff.traced import Traced, with_nodes
from graphbuilder.core import dtypes
from graphbuilder.core.arguments import as_flag, check_callable
from graphbuilder.core.builder import Builder
from graphbuilder.core.dim import Dim, interval
from graphbuilder.core.errors import ArgumentError
from graphbuilder.core.free import finds_builder, host_of
from graphbuilder.core.node import Node, WeakNode
from graphbuilder.core.recording import owned
from graphbuilder.core.tree import flatten, parts_of
from graphbuilder.ops.control import check_shapes
from graphbuilder.ops.define import as_node
from graphbuilder.ops.layout import matched, zeros_like
from graphbuilder.ops.logic import where


def _traced(
    name: str, fn: Callable[..., Any], primals: Sequence[Any], has_aux: bool, others: Any = ()
) -> Traced:
    """The result is `(value, aux)`, where all leaves of the value are nodes."""
    check_callable(fn, f"{name}: fn")

    def pair(*args: Any) -> tuple[Any, Any]:
        result = fn(*args)
        if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
            raise ArgumentError(f"{name}: with has_aux, the function must return a pair")
        return (with_nodes(result[0]), result[1]) if has_aux else (with_nodes(result), None)

    return Traced(name, pair, primals, others)


def _directions(what: str, tree: Any, likes: Any, builder: Builder) -> list[Node | None]:
    """A tangent or cotangent for each leaf of `likes`. That of an integer counts for nothing."""
    nodes, structure = flatten(likes)
    found: list[Node | None] = []
    for leaf, like in zip(parts_of(what, structure, tree), nodes, strict=True):
        if leaf is None or like.dtype not in dtypes.INEXACT:
            found.append(None)
            continue
        x = owned(builder, as_node(builder, leaf, like.dtype))
        x = x.astype(like.dtype) if isinstance(like, WeakNode) else x
        check_shapes(what, [x.shape], [like.shape])
        found.append(matched(x, like.shape.dims))
    return found


@finds_builder
def jvp(
    fn: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """`fn(*primals)`, and how it changes as those move along `tangents`; then any `aux`."""
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise ArgumentError("jvp: primals and tangents must each be a tuple of arguments")
    traced = _traced("jvp", fn, primals, has_aux := as_flag(has_aux, "jvp: has_aux"), tangents)
    builder, inputs = traced.builder, traced.inputs
    given = _directions("jvp: the tangents", tangents, traced.like_arguments(inputs), builder)
    constant = [None] * len(traced.outer)
    outputs, slopes = push(builder, traced.graph, inputs + traced.outer, [*given, *constant])
    moved = or_zeros(slopes, outputs)
    if (
        interval(count := sum(x.size for x in given if x is not None))[0] == 0
        and type(count) is Dim
    ):
        # Nothing may turn out to move, and then even an infinite slope must give 0.
        moved = [where(builder.constant(count) > 0, x, zeros_like(x)) for x in moved]
    (value, aux), change = traced.like_result(outputs), traced.like_result(moved)[0]
    return (value, change, aux) if has_aux else (value, change)


@finds_builder
def vjp(fn: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`fn(*primals)`, and a function from its cotangent to a tuple of theirs; then any `aux`."""
    traced = _traced("vjp", fn, primals, has_aux := as_flag(has_aux, "vjp: has_aux"))
    outputs, pullback = traced.linearized()
    value, aux = traced.like_result(outputs)

    def backward(cotangent: Any) -> Any:
        host = host_of([*flatten(cotangent)[0], *outputs])
        return pullback(_directions("vjp: the cotangent", cotangent, value, host))

    return (value, backward, aux) if has_aux else (value, backward)
