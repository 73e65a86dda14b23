"""Turns what users pass into plain numpy arrays, refusing conversions that change a value."""

from __future__ import annotations

import reprlib
from collections.abc import Callable
from numbers import Number
from typing import Any

import numpy as np

from graphbuilder.core import dlpack, dtypes
from graphbuilder.core.dim import Dim, names_of
from graphbuilder.core.dtypes import Array, DType, as_dtype
from graphbuilder.core.errors import DTypeError, GraphBuilderError, ShapeError
from graphbuilder.core.foreign import kept_as, unreadable
from graphbuilder.core.memory import require_memory


def has_dtype(value: object) -> bool:
    """Whether a value brings its own dtype. Python scalars and lists take the one they meet."""
    return not isinstance(value, int | float | complex | list | tuple | range | Dim)


def as_array(value: Any, dtype: DType | None = None) -> Array:
    """`value` as an aligned, C-ordered, native-endian array. It may share memory with `value`."""
    try:
        array = np.asarray(value)
    except GraphBuilderError:
        raise
    except Exception as error:
        value = array = _read_what_numpy_cannot(value, error)
    if dtype is not None and not has_dtype(value) and array.dtype.kind in "Of":  # object or float
        array = _reread_integers(value, array, dtype)
    if array.dtype.kind in "OSU":  # objects or strings
        hint = "; give each Dim to Builder.constant by itself" if names_of(array.flat) else ""
        raise DTypeError(f"{reprlib.repr(value)} is not a number or an array of numbers{hint}")
    source = as_dtype(array.dtype)
    if dtype is not None and dtype != source:
        return _convert(array, source, dtype)
    flags = array.flags
    if flags.c_contiguous and flags.aligned and array.dtype.isnative:
        return array
    require_memory(array.nbytes, "a copy of this array")
    return array.astype(source, order="C")


def compared(relation: Callable[[Any, Any], Any], value: Any, other: Any) -> Any:
    """numpy's answer for a buffer or literal against numbers. `NotImplemented` for other things."""
    if hasattr(other, "__array__") and not isinstance(other, np.ndarray | np.generic):
        # A node, which makes an op of it, or a stranger that would rather not meet numpy.
        if hasattr(other, "builder") or getattr(other, "__array_ufunc__", True) is None:
            return NotImplemented
        other = as_array(other)
    elif not isinstance(other, Number | list | tuple | range | np.ndarray | np.generic):
        return NotImplemented
    array = value.to_numpy()
    try:
        return relation(array, other)
    except GraphBuilderError:
        raise
    except Exception as error:
        kind = ShapeError if isinstance(error, ValueError) else DTypeError
        problem = f"cannot compare {value.shape} with {reprlib.repr(other)}: {error}"
        raise kept_as(kind, error)(problem) from None


def _read_what_numpy_cannot(value: Any, error: Exception) -> Array:
    """Tensors with no numpy form, such as torch's in bfloat16, come through DLPack."""
    if isinstance(value, list | tuple):
        if isinstance(error, ValueError):
            problem = f"{reprlib.repr(value)} is ragged: its rows differ in length"
            raise ShapeError(problem) from None
        already_read = all(type(item) is np.ndarray for item in value)
        if not already_read and not isinstance(error, MemoryError):
            return as_array([as_array(item) for item in value])
    elif isinstance(error, TypeError) and hasattr(value, "__dlpack__"):
        return dlpack.to_array(value)
    kind = ShapeError if isinstance(error, ValueError) else DTypeError
    raise unreadable(kind, value, error) from error


def _reread_integers(value: Any, array: Array, dtype: DType) -> Array:
    """numpy reads Python ints past int64 as floats or objects, which loses digits."""
    if dtype in dtypes.INEXACT and array.dtype != object:
        return array
    exact = np.asarray(value, dtype=object)
    if not all(isinstance(item, int) for item in exact.flat):
        return array
    try:
        return exact.astype(dtype if dtype in dtypes.INTEGER else np.float64)
    except OverflowError:
        raise DTypeError(f"{reprlib.repr(value)} does not fit {dtype}") from None


def _convert(array: Array, source: DType, dtype: DType) -> Array:
    require_memory(array.size * dtype.itemsize, "a copy of this array")
    if array.size == 0:
        return np.empty(array.shape, dtype)
    old, new = dtypes.TABLE[source].kind, dtypes.TABLE[dtype].kind
    drops_fraction = old == "float" and new not in ("float", "complex")
    drops_imaginary = old == "complex" and new != "complex"
    if drops_fraction or drops_imaginary:
        what = array.item() if array.size == 1 else f"{source} data"
        raise DTypeError(f"{what} does not fit {dtype}; convert one side with astype")
    with np.errstate(all="ignore"):
        result = array.astype(dtype, order="C")
    if new in ("bool", "signed", "unsigned"):
        low, high = dtypes.bounds(dtype)
        misfits = [v for v in (int(array.min()), int(array.max())) if not low <= v <= high]
    else:
        lost = ~np.isfinite(result) & np.isfinite(array) & (array != 0)  # one dtype has no 0
        if dtype == dtypes.float4_e2m1fn:  # it has nothing to overflow to
            lost = ~(abs(array) <= float(dtypes.float_info(dtype).max))
        misfits = list(array[lost][:1])
    if misfits:
        raise DTypeError(f"{misfits[0]} does not fit {dtype}; use a wider dtype")
    return result
