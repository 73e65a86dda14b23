"""`jit`: builds and compiles a Python function once for each set of argument shapes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, Protocol, TypedDict, Unpack, cast, overload

import numpy as np

from graphbuilder.core.arguments import check_callable
from graphbuilder.core.builder import Builder
from graphbuilder.core.computation import Computation
from graphbuilder.core.dim import Dim
from graphbuilder.core.dtypes import as_dtype, float64, int64
from graphbuilder.core.errors import ArgumentError, DTypeError
from graphbuilder.core.free import is_free
from graphbuilder.core.host import as_array
from graphbuilder.core.nesting import NestingError, within_stack
from graphbuilder.core.node import LooseNode, Node, WeakNode
from graphbuilder.core.recording import TRACING
from graphbuilder.core.shape import Ints, Shape, shape_of
from graphbuilder.core.tree import Structure, flatten, is_record, reachable
from graphbuilder.runtime.backend import Backend
from graphbuilder.runtime.buffer import Buffer, Uncut
from graphbuilder.runtime.executable import Executable
from graphbuilder.runtime.jit_arguments import Chosen, Static, check_hashable
from graphbuilder.runtime.jit_function import (
    CACHE_SIZE,
    Function,
    Spec,
    WeakBuffer,
    WeakShardedBuffer,
)
from graphbuilder.runtime.profile import Profile
from graphbuilder.runtime.registry import get_backend
from graphbuilder.runtime.sharded import ShardedBuffer

_FLOAT, _INT = ((shape_of(dtype, ()), WeakNode, None, False) for dtype in (float64, int64))


class Jitted(Protocol):
    """What `jit` gives: a Python function, with some more members."""

    __name__: str

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def computation(self, *args: Any, **kwargs: Any) -> Computation:
        """The graph for such a call, with a parameter for each leaf. A `Shape` will do for one."""

    def profile(self, *args: Any, **kwargs: Any) -> Profile:
        """`Executable.profile` of such a call."""

    def executables(self) -> list[Executable]:
        """Those that it keeps, the oldest first: one for each time that it was compiled."""


class _Options(TypedDict, total=False):
    dims: Mapping[str, Mapping[Any, Any]] | None
    static_argnums: Ints
    static_argnames: str | Iterable[str]
    donate_argnums: Ints
    donate_argnames: str | Iterable[str]


@overload
def jit(
    fn: Callable[..., Any], backend: str | Backend | None = None, **options: Unpack[_Options]
) -> Jitted: ...
@overload
def jit(
    *, backend: str | Backend | None = None, **options: Unpack[_Options]
) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(
    fn: Any = ...,
    backend: str | Backend | None = None,
    *,
    dims: Mapping[str, Mapping[Any, Any]] | None = None,
    static_argnums: Ints = (),
    static_argnames: str | Iterable[str] = (),
    donate_argnums: Ints = (),
    donate_argnames: str | Iterable[str] = (),
) -> Any:
    """Turns a function of nodes into one of arrays and buffers that returns buffers.

    Arguments and results may be nested tuples, lists, dicts and dataclasses. A Python scalar
    argument takes the dtype of the node that it meets, and must fit it. Called with nodes, the
    function just adds to their graph. Called with sharded buffers, it is compiled for their mesh,
    and with fixed buffers, for fixed weights. Without `fn`, this gives a decorator.

    A static argument reaches `fn` as it is, and each new value is traced again. A call consumes the
    buffers of a donated one, whose memory its results may take.

    `dims={"x": {0: "n"}}` makes axis 0 of the argument `x` the Dim `n`, so that one trace serves
    all its sizes. For a tuple, list or dict, that holds for each array in it, and
    `{"x": {key: {0: "n"}}}` for one item alone.
    """

    def decorate(fn: Callable[..., Any]) -> Jitted:
        check_callable(fn, "jit: fn")
        static = Chosen(fn, "static", static_argnums, static_argnames)
        donated = Chosen(fn, "donate", donate_argnums, donate_argnames)
        for both in (static.names & donated.names) or (static.positions & donated.positions):
            raise ArgumentError(f"jit: argument {both!r} cannot be both static and donated")
        return _jitted(Function(fn, backend, dims, static, donated))

    return decorate if fn is ... else decorate(fn)


def _jitted(function: Function) -> Jitted:
    fn, static = function.fn, function.static or None
    compiled: Callable[..., Callable[..., Any]] = lru_cache(CACHE_SIZE)(function.compile)

    def for_any_size(structure: Structure, *specs: Spec) -> Callable[..., Any]:
        return compiled(structure, *function.named(structure, specs))

    program = for_any_size if function.has_dims else compiled

    def call(args: Any, kwargs: Any, how: Callable[..., Callable[..., Any]] = program) -> Any:
        given = (args, kwargs) if static is None else static.changed(Static, args, kwargs)
        try:
            leaves, structure = flatten(given)
        except NestingError:  # within a graph, a dataclass may refer to itself, but nothing else
            flatten((args, kwargs), is_record)
            if how is program and _is_in_graph(reachable(given)):
                return fn(*args, **kwargs)
            raise
        specs: list[Spec] = []
        inputs = []
        for leaf in leaves:
            kind = type(leaf)
            if kind is Buffer or kind is Uncut:
                specs.append((leaf.shape, Node, None, leaf.fixed))
            elif kind is float:
                specs.append(_FLOAT)
                leaf = np.asarray(leaf)
            elif kind is int and -(2**63) <= leaf < 2**63:
                specs.append(_INT)
                leaf = np.asarray(leaf, int64)
            elif kind in (WeakBuffer, ShardedBuffer, WeakShardedBuffer):
                acts_as = Node if kind is ShardedBuffer else LooseNode if leaf.ndim else WeakNode
                specs.append((leaf.shape, acts_as, leaf.sharding, leaf.fixed))
            elif kind is int and not 0 <= leaf < 2**64:
                specs.append(leaf)
                continue
            elif isinstance(leaf, Node | Dim) and how is program and _is_in_graph(leaves):
                return fn(*args, **kwargs)
            elif isinstance(leaf, Node | Shape) and how is described:
                shape = leaf.shape if isinstance(leaf, Node) else leaf
                specs.append((shape, LooseNode if kind is LooseNode else Node, None, False))
            elif isinstance(leaf, Node):
                specs.append((leaf.shape, kind, None, False))
                leaf = get_backend(function.backend).compile(Builder("argument").build(leaf))()
            elif kind is str:
                raise DTypeError(f"jit: {leaf!r} is not a number; name it in static_argnames")
            else:
                weak = isinstance(leaf, int | float | complex) and not isinstance(leaf, np.generic)
                leaf = as_array(leaf)
                shape = shape_of(as_dtype(leaf.dtype), leaf.shape)
                specs.append((shape, WeakNode if weak else Node, None, False))
            inputs.append(leaf)
        try:
            return how(structure, *specs)(*inputs)
        except RecursionError:
            with within_stack():  # entered only now, to cost a call nothing
                raise
        except TypeError:
            check_hashable(structure)
            raise

    def described(structure: Structure, *specs: Spec) -> Callable[..., Computation]:
        computation = function.trace(structure, *function.named(structure, specs)).computation
        if computation is None:
            raise ArgumentError("jit: the function returns no value, so it has no computation")
        return lambda *inputs: computation

    def profiled(structure: Structure, *specs: Spec) -> Callable[..., Profile]:
        run = program(structure, *specs)
        executable = run.args[0] if isinstance(run, functools.partial) else run
        return executable.profile if isinstance(executable, Executable) else lambda *_: Profile([])

    @functools.wraps(fn)
    def jitted(*args: Any, **kwargs: Any) -> Any:
        return call(args, kwargs)

    vars(jitted).update(
        computation=lambda *args, **kwargs: call(args, kwargs, described),
        profile=lambda *args, **kwargs: call(args, kwargs, profiled),
        executables=lambda: [x for ref in function.kept.valuerefs() if (x := ref())],
    )
    return cast(Jitted, jitted)


def _is_in_graph(leaves: list[Any]) -> bool:
    """Whether a call is part of another graph. Outside one, free nodes stand for their values."""
    nodes = [leaf for leaf in leaves if isinstance(leaf, Node)]
    return bool(nodes) and (TRACING.get() is not None or not all(map(is_free, nodes)))
