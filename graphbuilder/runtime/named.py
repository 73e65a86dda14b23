"""Runs a computation that has Dims, on one static executable for each bucket of sizes."""

from __future__ import annotations

import itertools
import threading
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from graphbuilder.core.bounds import Ranges
from graphbuilder.core.computation import Computation
from graphbuilder.core.dim import names_of
from graphbuilder.core.dtypes import Array
from graphbuilder.core.errors import (
    ArgumentError,
    BackendError,
    DTypeError,
    GraphBuilderError,
    InvalidBufferError,
    ShapeError,
    UnsupportedError,
    joined,
)
from graphbuilder.core.host import as_array, has_dtype
from graphbuilder.core.memory import collector_paused
from graphbuilder.core.shape import Dims, Shape, as_ints, show
from graphbuilder.core.specialize import (
    as_named_sizes,
    check_sizes,
    names_in,
    requirements_of,
    shape_at,
    specialized,
)
from graphbuilder.passes.padding import exact_dims, padded
from graphbuilder.runtime.buffer import Buffer, check_alive, end, whole_of
from graphbuilder.runtime.device import Device
from graphbuilder.runtime.executable import Executable, bound
from graphbuilder.runtime.margins import with_margin, without_margin
from graphbuilder.runtime.once import OnceCache
from graphbuilder.runtime.profile import Timing
from graphbuilder.runtime.program import Program
from graphbuilder.runtime.sizes import SizeReader
from graphbuilder.runtime.weights import fixing

if TYPE_CHECKING:
    from graphbuilder.runtime.backend import Backend

#: How many static executables one keeps; the least recently used goes first.
MAX_VARIANTS = 128
_MAX_CALLS = 4096


class _Call(NamedTuple):
    """What follows from the sizes of a call."""

    ranges: Ranges
    #: The padded graph's last argument, if anything is padded.
    sizes: tuple[Array, ...]
    output_shapes: list[Shape]


class NamedExecutable(Executable):
    """What `Backend.compile` gives for a computation with Dims. It compiles when it is called.

    Tests can put a `bucket` in place of the backend's, and have all padding `poisoned`.
    """

    def __init__(
        self,
        backend: Backend,
        computation: Computation,
        donated: frozenset[int] = frozenset(),
        fixed: Collection[int] = (),
        *,
        device: Device | None = None,
        options: Mapping[str, Any] | None = None,
        bucket: Callable[[int], int] | None = None,
        poisoned: bool = False,
    ) -> None:
        no_program = Program(tuple, 0)  # each variant has its own
        super().__init__(computation, no_program, donated, device or backend.devices[0])
        self._graph, self._options, self._poisoned = computation.graph, options, poisoned
        self._names, self._reader = names_in(self._graph), SizeReader(self.parameters)
        self._reader.require(self._names)
        self._requirements = requirements_of(self._graph)
        self._named = [i for i, shape in enumerate(self._shapes) if not shape.is_static]
        self._parameter_names = [parameter.name for parameter in self.parameters]
        #: The weights that each variant is bound to, and the position of the first.
        self._binding: tuple[Sequence[Buffer], int] | None = None
        self._fixed = [self.parameters[i].name for i in fixed]
        self.exact_dims = exact_dims(self._graph) | {
            name: f"the fixed parameter {self.parameters[i].name!r}"
            for i in fixed
            for name in names_of(self._shapes[i])
        }
        #: How each Dim's sizes are rounded up. An entry may be replaced before the first call.
        self.buckets = dict.fromkeys(self._names, bucket or backend.bucket)
        #: The Dims whose parameters get room for one more, as a result that appends to one has.
        self.growing: Collection[str] = ()
        self._calls: dict[tuple[Dims, ...], _Call] = {}
        self._variants: OnceCache[Executable] = OnceCache(MAX_VARIANTS)
        self.compilations, self._counting = 0, threading.Lock()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs or len(args) != self._count:
            args = self._in_order(args, kwargs)
        values = list(args)
        for position in self._named:
            values[position] = self._checked(position, args[position])
        call = self._call_for(tuple([tuple(values[position].shape) for position in self._named]))
        if (variant := self._variant(call)) is None:
            return self(*args)
        for position in self._named:
            dims = variant.parameters[position].shape.dims
            whole = whole_of(values[position])
            if whole is not None and whole.shape == dims and position not in self._donated:
                values[position] = whole
            else:
                values[position] = with_margin(values[position], dims, self._poisoned)
        results = variant(*values, *call.sizes)
        for position, fate in self._donated.items():
            if isinstance(args[position], Buffer):
                end(args[position], fate)
        if self._sole_output is not None:
            return without_margin(results, call.output_shapes[0])
        return tuple(map(without_margin, results, call.output_shapes))

    def precompile(self, /, **sizes: int | Iterable[int]) -> None:
        choices = {name: as_ints(values, f"a size of {name}") for name, values in sizes.items()}
        for extreme in min, max:
            as_named_sizes(
                {x: extreme(each, default=0) for x, each in choices.items()}, self._names
            )
        for name in sorted(self._names.difference(choices)):
            raise ArgumentError(f"precompile needs sizes for {name} too, as in {name}=range(100)")
        buckets = [
            [
                list(group)
                for _, group in itertools.groupby(sorted(each), partial(self._range, name))
            ]
            for name, each in choices.items()
        ]
        refusal, compiled = None, False
        for groups in itertools.product(*buckets):
            for values in itertools.product(*groups):  # the first that a call could have will do
                try:
                    call = self._planned(dict(zip(choices, values, strict=True)), {})
                except ShapeError as error:
                    refusal = refusal or error
                    continue
                if self._variant(call) is None:
                    return self.precompile(**choices)
                compiled = True
                break
        if refusal and not compiled:
            raise refusal

    def __getstate__(self) -> NoReturn:
        raise joined(UnsupportedError, TypeError)(
            f"cannot pickle {self!r}; pickle or save its computation, and compile that again"
        )

    def _static(self, sizes: Mapping[str, int]) -> Executable:
        sizes = as_named_sizes(sizes, self._names)
        for name in sorted(self._names.difference(sizes)):
            raise ArgumentError(
                f"the program depends on the size {name}; give it, as in {name}=100"
            )
        return self._variant(self._planned(sizes, {})) or self._static(sizes)

    def _timed(self, note: Callable[[Iterable[Timing]], None]) -> Executable:
        twin = self._without(0, 0)

        def variant(call: _Call) -> Executable | None:
            found = self._variant(call)
            twin.exact_dims = self.exact_dims
            return found and found._timed(note)

        vars(twin)["_variant"] = variant
        return twin

    def _bound(self, weights: Sequence[Buffer], first: int) -> Executable:
        twin = self._without(first, first + len(weights))
        twin._binding, twin._reader = (weights, first), SizeReader(twin.parameters)
        twin._calls, twin._variants = {}, OnceCache(MAX_VARIANTS)
        return twin

    def _checked(self, position: int, arg: Any) -> Buffer | Array:
        name, shape = self.parameters[position]
        try:
            if isinstance(arg, Buffer):
                if whole_of(arg) is None:
                    check_alive(arg)
                self._check_place(position, arg)
                if arg.fixed and position in self._donated:
                    raise InvalidBufferError("cannot donate a fixed buffer")
                value: Buffer | Array = arg
            else:
                value = as_array(arg, None if has_dtype(arg) else shape.dtype)
            if value.dtype != shape.dtype:
                raise DTypeError(
                    f"expected {shape}, but was given {value.dtype}{show(value.shape)}"
                )
        except GraphBuilderError as error:
            raise type(error)(f"parameter {name!r}: {error}") from None
        return value

    def _call_for(self, key: tuple[Dims, ...]) -> _Call:
        if (call := self._calls.get(key)) is None:
            given = [shape.dims for shape in self._shapes]
            for position, dims in zip(self._named, key, strict=True):
                given[position] = dims
            call = self._planned(self._reader.read(given), self._reader.sources)
            if len(self._calls) >= _MAX_CALLS:
                self._calls.clear()
            self._calls[key] = call
        return call

    def _planned(self, sizes: Mapping[str, int], sources: Mapping[str, str]) -> _Call:
        check_sizes(self._requirements, sizes, sources)
        ranges = tuple((name, self._range(name, sizes[name])) for name in sorted(sizes))
        true = [sizes[name] for name, (least, most) in ranges if least < most]
        shapes = [shape_at(shape, sizes) for shape in self.output_shapes]
        return _Call(ranges, (np.array(true, np.int64),) if true else (), shapes)

    def _range(self, name: str, size: int) -> tuple[int, int]:
        """The least and the most of the sizes that share an executable with this one."""
        if not size or name in self.exact_dims:  # lowering removes empty work, if it can see it
            return size, size
        bucket = self.buckets[name]
        most = bucket(size)
        if not isinstance(most, int) or most < size:
            raise BackendError(f"the bucket of {size} must be an int no smaller, not {most!r}")
        return bisect_left(range(size), most, 1, key=bucket), most

    def _variant(self, call: _Call) -> Executable | None:
        """None if the backend lacks something that padding needs. All sizes are then exact."""
        try:
            return self._variants.get(call.ranges, partial(self._compile, call.ranges))
        except UnsupportedError as error:
            if not call.sizes:
                raise
            self.exact_dims = dict.fromkeys(self._names, f"with padding, {error}")
            self._calls.clear()
            return None

    @collector_paused()
    def _compile(self, ranges: Ranges) -> Executable:
        exact = {name: most for name, (least, most) in ranges if least == most}
        graph = specialized(self._graph, exact) if exact else self._graph
        names = self._parameter_names.copy()
        donated = [names[position] for position in self._donated]
        if rest := tuple(entry for entry in ranges if entry[0] not in exact):
            graph = padded(graph, rest, self._poisoned, self.growing)
            names.append(max(names, key=len) + " sizes")  # unlike any other name
        backend = self.device.backend
        variant = backend.compile(
            Computation(self._name, names, graph),
            donated,
            device=self.device,
            options=self._options,
            **fixing(backend, self._fixed),
        )
        with self._counting:
            self.compilations += variant.compilations
        return bound(variant, *self._binding) if self._binding else variant
