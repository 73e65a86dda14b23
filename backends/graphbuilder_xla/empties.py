"""Keeps empty parameters and outputs from XLA, which spends time on each of their empty rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from graphbuilder.extend import Backend, Graph, Inspectable, Job, Program, Timing


def prepare_around(backend: Backend, job: Job, prepare: Callable[[Job], Inspectable]) -> Program:
    """The program for a job, given a `prepare` that must see no empty value."""
    graph, partition = job.graph, job.partition
    taken = [shape.size > 0 for shape in graph.parameter_shapes]
    given = [shape.size > 0 for shape in graph.output_shapes]
    if all(taken) and all(given):
        return prepare(job)

    def nothing(position: int) -> Any:
        shape = graph.outputs[position].shape
        array = np.empty(shape.dims, shape.dtype)
        if partition:
            return backend.upload_sharded(array, partition.outputs[position])
        return backend.upload(array, job.device)

    empties = [(position, nothing(position)) for position, full in enumerate(given) if not full]
    idle = Inspectable(lambda _: (), 0, lambda: "", lambda _: ((), ()))
    inner = prepare(_narrowed(job, taken, given)) if any(given) else idle

    def completed(made: Sequence[Any]) -> list[Any]:
        results = list(made)
        for position, handle in empties:
            results.insert(position, handle)
        return results

    def run(handles: list[Any]) -> Sequence[Any]:
        return completed(inner.run(list(compress(handles, taken))))

    def timed(handles: list[Any]) -> tuple[Sequence[Any], Iterable[Timing]]:
        results, timings = inner.timed(list(compress(handles, taken)))
        return completed(results), timings

    return Inspectable(run, inner.peak_bytes, inner.text, timed)


def _narrowed(job: Job, taken: list[bool], given: list[bool]) -> Job:
    graph, partition = job.graph, job.partition
    ops = tuple(op for op in graph.ops if op.shape.size)
    graph = Graph(
        tuple(compress(graph.parameters, taken)), ops, tuple(compress(graph.outputs, given))
    )
    positions = compress(range(len(taken)), taken)
    donated = frozenset(new for new, old in enumerate(positions) if old in job.donated)
    if partition:
        partition = partition._replace(
            parameters=tuple(compress(partition.parameters, taken)),
            outputs=tuple(compress(partition.outputs, given)),
        )
    return job._replace(graph=graph, donated=donated, partition=partition)
