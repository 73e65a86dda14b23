"""The namespace of the array API standard, which `Node.__array_namespace__` gives.

Its functions are graphbuilder's, except that they promote dtypes as the standard says.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import graphbuilder as gb
from graphbuilder.core import dtypes
from graphbuilder.core.dtypes import DType
from graphbuilder.core.free import assignable
from graphbuilder.core.interop import API_VERSIONS
from graphbuilder.core.shape import MAX_RANK

__array_api_version__ = API_VERSIONS[-1]

_SAME = """bool complex64 complex128 e float32 float64 inf int8 int16 int32 int64 nan newaxis pi
    uint8 uint16 uint32 uint64 broadcast_shapes can_cast finfo iinfo isdtype result_type"""
#: The functions, by what they promote.
_PLAIN = """abs all any arange argmax argmin argsort asarray astype bitwise_invert broadcast_arrays
    broadcast_to ceil conj count_nonzero diff empty empty_like expand_dims eye flip floor
    from_dlpack full full_like imag isfinite isinf isnan linspace logical_and logical_not logical_or
    logical_xor matrix_transpose max meshgrid min moveaxis negative nonzero ones ones_like
    permute_dims positive real repeat reshape roll round sign signbit sort square squeeze take
    take_along_axis tile tril triu trunc unique_all unique_counts unique_inverse unique_values
    unstack zeros zeros_like"""
_PAIRS = """add bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor equal
    floor_divide greater greater_equal isin less less_equal matmul maximum minimum multiply
    not_equal pow remainder searchsorted subtract tensordot vecdot"""
_OF_FLOATS = """acos acosh asin asinh atan atanh cos cosh exp expm1 log log1p log2 log10 mean
    reciprocal sin sinh sqrt std tan tanh var"""
_PAIRS_OF_FLOATS = "atan2 copysign divide hypot logaddexp nextafter"
_TOTALS = "cumulative_prod cumulative_sum prod sum"
_SPECIAL: dict[str, Callable[[gb.Node], gb.Node]] = {
    "entr": lambda x: gb.where(x < 0, -math.inf, -x * gb.log(gb.where(x == 0, 1, x))),
    "erf": gb.erf,
    "erfc": gb.erfc,
    "erfinv": gb.erfinv,
    "expit": gb.sigmoid,
    "gammaln": gb.lgamma,
    "logit": lambda x: gb.log(x / (1 - x)),
    "ndtr": lambda x: gb.erfc(x * -math.sqrt(0.5)) / 2,
    "psi": gb.digamma,
}


def _promoted(values: Any, *, to_floats: bool = False) -> list[gb.Node]:
    dtype = gb.result_type(*[gb.asarray(x) if type(x) in (list, tuple) else x for x in values])
    if to_floats and dtype not in dtypes.INEXACT:
        dtype = dtypes.float64
    return [gb.asarray(x, dtype) for x in values]


def _standard(function: Callable[..., Any], promotes: slice | None = None, **how: bool) -> Any:
    """A node has no device and no memory, so `device` and `copy` change nothing."""

    @functools.wraps(function)
    def standard(*args: Any, device: None = None, copy: bool | None = None, **kwargs: Any) -> Any:
        if device is not None:
            raise gb.ArgumentError(f"a node is on no device, so it cannot be on {device!r}")
        given = list(args)
        if promotes is not None:
            given[promotes] = _promoted(given[promotes], **how)
        result = function(*given, **kwargs)
        return assignable(result) if isinstance(result, gb.Node) else result

    return standard


def _joining(function: Callable[..., gb.Node]) -> Callable[..., gb.Node]:
    return functools.wraps(function)(
        lambda arrays, **how: assignable(function(_promoted(arrays), **how))
    )


def _totalling(function: Callable[..., gb.Node]) -> Callable[..., gb.Node]:
    """Integers are added in 64 bits."""

    @functools.wraps(function)
    def total(x: gb.Node, /, *args: Any, dtype: DType | None = None, **how: Any) -> gb.Node:
        if dtype is None and x.dtype in dtypes.INTEGER:
            dtype = dtypes.uint64 if x.dtype in dtypes.UNSIGNED else dtypes.int64
        return function(x, *args, dtype=dtype, **how)

    return total


def _clip(x: gb.Node, /, min: Any = None, max: Any = None) -> gb.Node:
    """The result has the dtype of `x`, whatever those of the bounds."""
    if x.dtype in dtypes.INTEGER:
        low, high = dtypes.bounds(x.dtype)
        min = None if type(min) is int and min <= low else min
        max = None if type(max) is int and max >= high else max
    for choose, bound in (gb.maximum, min), (gb.minimum, max):
        x = x if bound is None else choose(*_promoted([x, bound])).astype(x.dtype)
    return assignable(x)


class _Info:
    def capabilities(self) -> dict[str, Any]:
        flags = dict.fromkeys(["boolean indexing", "data-dependent shapes"], False)
        return {**flags, "max dimensions": MAX_RANK}

    def default_device(self) -> None:
        return None

    def devices(self) -> tuple[None]:
        return (None,)

    def default_dtypes(self, *, device: None = None) -> dict[str, DType]:
        whole = dict.fromkeys(["integral", "indexing"], gb.int64)
        return {"real floating": gb.float64, "complex floating": gb.complex128, **whole}

    def dtypes(self, *, device: None = None, kind: Any = None) -> dict[str, DType]:
        found = dtypes.STANDARD - dtypes.HALF
        return {x.name: x for x in found if kind is None or gb.isdtype(x, kind)}


def _of(
    module: Any, names: str, adapt: Callable[..., Any], *args: Any, **how: bool
) -> dict[str, Any]:
    return {name: adapt(getattr(module, name), *args, **how) for name in names.split()}


_members = {
    "__array_namespace_info__": _Info,
    **_of(gb, _SAME, lambda value: value),
    **_of(gb, _PLAIN, _standard),
    **_of(gb, _PAIRS, _standard, slice(2)),
    **_of(gb, _OF_FLOATS, _standard, slice(1), to_floats=True),
    **_of(gb, _PAIRS_OF_FLOATS, _standard, slice(2), to_floats=True),
    **_of(gb, _TOTALS, _totalling),
    **_of(gb, "concat stack", _joining),
    "clip": _clip,
    "where": _standard(gb.where, slice(1, 3)),
    # No part of the standard, but where scipy looks for its own.
    "special": SimpleNamespace(
        **{name: _standard(f, slice(1), to_floats=True) for name, f in _SPECIAL.items()}
    ),
    "fft": SimpleNamespace(**_of(gb.fft, " ".join(gb.fft.__all__), _standard)),
    "linalg": SimpleNamespace(
        **{name: getattr(gb.linalg, name) for name in gb.linalg.__all__}
        | _of(gb.linalg, "cross matmul outer solve tensordot vecdot", _standard, slice(2))
        | _of(gb.linalg, "trace", _totalling)
    ),
}
globals().update(_members)
__all__ = sorted(_members)
