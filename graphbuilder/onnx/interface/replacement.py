"""Stands in for the `onnxruntime` package."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from graphbuilder.core import errors
from graphbuilder.core.dtypes import DType
from graphbuilder.onnx.interface import process
from graphbuilder.onnx.session import InferenceSession
from graphbuilder.onnx.tensors import DTYPES, type_name
from graphbuilder.runtime.backend import Backend

_NAME = "onnxruntime"
_ERRORS = """DeviceReset EPFail EngineError Fail InvalidArgument InvalidGraph InvalidProtobuf
    ModelLoaded NoModel NoSuchFile NotFound NotImplemented RuntimeException"""
_HOME = f"{_NAME}.capi.onnxruntime_pybind11_state"
#: Programs catch these.
_THEIRS = {name: type(name, (Exception,), {"__module__": _HOME}) for name in _ERRORS.split()}
#: Which of those an error of ours is too. Any other is a `Fail`.
_AT_LOAD = {
    errors.FileError: "NoSuchFile",
    errors.FormatError: "InvalidProtobuf",
    errors.UnsupportedError: "NotImplemented",
}
_AT_RUN = dict.fromkeys(
    [errors.ArgumentError, errors.DTypeError, errors.IndexingError, errors.ShapeError],
    "InvalidArgument",
)


@contextmanager
def _as_theirs(names: Mapping[Any, str]) -> Iterator[None]:
    try:
        yield
    except errors.GraphBuilderError as error:
        name = next((name for kind, name in names.items() if isinstance(error, kind)), "Fail")
        own: Any = type(error)
        raise errors.joined(own, _THEIRS[name])(str(error)) from error.__cause__


def _session_class(backend: str | Backend | None) -> type[InferenceSession]:
    class Session(InferenceSession):
        """With ONNX Runtime's errors, its lenience with keywords, and what libraries read."""

        def __init__(
            self,
            path_or_bytes: Any,
            sess_options: Any = None,
            providers: Any = None,
            provider_options: Any = None,
            **ignored: Any,
        ) -> None:
            with _as_theirs(_AT_LOAD):
                super().__init__(path_or_bytes, backend, sess_options=sess_options)
            is_path = isinstance(path_or_bytes, str | os.PathLike)
            self._model_path = os.fspath(path_or_bytes) if is_path else None

        def run(self, *args: Any, **kwargs: Any) -> list[Any]:
            with _as_theirs(_AT_RUN):
                return super().run(*args, **kwargs)

        def run_with_ort_values(self, *args: Any, **kwargs: Any) -> list[Any]:
            with _as_theirs(_AT_RUN):
                return super().run_with_ort_values(*args, **kwargs)

    Session.__name__ = Session.__qualname__ = InferenceSession.__name__
    return Session


class _TypeHelper:
    """What optimum uses of a class among ONNX Runtime's tools."""

    @staticmethod
    def ort_type_to_numpy_type(name: str) -> type:
        return _dtype_named(name).type

    @staticmethod
    def ort_type_to_torch_type(name: str) -> Any:
        return getattr(importlib.import_module("torch"), _dtype_named(name).name)


def _dtype_named(name: str) -> DType:
    return {f"tensor({type_name(code)})": dtype for code, dtype in DTYPES.items()}[name]


class _Installed(importlib.metadata.Distribution):
    """Libraries ask whether the package is installed before they import it."""

    def read_text(self, filename: str) -> str | None:
        return f"Name: {_NAME}\nVersion: {process.VERSION}\n" if filename == "METADATA" else None

    def locate_file(self, path: Any) -> Any:
        return Path(path)

    def find_spec(self, *_: object) -> None:
        """As a member of `sys.meta_path`, it finds no module."""

    def find_distributions(self, context: Any = None) -> list[_Installed]:
        return [self] if getattr(context, "name", None) == _NAME else []


def _add_module(name: str, members: Mapping[str, Any], folders: list[str] | None = None) -> None:
    spec = ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = folders or []
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    vars(module).update(members)
    parent, _, own = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], own, module)


def replace_onnxruntime(backend: str | Backend | None = None) -> None:
    """Makes later imports of `onnxruntime` give graphbuilder, whether or not that is installed.

    Call it before anything imports `onnxruntime`. Its sessions will run on `backend`.
    """
    present: ModuleType | None = sys.modules.get(_NAME)
    if present is not None:
        if not hasattr(present, replace_onnxruntime.__name__):
            raise errors.UnsupportedError(
                "onnxruntime is imported already, and what imported it would keep using it; call "
                "replace_onnxruntime() before importing onnxruntime or any library that uses it"
            )
        vars(present)["InferenceSession"] = _session_class(backend)
        return
    ours = sys.modules["graphbuilder.onnx"]
    members = {name: getattr(ours, name) for name in ours.__all__}
    members |= {"InferenceSession": _session_class(backend), "__version__": process.VERSION}
    members |= {"SessionIOBinding": ours.IOBinding, "__file__": ours.__file__}
    # An installed package's tools, such as its quantisers, stay importable and run models on us.
    real = None if _NAME in sys.modules else importlib.util.find_spec(_NAME)
    folders = list(real.submodule_search_locations or ()) if real else []
    _add_module(_NAME, members, folders)
    _add_module(f"{_NAME}.capi", {})
    for name in "onnxruntime_pybind11_state", "_pybind_state", "onnxruntime_inference_collection":
        _add_module(f"{_NAME}.capi.{name}", members | _THEIRS)
    if not folders:
        _add_module(f"{_NAME}.transformers", {})
        _add_module(f"{_NAME}.transformers.io_binding_helper", {"TypeHelper": _TypeHelper})
        sys.meta_path.append(_Installed())
