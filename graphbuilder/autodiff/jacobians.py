"""Whole Jacobians and Hessians, as `vmap` of a product with each unit vector."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

from graphbuilder.autodiff.products import jvp, vjp
from graphbuilder.autodiff.traced import (
    Choice,
    acting_as,
    check_real,
    is_inert,
    require_graph,
    with_new_nodes,
)
from graphbuilder.autodiff.vmap import vmap
from graphbuilder.core import dtypes
from graphbuilder.core.arguments import as_flag
from graphbuilder.core.errors import DTypeError
from graphbuilder.core.free import finds_builder, host_of
from graphbuilder.core.node import Node
from graphbuilder.core.recording import owned
from graphbuilder.core.tree import flatten, reachable, unflatten
from graphbuilder.ops.define import as_node
from graphbuilder.ops.layout import moveaxis
from graphbuilder.ops.routines.creation import eye
from graphbuilder.ops.slicing import slice_axis


def _unit_vectors(likes: Sequence[Node]) -> list[Node]:
    """Each node's part of a basis of all their elements, along a first axis."""
    total = sum(x.size for x in likes)
    firsts = accumulate((x.size for x in likes), initial=0)
    return [
        eye(total, x.size, -first, x.dtype).reshape(total, *x.shape)
        for x, first in zip(likes, firsts, strict=False)
    ]


def _blocks(rows: Node, likes: Sequence[Node]) -> list[Node]:
    """Cuts that first axis, and gives each part the axes of its node."""
    cuts = pairwise(accumulate((x.size for x in likes), initial=0))
    return [
        slice_axis(rows, 0, *cut).reshape(x.shape + rows.shape[1:])
        for x, cut in zip(likes, cuts, strict=True)
    ]


def _by_rows(function: Callable[..., Any], chosen: Any) -> tuple[Any, list[list[Node]], Any]:
    value, pullback, aux = vjp(function, chosen, has_aux=True)
    outputs, structure = flatten(value)
    for y in outputs:
        if y.dtype not in dtypes.FLOAT:
            raise DTypeError(f"jacrev: the function must return real floats, not {y.shape}")
    stacks = vmap(pullback)(unflatten(structure, _unit_vectors(outputs))) if outputs else ()
    by_input = [_blocks(rows, outputs) for rows in flatten(stacks)[0]]
    return value, [list(row) for row in zip(*by_input, strict=True)], aux


def _by_columns(function: Callable[..., Any], chosen: Any) -> tuple[Any, list[list[Node]], Any]:
    inputs, structure = flatten(chosen)
    extras: Any = None

    def along(direction: Any) -> Any:
        nonlocal extras
        _, change, extras = jvp(function, [chosen], [direction], has_aux=True)
        return change, [x for x in flatten(extras, is_inert)[0] if isinstance(x, Node)]

    stacks, nodes = vmap(along, out_axes=(0, None))(unflatten(structure, _unit_vectors(inputs)))
    table = [
        [
            moveaxis(block, range(x.ndim), range(-x.ndim, 0))
            for block, x in zip(_blocks(rows, inputs), inputs, strict=True)
        ]
        for rows in flatten(stacks)[0]
    ]
    return stacks, table, with_new_nodes(extras, nodes)


def _jacobian(
    name: str, way: Callable[..., Any], fn: Callable[..., Any], argnums: Any, has_aux: bool
) -> Callable[..., Any]:
    choice, has_aux = Choice(name, fn, argnums), as_flag(has_aux, f"{name}: has_aux")

    @functools.wraps(fn)
    @finds_builder
    def derivatives(*args: Any, **kwargs: Any) -> Any:
        chosen, function = choice.split(args, kwargs)
        everything, (leaves, structure) = reachable((args, kwargs)), flatten(chosen)
        builder = host_of(everything)
        nodes = [acting_as(owned(builder, as_node(builder, x)), x) for x in leaves]
        check_real(name, nodes)
        paired = function if has_aux else lambda x: (function(x), None)
        value, table, aux = way(paired, unflatten(structure, nodes))
        require_graph(name, flatten(value)[0], everything)
        result = unflatten(flatten(value)[1], [unflatten(structure, row) for row in table])
        return (result, aux) if has_aux else result

    return derivatives


def jacrev(
    fn: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """The function that gives all derivatives of `fn`, with the axes of its result first.

    It is nested as the result, and within that as the argument. It takes a pass for each output.
    """
    return _jacobian("jacrev", _by_rows, fn, argnums, has_aux)


jacobian = jacrev


def jacfwd(
    fn: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """`jacrev`, by a pass for each input. It goes through `while_loop` too."""
    return _jacobian("jacfwd", _by_columns, fn, argnums, has_aux)


def hessian(
    fn: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """The function that gives all second derivatives of `fn`: `jacfwd` of `jacrev`."""
    return jacfwd(jacrev(fn, argnums, has_aux), argnums, has_aux)
