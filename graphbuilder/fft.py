"""Discrete Fourier transforms, with the arguments of `numpy.fft`."""

from __future__ import annotations

from graphbuilder.ops.fourier import fft, fftn, ifft, ifftn, irfft, irfftn, rfft, rfftn
from graphbuilder.ops.routines.spectra import (
    fft2,
    fftfreq,
    fftshift,
    hfft,
    ifft2,
    ifftshift,
    ihfft,
    irfft2,
    rfft2,
    rfftfreq,
)

# fmt: off
__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifft2", "ifftn", "ifftshift",
    "ihfft", "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]
# fmt: on
