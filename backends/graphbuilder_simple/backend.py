"""Joins the kernels and the planner to graphbuilder's runtime."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import graphbuilder as gb
from graphbuilder.extend import DTYPES, Backend, Device, Job, Program
from graphbuilder_simple import widened
from graphbuilder_simple.kernels import KERNELS
from graphbuilder_simple.planner import make_plan
from graphbuilder_simple.table import Array


class SimpleBackend(Backend):
    """Runs computations with numpy. Its handles are arrays."""

    name = "simple"
    ops = KERNELS
    dtypes = DTYPES
    rules = widened.RULES

    def bucket(self, size: int) -> int:
        """Two steps for each doubling, and four once padding costs more than another plan."""
        step = 1 << max((size - 1).bit_length() - (2 if size <= 32 else 3), 0)
        return -(-size // step) * step

    def prepare(self, job: Job) -> Program:
        if job.options:
            raise gb.ArgumentError(f"backend 'simple' has no options, but got {list(job.options)}")
        with np.errstate(all="ignore"):
            plan = make_plan(job.graph, job.donated)

        @np.errstate(all="ignore")
        def run(arrays: list[Array]) -> Sequence[Array]:
            for position in job.donated:
                widened.forget(arrays[position])
            try:
                return plan.run(arrays)
            except MemoryError as error:
                raise gb.OutOfMemoryError(f"running {job.name!r}: {error}") from None

        return Program(run, plan.peak_bytes)

    def upload(self, array: Array, device: Device) -> Array:
        return widened.watch(array.copy())

    def borrow(self, array: Array, device: Device) -> Array:
        return array

    def export(self, handle: Array) -> Any:
        widened.forget(handle)  # the other side may write to it
        return handle
