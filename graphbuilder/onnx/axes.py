"""Which axes of a model's inputs get Dims, judged by the calls that no variant could take."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Sequence
from itertools import combinations

from graphbuilder.core.dim import Dim
from graphbuilder.core.shape import Dims

#: Padding a longer axis is dear, so it stays exact until it is seen to vary.
_LONG = 512
_REMEMBERED = 16
#: Sums are looked for among at most this many groups of axes.
_MOST_GROUPS = 16


class Axes:
    """The axes of all inputs, in one row. Those that are given the same Dim are assumed to agree.

    `labels` has what the model declares for each: a size, a name or None.
    """

    def __init__(self, labels: Sequence[int | str | None], bucket: Callable[[int], int]) -> None:
        self._labels, self._bucket = labels, bucket
        self._seen: deque[Dims] = deque(maxlen=_REMEMBERED)
        self._varied: set[int] = set()

    def named(self, sizes: Dims) -> Dims:
        """An int or an expression for each axis of this call, and of as many others as can be."""
        if sizes not in self._seen:
            self._seen.append(sizes)
        for i in range(len(sizes)):
            seen = {x[i] for x in self._seen}
            # An encoder's cache is empty at first, and then keeps one length.
            if len(seen - {0} if max(seen) > _LONG else seen) > 1:
                self._varied.add(i)
        groups: dict[tuple[str | int, Dims], list[int]] = {}
        for i, label in enumerate(self._labels):
            if not isinstance(label, int):  # a name is a hint, which the sizes must bear out
                groups.setdefault((label or i, tuple(x[i] for x in self._seen)), []).append(i)
        firsts = [axes[0] for axes in groups.values()]
        free = [i for i in firsts if i in self._varied or 1 < sizes[i] <= _LONG]
        if not self._varied and all(self._bucket(sizes[i]) == sizes[i] for i in free):
            return sizes  # round sizes are likely to stay, and the exact graph has no masks

        result, taken = list(sizes), set[str]()
        for i in free:
            name = re.sub(r"\W+", "_", str(self._labels[i] or "n"), flags=re.ASCII).strip("_")
            name = name if name.isidentifier() else f"n{name}"
            while name in taken:
                name += str(i)
            taken.add(name)
            result[i] = Dim(name)
        if len(firsts) <= _MOST_GROUPS:
            for total, (a, b) in self._sums(free, firsts).items():
                result[total] = result[a] + result[b]
        for first, *others in groups.values():
            for i in others:
                result[i] = result[first]
        return tuple(result)

    def _sums(self, free: list[int], axes: list[int]) -> dict[int, tuple[int, int]]:
        """A mask is as long as the cache and the new tokens, though a graph may never say so.

        With buckets of its own, it would double the compilations.
        """
        sums: dict[int, tuple[int, int]] = {}
        for total in free:
            if any(total in pair for pair in sums.values()):
                continue
            for a, b in combinations([i for i in axes if i != total and i not in sums], 2):
                if all(x[total] == x[a] + x[b] for x in self._seen):
                    sums[total] = a, b
                    break
        return sums
