"""Rounds matrices to 8 bits with a scale for each row, or to 4 with one for each block."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Quantization = Literal["int8", "int4"]

#: The weights that share a scale in 4 bits.
BLOCK = 32
_LARGEST = 127


def quantize_rows(
    pieces: Iterable[NDArray[Any]], dims: tuple[int, ...]
) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Integers and scales such that `integers * scales[:, None]` is close to the matrix.

    The matrix arrives as consecutive pieces of rows, so that it is never whole in float32.
    """
    integers, scales = np.empty(dims, np.int8), np.empty(dims[0], np.float32)
    start = 0
    for piece in pieces:
        rows, end = piece.astype(np.float32), start + len(piece)
        scale = np.abs(rows).max(axis=1) / _LARGEST
        with np.errstate(invalid="ignore"):  # a row that is not finite keeps that in its scale
            rows /= np.where(scale == 0, 1, scale)[:, None]
            integers[start:end] = np.rint(rows, out=rows).clip(-_LARGEST, _LARGEST, out=rows)
        scales[start:end], start = scale, end
    return integers, scales


def quantize_blocks(pieces: Iterable[NDArray[Any]], dims: tuple[int, ...]) -> NDArray[np.uint8]:
    """Rows in the format "q4_0". The largest weight of each block becomes -8 times its scale."""
    half, start = BLOCK // 2, 0
    packed = np.empty(dims[0] * dims[1] // BLOCK, [("scale", "<f2"), ("codes", "u1", half)])
    for piece in pieces:
        blocks = np.array(piece, np.float32, order="C").reshape(-1, BLOCK)
        scales = np.take_along_axis(blocks, np.abs(blocks).argmax(1, keepdims=True), 1) / -8
        own, start = packed[start : start + len(blocks)], start + len(blocks)
        with np.errstate(all="ignore"):  # a block that is not finite keeps that in its scale
            blocks *= np.where(scales == 0, 0, 1 / scales)
            codes = (blocks + 8.5).astype(np.uint8).clip(0, 15)
            own["scale"], own["codes"] = scales[:, 0], codes[:, :half] | codes[:, half:] << 4
    return packed.view(np.uint8).reshape(dims[0], -1)
