"""The options of a session and of a run. docs/onnx-programs.md says what each does here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any, NoReturn

from graphbuilder.core.dtypes import Array
from graphbuilder.core.errors import ArgumentError, BackendError, UnsupportedError
from graphbuilder.core.host import as_array
from graphbuilder.core.shape import as_int


class GraphOptimizationLevel(IntEnum):
    """Accepted with no effect: a model is always optimised."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    """Accepted with no effect: the backend schedules the ops."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    """Accepted with no effect: the backend schedules the ops."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise ArgumentError(f"these options have no entry {key!r}")
    return entries[key]


@dataclass(slots=True)
class SessionOptions:
    """ONNX Runtime's options for a session, which reads them when it is made."""

    #: How many threads share an op. 0 leaves that to the backend.
    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    use_per_session_threads: bool = True
    #: The session saves the model there, as it is.
    optimized_model_filepath: str = ""
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    #: What the methods have added.
    config_entries: dict[str, str] = field(default_factory=dict)
    dimensions: dict[str, int] = field(default_factory=dict)
    initializers: dict[str, Array] = field(default_factory=dict)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Only "session.model_external_initializers_file_folder_path" has an effect."""
        self.config_entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        """What `add_session_config_entry` was given."""
        return _entry(self.config_entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Makes the inputs' axes of this name take only this size."""
        self.dimensions[name] = as_int(size, f"the size of {name}")

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Accepted with no effect: such an axis still takes any size."""

    def add_initializer(self, name: str, value: Any) -> None:
        """Takes an `OrtValue` or an array in place of the model's initializer of this name."""
        self.initializers[name] = as_array(value)

    def add_external_initializers(self, names: Sequence[str], values: Sequence[Any]) -> None:
        """`add_initializer` for several. Their external files need not exist."""
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)

    def add_external_initializers_from_files_in_memory(self, *arguments: Any) -> NoReturn:
        """Not supported."""
        raise UnsupportedError("files in memory are not supported; use add_external_initializers")

    def register_custom_ops_library(self, path: str) -> NoReturn:
        """Not supported."""
        raise UnsupportedError(f"only ONNX Runtime itself can run the ops of the library {path}")


def are_session_options(value: object) -> bool:
    """Ours, or ONNX Runtime's own."""
    return hasattr(value, "intra_op_num_threads")


def copied(options: Any) -> SessionOptions:
    """Of ONNX Runtime's own options, only the attributes can be read."""
    if options is not None and not are_session_options(options):
        raise ArgumentError(f"sess_options must be SessionOptions, not {options!r}")
    given = {
        f.name: getattr(options, f.name) for f in fields(SessionOptions) if hasattr(options, f.name)
    }
    return SessionOptions(**{k: x.copy() if isinstance(x, dict) else x for k, x in given.items()})  # type: ignore[arg-type]


@dataclass(slots=True)
class RunOptions:
    """ONNX Runtime's options for a run."""

    #: A run that begins while this is set fails.
    terminate: bool = False
    only_execute_path_to_fetches: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    config_entries: dict[str, str] = field(default_factory=dict)

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Accepted with no effect."""
        self.config_entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        """What `add_run_config_entry` was given."""
        return _entry(self.config_entries, key)

    def add_active_adapter(self, adapter: object) -> NoReturn:
        """Not supported."""
        raise UnsupportedError("LoRA adapters are not supported; feed their weights as inputs")


def check_run_options(options: Any) -> None:
    """Raises if a run with these options, ours or ONNX Runtime's, must not begin."""
    if options is not None and not hasattr(options, "terminate"):
        raise ArgumentError(f"run_options must be RunOptions, not {options!r}")
    if options is not None and options.terminate:
        raise BackendError("the run was not begun, as its options have the terminate flag set")
