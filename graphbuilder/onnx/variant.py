"""`Variant`: a model, compiled for all the calls that meet one conversion's assumptions."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphbuilder.core.dim import Condition, Dim, at
from graphbuilder.core.errors import ShapeError
from graphbuilder.core.ir import Value
from graphbuilder.core.shape import Dims
from graphbuilder.core.tree import Structure, flatten, unflatten
from graphbuilder.onnx.assumptions import Cut, unsigned
from graphbuilder.onnx.faults import raise_for
from graphbuilder.runtime.buffer import Buffer
from graphbuilder.runtime.executable import Executable


class Request:
    """One call of a session, with checked feeds."""

    def __init__(self, feeds: Mapping[str, Any], outputs: tuple[str, ...]) -> None:
        self.feeds, self.outputs = feeds, outputs
        self.leaves, structure = flatten(list(feeds.values()))
        shapes = [tuple(x.shape) for x in self.leaves]
        #: The sizes of all axes, in one row.
        self.sizes: Dims = tuple([size for shape in shapes for size in shape])
        dtypes = tuple([x.dtype for x in self.leaves])
        #: All but the sizes and the values.
        self.kind = outputs, tuple(feeds), structure, dtypes, tuple(map(len, shapes))
        self._digests: dict[str, list[bytes]] = {}

    def digest(self, name: str) -> list[bytes]:
        """Stands for the value of an input."""
        if name not in self._digests:
            leaves = flatten(self.feeds[name])[0]
            self._digests[name] = [hashlib.sha256(np.asarray(x).tobytes()).digest() for x in leaves]
        return self._digests[name]


@dataclass
class Stage:
    """The work up to a cut, or to the end."""

    #: The conditions whose names are all known by now, and were not before, with their answers.
    guards: Mapping[Condition, bool]
    executable: Executable | None
    #: It takes these values, after an empty array for each Dim that they would not tell it.
    told: Sequence[str]
    parameters: Sequence[Value]
    outputs: Sequence[Value]
    cut: Cut | None

    def admits(self, sizes: Mapping[str, int]) -> bool:
        try:
            return all(x.holds(sizes) == answer for x, answer in self.guards.items())
        except ShapeError:  # a size divides by 0
            return False

    def run(self, values: Mapping[Value, Any], sizes: Mapping[str, int]) -> Sequence[Buffer]:
        if self.executable is None:
            return ()
        empty = [np.empty((sizes[name], 0), bool) for name in self.told]
        results = self.executable(*empty, *[values[x] for x in self.parameters])
        return (results,) if isinstance(results, Buffer) else results


@dataclass(eq=False)
class Variant:
    #: An int or an expression for each of a request's sizes.
    axes: Dims
    #: The digests of the inputs that are compiled in.
    digests: Mapping[str, list[bytes]]
    inputs: Sequence[Value]
    weights: Mapping[Value, Buffer]
    stages: Sequence[Stage]
    structure: Structure
    #: For each check of indices. If there are any, the last result is the code of a fault.
    messages: Sequence[tuple[str, str]]
    #: Whether an executable takes inputs of more than one size.
    is_general: bool

    def __post_init__(self) -> None:
        self._sources = sources(self.axes)
        # Executables are bound to their weights, but a cut may read one too.
        asked = [x for stage in self.stages if stage.cut for x in stage.cut.operands]
        self._asked = {x: self.weights[x] for x in asked if x in self.weights}

    @property
    def compilations(self) -> int:
        return sum(stage.executable.compilations for stage in self.stages if stage.executable)

    def __call__(self, request: Request) -> list[Any] | None:
        """The outputs, or None if the request breaks an assumption."""
        sizes = {name: request.sizes[i] for name, i in self._sources.items()}
        axes = tuple([at(size, sizes) for size in self.axes]) if sizes else self.axes
        if axes != request.sizes or any(request.digest(x) != d for x, d in self.digests.items()):
            return None
        values = dict(zip(self.inputs, request.leaves, strict=True))
        values.update(self._asked)
        for stage in self.stages:
            if stage.guards and not stage.admits(sizes):
                return None
            results = stage.run(values, sizes)
            if cut := stage.cut:
                values.update(zip(stage.outputs, results, strict=True))
                integers, arrays = cut.function(*[np.asarray(values[x]) for x in cut.operands])
                values.update(zip(cut.results, arrays, strict=True))
                for (name, negative), integer in zip(cut.names, integers, strict=True):
                    if (integer < 0) != negative:
                        return None
                    sizes[name] = unsigned(integer)
        if self.messages:
            *results, code = results
            raise_for(int(code.to_numpy()), self.messages)
        return list(unflatten(self.structure, results))


def sources(axes: Dims) -> dict[str, int]:
    """For each name that is an axis all by itself, the position of such an axis."""
    named = [(str(size), i) for i, size in enumerate(axes) if type(size) is Dim]
    return {name: i for name, i in named if name.isidentifier()}
