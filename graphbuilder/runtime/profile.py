"""Where the time of a call goes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphbuilder.core.ir import Location

_ROWS = 15


class Timing(NamedTuple):
    """The time of one op, and the user's line that it came from, if that is known."""

    op: str
    location: Location | None
    seconds: float


class Profile:
    """What `Executable.profile` gives. Printing it shows the dearest ops and lines."""

    def __init__(self, runs: Sequence[Iterable[Timing]]) -> None:
        totals = [_sums(((x.op, x.location), x.seconds) for x in run) for run in runs]
        keys = {key: None for each in totals for key in each}
        #: For each op on each line, the median over some calls.
        self.timings = [
            Timing(op, line, float(np.median([x.get((op, line), 0) for x in totals])))
            for op, line in keys
        ]

    @property
    def seconds(self) -> float:
        """The time of all ops."""
        return sum(x.seconds for x in self.timings)

    @property
    def by_op(self) -> dict[str, float]:
        """The seconds of each kind of op, the dearest first."""
        return _sums((x.op, x.seconds) for x in self.timings)

    @property
    def by_line(self) -> dict[str, float]:
        """The seconds of each `file:line`, the dearest first."""
        return _sums((str(x.location or "(the compiler's own)"), x.seconds) for x in self.timings)

    def __repr__(self) -> str:
        lines, whole = [], self.seconds
        for title, table in ("op", self.by_op), ("line", self.by_line):
            rows = list(table.items())
            if rest := rows[_ROWS:]:
                rows[_ROWS:] = [(f"({len(rest)} more)", sum(seconds for _, seconds in rest))]
            lines += ["", f"{'ms':>10} {'share':>6}  {title}"]
            lines += [f"{1e3 * x:10.3f} {x / (whole or 1):6.1%}  {name}" for name, x in rows]
        return "\n".join([f"{1e3 * whole:10.3f} ms in all", *lines])


def _sums(items: Iterable[tuple[Any, float]]) -> dict[Any, float]:
    totals: dict[Any, float] = {}
    for key, seconds in items:
        totals[key] = totals.get(key, 0) + seconds
    return dict(sorted(totals.items(), key=lambda item: -item[1]))
