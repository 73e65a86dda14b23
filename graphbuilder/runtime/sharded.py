"""Buffers and executables on a mesh. They are subclasses, so one-device calls pay nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from graphbuilder.core.builder import Builder
from graphbuilder.core.computation import Computation
from graphbuilder.core.dtypes import Array
from graphbuilder.core.errors import InvalidBufferError, UnsupportedError
from graphbuilder.core.shape import Shape
from graphbuilder.core.sharding import Sharding
from graphbuilder.runtime.buffer import Buffer, live, place_of
from graphbuilder.runtime.custody import sign_in, sign_out
from graphbuilder.runtime.device import Device
from graphbuilder.runtime.executable import Executable
from graphbuilder.runtime.partition import Partition
from graphbuilder.runtime.program import Program
from graphbuilder.runtime.weights import FixedWeights

if TYPE_CHECKING:
    from graphbuilder.runtime.backend import Backend


class ShardedBuffer(Buffer):
    """A value on a mesh. Its `device` is the first that this process has there."""

    __slots__ = ("_sharding",)

    def __init__(self, handle: Any, shape: Shape, device: Device, sharding: Sharding) -> None:
        super().__init__(handle, shape, device)
        self._sharding = sharding

    @property
    def sharding(self) -> Sharding:
        """How the value lies on its mesh."""
        return self._sharding

    def __dlpack__(self, **options: Any) -> Any:
        raise UnsupportedError(
            "DLPack holds one device's memory; gather with backend.buffer_from_host(buffer) first"
        )

    def _duplicate(self, handle: Any) -> Any:
        whole = ShardedBuffer(handle, self.shape, self.device, self._sharding)
        return live(self.device.backend.buffer_from_host(whole, self._sharding))


class ShardedExecutable(Executable):
    """A computation that was compiled for a mesh."""

    def __init__(
        self,
        computation: Computation,
        program: Program | Callable[[list[Any]], Sequence[Any]],
        donated: frozenset[int],
        device: Device,
        weights: FixedWeights | None,
        partition: Partition,
    ) -> None:
        super().__init__(computation, program, donated, device, weights)
        self._partition = partition

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        args = self._in_order(args, kwargs)
        ticket = iter(args)
        try:
            sign_in(ticket)
            handles = [self._accept(position, arg)[0] for position, arg in enumerate(args)]
            self._get_ready(args, handles)
            results = self._run(handles)
        finally:
            sign_out(ticket)
        outputs = zip(results, self.output_shapes, self._partition.outputs, strict=True)
        buffers = tuple(ShardedBuffer(h, shape, self.device, s) for h, shape, s in outputs)
        return buffers[0] if len(buffers) == 1 else buffers

    def __repr__(self) -> str:
        return f"<Executable {self._name!r} on {self.device.backend.name}:{self._partition.mesh}>"

    def _check_place(self, position: int, buffer: Buffer) -> None:
        wanted, backend = self._partition.parameters[position], self.device.backend
        if buffer.sharding != wanted or buffer.device.backend is not backend:
            raise InvalidBufferError(
                f"the buffer is on {place_of(buffer)} and the executable takes it on "
                f"{backend.name}:{wanted}; move it with backend.buffer_from_host(buffer, sharding)"
            )

    def _upload(self, position: int, array: Array) -> Any:
        return self.device.backend.upload_sharded(array, self._partition.parameters[position])


@lru_cache(maxsize=128)
def resharder(backend: Backend, shape: Shape, old: Sharding, new: Sharding) -> Executable:
    """Copies a value within a mesh, from device to device, and so between processes too."""
    builder = Builder("reshard")
    identity = builder.build(builder.parameter("value", shape))
    return backend.compile(identity, shardings={"value": old}, output_shardings=new)
