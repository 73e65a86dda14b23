"""`Executable`: checks the arguments of a compiled computation and runs it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Self, cast

from graphbuilder.core.computation import Computation
from graphbuilder.core.dtypes import Array
from graphbuilder.core.errors import (
    ArgumentError,
    DTypeError,
    GraphBuilderError,
    InvalidBufferError,
    ShapeError,
    UnsupportedError,
)
from graphbuilder.core.host import as_array, has_dtype
from graphbuilder.core.ir import Graph
from graphbuilder.core.memory import CHECKED_BYTES, require_memory
from graphbuilder.core.shape import Shape, show
from graphbuilder.core.specialize import as_named_sizes
from graphbuilder.runtime.buffer import Buffer, donate, is_stowed, lend, lend_all, place_of
from graphbuilder.runtime.cost import Cost, cost_of
from graphbuilder.runtime.custody import borrows_past_the_call, sign_in, sign_out
from graphbuilder.runtime.device import Device
from graphbuilder.runtime.pickling import require_picklable
from graphbuilder.runtime.profile import Profile, Timing
from graphbuilder.runtime.program import Inspectable, OpByOp, Program
from graphbuilder.runtime.weights import FixedWeights

#: How many calls a profile times, after one that it does not.
_PROFILED_CALLS = 5


class Executable:
    """A compiled computation. It is safe to call from several threads."""

    #: How many times its backend has compiled. With Dims, each new bucket of sizes adds to it.
    compilations = 1
    #: The names of the Dims that get no buckets, each with the op that needs its exact size.
    exact_dims: Mapping[str, str] = MappingProxyType({})
    _insight: tuple[Cost, Inspectable | OpByOp] | None = None

    def __init__(
        self,
        computation: Computation,
        program: Program | Callable[[list[Any]], Sequence[Any]],
        donated: frozenset[int],
        device: Device,
        weights: FixedWeights | None = None,
    ) -> None:
        self.parameters = computation.parameters
        self.output_shapes = computation.output_shapes
        self.device = device
        self._name = computation.name
        self._shapes = [parameter.shape for parameter in self.parameters]
        #: By position, what a donated buffer says afterwards.
        self._donated = {
            i: f"donated as {self.parameters[i].name!r}; use the call's result" for i in donated
        }
        if not isinstance(program, Program):
            program = Program(program, sum(shape.nbytes for shape in self.output_shapes))
        self._run, self._peak_bytes = program
        self._count, self._weights = len(self._shapes), weights
        self._is_large = self._peak_bytes >= CHECKED_BYTES
        self._special = bool(weights or donated or self._is_large)
        self._sole_output = self.output_shapes[0] if len(self.output_shapes) == 1 else None
        self._borrows = borrows_past_the_call(device.backend)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs on buffers, literals or arrays. Gives a `Buffer`, or a tuple for several outputs."""
        if kwargs or len(args) != self._count:
            args = self._in_order(args, kwargs)
        device, unsafe = self.device, False
        rest: list[int] = []
        ticket = iter(args)
        try:
            sign_in(ticket)
            handles = lend_all(args, self._shapes, device, rest)
            if rest:
                unsafe = self._accept_all(args, rest, handles)
            if self._special:
                self._get_ready(args, handles)
            results = self._run(handles)
        finally:
            sign_out(ticket)
        if unsafe:  # the host may write to an argument's memory as soon as this call returns
            for result in results:
                device.backend.wait(result)
        if (shape := self._sole_output) is not None:
            return Buffer(results[0], shape, device)
        buffers = []
        for handle, shape in zip(results, self.output_shapes, strict=True):
            buffers.append(Buffer(handle, shape, device))
        return tuple(buffers)

    def precompile(self, /, **sizes: int | Iterable[int]) -> None:
        """Compiles now for these sizes of each Dim, so that no call with them has to."""
        as_named_sizes(sizes, ())

    def text(self, /, **sizes: int) -> str:
        """The program as its backend has optimised it. With Dims, that for these sizes."""
        return self._static(sizes)._inspected()[1].text()

    def cost(self, /, **sizes: int) -> Cost:
        """The operations and the memory of a call. With Dims, of one with these sizes."""
        return self._static(sizes)._inspected()[0]

    def profile(self, /, *args: Any, **kwargs: Any) -> Profile:
        """The time of each op and source line, over a few calls. It consumes no argument."""
        given, runs = list(self._in_order(args, kwargs)), []
        for position in self._donated:
            if isinstance(given[position], Buffer):
                given[position] = given[position].to_numpy()
        timed = self._timed(lambda timings: runs.append(list(timings)))
        for _ in range(1 + _PROFILED_CALLS):
            timed(*given)
        return Profile(runs[1:])

    def _static(self, sizes: Mapping[str, int]) -> Executable:
        as_named_sizes(sizes, ())
        return self

    def _inspected(self) -> tuple[Cost, Inspectable | OpByOp]:
        if self._insight is None:
            raise UnsupportedError(f"{self!r} was not made by Backend.compile, so has no details")
        return self._insight

    def _timed(self, note: Callable[[Iterable[Timing]], None]) -> Executable:
        """A twin whose calls are timed."""
        twin, timed = self._without(0, 0), self._inspected()[1].timed

        def run(handles: list[Any]) -> Sequence[Any]:
            results, timings = timed(handles)
            note(timings)
            return results

        twin._run = run
        return twin

    def __repr__(self) -> str:
        return f"<Executable {self._name!r} on {self.device}>"

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getstate__(self) -> object:
        problem = f"cannot pickle {self!r}; pickle or save its computation, and compile that again"
        require_picklable(self._run, problem)
        return super().__getstate__()

    def _bound(self, weights: Sequence[Buffer], first: int) -> Executable:
        end, run = first + len(weights), self._run
        args = [*[None] * first, *weights, *[None] * (self._count - end)]
        handles: list[Any] = args.copy()
        self._accept_all(args, range(first, end), handles)
        if self._weights:
            self._weights.complete(args, handles)
        held, layouts = handles[first:end], handles[self._count :]
        twin = self._without(first, end)
        twin._weights, twin._special = None, bool(self._donated or self._is_large)
        twin._run = lambda given: run([*given[:first], *held, *given[first:], *layouts])
        return twin

    def _without(self, first: int, end: int) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin.parameters = self.parameters[:first] + self.parameters[end:]
        twin._shapes = [parameter.shape for parameter in twin.parameters]
        twin._count = len(twin._shapes)
        return twin

    def _in_order(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        names = [parameter.name for parameter in self.parameters]
        rest = dict.fromkeys(names[len(args) :])
        if len(args) > len(names):
            problem = f"got {len(args)} arguments"
        elif extra := [name for name in kwargs if name not in rest]:
            twice = extra[0] in names
            problem = f"got {extra[0]!r} twice" if twice else f"has no parameter {extra[0]!r}"
        elif missing := [name for name in rest if name not in kwargs]:
            problem = f"is missing {', '.join(map(repr, missing))}"
        else:
            return (*args, *[kwargs[name] for name in rest])
        raise ArgumentError(f"{self._name!r} {problem}; its {len(names)} parameters are {names}")

    def _accept_all(self, args: Sequence[Any], positions: Iterable[int], handles: Any) -> bool:
        """Fills in these handles, and says whether the host can reach the memory of any."""
        unsafe, replaced = False, self._weights.replaced if self._weights else ()
        for position in positions:
            arg = args[position]
            stowed = position in replaced and type(arg) is Buffer and is_stowed(arg)
            if stowed and arg.shape is self._shapes[position] and arg.device is self.device:
                continue
            handles[position], exposed = self._accept(position, arg)
            unsafe |= exposed
        return unsafe

    def _accept(self, position: int, arg: Any) -> tuple[Any, bool]:
        name, shape = self.parameters[position]
        try:
            if isinstance(arg, Buffer):
                lent = lend(arg)
                self._check_place(position, arg)
                _check(shape, arg)
                return lent
            array = as_array(arg, None if has_dtype(arg) else shape.dtype)
            _check(shape, array)
        except GraphBuilderError as error:
            raise type(error)(f"parameter {name!r}: {error}") from None
        return self._upload(position, array), self._borrows

    def _check_place(self, position: int, buffer: Buffer) -> None:
        if buffer.device is not self.device or buffer.sharding is not None:
            theirs, ours = place_of(buffer), str(self.device)
            if theirs == ours:
                ours += " of another backend object"
            raise InvalidBufferError(
                f"the buffer is on {theirs} and the executable on {ours}; move it "
                "with backend.buffer_from_host(buffer, executable.device)"
            )

    def _upload(self, position: int, array: Array) -> Any:
        backend = self.device.backend
        return (backend.upload if position in self._donated else backend.borrow)(array, self.device)

    def _get_ready(self, args: tuple[Any, ...], handles: list[Any]) -> None:
        """All that can fail comes before the donations, so that a refused call loses nothing."""
        if self._weights:
            self._weights.complete(args, handles)
        if self._is_large:
            require_memory(self._peak_bytes, f"running {self._name!r}")
        if self._donated:
            fates = self._donated.items()
            donors = [(i, args[i], fate) for i, fate in fates if isinstance(args[i], Buffer)]
            for position, buffer, _ in donors:
                if buffer.fixed:
                    name = self.parameters[position].name
                    raise InvalidBufferError(f"cannot donate a fixed buffer as {name!r}")
            donate(donors, handles)


def make_inspectable(executable: Executable, graph: Graph, program: Inspectable | OpByOp) -> None:
    """It keeps figures and not the graph, whose constants the backend may have copied."""
    executable._insight = cost_of(graph, executable._peak_bytes), program


def bound(executable: Executable, weights: Sequence[Buffer], first: int) -> Executable:
    """The executable with these fixed arguments from `first` on, which its calls then leave out.

    A model has hundreds, and so they are checked and laid out only once. They must come after any
    donated or named parameter, and their owner must never delete them.
    """
    if type(executable).__module__.startswith("graphbuilder."):
        return executable._bound(weights, first)
    return cast(Executable, _Inserting(executable, weights, first))


class _Inserting:
    """`bound` for what a backend's own `compile` gives, which must see every argument."""

    def __init__(self, executable: Executable, weights: Sequence[Buffer], first: int) -> None:
        self._executable, self._inserted, self._first = executable, weights, first

    def __call__(self, *args: Any) -> Any:
        return self._executable(*args[: self._first], *self._inserted, *args[self._first :])

    def __getattr__(self, name: str) -> Any:
        return getattr(self._executable, name)


def _check(expected: Shape, given: Any) -> None:
    if given.dtype != expected.dtype or expected.dims != given.shape:
        error = ShapeError if given.dtype == expected.dtype else DTypeError
        raise error(f"expected {expected}, but was given {given.dtype}{show(given.shape)}")
