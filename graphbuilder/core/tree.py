"""Nested tuples, lists, dicts and dataclasses, taken apart into leaves and put together again."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from traceback import walk_tb
from types import NoneType
from typing import Any, TypeAlias

from graphbuilder.core.errors import ShapeError
from graphbuilder.core.exact import exact
from graphbuilder.core.nesting import too_deep

#: Hashable. None for a leaf; else the container's type, its keys or fields, its children, and
#: what tells those keys from others that equal them, or a dataclass's static fields.
Structure: TypeAlias = "tuple[type, tuple[Any, ...], tuple[Structure, ...], Any] | None"


def _blamed(error: RecursionError) -> Exception:
    """The error for an overflow, unless the stack was nearly full before the tree came."""
    if len(list(walk_tb(error.__traceback__))) < sys.getrecursionlimit() // 10:
        return error
    return too_deep("a tuple, list or dict contains itself, or is")


def flatten(tree: Any, is_leaf: Callable[[Any], bool] | None = None) -> tuple[list[Any], Structure]:
    """The leaves of a tree and its structure. None is a container of nothing."""
    leaves: list[Any] = []
    try:
        return leaves, _flatten(tree, leaves, is_leaf)
    except RecursionError as error:
        raise _blamed(error) from None


def _flatten(tree: Any, leaves: list[Any], is_leaf: Callable[[Any], bool] | None) -> Structure:
    kind = type(tree)
    if _is_opaque(kind) or (is_leaf and is_leaf(tree)):  # type: ignore[arg-type]
        leaves.append(tree)
        return None
    if isinstance(tree, tuple | list):
        return kind, (), tuple([_flatten(child, leaves, is_leaf) for child in tree]), ()
    if isinstance(tree, dict):
        keys = tuple(sorted(tree, key=repr))
        children = tuple([_flatten(tree[key], leaves, is_leaf) for key in keys])
        return dict, keys, children, exact(keys) if keys else ()
    if tree is None:
        return kind, (), (), ()
    items, static = fields_of(tree)
    children = tuple([_flatten(item, leaves, is_leaf) for item in items.values()])
    return kind, tuple(items), children, (static, exact(static))


@functools.lru_cache(maxsize=1024)
def _is_opaque(kind: type) -> bool:
    has_fields = dataclasses.is_dataclass(kind) and not hasattr(kind, "__array__")
    return not (has_fields or issubclass(kind, tuple | list | dict | NoneType))


def is_record(value: Any) -> bool:
    return dataclasses.is_dataclass(type(value)) and not _is_opaque(type(value))  # type: ignore[arg-type]


def fields_of(record: Any) -> tuple[dict[str, Any], tuple[tuple[str, Any], ...]]:
    """What a dataclass holds: its children, and its static fields with any further strings."""
    fields = [field for field in dataclasses.fields(record) if hasattr(record, field.name)]
    items = {x.name: getattr(record, x.name) for x in fields}
    static = {x.name: items.pop(x.name) for x in fields if x.metadata.get("static")}
    for name, item in getattr(record, "__dict__", {}).items():
        if name in items or name in static:
            continue
        if not isinstance(getattr(type(record), name, None), functools.cached_property):
            (static if isinstance(item, str) else items)[name] = item
    return items, tuple(static.items())


def reachable(tree: Any) -> list[Any]:
    """The leaves, in any order, of what need not be a tree: its parts may refer to each other."""
    leaves, seen, pending = [], set(), [tree]
    for part in pending:
        if _is_opaque(type(part)):  # type: ignore[arg-type]
            leaves.append(part)
        elif id(part) not in seen:
            seen.add(id(part))
            items = fields_of(part)[0] if is_record(part) else part
            pending += items.values() if isinstance(items, dict) else items or ()
    return leaves


def outline(structure: Structure) -> Any:
    """What two containers must share to be nested alike. Lists and tuples count alike."""
    if structure is None:
        return None
    kind, keys, children, rest = structure
    return keys, len(children), dataclasses.is_dataclass(kind) and (kind, rest)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    """The tree of the given structure and leaves."""
    try:
        return _unflatten(structure, iter(leaves))
    except RecursionError as error:
        raise _blamed(error) from None


def _unflatten(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, children, rest = structure
    items = [_unflatten(child, leaves) for child in children]
    if kind is dict:
        return dict(zip(keys, items, strict=True))
    if kind is tuple or issubclass(kind, list):
        return kind(items)
    if kind is NoneType or issubclass(kind, tuple):
        return kind(*items)
    record: Any = object.__new__(kind)  # its own checks and conversions are not meant for nodes
    for name, item in (*zip(keys, items, strict=True), *rest[0]):
        object.__setattr__(record, name, item)
    return record


def parts_of(what: str, structure: Structure, tree: Any) -> list[Any]:
    """What a tree has in the place of each leaf of a structure. Lists and tuples count alike."""
    parts, pending = [], [(structure, tree)]
    while pending:
        wanted, part = pending.pop()
        if wanted is None:
            parts.append(part)
            continue
        children, own = flatten(part, partial(operator.is_not, part))
        names = {getattr(x[0], "_fields", None) for x in (own, wanted) if x} - {None}
        if outline(own) != outline(wanted) or len(names) > 1:
            first, second = (
                unflatten(x, itertools.repeat("x")) for x in (structure, flatten(tree)[1])
            )
            raise ShapeError(f"{what}: the nesting {first!r} does not fit {second!r}")
        pending += zip(wanted[2][::-1], children[::-1], strict=True)
    return parts
