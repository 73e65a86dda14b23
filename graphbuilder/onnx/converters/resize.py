"""Resize and Upsample. Each axis is resampled in turn."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import count
from typing import Any

import numpy as np

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dim import Dim, names_of, same
from graphbuilder.core.dtypes import FLOAT, accumulator
from graphbuilder.core.shape import as_axes, replaced
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.converters.interpolation import ROUNDINGS, Filter, along, blended, picked
from graphbuilder.onnx.table import converter
from graphbuilder.ops.arithmetic import quotient


@dataclass(frozen=True)
class _Axis:
    number: int
    old: int
    new: int
    #: None for a ratio of `new` to `old` that depends on Dims.
    scale: float | None
    #: The part of the input to crop, from 0 to 1.
    start: float
    end: float

    @property
    def ratio(self) -> float:
        """The scale as a number, even if that fixes the sizes."""
        return int(self.new) / int(self.old) if self.scale is None else self.scale

    def unscaled(self, i: Any) -> Any:
        if self.scale is None:
            return quotient(i, quotient(gb.zeros_like(i) + self.new, self.old))
        return _over(i, self.scale)

    def widening(self, steps: Any) -> tuple[float | Node, float]:
        """The stretch of a filter against aliasing, and a bound on it that fixes no size."""
        if self.scale is not None or not 0 < self.new < self.old:
            stretch = 1 / self.scale if self.scale and self.scale < 1 else 1
            return stretch, stretch
        bound = next(2**k for k in count(1) if self.old <= self.new * 2**k)
        return steps.builder.constant(self.old, steps.dtype) / self.new, bound


def _over(i: Any, divisor: float) -> Any:
    return quotient(i, divisor) if isinstance(i, Node) else i / divisor


def _between(i: Any, axis: _Axis, start: float, end: float) -> Any:
    last = axis.old - 1
    if axis.new == 1:
        return np.full_like(i, (start + end) * last / 2)
    return start * last + _over(i * (end - start) * last, axis.new - 1)


def _half_pixel(i: Any, axis: _Axis) -> Any:
    return axis.unscaled(i + 0.5) - 0.5


#: Where in the input the output's elements `i` lie.
_COORDINATES: dict[str, Callable[[Any, _Axis], Any]] = {
    "align_corners": lambda i, axis: _between(i, axis, 0, 1) if axis.new > 1 else i,
    "asymmetric": lambda i, axis: axis.unscaled(i),
    "half_pixel": _half_pixel,
    "half_pixel_symmetric": lambda i, axis: (
        _half_pixel(i, axis) + (axis.old - axis.new / axis.ratio) / 2
    ),
    "pytorch_half_pixel": lambda i, axis: _half_pixel(i, axis) if axis.new > 1 else i,
    "tf_crop_and_resize": lambda i, axis: _between(i, axis, axis.start, axis.end),
    "tf_half_pixel_for_nn": lambda i, axis: axis.unscaled(i + 0.5),
}
#: These do arithmetic on the sizes in Python's floats.
_NEED_INTS = {"half_pixel_symmetric", "tf_crop_and_resize"}
#: With these modes and a whole scale, the nearest elements are each element repeated.
_REPEATING = {("asymmetric", "floor"), ("half_pixel", "round_prefer_floor")}
#: Well up to here, float32 rounds no length and no place to another element.
_WHOLE_FLOATS = 2**20


def _given(value: Any) -> bool:
    """Before opset 13, an absent input is an empty tensor."""
    return value is not None and len(value) > 0


@functools.lru_cache
def _as_fraction(factor: float) -> tuple[Fraction, int]:
    """A fraction, and the longest axis up to which it gives the lengths that float32 gives."""
    fraction, lengths = Fraction(factor).limit_denominator(4096), np.arange(_WHOLE_FLOATS)
    rounded = np.floor(lengths.astype(np.float32) * np.float32(factor))
    wrong = rounded != lengths * float(fraction.numerator) // fraction.denominator
    return fraction, int(np.append(wrong, True).argmax()) - 1


def _scaled(length: int, factor: np.float32) -> int:
    if type(length) is Dim and factor != 1:
        fraction, longest = _as_fraction(float(factor))
        if length <= longest:
            return length * fraction.numerator // fraction.denominator
    return length if factor == 1 else int(int(length) * factor)


def _ratio(new: int, old: int) -> float | None:
    if not old:
        return 1.0
    if type(whole := new // old) is int and same(whole * old, new):
        return float(whole)
    return None if names_of([new, old]) else new / old


def _targets(
    ctx: Context, old: list[int], scales: Any, sizes: Any, policy: str
) -> tuple[list[int], list[float | None]]:
    """The new length and the scale of each axis."""
    if _given(scales) == _given(sizes):
        raise gb.ArgumentError("it needs either scales or sizes")
    if _given(scales):
        factors = ctx.array(scales).astype(np.float32)
        if not (factors > 0).all():
            raise gb.ArgumentError(f"the scales {factors} must be positive")
        return [_scaled(n, f) for n, f in zip(old, factors, strict=True)], factors.tolist()
    new = ctx.sizes(sizes)
    if policy == "stretch":
        return new, [1.0 if same(m, n) else _ratio(m, n) for m, n in zip(new, old, strict=True)]
    ratios = [int(m) / int(n) if n else 1.0 for m, n in zip(new, old, strict=True)]
    ratio = min(ratios) if policy == "not_larger" else max(ratios)
    return [math.floor(ratio * int(n) + 0.5) for n in old], [ratio] * len(old)


@converter(
    "Resize",
    since=11,
    mode=("nearest", "linear", "cubic"),
    coordinate_transformation_mode=_COORDINATES,
    nearest_mode=ROUNDINGS,
    keep_aspect_ratio_policy=("stretch", "not_larger", "not_smaller"),
)
def resize(
    ctx: Context,
    x: Node,
    roi: Node | None = None,
    scales: Any = None,
    sizes: Node | None = None,
    *,
    antialias: int = 0,
    axes: list[int] | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Node:
    numbers = as_axes(axes or None, x.ndim)
    old = [x.shape[number] for number in numbers]
    new, factors = _targets(ctx, old, scales, sizes, keep_aspect_ratio_policy)
    crops = coordinate_transformation_mode == "tf_crop_and_resize"
    box = ctx.array(roi).tolist() if crops and _given(roi) else [0] * len(old) + [1] * len(old)
    fields = zip(numbers, old, new, factors, box[: len(old)], box[len(old) :], strict=True)

    y, outside = x, np.zeros((), bool)
    if mode != "nearest":
        y = x.astype(accumulator(x.dtype) if x.dtype in FLOAT else gb.float64)
    # Shrinking comes first, to leave less work. Among equals, the costly inner axes do.
    for axis in sorted((_Axis(*x) for x in fields), key=lambda a: (a.scale or 1, -a.number)):
        if (axis.scale or 1, axis.start, axis.end, axis.new) == (1, 0, 1, axis.old):
            continue
        repeats = mode == "nearest" and (coordinate_transformation_mode, nearest_mode) in _REPEATING
        times = axis.new // axis.old if type(axis.old) is Dim else None
        if repeats and type(times) is int and times == axis.scale:
            y = gb.repeat(y, times, axis.number)
            continue
        if coordinate_transformation_mode in _NEED_INTS:
            axis = replace(axis, old=int(axis.old), new=int(axis.new), scale=axis.ratio)
            y = y.reshape(replaced(y.shape, axis.number, axis.old))
        # In float32, places that are nearly ties round as they do in ONNX Runtime.
        shape = gb.Shape(x.dtype if x.dtype == gb.float64 else gb.float32, (axis.new,))
        named = names_of([axis.old, axis.new])
        steps = ctx.builder.iota(shape) if named else np.arange(axis.new, dtype=shape.dtype)
        places = _COORDINATES[coordinate_transformation_mode](steps, axis) if axis.new else steps
        if crops:
            outside = outside | along((places < 0) | (places > axis.old - 1), x, axis.number)
        if mode == "nearest":
            y = picked(y, ROUNDINGS[nearest_mode](places), axis.number)
        else:
            stretch, widest = axis.widening(steps) if antialias else (1, 1)
            cubic_a = cubic_coeff_a if mode == "cubic" else None
            how = Filter(cubic_a, stretch, widest, bool(exclude_outside))
            y = blended(y, places, axis.number, how)
    if outside.any():
        y = gb.where(outside, ctx.builder.constant(extrapolation_value).astype(y.dtype), y)
    return (y if y.dtype == x.dtype or x.dtype in FLOAT else gb.round(y)).astype(x.dtype)


@converter("Resize", since=10, mode=("nearest", "linear"))
@converter("Upsample", since=7, mode=("nearest", "linear"))
def upsample(ctx: Context, x: Node, scales: Any, *, mode: str = "nearest") -> Node:
    """The nearest element is the one before on an axis that grows, and else the one after."""
    factors = ctx.array(scales)
    for part, rounding in [(np.minimum(factors, 1), "ceil"), (np.maximum(factors, 1), "floor")]:
        x = resize(
            ctx,
            x,
            scales=part,
            coordinate_transformation_mode="asymmetric",
            mode=mode,
            nearest_mode=rounding,
        )
    return x
