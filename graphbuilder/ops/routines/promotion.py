"""Questions about dtypes. They take nodes too."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphbuilder.core import dtypes
from graphbuilder.core.dtypes import DType, DTypeLike, as_dtype, check_dtype
from graphbuilder.core.errors import ArgumentError, DTypeError
from graphbuilder.ops.define import check_choice, common_dtype, is_weak, op

_KINDS = {
    "bool": dtypes.BOOL,
    "signed integer": dtypes.SIGNED,
    "unsigned integer": dtypes.UNSIGNED,
    "integral": dtypes.INTEGER,
    "real floating": dtypes.FLOAT,
    "complex floating": dtypes.COMPLEX,
    "numeric": dtypes.NUMBER,
}


def _dtype_of(value: Any) -> DType:
    return as_dtype(value if isinstance(value, type) else getattr(value, "dtype", value))


@op
def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype that numpy would promote these to. Nodes without one count as Python scalars."""
    if not arrays_and_dtypes:
        raise ArgumentError("needs at least one value or dtype")
    weak = [common_dtype([x]).type(0).item() for x in arrays_and_dtypes if is_weak(x)]
    firm = {_dtype_of(x) for x in arrays_and_dtypes if not is_weak(x)}
    if len(firm) == 1 and firm <= dtypes.FLOAT and complex not in map(type, weak):
        return firm.pop()
    for dtype in firm & dtypes.NARROW if len(firm) > 1 or weak else ():
        raise DTypeError(f"{dtype} is not promoted; convert it with astype")
    known = [dtypes.float32 if dtype == dtypes.bfloat16 else dtype for dtype in firm]
    return as_dtype(np.result_type(*known, *weak))


@op
def can_cast(from_: Any, to: DTypeLike) -> bool:
    """Whether promotion leads from one dtype to the other."""
    return result_type(_dtype_of(from_), as_dtype(to)) == as_dtype(to)


@op
def isdtype(dtype: DTypeLike, kind: Any) -> bool:
    """Whether a dtype is another, or of a kind such as "integral", or any in a tuple of those."""
    if isinstance(kind, tuple):
        return any([isdtype(dtype, each) for each in kind])  # noqa: C419  (checks all)
    if not isinstance(kind, str):
        return as_dtype(dtype) == as_dtype(kind)
    check_choice("kind", kind, _KINDS)
    return as_dtype(dtype) in _KINDS[kind]


@op
def finfo(dtype: Any) -> Any:
    """`numpy.finfo` of a float or complex dtype, or of a value's."""
    check_dtype(dtype := _dtype_of(dtype), dtypes.INEXACT)
    return dtypes.float_info(dtypes.real_dtype(dtype))


@op
def iinfo(dtype: Any) -> Any:
    """`numpy.iinfo` of an integer dtype, or of a value's."""
    check_dtype(dtype := _dtype_of(dtype), dtypes.INTEGER)
    return np.iinfo(dtype)
