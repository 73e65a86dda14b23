"""What a group of benchmarks finds: speeds beside a peer's, and quantities under a limit."""

from __future__ import annotations

import statistics
from dataclasses import dataclass

from harness import Measurement


@dataclass(frozen=True)
class Comparison:
    """Two engines that ran side by side. A ratio above 1 means that ours is faster."""

    work: str
    ours: Measurement
    peer: Measurement
    target: float | None
    #: How many tokens a run generates, if it does.
    tokens: int | None = None
    note: str = ""
    #: The difference between the results, for a row of the table of models in docs/onnx.md.
    gap: float | None = None

    @property
    def ratios(self) -> list[float]:
        """One for each round of runs."""
        pairs = zip(self.peer.seconds, self.ours.seconds, strict=True)
        return [theirs / ours for theirs, ours in pairs]

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)

    @property
    def met(self) -> bool | None:
        return None if self.target is None else self.ratio >= self.target


@dataclass(frozen=True)
class Bound:
    """A quantity that should not exceed its limit."""

    quantity: str
    value: float
    limit: float
    #: Empty for a count.
    unit: str
    detail: str

    @property
    def met(self) -> bool:
        return self.value <= self.limit


Result = Comparison | Bound
