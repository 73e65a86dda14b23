"""`Backend`: what users call, and the few methods that a backend's author provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self, SupportsIndex

import numpy as np

from graphbuilder.core import dlpack, dtypes
from graphbuilder.core.arguments import check_listable
from graphbuilder.core.computation import Computation
from graphbuilder.core.dtypes import Array, DType, as_dtype
from graphbuilder.core.errors import ArgumentError, BackendError, UnsupportedError
from graphbuilder.core.host import as_array
from graphbuilder.core.ir import Graph, Op
from graphbuilder.core.literal import check_shape
from graphbuilder.core.memory import collector_paused, require_memory
from graphbuilder.core.node import Node
from graphbuilder.core.shape import Shape, check_static, shape_of
from graphbuilder.core.sharding import Sharding, check_fit
from graphbuilder.passes.claims import lift_layouts
from graphbuilder.passes.rewriter import Rules
from graphbuilder.runtime.buffer import Buffer, fixed_over, live, reading, shared
from graphbuilder.runtime.counting import counting
from graphbuilder.runtime.device import Device
from graphbuilder.runtime.executable import Executable, make_inspectable
from graphbuilder.runtime.hooks import optional, overrides
from graphbuilder.runtime.installed import backend_named, installed_name
from graphbuilder.runtime.partition import OutputShardings, Partition, partition_of
from graphbuilder.runtime.pickling import require_picklable
from graphbuilder.runtime.program import Inspectable, OpByOp, Program
from graphbuilder.runtime.sharded import ShardedBuffer, ShardedExecutable, resharder
from graphbuilder.runtime.support import lower_for, target_of
from graphbuilder.runtime.weights import FixedWeights

#: XLA shares host memory only at this alignment.
_ALIGNMENT = 64


class Capabilities(NamedTuple):
    """The primitives and composites that a backend runs itself, and the dtypes that it holds."""

    ops: frozenset[str]
    dtypes: frozenset[DType]


class Job(NamedTuple):
    """What a backend is asked to compile."""

    name: str
    #: Holds only ops that the backend lists or claimed, and no empty work.
    graph: Graph
    #: The positions of the parameters whose memory the program may overwrite.
    donated: frozenset[int]
    device: Device
    options: Mapping[str, Any]
    #: Set when compiling for a mesh. A backend that keeps values whole can ignore it.
    partition: Partition | None = None


class Backend(ABC):
    """Compiles computations and holds buffers.

    A subclass sets `name` and `ops` and implements `prepare`. Its buffers hold *handles*, which by
    default are numpy arrays; to keep data elsewhere it overrides the methods on handles too.
    """

    name: str
    #: The table from op name to kernel. Composites that are missing from it arrive expanded.
    ops: Mapping[str, Any]
    dtypes: Collection[DType] = dtypes.STANDARD
    #: Rewrites of the backend's own, applied along with the shared ones.
    rules: Rules = {}  # noqa: RUF012
    devices: Sequence[Device]
    #: `prepare` calls `count_compilation` for each compilation. Otherwise it counts as one.
    counts_compilations = False
    #: It gets composites for the activations, norms and attention that a graph spells out.
    wants_composites = False
    #: A graph of many layers compiles fast enough that a model should not be run in pieces.
    compiles_quickly = False

    def __init__(self, platform: str | None = None) -> None:
        if platform not in (None, "cpu"):
            raise BackendError(f"backend {self.name!r} has no platform {platform!r}, only 'cpu'")
        self.devices = (Device(self),)

    @property
    def capabilities(self) -> Capabilities:
        """The ops and dtypes that the backend declares."""
        return Capabilities(frozenset(self.ops), frozenset(self.dtypes))

    def options_for_threads(self, count: int) -> Mapping[str, Any]:
        """The options with which `compile` keeps to so many threads, if the backend has any."""
        return {}

    @collector_paused()
    def compile(
        self,
        computation: Computation,
        donate: Iterable[str] = (),
        *,
        fixed: Iterable[str] = (),
        device: Device | None = None,
        shardings: Mapping[str, Sharding] | None = None,
        output_shardings: OutputShardings = None,
        options: Mapping[str, Any] | None = None,
    ) -> Executable:
        """An executable for one device, or for the mesh of the shardings if there are any.

        A call consumes the buffers of the `donate` parameters. The `fixed` ones take buffers after
        `Buffer.fix`, which the backend may lay out ahead. Every device of a mesh holds the whole
        of a parameter or output that has no sharding. With Dims, the work is left to the first call
        with each bucket of sizes.
        """
        if not isinstance(computation, Computation):
            raise ArgumentError(f"compile takes what Builder.build returns, not {computation!r}")
        names = [parameter.name for parameter in computation.parameters]
        donated, options = _positions(donate, names, "donate", "donate"), _as_options(options)
        kept = {i: names[i] for i in sorted(_positions(fixed, names, "fixed", "fix"))}
        for position in donated.intersection(kept):
            raise ArgumentError(f"parameter {names[position]!r} cannot be both donated and fixed")
        partition = partition_of(computation, shardings, output_shardings)
        if self.wants_composites and not partition:
            from graphbuilder.passes.patterns import recognised  # it would slow the import

            computation = Computation(computation.name, names, recognised(computation.graph))
        if computation.dims:
            from graphbuilder.runtime.named import NamedExecutable  # static graphs never load it

            place = self._device(device)
            return NamedExecutable(self, computation, donated, kept, device=place, options=options)
        if partition and device is not None:
            raise ArgumentError("compile takes a device or shardings, but not both")
        device, graph, weights = self._device(device), computation.graph, None
        unchanging = {graph.parameters[i] for i in kept}
        target = target_of(self, fixed=unchanging, mesh=bool(partition), options=options)
        graph = lower_for(self, graph, target)
        if kept:
            graph, laid_out = lift_layouts(graph)
            weights = FixedWeights(kept, laid_out)
        job = Job(computation.name, graph, donated, device, options, partition)
        with counting() as tally:
            run = self.prepare(job)
        executable = (
            ShardedExecutable(computation, run, donated, device, weights, partition)
            if partition
            else Executable(computation, run, donated, device, weights)
        )
        details = run if isinstance(run, Inspectable) else OpByOp(self, job)
        make_inspectable(executable, computation.graph, details)
        if self.counts_compilations:
            executable.compilations = len(tally)
        return executable

    def buffer_from_host(self, value: Any, device: Device | Sharding | None = None) -> Buffer:
        """A copy of an array, literal, list, scalar or buffer, on a device or over a mesh."""
        if not isinstance(device, Sharding):
            device = self._device(device)
        if not isinstance(value, Buffer):
            return _uploaded(self, value, device)
        ours = value.sharding if value.device.backend is self else None
        if ours and isinstance(device, Sharding) and ours.mesh == device.mesh:
            live(value)
            check_fit(device, value.shape)
            moved: Buffer = resharder(self, value.shape, ours, device)(value)
            return moved
        read = value.device.backend.read
        return reading(value, lambda handle: _uploaded(self, read(handle), device))

    def from_dlpack(self, source: Any, device: Device | Sharding | None = None) -> Buffer:
        """A copy of any object that has `__dlpack__`."""
        if not hasattr(source, "__dlpack__"):
            raise ArgumentError(f"a {type(source).__name__} has no __dlpack__ method")
        value = source if isinstance(source, Buffer) else dlpack.to_array(source)
        return self.buffer_from_host(value, device)

    def shared_buffer(self, shape: Shape) -> tuple[Buffer, Array]:
        """A buffer of zeros on the CPU, and a writable array over the same memory."""
        check_shape(shape)
        check_static(shape, "a buffer")
        device = self.devices[0]
        if device.platform != "cpu":
            raise UnsupportedError(f"{device} cannot share host memory; use buffer_from_host")
        memory = np.zeros(_held(self, shape).nbytes + _ALIGNMENT, np.uint8)
        array: Array = np.ndarray(shape.dims, shape.dtype, memory, -memory.ctypes.data % _ALIGNMENT)
        return shared(self.share(array.view(), device), shape, device), array

    def describe(self) -> str:
        """Its devices, and whatever else decides how it runs here."""
        return ", ".join(map(str, self.devices))

    def __repr__(self) -> str:
        return f"<Backend {self.name!r} on {self.devices[0].platform}>"

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: object) -> Self:
        """Itself, so that copies of buffers and executables still work together with it."""
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if name := installed_name(self):
            return backend_named, (name,)
        require_picklable(
            [device.native for device in self.devices],
            f"cannot pickle {self!r} or its buffers, as another process cannot load it by name; "
            "use an installed backend from gb.get_backend, or pickle buffer.to_numpy()",
        )
        return super().__reduce_ex__(protocol)

    # What a backend provides.

    @abstractmethod
    def prepare(self, job: Job) -> Program | Callable[[list[Any]], Sequence[Any]]:
        """A function from the parameters' handles to the outputs', which share no memory."""

    @optional
    def claim(self, op: Op, *operands: Node) -> bool | Node | Sequence[Node]:
        """Decides on one op, before half precision is widened and composites are expanded.

        False leaves it to `rules` and `ops`. True takes it as it is, whether or not it is in `ops`.
        Nodes that are built from `operands`, such as those of a `custom_call`, replace it.
        """
        return False

    def bucket(self, size: int) -> int:
        """The size that a named axis is padded to, so that sizes near it share one `prepare`.

        It is at least `size`, and never falls as `size` grows. By default nothing is padded.
        """
        return size

    def upload(self, array: Array, device: Device) -> Any:
        """A handle to a copy of a C-ordered array."""
        return array.copy()

    @optional
    def upload_fixed(self, array: Array, device: Device) -> Any:
        """`upload` for a fixed weight or its layout, which lives long and is never donated."""
        return self.upload(array, device)

    @optional
    def borrow(self, array: Array, device: Device) -> Any:
        """A handle to a host argument, for one call that does not donate it."""
        return self.upload(array, device)

    def share(self, array: Array, device: Device) -> Any:
        """A handle to the very memory of an aligned array."""
        return array

    def read(self, handle: Any) -> Array:
        """The data of a handle, once it is ready. It need not be a copy."""
        return np.asarray(handle)

    def export(self, handle: Any) -> Any:
        """An object with `__dlpack__` over the memory of a handle."""
        return handle

    @optional  # noqa: B027
    def wait(self, handle: Any) -> None:
        """Returns once the data of a handle is ready."""

    def upload_sharded(self, array: Array, sharding: Sharding) -> Any:
        """A handle to a copy of an array on a mesh. By default the first device holds it all."""
        return self.upload(array, self.devices[0])

    def parts(self, handle: Any) -> list[tuple[Device, tuple[slice, ...], Any]] | None:
        """The device, index and handle of each local part of a value on a mesh, if it has parts."""
        return None

    def _device(self, device: Device | None) -> Device:
        if device is not None and not (isinstance(device, Device) and device in self.devices):
            choices = ", ".join(map(str, self.devices))
            raise ArgumentError(f"{device} is not one of this backend's devices ({choices})")
        return device or self.devices[0]


def fixed_from_host(backend: Backend, value: Array) -> Buffer:
    """`backend.buffer_from_host(value).fix()`. A copy in between would leave holes in the heap."""
    if not overrides(backend, "upload_fixed"):
        return backend.buffer_from_host(value).block_until_ready().fix()
    array, device = as_array(value), backend.devices[0]
    shape = _held(backend, shape_of(as_dtype(array.dtype), array.shape))
    return fixed_over(backend.upload_fixed(array, device), shape, device).block_until_ready()


def _held(backend: Backend, shape: Shape) -> Shape:
    if shape.dtype not in backend.dtypes:
        raise UnsupportedError(f"backend {backend.name!r} does not support {shape.dtype}")
    if backend.devices[0].platform == "cpu":
        require_memory(shape.nbytes, f"a buffer of {shape}")
    return shape


def _uploaded(backend: Backend, value: Any, place: Device | Sharding) -> Buffer:
    array = as_array(value)
    shape = _held(backend, shape_of(as_dtype(array.dtype), array.shape))
    if not isinstance(place, Sharding):
        return Buffer(backend.upload(array, place), shape, place)
    check_fit(place, shape)
    return ShardedBuffer(backend.upload_sharded(array, place), shape, backend.devices[0], place)


def _positions(chosen: Iterable[str], names: list[str], argument: str, verb: str) -> frozenset[int]:
    check_listable(chosen, argument)
    try:
        wanted = {chosen} if isinstance(chosen, str) else set(chosen)
    except TypeError:
        problem = f"{argument} takes a list of names from {names}, not {chosen!r}"
        raise ArgumentError(problem) from None
    for name in wanted.difference(names):
        raise ArgumentError(f"cannot {verb} {name!r}: the parameters are {names}")
    return frozenset(i for i, name in enumerate(names) if name in wanted)


def _as_options(options: Any) -> Mapping[str, Any]:
    try:
        return options if isinstance(options, Mapping) else dict(options or {})
    except (TypeError, ValueError):
        raise ArgumentError(f"options must be a dict by name, not {options!r}") from None
