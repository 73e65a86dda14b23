"""How numpy, and libraries that follow the array API standard, work on a node."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any, NoReturn, Self
from weakref import WeakSet

from graphbuilder.core.errors import ArgumentError, GraphError

if TYPE_CHECKING:
    from graphbuilder.core.builder import Builder
    from graphbuilder.core.node import Node
    from graphbuilder.core.recording import Scope

#: Those of the array API standard whose programs run.
API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
#: The builders whose nodes take `x[i] = y`, which that standard requires. Elsewhere it is refused,
#: as views of `x` would not change with it.
ASSIGNING: WeakSet[Builder] = WeakSet()


class _UfuncHook:
    """numpy reads it from the class. A masked array reads it from a node, and defers to None."""

    def __get__(self, node: Node | None, owner: type) -> Any:
        return self if node is None else None

    def __call__(self, node: Node, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return import_module("graphbuilder.numpy_calls").ufunc(ufunc, method, inputs, kwargs)


class SeenAsArray:
    """The part of `Node` that other libraries call."""

    __slots__ = ()
    builder: Builder
    _scope: Scope

    @property
    def device(self) -> None:
        """None, as a graph belongs to no backend. The array API standard asks for it."""

    def to_device(self, device: None, /, *, stream: object = None) -> Self:
        """The node itself, whose `device` is None."""
        if device is not None:
            raise ArgumentError(f"a node is on no device, so it cannot move to {device!r}")
        return self

    if not TYPE_CHECKING:  # a checker would take a node for an array, and `array + node` for one

        def __array__(self, *args: object, **kwargs: object) -> NoReturn:
            """Raises, as a node has no data."""
            raise GraphError(
                "a node has no data until its graph runs; use gb's functions on it, and "
                "gb.asarray on a list of nodes, or on an array that a node indexes"
            )

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        """The functions of the array API standard, for libraries that are written against it."""
        if api_version not in (None, *API_VERSIONS):
            raise ArgumentError(f"api_version must be one of {API_VERSIONS}, not {api_version!r}")
        if self._scope.has_graph:
            ASSIGNING.add(self.builder)
        return import_module("graphbuilder.array_api")

    def __array_function__(self, func: Any, types: object, args: Any, kwargs: Any) -> Any:
        return import_module("graphbuilder.numpy_calls").function(func, args, kwargs)

    __array_ufunc__ = _UfuncHook()
