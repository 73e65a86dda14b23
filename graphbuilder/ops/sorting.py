"""Sorting. It is always stable, and NaN of either sign is the largest value."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphbuilder.core.arguments import as_flag
from graphbuilder.core.dtypes import ORDERED, bool_, check_dtype, int64
from graphbuilder.core.errors import ShapeError
from graphbuilder.core.ir import Graph
from graphbuilder.core.node import Node
from graphbuilder.core.operand import Int
from graphbuilder.core.primitive import Primitive
from graphbuilder.core.requirements import fits
from graphbuilder.core.shape import Shape, as_axis, as_size, check_axes, shape_of
from graphbuilder.core.tree import flatten, unflatten
from graphbuilder.ops.define import (
    as_node,
    builder_of,
    check_choice,
    check_min_rank,
    check_same_dims,
    op,
    op_with_functions,
)
from graphbuilder.ops.gather import take_along_axis
from graphbuilder.ops.layout import moveaxis, ravel
from graphbuilder.ops.logic import isnan
from graphbuilder.ops.regions import check_region, scalar_region


def _sort_by_rule(*values: Shape, axis: int, comparator: Graph) -> list[Shape]:
    """K `values` of the same dimensions, each reordered alike along `axis` by one stable sort.

    `comparator` takes the K scalars of one position and then the K of another. It gives a bool:
    whether the first goes strictly before the second.
    """
    check_same_dims(*values)
    check_axes((axis,), values[0].rank)
    check_region(comparator, values, [shape_of(bool_, ())])
    return list(values)


sort_by_p = Primitive("sort_by", _sort_by_rule, several_results=True, regions=("comparator",))


@op_with_functions
def sort_by(operands: Any, comparator: Callable[[Any, Any], Node], axis: Int = -1) -> Any:
    """Sorts nested values together. `comparator(a, b)` says whether `a` goes strictly first."""
    leaves, structure = flatten(operands)
    builder = builder_of(leaves)
    values = [as_node(builder, leaf) for leaf in leaves]
    region = scalar_region(comparator, structure, values)
    axis = as_axis(axis, values[0].ndim)
    return unflatten(structure, sort_by_p.many(*values, axis=axis, comparator=region))


def _sort_rule(x: Shape, *, axis: int, descending: bool) -> Shape:
    """`x` in order along `axis`: the smallest first, or with `descending` the largest.

    Equal elements keep their order either way. NaN is the largest value. Any dtype but complex.
    """
    check_dtype(x.dtype, ORDERED)
    check_axes((axis,), x.rank)
    return x


def _argsort_rule(x: Shape, *, axis: int, descending: bool) -> Shape:
    """The int64 indices of `x`, in the order of `sort` by `axis` and `descending`."""
    return shape_of(int64, _sort_rule(x, axis=axis, descending=descending).dims)


def _by_first(values: list[Node], axis: int, descending: bool) -> Node:
    """The last of the values, in the order of the first."""

    def before(a: list[Node], b: list[Node]) -> Node:
        low, high = (b[0], a[0]) if descending else (a[0], b[0])
        return (low < high) | (isnan(high) & ~isnan(low))

    result: Node = sort_by(values, before, axis)[-1]
    return result


def _argsort(x: Node, *, axis: int, descending: bool) -> Node:
    return _by_first([x, x.builder.iota(shape_of(int64, x.shape.dims), axis)], axis, descending)


sort_p = Primitive(
    "sort", _sort_rule, decompose=lambda x, **how: _by_first([x], **how), widens=True
)
argsort_p = Primitive("argsort", _argsort_rule, decompose=_argsort, widens=True)


def _ordered(
    primitive: Primitive, x: Node, axis: Int | None, kind: str | None, descending: bool
) -> Node:
    check_choice("kind", kind, (None, "quicksort", "mergesort", "heapsort", "stable"))
    x, axis = (ravel(x), 0) if axis is None else (x, as_axis(axis, x.ndim))
    return primitive(x, axis=axis, descending=as_flag(descending, "descending"))


@op
def sort(
    x: Node,
    axis: Int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Node:
    """The elements in order along an axis. It is stable, whatever `kind` and `stable` say."""
    return _ordered(sort_p, x, axis, kind, descending)


@op
def argsort(
    x: Node,
    axis: Int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Node:
    """The int64 indices that would sort an axis."""
    return _ordered(argsort_p, x, axis, kind, descending)


def _top_k_rule(x: Shape, *, k: int) -> Shape:
    """The int64 indices of the `k` largest elements along the last axis of `x`, largest first.

    It gives no values. The order is that of a descending `sort`.
    """
    check_dtype(x.dtype, ORDERED)
    check_min_rank(x, 1)
    if not (fits(0, k) and fits(k, x[-1])):
        raise ShapeError(f"k must be from 0 to the axis length {x[-1]}, not {k}")
    return shape_of(int64, (*x.dims[:-1], k))


top_k_p = Primitive(
    "top_k", _top_k_rule, decompose=lambda x, k: argsort(x, descending=True)[..., :k], widens=True
)


@op
def top_k(x: Node, k: Int, axis: Int = -1) -> tuple[Node, Node]:
    """The `k` largest elements along an axis, largest first, and their int64 indices."""
    indices = moveaxis(top_k_p(moveaxis(x, axis, -1), k=as_size(k, "k")), -1, axis)
    return take_along_axis(x, indices, axis), indices
