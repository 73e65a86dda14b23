"""`jit`'s static and donated arguments, which go by position or by name."""

from __future__ import annotations

import dataclasses
import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graphbuilder.core.arguments import as_list
from graphbuilder.core.errors import ArgumentError
from graphbuilder.core.shape import Ints, as_ints
from graphbuilder.core.tree import Structure, flatten, unflatten


@dataclass(frozen=True)
class Static:
    """An argument that is part of the structure of a call, and so has no leaves."""

    value: Any = dataclasses.field(metadata={"static": True})


class Chosen:
    """Some of a function's parameters, however a call passes them."""

    def __init__(
        self, fn: Callable[..., Any], kind: str, numbers: Ints, names: str | Iterable[str]
    ) -> None:
        self.positions = set(as_ints(numbers, f"jit: each of {kind}_argnums"))
        given = [names] if isinstance(names, str) else as_list(names, f"jit: {kind}_argnames")
        if not all(isinstance(name, str) for name in given):
            raise ArgumentError(f"jit: {kind}_argnames must be strings, not {names!r}")
        self.names = set(given)
        try:
            parameters = list(inspect.signature(fn).parameters.values()) if self else []
        except (TypeError, ValueError):  # a builtin may show none
            return
        kinds = {x.kind for x in parameters}
        leading = [x.name for x in parameters if x.kind <= x.POSITIONAL_OR_KEYWORD]
        strays: list[Any] = []
        if inspect.Parameter.VAR_POSITIONAL not in kinds:
            strays += [i for i in self.positions if not -len(leading) <= i < len(leading)]
            self.positions = {i + len(leading) * (i < 0) for i in self.positions}
        if inspect.Parameter.VAR_KEYWORD not in kinds:
            strays += self.names.difference(x.name for x in parameters)
        if strays:
            known = [x.name for x in parameters]
            raise ArgumentError(f"jit: the {kind} argument {strays[0]!r} is not among {known}")
        for position, name in enumerate(leading):
            if position in self.positions or name in self.names:
                self.positions.add(position)
                self.names.add(name)

    def __bool__(self) -> bool:
        return bool(self.positions or self.names)

    def changed(
        self, change: Callable[[Any], Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments, with a function applied to the chosen ones."""
        chosen, count = self.positions, len(args)
        return (
            tuple(
                [change(x) if i in chosen or i - count in chosen else x for i, x in enumerate(args)]
            ),
            {name: change(x) if name in self.names else x for name, x in kwargs.items()},
        )

    def leaves(self, structure: Structure) -> set[int]:
        """For the structure of `(args, kwargs)`, the positions of their leaves."""
        found: set[int] = set()
        self.changed(
            lambda x: found.update(flatten(x)[0]), *unflatten(structure, itertools.count())
        )
        return found


def check_hashable(structure: Structure) -> None:
    """A call's structure is a key of the cache, and holds its static values."""
    try:
        hash(structure)
    except TypeError as error:
        raise ArgumentError(
            f"jit: a static argument or field must be hashable, as a tuple is; {error}"
        ) from None
