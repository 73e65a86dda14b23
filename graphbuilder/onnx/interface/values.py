"""`OrtValue`: a feed or an output that stays where it is between runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphbuilder.core import dlpack
from graphbuilder.core.dtypes import Array, DType, DTypeLike, as_dtype
from graphbuilder.core.errors import ArgumentError, DTypeError, ShapeError, UnsupportedError
from graphbuilder.core.host import as_array
from graphbuilder.core.memory import require_memory
from graphbuilder.core.shape import Shape
from graphbuilder.onnx.tensors import CODES, dtype_of, type_name
from graphbuilder.runtime.buffer import Buffer


def check_device(device_type: object) -> None:
    if device_type != "cpu":
        raise UnsupportedError(f"values are in the memory of 'cpu', not of {device_type!r}")


def element_dtype(element_type: DTypeLike) -> DType:
    """From a numpy type, or one of `TensorProto`'s codes."""
    return dtype_of(element_type) if isinstance(element_type, int) else as_dtype(element_type)


class OrtValue:
    """A tensor, a sequence or nothing. An output stays on its device until it is read."""

    def __init__(self, value: Array | Buffer | list[Buffer] | None) -> None:
        self._value = value

    @staticmethod
    def ortvalue_from_numpy(
        numpy_obj: Any, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        """A value that shares the array's memory, if that is contiguous."""
        check_device(device_type)
        return OrtValue(as_array(numpy_obj))

    @staticmethod
    def ortvalue_from_numpy_with_onnx_type(data: Any, onnx_element_type: int) -> OrtValue:
        """A value that reads the array's memory as another type of the same width."""
        array, dtype = as_array(data), dtype_of(onnx_element_type)
        if array.itemsize != dtype.itemsize:
            raise DTypeError(f"cannot read {array.dtype} as {dtype}")
        return OrtValue(array.view(dtype))

    @staticmethod
    def ortvalue_from_shape_and_type(
        shape: Sequence[int],
        element_type: DTypeLike,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        """Zeros."""
        check_device(device_type)
        checked = Shape(element_dtype(element_type), shape)
        require_memory(checked.nbytes, f"a value of {checked}")
        return OrtValue(np.zeros(checked.dims, checked.dtype))

    @staticmethod
    def from_dlpack(data: Any) -> OrtValue:
        """A value that shares the memory of a tensor on the CPU."""
        return OrtValue(dlpack.to_array(data))

    def numpy(self) -> Array:
        """The value's own memory, as an array."""
        if isinstance(tensor := self._tensor(), Buffer):
            tensor = self._value = tensor.to_numpy()
        return tensor

    def update_inplace(self, data: Any) -> None:
        """Copies an array or a value of the same shape and type into this one's memory."""
        new, own = as_array(data), self.numpy()
        given, wanted = (Shape(x.dtype, x.shape) for x in (new, own))
        if given != wanted:
            error = ShapeError if given.dtype == wanted.dtype else DTypeError
            raise error(f"a value of {wanted} cannot take {given}")
        if not own.flags.writeable:
            raise ArgumentError("this value's memory is read-only")
        own[...] = new

    def data_ptr(self) -> int:
        """The address of the first element."""
        return int(self.numpy().ctypes.data)

    def shape(self) -> list[int]:
        """The dimensions."""
        return list(self._tensor().shape)

    def element_type(self) -> int:
        """One of `TensorProto`'s codes."""
        return CODES[self._tensor().dtype]

    def data_type(self) -> str:
        """Such as "tensor(float)"."""
        if isinstance(self._value, list) and self._value:
            return f"seq({OrtValue(self._value[0]).data_type()})"
        return f"tensor({type_name(self.element_type())})"

    def tensor_size_in_bytes(self) -> int:
        """The size of its memory."""
        return Shape(self._tensor().dtype, self.shape()).nbytes

    def device_name(self) -> str:
        """Always "cpu"."""
        return "cpu"

    def has_value(self) -> bool:
        """False for an optional output that is absent."""
        return self._value is not None

    def is_tensor(self) -> bool:
        """Whether it is one tensor."""
        return isinstance(self._value, np.ndarray | Buffer)

    def is_tensor_sequence(self) -> bool:
        """Whether it is a sequence of tensors."""
        return isinstance(self._value, list)

    def is_sparse_tensor(self) -> bool:
        """Never."""
        return False

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return dlpack.to_capsule(self.numpy(), **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CPU, 0

    def _tensor(self) -> Array | Buffer:
        if self._value is None or isinstance(self._value, list):
            raise ArgumentError("this value is not a tensor")
        return self._value


def unwrapped(value: Any) -> Any:
    """What an `OrtValue` holds. Anything else stays as it is."""
    return value._value if isinstance(value, OrtValue) else value


def on_host(value: Any) -> Any:
    """A copy of an output as arrays."""
    if isinstance(value, list):
        return list(map(on_host, value))
    return (
        value.to_numpy() if isinstance(value, Buffer) else value if value is None else value.copy()
    )
