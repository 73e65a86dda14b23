"""`jit`: builds and compiles a Python function once for each set of argument shapes."""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeAlias, cast

import numpy as np

from graphbuilder.core.arguments import check_callable
from graphbuilder.core.builder import Builder
from graphbuilder.core.dim import Dim
from graphbuilder.core.dtypes import as_dtype, float64, int64
from graphbuilder.core.errors import ShapeError, UnsupportedError
from graphbuilder.core.host import as_array
from graphbuilder.core.nesting import within_stack
from graphbuilder.core.node import Node, WeakNode
from graphbuilder.core.scalars import Ledger
from graphbuilder.core.shape import Shape, shape_of
from graphbuilder.core.sharding import Sharding
from graphbuilder.core.tree import Structure, flatten, unflatten
from graphbuilder.ops.define import as_node, is_weak
from graphbuilder.runtime.backend import Backend
from graphbuilder.runtime.buffer import Buffer, Uncut
from graphbuilder.runtime.executable import Executable
from graphbuilder.runtime.jit_dims import Leaf, NamedAxes
from graphbuilder.runtime.registry import get_backend
from graphbuilder.runtime.sharded import ShardedBuffer
from graphbuilder.runtime.weights import fixing

#: How many compilations one jitted function keeps; the least recently used goes first.
CACHE_SIZE = 128

#: An argument's shape, whether it acts as a Python scalar, its sharding, and whether it is fixed.
#: Or an int that no dtype holds, which the function gets as it is.
_Spec: TypeAlias = tuple[Shape, bool, Sharding | None, bool] | int
_FLOAT, _INT = ((shape_of(dtype, ()), True, None, False) for dtype in (float64, int64))


class _WeakBuffer(Buffer):
    """A result that is made of Python scalars alone. As an argument, it acts as one again."""

    __slots__ = ()


class _WeakShardedBuffer(ShardedBuffer):
    __slots__ = ()


class Jitted(Protocol):
    """What `jit` gives: a Python function, with one more member."""

    __name__: str

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def executables(self) -> list[Executable]:
        """Those that it keeps, the oldest first: one for each time that it was traced."""


def jit(
    fn: Callable[..., Any],
    backend: str | Backend | None = None,
    *,
    dims: Mapping[str, Mapping[Any, Any]] | None = None,
) -> Jitted:
    """Turns a function of nodes into one of arrays and buffers that returns buffers.

    Arguments and results may be nested tuples, lists and dicts. A Python scalar argument takes the
    dtype of the node that it meets, and must fit it. Called with nodes, the function just adds to
    their graph. Called with sharded buffers, it is compiled for their mesh, and with
    fixed buffers, for fixed weights.

    `dims={"x": {0: "n"}}` makes axis 0 of the argument `x` the Dim `n`, so that one trace serves
    all its sizes. For a tuple, list or dict, that holds for each array in it, and
    `{"x": {key: {0: "n"}}}` for one item alone. The result's `executables()` lists what it keeps.
    """
    check_callable(fn, "jit: fn")
    leaves_of = (
        None if dims is None else functools.lru_cache(CACHE_SIZE)(NamedAxes(fn, dims).leaves)
    )
    kept: weakref.WeakValueDictionary[object, Executable] = weakref.WeakValueDictionary()

    @functools.lru_cache(maxsize=CACHE_SIZE)
    def compiled(structure: Structure, *specs: _Spec) -> Callable[..., Any]:
        builder, ledger = Builder(getattr(fn, "__name__", "jit")), Ledger()
        shardings: dict[str, Sharding] = {}
        weights: list[str] = []
        positions = itertools.count()

        def argument(spec: _Spec, name: str | None) -> Node | int:
            if isinstance(spec, int):
                return spec
            (shape, weak, sharding, fixed), position = spec, next(positions)
            node = builder.parameter(name := name or f"arg{position}", shape)
            if sharding:
                shardings[name] = sharding
            if fixed:
                weights.append(name)
            return WeakNode(node, ledger.argument(position)) if weak else node

        names = [leaf.name for leaf in leaves_of(structure)] if leaves_of else [None] * len(specs)
        args, kwargs = unflatten(structure, map(argument, specs, names))
        results, result_structure = flatten(fn(*args, **kwargs))
        if not results:
            return lambda *leaves: unflatten(result_structure, ())
        nodes = [as_node(builder, result) for result in results]
        computation, chosen = builder.build(*nodes), get_backend(backend)
        executable = chosen.compile(computation, shardings=shardings, **fixing(chosen, weights))
        kept[object()] = executable
        weak = [i for i, result in enumerate(results) if is_weak(result) and not nodes[i].ndim]
        if result_structure is None and not weak and not ledger.uses:
            return executable
        ledger.close()
        return functools.partial(_run, executable, ledger, weak, result_structure)

    def for_any_size(structure: Structure, *specs: _Spec) -> Callable[..., Any]:
        assert leaves_of
        return compiled(structure, *map(_with_dims, specs, leaves_of(structure)))

    program = for_any_size if dims else compiled

    @functools.wraps(fn)
    def jitted(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = flatten((args, kwargs))
        specs: list[_Spec] = []
        inputs = []
        for leaf in leaves:
            kind = type(leaf)
            if kind is Buffer or kind is Uncut:
                specs.append((leaf.shape, False, None, leaf.fixed))
            elif kind is float:
                specs.append(_FLOAT)
                leaf = np.asarray(leaf)
            elif kind is int and -(2**63) <= leaf < 2**63:
                specs.append(_INT)
                leaf = np.asarray(leaf, int64)
            elif kind in (_WeakBuffer, ShardedBuffer, _WeakShardedBuffer):
                specs.append((leaf.shape, kind is not ShardedBuffer, leaf.sharding, leaf.fixed))
            elif isinstance(leaf, Node) or (kind is Dim and _has_node(leaves)):
                return fn(*args, **kwargs)
            elif kind is int and not 0 <= leaf < 2**64:
                specs.append(leaf)
                continue
            else:
                weak = isinstance(leaf, int | float | complex) and not isinstance(leaf, np.generic)
                leaf = as_array(leaf)
                specs.append((shape_of(as_dtype(leaf.dtype), leaf.shape), weak, None, False))
            inputs.append(leaf)
        try:
            return program(structure, *specs)(*inputs)
        except RecursionError:
            with within_stack():  # entered only now, to cost a call nothing
                raise

    vars(jitted)["executables"] = lambda: [x for ref in kept.valuerefs() if (x := ref())]
    return cast(Jitted, jitted)


def _has_node(leaves: list[Any]) -> bool:
    return any(isinstance(leaf, Node) for leaf in leaves)


def _with_dims(spec: _Spec, leaf: Leaf) -> _Spec:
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
        buffers[i].__class__ = _WeakShardedBuffer if buffers[i].sharding else _WeakBuffer
    return results if structure is None else unflatten(structure, buffers)
