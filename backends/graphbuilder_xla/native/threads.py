"""How many threads the kernels may use."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from numbers import Integral
from pathlib import Path

import graphbuilder as gb

_VARIABLE = "GRAPHBUILDER_THREADS"
#: The pool's own limit.
MOST_THREADS = 256


def thread_count(wanted: object) -> int:
    """The user's number, or else one for each core that the process may use in full."""
    name = "threads"
    if wanted is None and (text := os.environ.get(_VARIABLE, "").strip()):
        name, wanted = _VARIABLE, int(text) if text.isdecimal() and len(text) < 10 else text
    if wanted is None:
        return max(min(_cores(), *quotas(Path("/")), MOST_THREADS), 1)
    if isinstance(wanted, bool) or not isinstance(wanted, Integral) or int(wanted) < 1:
        raise gb.ArgumentError(f"{name} must be a whole number from 1 up, not {wanted!r}")
    return min(int(wanted), MOST_THREADS)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def quotas(root: Path) -> Iterator[int]:
    """The whole cores that each of the process's control groups allows, of those with a limit."""
    try:
        lines = (root / "proc/self/cgroup").read_text(errors="replace").splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, name = line.split(":", 2)
        if not controllers:
            mount, files = "", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, files = "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        group = Path(name.lstrip("/"))
        for each in group, *group.parents:  # a container sees its own group at the top
            folder = root / "sys/fs/cgroup" / mount / each
            with suppress(OSError, ValueError):  # no limit is "max" or -1
                quota, period = map(int, " ".join((folder / x).read_text() for x in files).split())
                if quota > 0:
                    yield quota // period
