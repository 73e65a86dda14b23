"""Runs ONNX models, with the interface of ONNX Runtime. It needs the `onnx` extra."""

from graphbuilder.core.errors import UnsupportedError

try:
    import onnx  # noqa: F401
except ImportError as error:
    raise UnsupportedError(f"ONNX models need graphbuilder's `onnx` extra: {error}") from error

from graphbuilder.onnx.interface.binding import IOBinding
from graphbuilder.onnx.interface.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from graphbuilder.onnx.interface.process import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_build_info,
    get_device,
    get_version_string,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_global_thread_pool_sizes,
    set_seed,
)
from graphbuilder.onnx.interface.replacement import replace_onnxruntime
from graphbuilder.onnx.interface.values import OrtValue
from graphbuilder.onnx.model import ModelMetadata, NodeArg
from graphbuilder.onnx.session import InferenceSession
from graphbuilder.onnx.support import Summary, summarize

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "Summary",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "preload_dlls",
    "replace_onnxruntime",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
    "summarize",
]
