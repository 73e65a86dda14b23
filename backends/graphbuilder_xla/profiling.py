"""Turns the events of XLA's profiler into a time for each op and source line."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator, Sequence

from graphbuilder.extend import Location, Timing

_INSTRUCTION = re.compile(r"^ +(?:ROOT )?%?([\w.-]+) = (.*)$", re.MULTILINE)
_SOURCE = re.compile(r'source_file="((?:[^"\\]|\\.)*)"(?: source_line=(\d+))?')
_CALLEE = re.compile(r'\bkernel = "(\w+)"'), re.compile(r'custom_call_target="(\w+)"')
_DECORATION = re.compile(r"^wrapped_|_fusion\b|\.\w+")


def timings(text: str, events: Sequence[tuple[str, float, float]]) -> Iterator[Timing]:
    """From the optimised program, and the name, start and end of each run of an instruction."""
    lines = dict(_INSTRUCTION.findall(text))
    for name, seconds in _own_times(events).items():
        line, location = lines.get(name, ""), None
        if source := _SOURCE.search(line):
            file = codecs.escape_decode(source[1].encode())[0]
            location = Location(bytes(file).decode(errors="replace"), int(source[2] or 0))
        callees = (found[1] for pattern in _CALLEE if (found := pattern.search(line)))
        yield Timing(next(callees, _DECORATION.sub("", name)), location, seconds)


def _own_times(events: Sequence[tuple[str, float, float]]) -> dict[str, float]:
    """Each moment counts for what began last, so a loop has only what its steps leave."""
    totals = dict.fromkeys([name for name, _, _ in events], 0.0)
    running: list[tuple[str, float]] = []
    now = 0.0
    for name, start, end in [*sorted(events, key=lambda x: (x[1], -x[2])), ("", float("inf"), 0)]:
        while running:
            latest, until = running[-1]
            totals[latest] += max(min(until, start) - now, 0)
            now = max(now, min(until, start))
            if until > start:
                break
            running.pop()
        running.append((name, end))
        now = start
    return totals
