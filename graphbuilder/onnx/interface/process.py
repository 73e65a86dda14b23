"""ONNX Runtime's functions for the whole process."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from graphbuilder.core.shape import as_int

#: The release of ONNX Runtime whose interface this follows.
VERSION = "1.32.0"
#: Feeds and outputs are in the host's memory, whatever the backend.
PROVIDER = "CPUExecutionProvider"


@dataclass
class _Defaults:
    seed: int | None = None
    threads: int = 0


#: A session reads these when it is made.
DEFAULTS = _Defaults()


def get_available_providers() -> list[str]:
    """Always the CPU's alone. The backend decides where a model runs."""
    return [PROVIDER]


def get_all_providers() -> list[str]:
    """The same as `get_available_providers`."""
    return [PROVIDER]


def get_device() -> str:
    """Always "CPU"."""
    return "CPU"


def get_version_string() -> str:
    """The release of ONNX Runtime whose interface this follows."""
    return VERSION


def get_build_info() -> str:
    """Says what runs the models."""
    return f"graphbuilder, with the interface of ONNX Runtime {VERSION}"


def set_seed(seed: int) -> None:
    """Makes the random ops that have no seed repeat their numbers, in sessions made from now on."""
    DEFAULTS.seed = as_int(seed, "the seed")


def set_global_thread_pool_sizes(
    intra_op_num_threads: int = 0, inter_op_num_threads: int = 0
) -> None:
    """The threads of later sessions whose options turn `use_per_session_threads` off."""
    DEFAULTS.threads = as_int(intra_op_num_threads, "intra_op_num_threads")


def set_default_logger_severity(severity: int) -> None:
    """Accepted with no effect: nothing is logged."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Accepted with no effect: nothing is logged."""


def enable_telemetry_events() -> None:
    """Accepted with no effect: there is no telemetry."""


def disable_telemetry_events() -> None:
    """Accepted with no effect: there is no telemetry."""


def preload_dlls(*libraries: Any, **named: Any) -> None:
    """Accepted with no effect: a backend loads what it needs."""
