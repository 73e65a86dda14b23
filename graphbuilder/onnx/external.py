"""Finds the data that a model keeps in other files, and refuses files that are not its own."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from onnx import TensorProto

from graphbuilder.core.dtypes import Array
from graphbuilder.core.errors import FormatError, ModelError
from graphbuilder.core.files import model_file_error
from graphbuilder.core.memory import require_memory

#: How the Hugging Face cache begins the name of a repository's folder.
_REPOSITORIES = ("models--", "datasets--", "spaces--")


def external_reader(proto: TensorProto, folder: Path | None, size: int) -> Callable[[], Array]:
    """A function that reads a tensor's bytes, once they are seen to be there."""
    fields = {entry.key: os.fsdecode(entry.value) for entry in proto.external_data}
    location = fields.get("location", "")
    subject = f"the external data {location!r} of {proto.name!r}"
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
    offset, length = fields.get("offset", "0"), fields.get("length", str(size))
    if not offset.isdecimal() or len(offset) > 64 or length != str(size):
        raise FormatError(f"{subject} is {length} bytes at {offset}, and its shape needs {size}")
    if status.st_size < int(offset) + size:
        raise ModelError(
            f"{subject} is cut short: {length} bytes at {offset}, in a file of {status.st_size}"
        )
    return partial(_read, proto.name, path, int(offset), size)


def _read(name: str, path: Path, offset: int, size: int) -> Array:
    require_memory(size, f"the tensor {name!r}")
    try:
        data = np.fromfile(path, np.uint8, size, offset=offset)
    except OSError as error:
        raise model_file_error(
            error, f"cannot read the data of {name!r} from {path}: {error.strerror}"
        ) from None
    if data.nbytes != size:
        raise ModelError(f"{path} was cut short after the model was loaded")
    return data


def _is_inside(path: Path, folder: Path) -> bool:
    """Links are followed. In the Hugging Face cache, a snapshot's files link to `blobs`.

    That is the repository's own, or one that the whole cache shares.
    """
    target, roots = Path(os.path.realpath(path)), [folder.resolve()]
    if ".." not in path.parts[len(folder.parts) :] and path.is_relative_to(folder):
        owners = [p.parent for p in roots[0].parents if p.name == "snapshots"]
        owners += [p.parent for p in owners if p.name.startswith(_REPOSITORIES)]
        roots += [owner / "blobs" for owner in owners]
    return any(target.is_relative_to(root) for root in roots)
