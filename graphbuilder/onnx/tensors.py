"""ONNX's element types, and tensors that are stored in a model or beside it."""

from __future__ import annotations

import itertools
import os
import stat
from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import TensorProto, numpy_helper

from graphbuilder.core import dtypes
from graphbuilder.core.dtypes import Array, DType
from graphbuilder.core.errors import FormatError, ModelError, UnsupportedError
from graphbuilder.core.files import model_file_error
from graphbuilder.core.memory import require_memory
from graphbuilder.core.shape import Shape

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

    def __init__(self, proto: TensorProto, folder: Path | None, data: Array | None = None) -> None:
        """`data` stands in for the proto's raw bytes."""
        self.name = proto.name
        #: Unlike the name or the `id`, no other tensor ever has it.
        self.serial = next(_SERIALS)
        self.shape = Shape(dtype_of(proto.data_type), proto.dims)
        #: Gives the data, unless it is external. A session swaps it for its uploaded copy's.
        self.held: Callable[[], Array] | None = None
        if proto.data_location == TensorProto.EXTERNAL:
            self._path, self._offset = self._locate(proto, folder)
            return
        try:
            self.held = (numpy_helper.to_array(proto) if data is None else self._of(data)).view
        except ValueError as error:
            raise FormatError(
                f"the data of {self.name!r} does not fit {self.shape}: {error}"
            ) from None

    def read(self) -> Array:
        if self.held is not None:
            return self.held()
        require_memory(self.shape.nbytes, f"the tensor {self.name!r}")
        try:
            data = np.fromfile(self._path, np.uint8, self.shape.nbytes, offset=self._offset)
        except OSError as error:
            raise model_file_error(
                error, f"cannot read the data of {self.name!r} from {self._path}: {error.strerror}"
            ) from None
        if data.nbytes != self.shape.nbytes:
            raise ModelError(f"{self._path} was cut short after the model was loaded")
        return self._of(data)

    def _of(self, data: Array) -> Array:
        return data.view(self.shape.dtype).reshape(self.shape.dims)

    def _locate(self, proto: TensorProto, folder: Path | None) -> tuple[Path, int]:
        fields = {entry.key: os.fsdecode(entry.value) for entry in proto.external_data}
        location = fields.get("location", "")
        subject = f"the external data {location!r} of {self.name!r}"
        if folder is None:
            raise ModelError(f"{subject} can be found only if the model is loaded by its path")
        path = folder / location
        if "\0" in location or not _is_inside(path, folder):
            raise ModelError(f"{subject} lies outside the model's folder {folder}")
        try:
            status = path.stat()
        except FileNotFoundError as error:
            raise model_file_error(error, f"{subject} is missing from {folder}") from None
        except OSError as error:
            raise model_file_error(error, f"cannot read {subject}: {error.strerror}") from None
        if not stat.S_ISREG(status.st_mode):
            raise ModelError(f"{subject} is not a file")
        offset, length = fields.get("offset", "0"), fields.get("length", str(self.shape.nbytes))
        if not offset.isdecimal() or len(offset) > 64 or length != str(self.shape.nbytes):
            raise FormatError(f"{subject} is {length} bytes at {offset}, which is no {self.shape}")
        if (size := status.st_size) < int(offset) + self.shape.nbytes:
            raise ModelError(
                f"{subject} is cut short: {length} bytes at {offset}, in a file of {size}"
            )
        return path, int(offset)


def _is_inside(path: Path, folder: Path) -> bool:
    """Links are followed. In the Hugging Face cache, a snapshot's files link to `blobs`."""
    target, roots = Path(os.path.realpath(path)), [folder.resolve()]
    if ".." not in path.parts[len(folder.parts) :] and path.is_relative_to(folder):
        roots += [p.parent / "blobs" for p in roots[0].parents if p.name == "snapshots"]
    return any(target.is_relative_to(root) for root in roots)
