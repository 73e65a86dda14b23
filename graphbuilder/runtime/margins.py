"""Moves data into and out of the larger shapes of a bucket. On the host, that compiles nothing."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphbuilder.core.dtypes import Array
from graphbuilder.core.memory import require_memory
from graphbuilder.core.shape import Dims, Shape
from graphbuilder.passes.padding import poisons
from graphbuilder.runtime.buffer import Buffer, Uncut, reading, whole_of


def with_margin(value: Buffer | Array, dims: Dims, poisoned: bool) -> Buffer | Array:
    """The value at the start of each axis of one with these dimensions."""
    if value.shape == dims:
        return value
    require_memory(math.prod(dims) * value.dtype.itemsize, "a padded copy of this argument")
    if poisoned:
        cycle, size = np.array(poisons(value.dtype), value.dtype), math.prod(dims)
        result = np.tile(cycle, -(-size // cycle.size))[:size].reshape(dims)
    else:
        result = np.zeros(dims, value.dtype)
    part = tuple(map(slice, value.shape))
    if isinstance(value, Buffer):

        def copy(handle: Any) -> None:
            result[part] = value.device.backend.read(handle)[part]

        whole = whole_of(value)
        reading(value if whole is None else whole, copy)
    else:
        result[part] = value
    return result


def without_margin(result: Buffer, shape: Shape) -> Buffer:
    """The real part of a padded result."""
    return result if result.shape == shape else Uncut(result, shape)
