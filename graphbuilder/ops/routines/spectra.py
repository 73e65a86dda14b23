"""What `numpy.fft` has besides the transforms of `ops.fourier`."""

from __future__ import annotations

from graphbuilder.core.dim import smaller
from graphbuilder.core.dtypes import DTypeLike
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.operand import Int
from graphbuilder.core.shape import Ints, as_axes, as_dims
from graphbuilder.ops import fourier
from graphbuilder.ops.arranging import roll
from graphbuilder.ops.convert import conj
from graphbuilder.ops.define import check_choice, op
from graphbuilder.ops.logic import where
from graphbuilder.ops.routines.creation import arange, asarray

_OPPOSITE = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"}


@op
def fft2(x: Node, s: Ints | None = None, axes: Ints = (-2, -1), norm: str | None = None) -> Node:
    """`fftn`, by default over the last two axes."""
    return fourier.fftn(x, s, axes, norm)


@op
def ifft2(x: Node, s: Ints | None = None, axes: Ints = (-2, -1), norm: str | None = None) -> Node:
    """`ifftn`, by default over the last two axes."""
    return fourier.ifftn(x, s, axes, norm)


@op
def rfft2(x: Node, s: Ints | None = None, axes: Ints = (-2, -1), norm: str | None = None) -> Node:
    """`rfftn`, by default over the last two axes."""
    return fourier.rfftn(x, s, axes, norm)


@op
def irfft2(x: Node, s: Ints | None = None, axes: Ints = (-2, -1), norm: str | None = None) -> Node:
    """`irfftn`, by default over the last two axes."""
    return fourier.irfftn(x, s, axes, norm)


@op
def hfft(x: Node, n: Int | None = None, axis: Int = -1, norm: str | None = None) -> Node:
    """The real spectrum of a Hermitian signal, from its first half."""
    check_choice("norm", norm, _OPPOSITE)
    return fourier.irfft(conj(x), n, axis, _OPPOSITE[norm])


@op
def ihfft(x: Node, n: Int | None = None, axis: Int = -1, norm: str | None = None) -> Node:
    """The inverse of `hfft`."""
    check_choice("norm", norm, _OPPOSITE)
    return conj(fourier.rfft(x, n, axis, _OPPOSITE[norm]))


def _frequencies(cycles: Node, n: int, d: Operand, dtype: DTypeLike | None) -> Node:
    result = cycles / asarray(n) / d
    return result if dtype is None else result.astype(dtype)


@op
def fftfreq(n: Int, d: Operand = 1.0, *, dtype: DTypeLike | None = None) -> Node:
    """The frequency of each element of `fft`, for samples that are `d` apart."""
    (count,) = as_dims([n])
    places = arange(count)
    return _frequencies(where(2 * places < count, places, places - count), count, d, dtype)


@op
def rfftfreq(n: Int, d: Operand = 1.0, *, dtype: DTypeLike | None = None) -> Node:
    """The frequency of each element of `rfft`."""
    (count,) = as_dims([n])
    return _frequencies(arange(count // 2 + smaller(count, 1)), count, d, dtype)


@op
def fftshift(x: Node, axes: Ints | None = None) -> Node:
    """Moves the frequency 0 to the middle."""
    axes = as_axes(axes, x.ndim)
    return roll(x, [x.shape[i] // 2 for i in axes], axes)


@op
def ifftshift(x: Node, axes: Ints | None = None) -> Node:
    """Undoes `fftshift`."""
    axes = as_axes(axes, x.ndim)
    return roll(x, [-(x.shape[i] // 2) for i in axes], axes)
