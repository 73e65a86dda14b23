"""A script in the making, with the random choices that its steps share."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

import graphbuilder as gb
from graphbuilder.conformance.random_graphs.reference import Rejected, Variable, results_of
from graphbuilder.conformance.random_graphs.script import LISTED, Kind, Line, drawn, spelled
from graphbuilder.conformance.values import INF, NAN, edges, in_order
from graphbuilder.core import dtypes
from graphbuilder.core.dtypes import COMPLEX, FLOAT, INEXACT, INTEGER, Array, DType
from graphbuilder.core.shape import Dims
from graphbuilder.core.tolerances import widened

T = TypeVar("T")

#: Sizes at which backends change their code: vectors, tiles, trees, libraries, threads and blocks.
_THRESHOLDS = [8, 16, 32, 128, 256, 2**12] * 4 + [2**15, 2**17]
#: Halfway cases, and the ends of the integer dtypes and of the whole numbers in each float.
_AWKWARD = [
    0.1,
    0.5,
    1.5,
    2.5,
    0.49999997,
    127.5,
    128,
    257,
    2049,
    65504,
    2**24 + 1,
    2**31,
    2**63,
    1e30,
]


class Draft:
    """Holds the lines so far and their values. `vet` raises for what the backend cannot run."""

    #: Whether the lines will run on these values only, so that a step may go by them.
    runs_once = True

    def __init__(
        self, seed: int | str, held: Collection[DType], vet: Callable[[gb.Computation], object]
    ) -> None:
        self.random, self.held, self.vet = random.Random(seed), frozenset(held), vet
        self.lines: list[Line] = []
        self.known: dict[str, Variable] = {}
        self.has_empties = self.chance(0.15)
        self.constant_share = self.pick(0, 0, 0.2, 0.2, 0.5, 0.9)

    def add(self, source: str, kind: Kind = "exact") -> Variable:
        """Adds a line, and gives the first of its results."""
        line = Line((), source, kind)
        results = results_of(line, self.known, self.vet)
        if not self.has_empties and not line.is_input and not all(x.size for x, _ in results):
            raise Rejected("this graph is to have no empty values")
        names = tuple(f"v{len(self.known) + i}" for i in range(len(results)))
        self.lines.append(replace(line, names=names))
        for name, result in zip(names, results, strict=True):
            self.known[name] = Variable(name, *result)
        return self.known[names[0]]

    def undo(self, count: int) -> None:
        """Keeps only the first lines."""
        for line in self.lines[count:]:
            for name in line.names:
                del self.known[name]
        del self.lines[count:]

    # Choices.

    def pick(self, *choices: T) -> T:
        return self.random.choice(choices)

    def one_of(self, *makers: Callable[[], object]) -> object:
        """What one of them gives. The others are not called, as they may add lines."""
        return self.pick(*makers)()

    def word(self, words: str) -> str:
        return self.pick(*words.split())

    def chance(self, probability: float = 0.5) -> bool:
        return self.random.random() < probability

    def ints(self, count: int, low: int, high: int) -> list[int]:
        return [self.random.randint(low, high) for _ in range(count)]

    def size(self) -> int:
        return 0 if self.has_empties and self.chance(0.15) else self.pick(1, 2, 2, 3, 3, 4, 4, 5)

    def near(self, *thresholds: int) -> int:
        return self.pick(*thresholds) + self.pick(-1, 0, 1)

    def dims(self, rank: int | None = None) -> Dims:
        """Small dimensions. If the rank is free, one axis or the whole may be near a threshold."""
        if rank is not None:
            return tuple(self.size() for _ in range(rank))
        dims = list(self.dims(self.pick(0, 1, 1, 1, 2, 2, 2, 3, 3, 4)))
        if 0 < len(dims) < 4 and self.chance(0.2):
            long, others = self.pick(*_THRESHOLDS), max(math.prod(dims[1:]), 1)
            dims[0] = self.near(long if long < 2**12 else long // others)
            self.random.shuffle(dims)
        return tuple(dims)

    def dtype(self, kinds: Collection[DType] = dtypes.STANDARD) -> DType:
        choices = in_order(self.held.intersection(kinds))
        if not choices:
            raise Rejected("the backend has no such dtype")
        return self.pick(*choices, *[x for x in choices if x in (gb.int32, gb.float32)] * 2)

    def axis(self, x: Variable) -> int:
        return self.random.randrange(-x.ndim, x.ndim) if x.ndim else 0

    def axes(self, x: Variable) -> list[int]:
        return self.random.sample(range(x.ndim), self.random.randint(0, x.ndim))

    def order(self, rank: int) -> list[int]:
        return self.random.sample(range(rank), rank)

    # Inputs.

    def numbers(
        self, dtype: DType, count: int, *, finite: bool = False, wild: bool = False
    ) -> Array:
        """Small whole numbers; integers at their edges or of any size; NaN and infinities."""
        rng = np.random.default_rng(self.random.getrandbits(32))
        small = rng.integers(-3, 5, count)
        if dtype in COMPLEX:
            return (small + 1j * rng.integers(-3, 4, count)).astype(dtype)
        if dtype == dtypes.bool_:
            return np.asarray(small % 2 == 1)
        if dtype in INTEGER:
            wide = rng.integers(*dtypes.bounds(dtype), count, dtype, endpoint=True)
            odd = self.pick(wide, rng.choice(edges(dtype), count))
            return np.where(rng.random(count) < self.pick(0, 0.3, 1), odd, small.astype(dtype))
        values = rng.choice(_AWKWARD, count) * np.sign(small + 0.5) if wild else small.astype(float)
        if not finite and self.chance(0.4):
            odd = rng.choice(self.pick([NAN], [INF, -INF, -0.0], [NAN, INF, -INF]), count)
            values = np.where(rng.random(count) < self.pick(0.1, 0.3), odd, values)
        with np.errstate(over="ignore"):
            return values.astype(dtype)

    def scalar(self, dtype: DType, *, finite: bool = False) -> str:
        """A number to write into a line. Compilers have the most rules for 0 and 1."""
        common = np.array([self.pick(0, 0, 1, 2, -1)]).astype(dtype)
        chosen = common if self.chance() else self.numbers(dtype, 1, finite=finite)
        return spelled(widened(chosen).item())

    def given(self, array: Array | str) -> Variable:
        """A parameter, or a constant, since compilers fold those by other code."""
        source = array if isinstance(array, str) else spelled(array)
        return self.add(source, "constant" if self.chance(self.constant_share) else "parameter")

    def new(
        self, dims: Sequence[int] | None = None, dtype: DType | None = None, **options: bool
    ) -> Variable:
        """An input of `numbers`."""
        dims, dtype = self.dims() if dims is None else dims, dtype or self.dtype()
        size = math.prod(dims)
        if dtype not in self.held or size > 2**23:
            raise Rejected("no such input")
        if size > 1 and self.chance(0.08):
            return self.add(f"gb.broadcast_to({self.new((), dtype, **options)}, {tuple(dims)})")
        if size <= LISTED:
            return self.given(self.numbers(dtype, size, **options).reshape(dims))
        choices, counts = self.numbers(dtype, 12, **options), []
        if dtype in FLOAT and not (usual := np.isfinite(choices)).all():  # a few of each will do
            counts = np.where(usual, size // 16, 1).tolist()
        return self.given(drawn(choices, dims, self.random.randrange(1000), counts))

    def index(self, dims: Sequence[int] = ()) -> Variable:
        return self.new(dims, self.dtype(INTEGER))

    def twin(self, x: Variable) -> Variable:
        """A value of the same shape: an earlier one, which may be `x`, or a new input."""
        alike = [y for y in self.known.values() if (y.dtype, y.shape) == (x.dtype, x.shape)]
        alike = [y for y in alike if not y.rounded]
        return self.pick(*alike) if self.chance() else self.new(x.shape, x.dtype)

    def like(self, x: Variable) -> Variable:
        """A value that broadcasts with `x`."""
        if self.chance(0.7):
            return self.twin(x)
        dims = [1 if self.chance(0.3) else size for size in x.shape]
        return self.new(dims[self.pick(0, 0, 1, x.ndim) :], x.dtype)

    # Conditioning. Each adds a line only if the values call for it.

    def tame(self, x: Variable) -> Variable:
        return x if x.is_tame else self.add(f"gb.clip(gb.round({x}), -4, 4)")

    def finite(self, x: Variable) -> Variable:
        if x.dtype not in INEXACT or (self.runs_once and np.isfinite(x.array).all()):
            return x
        return self.add(f"gb.where(gb.isfinite({x}), {x}, 1)")

    def as_kind(self, x: Variable, kinds: Collection[DType]) -> Variable:
        return x if x.dtype in kinds else self.add(f"{x}.astype({spelled(self.dtype(kinds))})")


Step = Callable[[Draft, Variable], Any]
#: Each step adds lines that use a given variable. One that is listed twice is twice as likely.
STEPS: list[Step] = []
#: These make inputs of their own, and so only begin a graph.
OPENINGS: list[Step] = []


def step(weight: int = 1, table: list[Step] = STEPS) -> Callable[[Step], Step]:
    def add(function: Step) -> Step:
        table.extend([function] * weight)
        return function

    return add
