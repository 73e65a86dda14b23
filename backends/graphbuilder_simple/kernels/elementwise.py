"""Elementwise ops. Where one ufunc gives the answer, the planner can have it work in place."""

from __future__ import annotations

import numpy as np

import graphbuilder as gb
from graphbuilder.extend import Op
from graphbuilder_simple.table import Array, Function, direct, kernel

_UFUNCS = """abs add bitwise_and bitwise_not bitwise_or bitwise_xor ceil cos divide equal exp floor
    greater greater_equal less less_equal log maximum minimum multiply negative not_equal sin
    sqrt subtract tanh arccos arccosh arcsin arcsinh arctan arctan2 arctanh cbrt cosh expm1
    left_shift log1p sinh tan"""

direct(**{name: getattr(np, name) for name in _UFUNCS.split()})
direct(round=np.rint, where=np.where, real=lambda x: x.real.copy(), imag=lambda x: x.imag.copy())


def _is_integer(op: Op) -> bool:
    return op.shape.dtype.kind in "iu"


@kernel("sign")
def _sign(op: Op) -> Function:
    """numpy's gives 0.0 for a zero of either sign."""
    if op.shape.dtype.kind == "c":
        return lambda x: np.where(x == 0, x, np.sign(x))
    return np.sign if _is_integer(op) else lambda x: np.copysign(np.sign(x), x)


@kernel("nextafter")
def _nextafter(op: Op) -> Function:
    if op.shape.dtype != gb.float16:
        return np.nextafter
    # Before numpy 2.5, the step from one zero to the other stayed at the first.
    return lambda x, y: np.where(x == y, y, np.nextafter(x, y))


@kernel("complex")
def _complex(op: Op) -> Function:
    def run(real: Array, imag: Array) -> Array:
        result = np.empty(np.broadcast(real, imag).shape, op.shape.dtype)
        result.real, result.imag = real, imag  # `real + 1j * imag` would turn inf into NaN
        return result

    return run


@kernel("astype")
def _astype(op: Op) -> Function:
    source, dtype = op.operands[0].shape.dtype, op.shape.dtype
    if source.kind in "biu" or dtype.kind not in "iu":
        return lambda x: x.astype(dtype)
    info = np.iinfo(dtype)

    def saturate(x: Array) -> Array:
        x = x.astype(gb.float64 if source == gb.float64 else gb.float32, copy=False)
        above = x >= float(info.max + 1)  # a power of two, and so exact, which the maximum is not
        result = np.where(above | np.isnan(x), 0, np.maximum(x, info.min)).astype(dtype)
        return np.where(above, dtype.type(info.max), result)

    return saturate


@kernel("trunc_divide")
def _trunc_divide(op: Op) -> Function:
    all_bits = ~op.shape.dtype.type(0)
    return lambda x, y: np.where(y == 0, all_bits, (x - np.fmod(x, y)) // y)


@kernel("fmod")
def _fmod(op: Op) -> Function:
    return (lambda x, y: np.where(y == 0, x, np.fmod(x, y))) if _is_integer(op) else np.fmod


@kernel("power")
def _power(op: Op) -> Function:
    def signed(x: Array, y: Array) -> Array:
        result = np.power(x, np.where(y < 0, y & 1, y))
        return np.where((y < 0) & (np.abs(x) != 1), 0, result)

    def real(x: Array, y: Array) -> Array:
        """For a lone exponent of 0.5 numpy uses `sqrt`, which differs at -0.0 and -inf."""
        if np.count_nonzero(root := y == 0.5):
            x = np.where(root & ((x == 0) | (x == -np.inf)), np.abs(x), x)
        return np.power(x, y)

    kind, exponent = op.shape.dtype.kind, op.operands[1].literal
    if kind == "f" and (exponent is None or 0.5 in exponent.to_numpy()):
        return real
    return signed if kind == "i" else np.power


@kernel("bitcast_convert")
def _bitcast(op: Op) -> Function:
    return lambda x: x.view(op.shape.dtype).copy()


def _as_kind(op: Op, kind: str, function: Function) -> Function:
    """`function` on the same bits as signed ("i") or unsigned ("u") integers."""
    dtype = op.shape.dtype
    other = np.dtype(f"{kind}{dtype.itemsize}")
    if other == dtype:
        return function
    return lambda *arrays: function(*[x.view(other) for x in arrays]).view(dtype)


@kernel("shift_right_arithmetic")
@kernel("shift_right_logical")
def _shift_right(op: Op) -> Function:
    return _as_kind(op, "u" if op.name.endswith("logical") else "i", np.right_shift)


@kernel("popcnt")
def _popcnt(op: Op) -> Function:
    return _as_kind(op, "u", lambda x: np.bitwise_count(x).astype(x.dtype))
