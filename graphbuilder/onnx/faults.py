"""Finds indices that are out of range. A graph cannot raise, so it gives a code for the first."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphbuilder.core.builder import Builder
from graphbuilder.core.dtypes import int64
from graphbuilder.core.errors import IndexingError
from graphbuilder.core.node import Node
from graphbuilder.ops.arithmetic import clip, maximum
from graphbuilder.ops.logic import where

#: A code is 0 for no fault. Else it counts checks down in its high bits, above the offset index.
_CHECKS, _INDICES = 2**22, 2**40


class Faults:
    """The checks of one conversion. Unless it is `active`, it adds nothing to the graph."""

    def __init__(self, builder: Builder, active: bool) -> None:
        self._builder, self.active = builder, active
        #: For each check, the words before and after the index.
        self.messages: list[tuple[str, str]] = []
        #: The code of all the checks so far in the open region.
        self.code: Node | None = None

    def check(self, indices: Node, low: int, high: int, message: tuple[str, str]) -> None:
        """Notes a fault for an index that is not from `low` up to `high`, which is excluded."""
        wide, half = indices.astype(int64), _INDICES // 2
        codes = clip(wide, -half, half - 1) + (half + (_CHECKS - len(self.messages)) * _INDICES)
        self.messages.append(message)
        self.merge(where((wide < low) | (wide >= high), codes, 0).max())

    def merge(self, code: Node | None) -> None:
        if code is not None:
            self.code = code if self.code is None else maximum(self.code, code)

    def clear(self) -> Node | None:
        """The code that a loop starts with."""
        return self._builder.constant(0) if self.active else None

    def apart(self, function: Callable[[], Any], code: Node | None) -> tuple[Any, Node | None]:
        """Inside a region: what `function` gives, and `code` after its checks."""
        outer, self.code = self.code, code
        try:
            return function(), self.code
        finally:
            self.code = outer


def raise_for(code: int, messages: Sequence[tuple[str, str]]) -> None:
    """Raises the error that a graph's code stands for, if any."""
    if code > 0:
        before, after = messages[_CHECKS - code // _INDICES]
        index = code % _INDICES - _INDICES // 2
        is_exact = -_INDICES // 2 < index < _INDICES // 2 - 1
        raise IndexingError(f"{before} {index if is_exact else 'of 12 digits or more'} {after}")
