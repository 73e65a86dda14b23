"""GGUF's blocks of weights in numpy: random ones, and the weight at each place in them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphbuilder.core.dtypes import Array, DType

#: The weights of a block, its bytes, and where its float16 numbers are.
FORMATS = {
    "q8_0": (32, 34, [0]),
    "q4_0": (32, 18, [0]),
    "q5_0": (32, 22, [0]),
    "q4_k": (256, 144, [0, 2]),
    "q5_k": (256, 176, [0, 2]),
    "q6_k": (256, 210, [208]),
}


def draw(format: str) -> Callable[[np.random.Generator, DType, tuple[int, ...]], Array]:
    count, size, halves = FORMATS[format]

    def rows(rng: np.random.Generator, dtype: DType, dims: tuple[int, ...]) -> Array:
        blocks = rng.integers(0, 256, (dims[0], dims[1] // size, size), np.uint8)
        for at in halves:
            scales = rng.uniform(-0.1, 0.1, (*blocks.shape[:2], 1)) / (1 if count == 32 else 32)
            blocks[..., at : at + 2] = scales.astype("<f2").view("u1")
        return blocks.reshape(dims)

    return rows


def weights(w: Array, format: str) -> Any:
    """From `[outputs, bytes]` to `[outputs, depth]`, in float64."""
    count, size, halves = FORMATS[format]
    blocks, i = w.reshape(-1, size), np.arange(count)
    units = [blocks[:, at : at + 2].copy().view("<f2").astype(np.float64) for at in halves]

    def bits(byte: Any, shift: Any, width: int) -> Any:
        return blocks[:, byte].astype(np.int64) >> shift & 2**width - 1

    if format == "q8_0":
        values = units[0] * blocks[:, 2 + i].astype(np.int8)
    elif format == "q4_0":
        values = units[0] * (bits(2 + i % 16, i // 16 * 4, 4) - 8)
    elif format == "q5_0":
        codes = bits(6 + i % 16, i // 16 * 4, 4) + 16 * bits(2 + i // 8, i % 8, 1)
        values = units[0] * (codes - 16)
    elif format == "q6_k":
        low = bits(i // 128 * 64 + i % 64, i // 64 % 2 * 4, 4)
        high = bits(128 + i // 128 * 32 + i % 32, i // 32 % 4 * 2, 2)
        values = units[0] * blocks[:, 192 + i // 16].astype(np.int8) * (low + 16 * high - 32)
    else:
        group = i // 32
        codes = bits(size - 128 + group // 2 * 32 + i % 32, group % 2 * 4, 4)
        codes += 16 * bits(16 + i % 32, group, 1) if format == "q5_k" else 0
        scales, minima = (
            np.where(
                group < 4,
                bits(at + group % 4, 0, 6),
                bits(12 + group % 4, shift, 4) + 16 * bits(at + group % 4, 6, 2),
            )
            for at, shift in ((4, 0), (8, 4))
        )
        values = units[0] * scales * codes - units[1] * minima
    return values.reshape(len(w), w.shape[1] // size * count)
