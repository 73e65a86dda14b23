"""`Buffer`: a value that lives on a device."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self, TypeVar, cast

import numpy as np

from graphbuilder.core import dlpack
from graphbuilder.core.dtypes import TABLE, Array, DType, DTypeLike
from graphbuilder.core.errors import (
    DTypeError,
    GraphBuilderError,
    InvalidBufferError,
    UnsupportedError,
)
from graphbuilder.core.foreign import kept_as
from graphbuilder.core.memory import require_memory
from graphbuilder.core.shape import Shape
from graphbuilder.core.sharding import Sharding
from graphbuilder.runtime.custody import HANDOVER, is_asynchronous, reader_counts, sign_in, sign_out
from graphbuilder.runtime.device import Device
from graphbuilder.runtime.hooks import overrides
from graphbuilder.runtime.numbers import ReadsAsNumbers

_T = TypeVar("_T")

#: The most elements that `repr` reads, which is where numpy starts to abridge.
_SHOWN = 1000


class Shard(NamedTuple):
    """The part of a value that one device holds: `data` equals `value[index]`."""

    device: Device
    index: tuple[slice, ...]  # type: ignore[assignment]
    data: Array


class Buffer(ReadsAsNumbers):
    """A value on a device. Backends and executables make buffers; users do not call this class."""

    __slots__ = (
        "__weakref__",
        "_exposed",
        "_fate",
        "_handle",
        "_layouts",
        "_lent",
        "_restore",
        "_whole",
        "_writable",
        "device",
        "shape",
    )
    #: How it ended, once it has no handle.
    _fate: str
    #: For a fixed buffer that has given up its handle for a layout: makes a handle from that.
    _restore: Callable[[], Any]
    #: Only an `Uncut` has it.
    _whole: Buffer

    def __init__(self, handle: Any, shape: Shape, device: Device) -> None:
        self._handle = handle
        self.shape = shape
        self.device = device
        #: Someone outside holds this memory, so donation must not write to it.
        self._exposed = False
        #: They can also write to it.
        self._writable = False
        #: It has been the argument of a call, which may still be running.
        self._lent = False
        #: Once it is fixed: the handles of the forms that its backend has made of it.
        self._layouts: dict[Any, Any] | None = None

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self.shape.dtype

    @property
    def sharding(self) -> Sharding | None:
        """How the value lies on a mesh. None if it is on one device."""
        return None

    @property
    def fixed(self) -> bool:
        """Whether `fix` has been called."""
        return self._layouts is not None

    def fix(self) -> Self:
        """Declares that the value will never change, so that its backend may lay it out once.

        Memory that can be written from outside is left behind for a copy. It returns the buffer.
        """
        backend = self.device.backend
        settles = overrides(backend, "upload_fixed") and self.device.platform == "cpu"
        while True:
            writable, handle = self._writable, None
            if settles and not (self.fixed or self.sharding):
                handle = reading(self, lambda x: backend.upload_fixed(backend.read(x), self.device))
            elif writable:
                handle = reading(self, self._duplicate)
            with HANDOVER:
                check_alive(self)
                if writable != self._writable:  # another thread exported or fixed it meanwhile
                    continue
                if self._layouts is None:
                    if handle is not None:
                        self._handle, self._exposed, self._writable = handle, False, False
                    self._layouts = {}
                return self

    def shards(self) -> list[Shard]:
        """A copy of what each device of this process holds."""
        shards = reading(self, self._shards) if self.sharding else None
        if shards is None:
            return [Shard(self.device, tuple(slice(0, n) for n in self.shape), self.to_numpy())]
        return shards

    def to_numpy(self) -> Array:
        """A copy of the value, which is yours to keep and change."""
        return reading(self, self._on_host)

    def block_until_ready(self) -> Buffer:
        """Waits until the value is computed."""
        handle = self._handle
        if handle is None and is_stowed(self):
            return self
        try:
            self.device.backend.wait(live(self) if handle is None else handle)
        except Exception:
            live(self)  # another thread may have donated it meanwhile
            raise
        return self

    def delete(self) -> None:
        """Lets go of the memory now. Any later use of the buffer is an error."""
        end(self, "deleted")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        """The value as a read-only array; on a CPU, without a copy."""
        if copy:
            return np.asarray(self.to_numpy(), dtype)
        self._exposed = True
        view = self.device.backend.read(live(self))
        frozen = np.lib.stride_tricks.as_strided(view.view(f"V{view.itemsize}"), writeable=False)
        try:
            return np.array(frozen.view(self.dtype), dtype, copy=copy)
        except (TypeError, ValueError) as error:
            problem = f"cannot view this {self.shape} buffer as {dtype}: {error}"
            raise kept_as(DTypeError, error)(problem) from None

    def __dlpack__(self, **options: Any) -> Any:
        if TABLE[self.dtype].bits < 8:
            raise UnsupportedError(f"DLPack packs {self.dtype} and arrays do not; use astype")
        handle, backend = self._for_writing(), self.device.backend
        if self.device.platform == "cpu":  # elsewhere, the consumer's stream does the waiting
            backend.wait(handle)
        exported = backend.export(handle)
        try:
            if isinstance(exported, np.ndarray):
                return dlpack.to_capsule(exported, **options)
            return exported.__dlpack__(**options)
        except GraphBuilderError:
            raise
        except Exception as error:
            problem = f"cannot export this {self.shape} buffer with {options}: {error}"
            raise kept_as(UnsupportedError, error)(problem) from None

    def __dlpack_device__(self) -> tuple[int, int]:
        if self.device.platform == "cpu":
            return dlpack.CPU, 0
        export = self.device.backend.export
        kind, index = reading(self, lambda handle: export(handle).__dlpack_device__())
        return kind, index

    def __copy__(self) -> Self:
        """A buffer with the same value in memory of its own."""
        twin = object.__new__(type(self))
        twin._fill(self._fields(self._duplicate))
        return twin

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        return None, self._fields(self._on_host)

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        self._fill(state[1])
        if self._handle is not None:
            place = self.sharding or self.device
            self._handle = self.device.backend.buffer_from_host(self._handle, place)._handle

    def __repr__(self) -> str:
        """It shows a small value, so that a dict or tuple of results prints well."""
        state = "" if self._handle is not None or is_stowed(self) else f", {self._fate}"
        opening = f"Buffer({self.shape} on {place_of(self)}{state}"
        if not 0 < self.size <= _SHOWN or (text := self._text()) is None:
            return f"{opening})"
        return f"{opening}:\n{text})" if "\n" in text else f"{opening}: {text})"

    def __str__(self) -> str:
        """The value, as numpy prints it. One that cannot be read gives its `repr`."""
        return self._text() or repr(self)

    def _text(self) -> str | None:
        try:
            return reading(self, lambda handle: str(self.device.backend.read(handle)))
        except GraphBuilderError:
            return None

    def _on_host(self, handle: Any) -> Array:
        view = self.device.backend.read(handle)
        require_memory(self.shape.nbytes, "a copy of this buffer")
        return np.array(view, order="C")

    def _shards(self, handle: Any) -> list[Shard] | None:
        backend = self.device.backend
        if (parts := backend.parts(handle)) is None:
            return None
        views = [(device, index, backend.read(part)) for device, index, part in parts]
        require_memory(sum(view.nbytes for *_, view in views), "a copy of these shards")
        return [Shard(device, index, np.array(view)) for device, index, view in views]

    def _duplicate(self, handle: Any) -> Any:
        backend = self.device.backend
        return backend.buffer_from_host(backend.read(handle), self.device)._handle

    def _for_writing(self) -> Any:
        """A handle that no call is reading, and that later calls finish with before they return."""
        if self.fixed:
            return reading(self, self._duplicate)
        self._exposed = True
        handle = live(self)
        if self._writable:
            return handle
        # Nothing says when an earlier call is done with its arguments, so it keeps the old memory.
        if reader_counts()[id(self)] or (self._lent and is_asynchronous(self.device.backend)):
            handle = self._duplicate(handle)
        with HANDOVER:
            live(self)
            if not self.fixed:
                if not self._writable:
                    self._handle, self._writable = handle, True
                return self._handle
        return self._for_writing()  # another thread fixed it meanwhile

    def _fields(self, copy: Callable[[Any], Any]) -> dict[str, Any]:
        """The attributes, with `copy(handle)` in place of a live handle."""
        handle = None if self._handle is None and not is_stowed(self) else reading(self, copy)
        attributes, slots = cast(tuple[Any, Any], super().__getstate__())
        slots.pop("_restore", None)
        layouts: dict[Any, Any] | None = {} if self.fixed else None
        return {**(attributes or {}), **slots, "_handle": handle, "_layouts": layouts}

    def _fill(self, fields: dict[str, Any]) -> None:
        for name, value in {"_layouts": None, **fields}.items():
            setattr(self, name, value)
        self._exposed = self._writable = self._lent = False


class Uncut(Buffer):
    """The start of a padded result. It is cut out, and becomes a plain buffer, when first used.

    A cache that goes straight into the next call is thus never copied on the host.
    """

    __slots__ = ()

    def __init__(self, whole: Buffer, shape: Shape) -> None:
        super().__init__(None, shape, whole.device)
        self._whole = whole
        del self._handle

    def __getattr__(self, name: str) -> Any:
        if name == "_handle" and (whole := whole_of(self)) is not None:
            backend = self.device.backend
            part = backend.read(live(whole))[tuple(map(slice, self.shape))]
            handle = backend.upload(np.ascontiguousarray(part), self.device)
            with HANDOVER:
                if whole_of(self) is not None:
                    self._handle, self.__class__ = handle, Buffer  # type: ignore[assignment]
                    del self._whole
        return object.__getattribute__(self, name)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.block_until_ready().__reduce_ex__(protocol)

    def __copy__(self) -> Any:
        return self.block_until_ready().__copy__()


def whole_of(buffer: Buffer) -> Buffer | None:
    """The padded result that a buffer is the start of, until that has been cut out."""
    return getattr(buffer, "_whole", None)


def place_of(buffer: Buffer) -> str:
    """Where a buffer is, in words."""
    device = buffer.device
    return f"{device.backend.name}:{buffer.sharding}" if buffer.sharding else str(device)


def live(buffer: Buffer) -> Any:
    """The handle of a buffer that has not been deleted or donated."""
    handle = buffer._handle
    if handle is not None:
        return handle
    if restore := getattr(buffer, "_restore", None):
        return restore()
    raise InvalidBufferError(f"this {buffer.shape} buffer was {buffer._fate}")


def check_alive(buffer: Buffer) -> None:
    """Raises as `live` does, but restores nothing."""
    if not is_stowed(buffer):
        live(buffer)


def stow(buffer: Buffer, restore: Callable[[], Any]) -> None:
    """Lets go of a fixed buffer's handle, which `restore` can make again."""
    with HANDOVER:
        if buffer._handle is not None:
            buffer._restore, buffer._handle = restore, None


def is_stowed(buffer: Buffer) -> bool:
    """Whether `stow` has given it a way to make its handle."""
    return hasattr(buffer, "_restore")


def end(buffer: Buffer, fate: str) -> None:
    """Lets go of a buffer's memory, unless that was done. Later uses are told its fate."""
    with HANDOVER:
        if buffer._handle is not None or is_stowed(buffer):
            buffer._fate, buffer._handle = fate, None
            buffer._layouts = None if buffer._layouts is None else {}
            with suppress(AttributeError):
                del buffer._restore


def reading(buffer: Buffer, use: Callable[[Any], _T]) -> _T:
    """`use(handle)`, during which no other thread's donation or export can touch the memory."""
    ticket = iter((buffer,))
    try:
        sign_in(ticket)
        return use(live(buffer))
    finally:
        sign_out(ticket)


def shared(handle: Any, shape: Shape, device: Device) -> Buffer:
    """A buffer over memory that the host can write to."""
    buffer = Buffer(handle, shape, device)
    buffer._exposed = buffer._writable = True
    return buffer


def fixed_over(handle: Any, shape: Shape, device: Device) -> Buffer:
    """A fixed buffer over a handle from `Backend.upload_fixed`."""
    buffer = Buffer(handle, shape, device)
    buffer._layouts = {}
    return buffer


def lend_all(args: Sequence[Any], shapes: list[Shape], device: Device, rest: list[int]) -> Any:
    """The handles of a call's arguments that are simply right. The others' positions go to `rest`.

    Every call of an executable comes through here.
    """
    handles: list[Any] = []
    position = 0
    for arg in args:
        if (
            type(arg) is Buffer
            and arg.shape is shapes[position]
            and arg.device is device
            and (handle := arg._handle) is not None
            and not arg._exposed
        ):
            arg._lent = True
            handles.append(handle)
        else:
            rest.append(position)
            handles.append(None)
        position += 1  # noqa: SIM113 (`enumerate` is slower)
    return handles


def lend(buffer: Buffer) -> tuple[Any, bool]:
    """The handle for a call, and whether someone outside holds that memory."""
    buffer._lent = True
    handle = live(buffer)
    if buffer._handle is None:  # it was stowed, but is in use as it is too
        with HANDOVER:
            check_alive(buffer)
            buffer._handle = handle
    return handle, buffer._exposed


def layouts_of(buffer: Buffer) -> dict[Any, Any] | None:
    """The handles that a fixed buffer keeps, by layout. None for any other buffer."""
    return buffer._layouts


def unfixed(args: Sequence[Any], positions: Iterable[int]) -> list[int]:
    """Those of the positions at which the argument is not a fixed buffer."""
    return [i for i in positions if not isinstance(args[i], Buffer) or args[i]._layouts is None]


def donate(donors: Sequence[tuple[int, Buffer, str]], handles: list[Any]) -> None:
    """Ends each buffer with its fate, and puts its memory at its position in `handles`.

    Memory that anyone else can read is copied for the call.
    """
    with HANDOVER:
        for position, buffer, _ in donors:
            handles[position] = live(buffer)
        for _, buffer, fate in donors:
            buffer._fate, buffer._handle = fate, None
    readers, taken = reader_counts(), handles.copy()
    try:
        for position, buffer, _ in donors:
            if buffer._exposed or readers[id(buffer)] > 1:
                handles[position] = buffer._duplicate(taken[position])
    except BaseException:  # a call that does not run donates nothing
        for position, buffer, _ in donors:
            buffer._handle = taken[position]
        raise
