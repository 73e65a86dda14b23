"""`IOBinding`: inputs and outputs that are named once, and may be in the caller's memory."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphbuilder.core.dtypes import DTypeLike
from graphbuilder.core.errors import ArgumentError, GraphBuilderError
from graphbuilder.core.shape import Shape, as_int
from graphbuilder.onnx.interface.values import (
    OrtValue,
    check_device,
    element_dtype,
    on_host,
    unwrapped,
)


def _at(address: int, element_type: DTypeLike, dims: Sequence[int]) -> OrtValue:
    shape = Shape(element_dtype(element_type), dims)
    if not shape.size:
        return OrtValue(np.empty(shape.dims, shape.dtype))
    if as_int(address, "buffer_ptr") <= 0:
        raise ArgumentError(f"buffer_ptr must be the address of a {shape}, not {address}")
    memory = memoryview((ctypes.c_byte * shape.nbytes).from_address(address))
    return OrtValue(np.frombuffer(memory, shape.dtype).reshape(shape.dims))


class IOBinding:
    """For `run_with_iobinding`. Memory that is bound by address must outlive it."""

    def __init__(self, session: object = None) -> None:
        self._inputs: dict[str, OrtValue] = {}
        #: Where each output goes, if the caller has memory for it.
        self._targets: dict[str, OrtValue | None] = {}
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        """Each run reads the array as it then is."""
        self._inputs[name] = OrtValue.ortvalue_from_numpy(arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        """Each run reads the value as it then is."""
        self._inputs[name] = ortvalue

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DTypeLike,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """Each run reads the memory at this address."""
        check_device(device_type)
        self._inputs[name] = _at(buffer_ptr, element_type, shape)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Asks for an output. With an address, each run writes it there."""
        check_device(device_type)
        if buffer_ptr is None:
            self._targets[name] = None
        elif element_type is None or shape is None:
            raise ArgumentError("an output with a buffer_ptr needs its element_type and shape")
        else:
            self._targets[name] = _at(buffer_ptr, element_type, shape)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        """Asks for an output, which each run writes into this value."""
        self._targets[name] = ortvalue

    def clear_binding_inputs(self) -> None:
        """Forgets the inputs."""
        self._inputs = {}

    def clear_binding_outputs(self) -> None:
        """Forgets the outputs."""
        self._targets, self._results = {}, []

    def get_outputs(self) -> list[OrtValue]:
        """Those of the last run, in the order in which they were bound."""
        return list(self._results) or [x for x in self._targets.values() if x is not None]

    def copy_outputs_to_cpu(self) -> list[Any]:
        """Copies of `get_outputs`, as arrays."""
        return [on_host(unwrapped(value)) for value in self._results]

    def synchronize_inputs(self) -> None:
        """Accepted with no effect: a run is done with bound memory when it returns."""

    def synchronize_outputs(self) -> None:
        """Accepted with no effect: a run is done with bound memory when it returns."""


def run_bound(binding: IOBinding, run: Callable[..., list[OrtValue]]) -> None:
    if not isinstance(binding, IOBinding) or not binding._targets:
        raise ArgumentError("run_with_iobinding takes an IOBinding that has an output bound")
    results = run(list(binding._targets), binding._inputs)
    for i, (name, target) in enumerate(binding._targets.items()):
        if target is not None:
            try:
                target.update_inplace(unwrapped(results[i]))
            except GraphBuilderError as error:
                raise type(error)(f"output {name!r}: {error}") from None
            results[i] = target
    binding._results = results
