"""Times several engines on the same work, under the same conditions.

Each engine lives in a process of its own, so its memory is its own. All get the same cores. Their
runs are interleaved, so a noisy neighbour slows them alike.
"""

from __future__ import annotations

import multiprocessing
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from machine import peak_bytes

T = TypeVar("T")

#: Does the work once, waits for it and returns its result, or a `Sample` if it times itself.
Task = Callable[[], Any]
#: Loads whatever it needs and returns its task. It is pickled, and imports its libraries itself.
Engine = Callable[[], Task]

#: Idle BLAS threads spin for a while, and would take cores from the next engine.
_PAUSE_SECONDS = 0.2
#: A faster task repeats until its sample has lasted this long.
_SAMPLE_SECONDS = 0.2


@dataclass(frozen=True)
class Sample:
    seconds: float
    result: Any = None
    #: Given by a task whose work is done in another process.
    peak_bytes: int | None = None


@dataclass(frozen=True)
class Measurement:
    """An engine's time in each warm run, its last result and its process's peak of memory."""

    name: str
    seconds: list[float]
    result: NDArray[Any]
    peak_bytes: int


def measure(engines: Mapping[str, Engine], runs: int) -> list[Measurement]:
    """Measures the engines in turn, `runs` times, after one round that compiles and warms up."""
    with ExitStack() as stack:
        workers = {name: stack.enter_context(_worker()) for name in engines}
        for name, worker in workers.items():
            worker.submit(_load, engines[name]).result()
        seconds: dict[str, list[float]] = {name: [] for name in engines}
        for _ in range(1 + runs):
            for name, worker in workers.items():
                time.sleep(_PAUSE_SECONDS)
                seconds[name].append(worker.submit(_sample).result())
        return [
            Measurement(name, seconds[name][1:], *worker.submit(_outcome).result())
            for name, worker in workers.items()
        ]


def in_fresh_process(function: Callable[..., T], *arguments: Any) -> T:
    with _worker() as worker:
        return worker.submit(function, *arguments).result()


def check_agreement(peer: Measurement, *others: Measurement, tolerance: float = 0) -> None:
    for other in others:
        check_close(f"{other.name} and {peer.name}", other.result, peer.result, tolerance)


def check_close(who: str, actual: NDArray[Any], expected: NDArray[Any], tolerance: float) -> None:
    """Ends the program if a difference is over `tolerance` times the largest expected value."""
    if actual.shape != expected.shape or not difference(actual, expected) <= tolerance:
        raise SystemExit(f"{who} disagree:\n{actual}\n{expected}")


def difference(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """The largest, over the largest expected value."""
    return float(np.abs(actual - expected).max() / (np.abs(expected).max() or 1))


def _worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


# The rest runs in the workers.

_task: Task
_last: Sample


def _load(engine: Engine) -> None:
    global _task
    _task = engine()


def _sample() -> float:
    global _last
    calls, elapsed, start = 0, 0.0, time.perf_counter()
    while elapsed < _SAMPLE_SECONDS:
        result = _task()
        calls, elapsed = calls + 1, time.perf_counter() - start
        if isinstance(result, Sample):
            _last = result
            return result.seconds
    _last = Sample(elapsed / calls, result)
    return _last.seconds


def _outcome() -> tuple[NDArray[Any], int]:
    peak = _last.peak_bytes or peak_bytes()
    return np.asarray(_last.result), peak
