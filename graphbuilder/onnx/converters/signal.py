"""Fourier transforms and mel filters. A signal's last axis holds its real and imaginary parts."""

from __future__ import annotations

from typing import Any

import numpy as np

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dim import larger
from graphbuilder.core.shape import as_axis
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.table import converter
from graphbuilder.onnx.tensors import dtype_of


def _numbers(x: Node) -> Node:
    """In float64. In float32, bins that should be small would hold only rounding errors."""
    if x.shape[-1] not in (1, 2):
        raise gb.ShapeError(f"the last axis of the signal {x.shape} must have 1 or 2 elements")
    wide = x.astype(gb.float64)
    return wide[..., 0] if x.shape[-1] == 1 else gb.complex(wide[..., 0], wide[..., 1])


def _parts(z: Node, like: Node) -> Node:
    return gb.stack([z.real, z.imag], -1).astype(like.dtype)


@converter("DFT")
def dft(
    ctx: Context,
    x: Node,
    dft_length: Node | None = None,
    axis: Any = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
) -> Node:
    default = 1 if ctx.version < 20 else -2
    number = as_axis(default if axis is None else ctx.item(axis), x.ndim)
    length = None if dft_length is None else ctx.item(dft_length)
    signal = _numbers(x)
    if inverse and onesided:
        return gb.fft.irfft(signal, length, number)[..., None].astype(x.dtype)
    transform = gb.fft.ifft if inverse else gb.fft.rfft if onesided else gb.fft.fft
    return _parts(transform(signal, length, number), x)


@converter("STFT")
def stft(
    ctx: Context,
    x: Node,
    frame_step: Node,
    window: Node | None = None,
    frame_length: Node | None = None,
    *,
    onesided: int = 1,
) -> Node:
    signal = _numbers(x[..., None] if x.ndim == 2 else x)  # torch leaves the last axis out
    if frame_length is not None:
        length = ctx.item(frame_length)
    else:
        length = int(signal.shape[1]) if window is None else len(window)
    step = ctx.item(frame_step)
    count = larger((signal.shape[1] - length) // step + 1, 0)
    starts = ctx.builder.iota(gb.Shape(gb.int64, (count, 1))) * step
    frames = gb.take(signal, starts + np.arange(length), 1)
    if window is not None:
        frames = frames * window.astype(frames.dtype)
    return _parts(gb.fft.rfft(frames) if onesided else gb.fft.fft(frames), x)


@converter("MelWeightMatrix")
def mel_weight_matrix(
    ctx: Context,
    num_mel_bins: Node,
    dft_length: Node,
    sample_rate: Node,
    lower_edge: Node,
    upper_edge: Node,
    *,
    output_datatype: int = 1,
) -> Node:
    """Triangles whose corners are evenly spaced in mels, and then moved down to whole bins."""
    length = ctx.item(dft_length)
    # Mels are proportional to the logarithm of `700 + hertz`.
    ends = 700 + ctx.item(lower_edge), 700 + ctx.item(upper_edge)
    hertz = np.geomspace(*ends, ctx.item(num_mel_bins) + 2, endpoint=False) - 700
    corners = (length + 1) * hertz // ctx.item(sample_rate)
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    offsets = np.arange(length // 2 + 1)[:, None] - peak
    widths = np.maximum(np.where(offsets < 0, peak - left, right - peak), 1)
    weights = np.maximum(1 - np.abs(offsets) / widths, 0)
    return ctx.builder.constant(weights).astype(dtype_of(output_datatype))
