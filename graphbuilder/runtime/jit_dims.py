"""`jit`'s `dims`: which axes of which arguments have names."""

from __future__ import annotations

import inspect
import itertools
import reprlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from graphbuilder.core.dim import Dim
from graphbuilder.core.errors import ArgumentError, ShapeError
from graphbuilder.core.nesting import within_stack
from graphbuilder.core.shape import Shape, shape_of
from graphbuilder.core.tree import Structure, fields_of, unflatten

#: The size of each named axis of an array, or of all the arrays in a tuple, list or dict.
Axes: TypeAlias = tuple[tuple[int, Dim], ...]
#: Axes, or a choice for each of some items of a tuple, list or dict.
_Choice: TypeAlias = "Axes | dict[Any, _Choice]"


class Leaf(NamedTuple):
    """One array or scalar among the arguments."""

    #: As the user would write it: `x`, or `cache[0]`.
    name: str
    axes: Axes

    def named(self, shape: Shape) -> Shape:
        """The shape that the function sees, for a value of this one."""
        dims = list(shape.dims)
        for axis, size in self.axes:
            if not -shape.rank <= axis < shape.rank:
                raise ShapeError(f"jit: dims names axis {axis} of {self.name}, which is {shape}")
            if type(dims[axis]) is Dim:
                raise ShapeError(f"jit: dims names axis {axis % shape.rank} of {self.name} twice")
            dims[axis] = size
        return shape_of(shape.dtype, tuple(dims))


class NamedAxes:
    """`dims`, checked against the parameters of a function."""

    @within_stack()
    def __init__(self, fn: Callable[..., Any], dims: object) -> None:
        if not isinstance(dims, Mapping):
            raise ArgumentError(
                f"jit: dims must be a dict such as {{'x': {{0: 'n'}}}}, not {reprlib.repr(dims)}"
            )
        try:
            self._signature = inspect.signature(fn)
        except (TypeError, ValueError):
            raise ArgumentError(
                f"jit: dims goes by the names of parameters, and {fn!r} shows none; wrap it in a "
                "function of your own"
            ) from None
        parameters = self._signature.parameters
        self._keywords = next((x for x, p in parameters.items() if p.kind is p.VAR_KEYWORD), None)
        for name in dims:
            if name not in parameters and not (self._keywords and isinstance(name, str)):
                raise ArgumentError(
                    f"jit: dims has {name!r}; the parameters are {list(parameters)}"
                )
            if name == self._keywords:
                raise ArgumentError(f"jit: dims takes the keywords of **{name} one by one")
        self._choices = {name: _choice(name, given) for name, given in dims.items()}

    def leaves(self, structure: Structure) -> list[Leaf]:
        """For the structure of `(args, kwargs)`, each leaf in order."""
        args, kwargs = unflatten(structure, itertools.count())
        try:
            arguments = self._signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise ArgumentError(f"jit: the call does not fit the function: {error}") from None
        found: dict[int, Leaf] = {}
        for name, tree in arguments.items():
            if name == self._keywords:
                for keyword, item in tree.items():
                    found.update(_leaves(keyword, item, self._choices.get(keyword, ())))
            else:
                found.update(_leaves(name, tree, self._choices.get(name, ())))
        return [found[position] for position in range(len(found))]


def leaf_names(fn: Callable[..., Any], structure: Structure) -> list[str]:
    """The name of each leaf of a call, or none if the function's signature does not tell them."""
    try:
        names = [leaf.name for leaf in NamedAxes(fn, {}).leaves(structure)]
    except (ArgumentError, RecursionError):
        return []
    return names if len(set(names)) == len(names) else []


def _choice(name: str, given: object) -> _Choice:
    if not isinstance(given, Mapping):
        raise ArgumentError(
            f"jit: dims of {name} must be a dict from axes to names, such as {{0: 'n'}}, "
            f"not {reprlib.repr(given)}"
        )
    if any(isinstance(item, Mapping) for item in given.values()):
        return {key: _choice(f"{name}[{key!r}]", item) for key, item in given.items()}
    for axis, size in given.items():
        if isinstance(axis, bool) or not isinstance(axis, int | np.integer):
            raise ArgumentError(f"jit: in dims of {name}, an axis must be an int, not {axis!r}")
        if not (type(size) is Dim or (isinstance(size, str) and size.isidentifier())):
            raise ArgumentError(
                f"jit: in dims of {name}, axis {axis} needs a name such as 'n', or a Dim such as "
                f"2 * gb.Dim('n'), not {reprlib.repr(size)}"
            )
    return tuple((int(axis), x if type(x) is Dim else Dim(x)) for axis, x in given.items())


def _leaves(name: str, tree: Any, choice: _Choice) -> Iterator[tuple[int, Leaf]]:
    """The leaves of a tree that has their positions in their place."""
    if tree is None:
        return
    if isinstance(tree, tuple | list):
        items: dict[Any, Any] = dict(enumerate(tree))
    else:
        items = tree if isinstance(tree, dict) else {} if type(tree) is int else fields_of(tree)[0]
    if isinstance(choice, dict):
        fields = {field: i for i, field in enumerate(getattr(tree, "_fields", ()))}
        choices = {fields.get(key, key): item for key, item in choice.items()}
        for key in choices.keys() - items.keys():
            has = f"has only {list(fields or items)}" if items else "has no items"
            raise ArgumentError(f"jit: dims has {name}[{key!r}], but {name} {has}")
    else:
        choices = dict.fromkeys(items, choice)
    if type(tree) is int:
        yield tree, Leaf(name, tuple(choice))
    for key, item in items.items():
        yield from _leaves(f"{name}[{key!r}]", item, choices.get(key, ()))
