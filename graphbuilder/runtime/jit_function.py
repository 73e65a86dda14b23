"""Traces and compiles the function of a `jit` for one kind of call."""

from __future__ import annotations

import functools
import itertools
import operator
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from graphbuilder.core.builder import Builder
from graphbuilder.core.computation import Computation
from graphbuilder.core.errors import ShapeError, UnsupportedError
from graphbuilder.core.node import LooseNode, Node, WeakNode
from graphbuilder.core.recording import tracing
from graphbuilder.core.scalars import Ledger
from graphbuilder.core.shape import Shape
from graphbuilder.core.sharding import Sharding
from graphbuilder.core.tree import Structure, flatten, unflatten
from graphbuilder.ops.define import as_node, is_weak
from graphbuilder.runtime.backend import Backend
from graphbuilder.runtime.buffer import Buffer, live
from graphbuilder.runtime.executable import Executable
from graphbuilder.runtime.jit_arguments import Chosen
from graphbuilder.runtime.jit_dims import Leaf, NamedAxes, leaf_names
from graphbuilder.runtime.registry import get_backend
from graphbuilder.runtime.sharded import ShardedBuffer
from graphbuilder.runtime.weights import fixing

#: How many compilations one jitted function keeps; the least recently used goes first.
CACHE_SIZE = 128

#: An argument's shape, the class of its node, its sharding, and whether it is fixed.
#: Or an int that no dtype holds, which the function gets as it is.
Spec: TypeAlias = tuple[Shape, type[Node], Sharding | None, bool] | int


class WeakBuffer(Buffer):
    """A result that has met no dtype. As an argument, it takes the one that it meets."""

    __slots__ = ()


class WeakShardedBuffer(ShardedBuffer):
    __slots__ = ()


class _Trace(NamedTuple):
    computation: Computation | None
    #: The names of the parameters that are donated, fixed and sharded.
    donated: list[str]
    fixed: list[str]
    shardings: dict[str, Sharding]
    ledger: Ledger
    #: The positions of the results that have met no dtype, and how all are nested.
    weak: list[int]
    structure: Structure


class Function:
    """A function and its options, with what has been compiled for it."""

    def __init__(
        self,
        fn: Callable[..., Any],
        backend: str | Backend | None,
        dims: Any,
        static: Chosen,
        donated: Chosen,
    ) -> None:
        self.fn, self.backend, self.static, self._donated = fn, backend, static, donated
        self._leaves = None if dims is None else lru_cache(CACHE_SIZE)(NamedAxes(fn, dims).leaves)
        self.has_dims = bool(dims)
        self.kept: weakref.WeakValueDictionary[object, Executable] = weakref.WeakValueDictionary()

    def named(self, structure: Structure, specs: Sequence[Spec]) -> Iterable[Spec]:
        return map(_with_dims, specs, self._leaves(structure)) if self._leaves else specs

    def trace(self, structure: Structure, *specs: Spec) -> _Trace:
        builder, positions = Builder(getattr(self.fn, "__name__", "jit")), itertools.count()
        trace = _Trace(None, [], [], {}, Ledger(), [], None)
        donated = self._donated.leaves(structure) if self._donated else ()
        names = (
            [x.name for x in self._leaves(structure)]
            if self._leaves
            else leaf_names(self.fn, structure)
        )

        def argument(leaf: int, spec: Spec) -> Node | int:
            if isinstance(spec, int):
                return spec
            (shape, kind, sharding, fixed), position = spec, next(positions)
            name = names[leaf] if names else f"arg{position}"
            node = builder.parameter(name, shape)
            if sharding:
                trace.shardings[name] = sharding
            if leaf in donated:
                trace.donated.append(name)
            elif fixed:
                trace.fixed.append(name)
            if kind is WeakNode:
                return WeakNode(node, trace.ledger.argument(position))
            return LooseNode(node) if kind is LooseNode else node

        given = unflatten(structure, itertools.starmap(argument, enumerate(specs)))
        args, kwargs = self.static.changed(operator.attrgetter("value"), *given)
        with tracing(builder):
            results, nesting = flatten(self.fn(*args, **kwargs))
        nodes = [as_node(builder, result) for result in results]
        trace.ledger.close()
        return trace._replace(
            computation=builder.build(*nodes) if nodes else None,
            weak=[
                i
                for i, result in enumerate(results)
                if type(result) is LooseNode or (is_weak(result) and not nodes[i].ndim)
            ],
            structure=nesting,
        )

    def compile(self, structure: Structure, *specs: Spec) -> Callable[..., Any]:
        computation, donated, fixed, shardings, ledger, weak, nesting = self.trace(
            structure, *specs
        )
        if computation is None:
            return lambda *leaves: unflatten(nesting, ())
        chosen = get_backend(self.backend)
        executable = chosen.compile(
            computation, donated, shardings=shardings, **fixing(chosen, fixed)
        )
        self.kept[object()] = executable
        if nesting is None and not weak and not ledger.uses:
            return executable
        return functools.partial(_run, executable, ledger, weak, nesting)


def _with_dims(spec: Spec, leaf: Leaf) -> Spec:
    if isinstance(spec, int):
        if leaf.axes:
            raise ShapeError(f"jit: dims names axis {leaf.axes[0][0]} of {leaf.name}, an int")
        return spec
    shape, weak, sharding, fixed = spec
    if sharding:
        raise UnsupportedError(
            f"jit: {leaf.name} is sharded, and a mesh needs static shapes; use a jit without dims"
        )
    return (leaf.named(shape), weak, None, fixed) if leaf.axes else spec


def _run(
    executable: Executable, ledger: Ledger, weak: list[int], structure: Structure, *inputs: Any
) -> Any:
    if ledger.uses:
        ledger.check(inputs)
    results = executable(*inputs)
    buffers = results if type(results) is tuple else (results,)
    for i in weak:
        live(buffers[i])  # cuts out a padded result, which then is a plain buffer
        buffers[i].__class__ = WeakShardedBuffer if buffers[i].sharding else WeakBuffer
    return results if structure is None else unflatten(structure, buffers)
