"""ONNX's element types, and tensors that are stored in a model or beside it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from onnx import TensorProto, numpy_helper

from graphbuilder.core import dtypes
from graphbuilder.core.dtypes import Array, DType
from graphbuilder.core.errors import FormatError, UnsupportedError
from graphbuilder.core.memory import require_memory
from graphbuilder.core.shape import Shape
from graphbuilder.onnx.external import external_reader

_SERIALS = itertools.count()

CODES = {dtype: row.onnx for dtype, row in dtypes.TABLE.items()}
DTYPES = {code: dtype for dtype, code in CODES.items()}


def type_name(code: int) -> str:
    known = code in TensorProto.DataType.values()
    return TensorProto.DataType.Name(code).lower() if known else f"number {code}"


def dtype_of(code: int) -> DType:
    """The dtype for one of `TensorProto`'s type codes."""
    if code not in DTYPES:
        raise UnsupportedError(f"the type {type_name(code)} is not supported")
    return DTYPES[code]


class Tensor:
    """An initializer or a tensor attribute. External data stays on disk until it is read."""

    def __init__(self, shape: Shape, read: Callable[[], Array], is_held: bool = True) -> None:
        #: Unlike a name or an `id`, no other tensor ever has it.
        self.serial = next(_SERIALS)
        self.shape = shape
        #: If the data is held in memory, a session swaps this for a reader of its uploaded copy.
        self.read = read
        self.is_held = is_held


def stored_tensor(proto: TensorProto, folder: Path | None, data: Array | None = None) -> Tensor:
    """`data` stands in for the proto's raw bytes."""
    shape = Shape(dtype_of(proto.data_type), proto.dims)
    size = -(-shape.size * dtypes.TABLE[shape.dtype].bits // 8)
    if proto.data_location == TensorProto.EXTERNAL:
        read = external_reader(proto, folder, size)
        return Tensor(shape, lambda: _from_bytes(read(), shape), is_held=False)
    try:
        if data is None:
            return Tensor(shape, numpy_helper.to_array(proto).view)
        if data.size != size:
            raise ValueError(f"it has {data.size} bytes")
    except ValueError as error:
        raise FormatError(f"the data of {proto.name!r} does not fit {shape}: {error}") from None
    return Tensor(shape, partial(_from_bytes, data, shape))


def _from_bytes(data: Array, shape: Shape) -> Array:
    """Elements of less than a byte are packed, the first in the lowest bits."""
    if (bits := dtypes.TABLE[shape.dtype].bits) < 8:
        shifts = np.arange(0, 8, bits, dtype=np.uint8)
        data = (data[:, None] >> shifts & (1 << bits) - 1).ravel()[: shape.size]
    return data.view(shape.dtype).reshape(shape.dims)


def densified(values: Tensor, indices: Tensor, dims: Sequence[int]) -> Tensor:
    """A sparse tensor, whose indices are flat or have a coordinate for each axis."""
    shape, places = Shape(values.shape.dtype, dims), indices.read()
    require_memory(shape.nbytes, "a sparse tensor, made dense,")
    dense = np.zeros(shape.dims, shape.dtype)
    try:
        dense.flat[np.ravel_multi_index(places.T, dims) if places.ndim > 1 else places] = (
            values.read()
        )
    except (IndexError, TypeError, ValueError) as error:
        raise FormatError(f"the indices of a sparse {shape} do not fit it: {error}") from None
    return Tensor(shape, dense.view)
