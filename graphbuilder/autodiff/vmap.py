"""`vmap`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from functools import partial
from typing import Any

from graphbuilder.autodiff.batching.replay import Batch
from graphbuilder.autodiff.traced import Traced, with_nodes
from graphbuilder.core.arguments import check_callable
from graphbuilder.core.errors import ArgumentError, ShapeError
from graphbuilder.core.free import finds_builder
from graphbuilder.core.ir import Value
from graphbuilder.core.node import LooseNode, Node
from graphbuilder.core.operand import Int
from graphbuilder.core.requirements import agree
from graphbuilder.core.shape import Shape, as_axis, as_dims, replaced, shape_of, show
from graphbuilder.core.tree import flatten, parts_of, unflatten
from graphbuilder.ops.define import is_weak
from graphbuilder.ops.layout import matched, moveaxis


def _axes_of(what: str, given: Any, tree: Any) -> list[int | None]:
    """An axis for each leaf of a tree, from one for each of some of its parts."""
    axes, structure = flatten(given, lambda x: x is None)
    parts = parts_of(f"vmap: {what}", structure, tree)
    return [axis for axis, part in zip(axes, parts, strict=True) for _ in flatten(part)[0]]


def _axis(what: str, axis: Any, rank: int) -> int:
    try:
        return as_axis(axis, rank)
    except ShapeError as error:
        raise ShapeError(f"vmap: in {what}, {error}") from None


def _size_of(sizes: list[int]) -> int:
    if not sizes:
        raise ArgumentError("vmap: no argument has an axis to map; give one, or an axis_size")
    size = next((each for each in sizes if type(each) is int), sizes[0])
    if not all(agree(each, size) for each in sizes):
        raise ShapeError(f"vmap: the mapped axes must have one size, but have {show(sizes)}")
    return size


def vmap(
    fn: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0, *, axis_size: Int | None = None
) -> Callable[..., Any]:
    """Turns a function of one example into one of many, which has an op for each of its ops.

    `in_axes` says along which axis the examples lie: an int, None for what they share, or these
    nested as the arguments are. Keyword arguments have them first. `out_axes` places the results'.
    """
    check_callable(fn, "vmap: fn")
    sizes = [] if axis_size is None else list(as_dims([axis_size]))

    @functools.wraps(fn)
    @finds_builder
    def mapped(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = flatten((args, kwargs))
        axes = _axes_of("in_axes", in_axes, args) + _axes_of("in_axes", 0, kwargs)
        chosen = [i for i, axis in enumerate(axes) if axis is not None]

        def on_one(*nodes: Node) -> Any:
            own = dict(zip(chosen, nodes, strict=True))
            args, kwargs = unflatten(structure, [own.get(i, x) for i, x in enumerate(leaves)])
            return with_nodes(fn(*args, **kwargs))

        def places(nodes: list[Node]) -> list[int]:
            return [_axis("in_axes", axes[i], x.ndim) for i, x in zip(chosen, nodes, strict=True)]

        def one_example(nodes: list[Node]) -> list[Shape]:
            _size_of(sizes + [x.shape[at] for x, at in zip(nodes, places(nodes), strict=True)])
            return [
                shape_of(x.dtype, replaced(x.shape, at))
                for x, at in zip(nodes, places(nodes), strict=True)
            ]

        traced = Traced("vmap", on_one, [leaves[i] for i in chosen], leaves, one_example)
        inputs = [
            moveaxis(x, at, 0) for x, at in zip(traced.inputs, places(traced.inputs), strict=True)
        ]
        batch = Batch(traced.builder, _size_of(sizes + [x.shape[0] for x in inputs]))
        inputs = [matched(x, (batch.size, *x.shape[1:])) for x in inputs]
        outputs = batch.replay(traced.graph, inputs + traced.outer)
        wanted = _axes_of("out_axes", out_axes, traced.result)
        results = map(partial(_placed, batch), outputs, traced.graph.outputs, wanted)
        returned, nesting = flatten(traced.result)
        pairs = zip(results, returned, strict=True)
        return unflatten(nesting, [LooseNode(x) if is_weak(y) else x for x, y in pairs])

    return mapped


def _placed(batch: Batch, x: Node, value: Value, axis: int | None) -> Node:
    if axis is not None:
        return moveaxis(
            batch.lifted([x], [value])[0], 0, _axis("out_axes", axis, value.shape.rank + 1)
        )
    if x.ndim > value.shape.rank:
        raise ShapeError(f"vmap: out_axes is None for a {value.shape} that differs among examples")
    return x
