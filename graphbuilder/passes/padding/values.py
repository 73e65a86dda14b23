"""Padded values and true sizes, and the few moves that all rules are made of."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from graphbuilder.core import dtypes, polynomial
from graphbuilder.core.bounds import Ranges
from graphbuilder.core.builder import Builder
from graphbuilder.core.dim import interval, same, terms_of
from graphbuilder.core.dtypes import DType, int64
from graphbuilder.core.node import Node
from graphbuilder.core.recording import Scope, open_scope
from graphbuilder.core.shape import Dims, shape_of
from graphbuilder.ops import slicing
from graphbuilder.ops.arithmetic import maximum
from graphbuilder.ops.define import as_node, full
from graphbuilder.ops.layout import stack
from graphbuilder.ops.logic import where
from graphbuilder.passes.composites import real_rows_p


class Padded(NamedTuple):
    """A static node, and the true dimensions of the value at its start."""

    node: Node
    dims: Dims

    def loose(self, axes: Iterable[int]) -> list[int]:
        """Those of the axes that may have padding."""
        return [axis for axis in axes if not same(self.dims[axis], self.node.shape[axis])]


def poisons(dtype: DType) -> tuple[Any, ...]:
    """The values that are likeliest to show in a result, for tests to put into padding."""
    if dtype in dtypes.INEXACT:
        return (complex(math.nan, math.nan) if dtype in dtypes.COMPLEX else math.nan,)
    return dtypes.bounds(dtype)[::-1]


class Room:
    """The sizes of one range, in the graph that is being built for it."""

    def __init__(
        self, builder: Builder, ranges: Ranges, true: Mapping[str, Node], poisoned: bool
    ) -> None:
        self.builder, self._ranges, self._true, self._poisoned = builder, ranges, true, poisoned
        # The layers of a network ask the same questions again and again.
        self._rooms: dict[Dims, Dims] = {}
        self._tests: dict[tuple[Scope, Dims, int, int], Node] = {}
        self._vectors: dict[tuple[Scope, Dims], Node] = {}

    def most(self, size: int) -> int:
        """The room that a size needs."""
        return most_of(size, self._ranges)

    def room_for(self, dims: Iterable[int]) -> Dims:
        if (room := self._rooms.get(dims := tuple(dims))) is None:
            room = self._rooms[dims] = tuple(map(self.most, dims))
        return room

    def settled(self, size: int) -> int:
        """The size as an int, if it is the same for the whole range."""
        if type(size) is int:
            return size
        least, most = interval(size, self._ranges)
        return int(least) if least == most else size

    def true(self, size: int) -> Any:
        """A size at run time, as an int or an int64 scalar."""
        return polynomial.evaluate(terms_of(self.settled(size)), self._true.__getitem__, maximum)

    def true_sizes(self, sizes: Dims) -> Node:
        """Several sizes at run time, as one int64 vector."""
        if (key := (open_scope(self.builder), sizes)) not in self._vectors:
            scalars = [as_node(self.builder, self.true(size), int64) for size in sizes]
            self._vectors[key] = stack(scalars)
        return self._vectors[key]

    def marked(self, x: Padded) -> Node:
        """`x`, with a note of the rows that are real. A backend need not compute the others."""
        if not (loose := x.loose(range(x.node.ndim - 1))):
            return x.node
        room, axis = x.node.shape[:-1], loose[-1]
        runs = x.dims[0] * math.prod(room[1:axis]) if axis else 1
        real = self.true_sizes((runs, x.dims[axis] * math.prod(room[axis + 1 :])))
        return real_rows_p(x.node, real, pitch=math.prod(room[axis:]), repeats=False)

    def positions(self, dims: Dims, axis: int) -> Node:
        """The indices along one of these axes, shaped to broadcast against them."""
        sizes = tuple(size if i == axis else 1 for i, size in enumerate(dims))
        return self.builder.iota(shape_of(int64, sizes), axis)

    def resized(self, x: Node, dims: Sequence[int]) -> Node:
        """`x`, cut or given more padding at the end of each axis."""
        if x.shape.dims == tuple(dims):
            return x
        zeros = (0,) * x.ndim
        x = slicing.slice(x, zeros, list(map(min, x.shape, dims)))
        if not any(missing := tuple(size - have for size, have in zip(dims, x.shape, strict=True))):
            return x
        fill = full(self.builder, poisons(x.dtype)[0] if self._poisoned else 0, x.dtype)
        return slicing.pad_p(x, fill, low=zeros, high=missing, interior=zeros)

    def grown(self, x: Node, dims: Sequence[int]) -> Node:
        """`x` with at least these dimensions."""
        return self.resized(x, list(map(max, x.shape, dims)))

    def fitted(self, x: Padded, dims: Sequence[int]) -> Padded:
        return Padded(self.resized(x.node, dims), x.dims)

    def broadcastable(self, x: Padded, dims: Dims) -> Node:
        """`x`, ready to broadcast to `dims` by numpy's rule."""
        pairs = zip(x.dims, dims[len(dims) - len(x.dims) :], strict=True)
        return self.resized(x.node, [1 if same(own, 1) else size for own, size in pairs])

    def real(self, x: Padded, axes: Iterable[int]) -> Node | None:
        """Whether each position is no padding along these axes. None if there is none."""
        tests = [self._below(x.node.shape.dims, axis, x.dims[axis]) for axis in x.loose(axes)]
        return reduce(Node.__and__, tests) if tests else None

    def _below(self, dims: Dims, axis: int, size: int) -> Node:
        key = open_scope(self.builder), dims, axis, size
        if key not in self._tests:
            self._tests[key] = self.positions(dims, axis) < self.true(size)
        return self._tests[key]

    def masked(self, x: Padded, axes: Iterable[int], fill: Any) -> Node:
        """`x` with `fill` in the padding of these axes. It selects, as 0 times NaN is NaN."""
        if (real := self.real(x, axes)) is None:
            return x.node
        return where(real, x.node, as_node(self.builder, fill, x.node.dtype))

    def window(self, x: Node, starts: Sequence[Any], latest: Dims, dims: Dims) -> Node:
        """The part of `x` with these dimensions from `starts`, which are at most `latest`."""
        x = self.grown(x, [start + size for start, size in zip(latest, dims, strict=True)])
        if any(isinstance(start, Node) for start in starts):
            return slicing.dynamic_slice(x, starts, dims)
        return slicing.slice(x, starts, [a + size for a, size in zip(starts, dims, strict=True)])


def most_of(size: int, ranges: Ranges) -> int:
    return int(max(interval(size, ranges)[1], 0))
