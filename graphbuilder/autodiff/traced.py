"""A user's function of nested values as a graph, which is what each transform starts from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from graphbuilder.autodiff import rules  # noqa: F401  (fills the tables)
from graphbuilder.autodiff.reverse import linearize, or_zeros
from graphbuilder.autodiff.table import Cotangents
from graphbuilder.core import dtypes
from graphbuilder.core.arguments import as_list, check_callable
from graphbuilder.core.errors import ArgumentError, DTypeError
from graphbuilder.core.free import host_of, is_free
from graphbuilder.core.node import LooseNode, Node, WeakNode
from graphbuilder.core.recording import owned, trace
from graphbuilder.core.shape import Shape
from graphbuilder.core.tree import flatten, is_record, reachable, unflatten
from graphbuilder.ops.define import as_node, is_weak, known_of, weak_like
from graphbuilder.ops.routines.creation import asarray


class Traced:
    """`function(*arguments)`, where each leaf of the arguments is a parameter of `graph`."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        arguments: Sequence[Any],
        others: Any = (),
        shapes: Callable[[list[Node]], list[Shape]] | None = None,
    ) -> None:
        """`others` may show the builder. `shapes` gives those of the parameters, if they differ."""
        self.leaves, self.structure = flatten(tuple(arguments))
        everything = [*self.leaves, *reachable(others)]
        self.builder = builder = host_of(everything)
        self.inputs = [owned(builder, as_node(builder, leaf)) for leaf in self.leaves]

        def flat(*nodes: Node) -> list[Node]:
            given = unflatten(self.structure, map(acting_as, nodes, self.leaves))
            self.result = function(*given)
            return [leaf for leaf in flatten(self.result, is_inert)[0] if isinstance(leaf, Node)]

        own = shapes(self.inputs) if shapes else [x.shape for x in self.inputs]
        self.graph, self.outer = trace(builder, flat, own)
        require_graph(name, self.inputs + self.outer, everything)

    def linearized(self) -> tuple[list[Node], Callable[[Cotangents], Any]]:
        """The outputs, and a function from their cotangents to those of the arguments."""
        inputs, active = self.inputs, [True] * len(self.inputs) + [False] * len(self.outer)
        outputs, pullback = linearize(self.builder, self.graph, inputs + self.outer, active)
        return outputs, lambda cts: self.like_arguments(
            or_zeros(pullback(cts)[: len(inputs)], inputs)
        )

    def like_arguments(self, nodes: Iterable[Node]) -> Any:
        """Nodes, one for each input, nested as the arguments are."""
        pairs = zip(nodes, self.leaves, strict=True)
        return unflatten(self.structure, [LooseNode(x) if is_weak(y) else x for x, y in pairs])

    def like_result(self, nodes: Iterable[Node]) -> Any:
        """Nodes, one for each output, nested as the result is."""
        return with_new_nodes(self.result, nodes)


def acting_as(x: Node, leaf: Any) -> Node:
    """`x`, which stands for an argument, and like it may have no dtype of its own."""
    if isinstance(leaf, Node):
        return weak_like(x, leaf)
    return WeakNode(x, known_of(leaf)) if is_weak(leaf) else x


def require_graph(name: str, made: Sequence[Node], given: Sequence[Any]) -> None:
    """A transform of arrays alone is a mistake, as it would give nodes and not their values."""
    if made and all(map(is_free, made)) and not any(isinstance(x, Node) for x in given):
        raise ArgumentError(f"{name}: needs nodes; for arrays, use gb.jit(gb.{name}(f))")


def is_inert(value: Any) -> bool:
    """Whether this is a dataclass with no node in it, which a transform passes on as it is."""
    return is_record(value) and not any(isinstance(x, Node) for x in reachable(value))


def with_new_nodes(tree: Any, nodes: Iterable[Node]) -> Any:
    """The tree with these in place of its nodes."""
    (leaves, structure), rest = flatten(tree, is_inert), iter(nodes)
    return unflatten(
        structure, [weak_like(next(rest), x) if isinstance(x, Node) else x for x in leaves]
    )


def with_nodes(tree: Any) -> Any:
    """The tree with a node in place of each number or array."""
    leaves, structure = flatten(tree)
    return unflatten(structure, map(asarray, leaves))


class Choice:
    """`argnums`: the arguments that a function is differentiated by."""

    def __init__(self, name: str, fn: Callable[..., Any], argnums: int | Sequence[int]) -> None:
        check_callable(fn, f"{name}: fn")
        self._name, self._fn, self._is_one = name, fn, isinstance(argnums, int)
        self._numbers = tuple([argnums] if self._is_one else as_list(argnums, f"{name}: argnums"))

    def split(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[Any, Callable[[Any], Any]]:
        """The chosen argument or a tuple of several, and `fn` as a function of that alone."""
        count = len(args)
        positions = [n % count for n in self._numbers if isinstance(n, int) and -count <= n < count]
        if len(set(positions)) != len(self._numbers):
            raise ArgumentError(
                f"{self._name}: argnums {self._numbers} are not distinct positions of "
                f"{count} arguments"
            )

        def function(chosen: Any) -> Any:
            own = dict(zip(positions, [chosen] if self._is_one else chosen, strict=True))
            return self._fn(*[own.get(i, arg) for i, arg in enumerate(args)], **kwargs)

        chosen = tuple(args[i] for i in positions)
        return chosen[0] if self._is_one else chosen, function


def check_real(name: str, inputs: Sequence[Node]) -> None:
    if not inputs:
        raise ArgumentError(f"{name}: needs nodes to differentiate by, and the argument holds none")
    for x in inputs:
        if x.dtype not in dtypes.FLOAT:
            raise DTypeError(
                f"{name}: can differentiate only by real floats, not {x.shape}; use astype"
            )
