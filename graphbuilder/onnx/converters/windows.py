"""The attributes with which convolutions and pools place their windows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphbuilder.core.dtypes import Array
from graphbuilder.core.errors import ShapeError
from graphbuilder.ops.windows import same_padding

AUTO_PADS = ("NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER")

Pair = tuple[int, int]


@dataclass(frozen=True)
class Window:
    """A window that slides over the spatial axes. Each field has an entry for each axis."""

    sizes: list[int]
    strides: list[int]
    dilations: list[int]
    padding: list[Pair]

    @classmethod
    def of(
        cls,
        sizes: Sequence[int],
        strides: list[int] | None,
        dilations: list[int] | None,
        pads: list[int] | None,
    ) -> Window:
        rank = len(sizes)
        strides, dilations = strides or [1] * rank, dilations or [1] * rank
        pads = pads or [0] * 2 * rank
        if (len(strides), len(dilations), len(pads)) != (rank, rank, 2 * rank):
            raise ShapeError(
                f"strides {strides}, dilations {dilations} and pads {pads} do not fit {rank} axes"
            )
        padding = list(zip(pads[:rank], pads[rank:], strict=True))
        return cls(list(sizes), strides, dilations, padding)

    @property
    def spans(self) -> list[int]:
        """The sizes, with the gaps that dilation leaves."""
        return [(size - 1) * gap + 1 for size, gap in zip(self.sizes, self.dilations, strict=True)]

    def padded(self, padding: list[Pair]) -> Window:
        return Window(self.sizes, self.strides, self.dilations, padding)

    def auto_padded(self, lengths: Sequence[int], auto_pad: str) -> Window:
        if auto_pad in ("NOTSET", ""):
            return self
        if auto_pad == "VALID":
            return self.padded([(0, 0)] * len(lengths))
        axes = zip(lengths, self.spans, self.strides, strict=True)
        return self.padded([same_padding(*axis, lower=auto_pad == "SAME_LOWER") for axis in axes])

    def rounded_up(self, lengths: Sequence[int]) -> Window:
        """Pads for a last window that hangs over the end, unless it would start past the input."""
        padding = []
        for length, stride, span, (low, high) in zip(
            lengths, self.strides, self.spans, self.padding, strict=True
        ):
            start = -((span - length - low - high) // stride) * stride - low
            if start >= length:
                start -= stride
            padding.append((low, max(start + span - length, 0)))
        return self.padded(padding)

    def positions(self, lengths: Sequence[int]) -> list[Array]:
        """For each axis, where in the unpadded input each `[window, element]` lies."""
        return [
            np.arange(-low, length + high - (size - 1) * gap, stride)[:, None]
            + np.arange(size) * gap
            for length, size, stride, gap, (low, high) in zip(
                lengths, self.sizes, self.strides, self.dilations, self.padding, strict=True
            )
        ]

    def coordinates(self, lengths: Sequence[int]) -> list[Array]:
        """`positions`, with every axis's broadcast to `[*elements, *windows]`."""
        rank = len(lengths)
        spread = [
            np.expand_dims(places.T, [i for i in range(2 * rank) if i % rank != axis])
            for axis, places in enumerate(self.positions(lengths))
        ]
        return list(np.broadcast_arrays(*spread))

    def covered(self, counts: Sequence[int]) -> list[int]:
        """The lengths that so many windows cover, padding included."""
        return [
            (count - 1) * stride + span
            for count, stride, span in zip(counts, self.strides, self.spans, strict=True)
        ]
