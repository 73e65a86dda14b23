"""The variants of one model: finds one that takes a call, or builds another."""

from __future__ import annotations

import math
import threading
from collections.abc import Hashable, Iterator
from itertools import count
from typing import Any

from graphbuilder.core.errors import GraphBuilderError
from graphbuilder.core.memory import collector_paused
from graphbuilder.core.tree import flatten
from graphbuilder.onnx.axes import Axes
from graphbuilder.onnx.draws import KEYS
from graphbuilder.onnx.specialize import Specializer
from graphbuilder.onnx.variant import Request, Variant

#: How many variants a session keeps; the least recently used goes first.
CACHE_SIZE = 32
#: After this many calls that all had the same sizes, those are compiled without padding.
STEADY_CALLS = 32
#: An input of at most this many elements is a setting, until it is seen to change.
_SETTING_SIZE = 16


class _Family:
    """The calls that differ only in sizes and values."""

    def __init__(self, axes: Axes, first: Request) -> None:
        self.axes = axes
        #: The oldest comes first, so that a call never leaves a variant that has compiled for it.
        self.variants: tuple[Variant, ...] = ()
        self._settings = {
            name: first.digest(name)
            for name, value in first.feeds.items()
            if name != KEYS and all(math.prod(x.shape) <= _SETTING_SIZE for x in flatten(value)[0])
        }
        self._sizes = first.sizes
        self._calls: Iterator[int] | None = count(1)

    def settings(self, request: Request) -> list[str]:
        """The small inputs that have had one value so far."""
        self._settings = {x: d for x, d in self._settings.items() if request.digest(x) == d}
        return list(self._settings)

    def turns_steady(self, request: Request) -> bool:
        """Counts a call. It is true at most once."""
        if request.sizes != self._sizes:
            self._calls = None
        return (calls := self._calls) is not None and next(calls) == STEADY_CALLS


class Variants:
    """Only a call that must build takes the lock."""

    def __init__(self, specializer: Specializer) -> None:
        self._specializer = specializer
        self._families: dict[Hashable, _Family] = {}
        #: When each variant was last used.
        self._used: dict[Variant, list[int]] = {}
        self._clock = count()
        self._forgotten = 0
        self._lock = threading.Lock()

    @property
    def compilations(self) -> int:
        return self._forgotten + sum(variant.compilations for variant in list(self._used))

    def run(self, request: Request) -> list[Any]:
        tried: list[Variant] = []
        exactly = False
        while True:
            if family := self._families.get(request.kind):
                for variant in family.variants:
                    if variant not in tried:
                        if (results := variant(request)) is not None:
                            self._note_use(family, variant, request)
                            return results
                        tried.append(variant)
            # A variant can refuse the very call that it was built for, where the device rounds a
            # value that decides a shape otherwise than the host did.
            exactly |= self._add(request, tried, exactly)

    def _note_use(self, family: _Family, variant: Variant, request: Request) -> None:
        if used := self._used.get(variant):
            used[0] = next(self._clock)
        if family.turns_steady(request) and variant.is_general:
            with self._lock:
                exact = self._built(request, request.sizes, family)
                family.variants = exact, *family.variants
                self._keep(exact, family, request)

    def _add(self, request: Request, tried: list[Variant], exactly: bool) -> bool:
        """Builds a variant for a request, unless another thread has added one meanwhile."""
        with self._lock:
            family = self._families.get(request.kind) or _Family(self._axes(request), request)
            if any(variant not in tried for variant in family.variants):
                return False
            if exactly:
                variant = self._specializer.exact(request)
            else:
                variant = self._built(request, family.axes.named(request.sizes), family)
            family.variants = *family.variants, variant
            self._keep(variant, family, request)
            return True

    @collector_paused()
    def _built(self, request: Request, axes: tuple[int, ...], family: _Family) -> Variant:
        """Whatever cannot be done with Dims is done without, or fails with its true sizes."""
        try:
            return self._specializer.general(request, axes, family.settings(request))
        except GraphBuilderError:
            pass
        return self._specializer.exact(request)

    def _keep(self, variant: Variant, family: _Family, request: Request) -> None:
        self._used[variant] = [next(self._clock)]
        self._families[request.kind] = family
        if len(self._used) > CACHE_SIZE:
            oldest = min(self._used, key=self._used.__getitem__)
            del self._used[oldest]
            self._forgotten += oldest.compilations
            for kind, each in list(self._families.items()):
                each.variants = tuple(x for x in each.variants if x is not oldest)
                if not each.variants:
                    del self._families[kind]

    def _axes(self, request: Request) -> Axes:
        labels: list[int | str | None] = []
        for name, value in request.feeds.items():
            if name == KEYS:
                labels += value.shape
                continue
            declared = self._specializer.model.inputs[name]
            for leaf in flatten(value)[0]:
                labels += declared.arg.shape if declared.ranked else [None] * len(leaf.shape)
        return Axes(labels, self._specializer.backend.bucket)
