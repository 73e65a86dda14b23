"""Nested tuples, lists, dicts and dataclasses, as `jit` and the transforms see them.

None holds nothing, and a dict's items are in the order of their keys' `repr`.
"""

from __future__ import annotations

import builtins
import itertools
from collections.abc import Callable, Iterable
from typing import Any

from graphbuilder.core import tree as trees
from graphbuilder.core.arguments import as_list, check_callable
from graphbuilder.core.errors import ArgumentError

__all__ = ["Structure", "flatten", "leaves", "map", "unflatten"]


class Structure:
    """How a tree is nested, as `flatten` gives it. Equal nestings compare and hash alike."""

    def __init__(self, nesting: trees.Structure, num_leaves: int) -> None:
        self._nesting, self.num_leaves = nesting, num_leaves

    def __eq__(self, other: object) -> bool:
        """Whether two trees are nested alike."""
        return isinstance(other, Structure) and self._nesting == other._nesting

    def __hash__(self) -> int:
        return hash(self._nesting)

    def __repr__(self) -> str:
        return f"Structure({trees.unflatten(self._nesting, itertools.repeat(...))!r})"


def flatten(tree: Any, is_leaf: Callable[[Any], bool] | None = None) -> tuple[list[Any], Structure]:
    """The leaves of a tree, and its structure. `is_leaf` can keep a container whole."""
    if is_leaf is not None:
        check_callable(is_leaf, "is_leaf")
    found, nesting = trees.flatten(tree, is_leaf)
    return found, Structure(nesting, len(found))


def leaves(tree: Any, is_leaf: Callable[[Any], bool] | None = None) -> list[Any]:
    """The leaves of a tree, in order."""
    return flatten(tree, is_leaf)[0]


def unflatten(treedef: Structure, leaves: Iterable[Any]) -> Any:
    """The tree of this structure and these leaves."""
    if not isinstance(treedef, Structure):
        raise ArgumentError("unflatten takes the structure from flatten first, and then leaves")
    if len(items := as_list(leaves, "the leaves")) != treedef.num_leaves:
        raise ArgumentError(f"{treedef} has {treedef.num_leaves} leaves, not {len(items)}")
    return trees.unflatten(treedef._nesting, items)


def map(
    f: Callable[..., Any], tree: Any, *rest: Any, is_leaf: Callable[[Any], bool] | None = None
) -> Any:
    """The tree of `f` of each leaf, and of what the `rest` have in its place."""
    check_callable(f, "f")
    found, structure = flatten(tree, is_leaf)
    others = [trees.parts_of("tree.map", structure._nesting, other) for other in rest]
    return unflatten(structure, list(builtins.map(f, found, *others)))
