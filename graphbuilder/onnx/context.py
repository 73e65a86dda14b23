"""What a converter gets besides its node's inputs and attributes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from graphbuilder.core.builder import Builder
from graphbuilder.core.dtypes import INEXACT, Array
from graphbuilder.core.ir import Value
from graphbuilder.core.node import Node, value_of
from graphbuilder.onnx.draws import key_for
from graphbuilder.onnx.faults import Faults
from graphbuilder.onnx.precision import Precision
from graphbuilder.onnx.sizes import Sizes
from graphbuilder.onnx.statics import Need, Statics
from graphbuilder.onnx.tensors import Tensor
from graphbuilder.passes.rewriter import Source


class Subgraph(NamedTuple):
    """A graph attribute, as converters get it."""

    #: `run(*inputs, step=None)` gives the list of its outputs. A loop says which step this is.
    run: Callable[..., list[Any]]
    #: What it declares for each input, if anything.
    ranks: Sequence[int | None]


@dataclass
class Context:
    """What a converter can ask, beyond its inputs and attributes."""

    builder: Builder
    #: The opset of the node's domain.
    version: int
    #: How many outputs the node has.
    outputs: int
    #: The node for a tensor attribute.
    tensor: Callable[[Tensor], Node]
    faults: Faults
    precision: Precision
    #: For some dequantised matrices `w`, the function `x @ w` on their codes.
    products: dict[Value, Callable[[Node], Node]]
    _statics: Statics
    #: The node, after those that enclose it and the steps of their loops.
    _place: Sequence[tuple[str, int] | Node]
    _keys: Callable[[], Node]
    #: Turns those Dims into ints that this try at the node does without.
    _settle: Callable[[int], int]

    def sizes(self, value: Any) -> list[int]:
        """The elements of an input that decides a shape. Those that vary between calls are Dims."""
        sizes = Sizes(self._statics).of(value_of(value)) if isinstance(value, Node) else None
        return self.ints(value) if sizes is None else [self._settle(x + 0) for x in sizes.flat]

    def size(self, value: Any) -> int:
        """`sizes` of one element."""
        (size,) = self.sizes(value)
        return size

    def selected(self, function: Callable[..., Sequence[Array]], *nodes: Node) -> list[Node]:
        """The tables of integers that `function` makes of these values, on the host.

        Their lengths may depend on the values, and are then Dims.
        """
        return Sizes(self._statics).selected(function, nodes)

    def array(self, value: Any) -> Array:
        """The value of an input, or of the attribute that it once was. It is compiled in."""
        if not isinstance(value, Node):
            return np.asarray(value)
        sizes = None if value.dtype in INEXACT else Sizes(self._statics).of(value_of(value))
        if sizes is None:
            return self._statics.array(value_of(value))
        return np.array([int(x) for x in sizes.flat], value.dtype).reshape(sizes.shape)

    def ints(self, value: Any) -> list[int]:
        """`array`, as a flat list of integers."""
        return [int(item) for item in self.array(value).flat]

    def item(self, value: Any) -> Any:
        """`array` of one element, as a Python scalar."""
        return self.array(value).item()

    def known(self, node: Node) -> Array | None:
        """The value of a node if it is the same for all of the model's inputs, else None."""
        return self._statics.known(value_of(node))

    def changes(self, node: Node) -> bool:
        """Whether `sizes` of a node may have Dims."""
        return Sizes(self._statics).changes(value_of(node))

    def follows_sizes(self, node: Node) -> bool:
        """Whether the value of a node is known from the sizes of the call in hand."""
        needs = self._statics.needs(value_of(node))
        return not needs or (self.has_sizes and needs == {Need.SIZE})

    @property
    def has_sizes(self) -> bool:
        """Whether there is a call in hand, whose sizes answer any comparison of Dims."""
        return self._statics.assumptions.guards is not None

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """For a block whose errors are caught. It also fails if its ops do not fit the call."""
        code = self.faults.code
        try:
            with self._statics.assumptions.attempt():
                yield
        except Exception:
            self.faults.code = code
            raise

    def key(self, seed: float | None) -> Node:
        """The key for this node's random numbers."""
        return key_for(self._keys, self._place, seed)

    def check_indices(self, indices: Node, x: Node, axis: int) -> None:
        """Makes a run fail if an index, which may count from the end, is outside an axis of `x`."""
        size, words = x.shape[axis], f"is out of range for axis {axis % x.ndim} of {x.shape}"
        self.check_range(indices, -size, size, "index", words)

    def check_range(self, values: Node, low: int, high: int, noun: str, problem: str) -> None:
        """Makes a run fail unless integers are from `low` up to `high`, which is excluded."""
        if not self.faults.active:
            return
        known = self.known(values) if type(low) is type(high) is int else None
        if known is None or (known < low).any() or (known >= high).any():
            names = [part[0] for part in self._place if isinstance(part, tuple)]
            self.faults.check(values, low, high, (": ".join([*names, noun]), problem))

    def source(self, node: Node, name: str) -> Source | None:
        """The op of ours that made a node, if it has this name."""
        return self._statics.source(node, name)
