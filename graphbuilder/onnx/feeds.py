"""Checks what a user feeds against what the model declares."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from graphbuilder.core.arguments import as_list
from graphbuilder.core.dtypes import DType
from graphbuilder.core.errors import ArgumentError, DTypeError, GraphBuilderError, ShapeError
from graphbuilder.core.shape import Shape, show
from graphbuilder.onnx.interface.values import unwrapped
from graphbuilder.onnx.model import Declaration, Model


def checked_feeds(
    model: Model, feeds: Mapping[str, Any], accept: Callable[[Any, DType | None], Any]
) -> dict[str, Any]:
    """The feeds in the model's order. `accept(value, dtype)` makes each tensor one with a shape."""
    if not isinstance(feeds, Mapping):
        raise ArgumentError(
            f"feeds are a dict from input name to value, not a {type(feeds).__name__}"
        )
    required = [arg.name for arg in model.required_inputs if not arg.type.startswith("optional")]
    if unknown := [name for name in feeds if name not in model.inputs]:
        raise ArgumentError(f"the model has no input {unknown[0]!r}; it takes {required}")
    if missing := [name for name in required if unwrapped(feeds.get(name)) is None]:
        raise ArgumentError(f"the feeds lack {', '.join(map(repr, missing))}; it takes {required}")
    result = {}
    for name, declared in model.inputs.items():
        if (value := unwrapped(feeds.get(name))) is None:
            continue
        try:
            if "seq(" in declared.arg.type:
                items = as_list(value, "a sequence")
                result[name] = [_check(declared, accept(item, declared.dtype)) for item in items]
            else:
                result[name] = _check(declared, accept(value, declared.dtype))
        except GraphBuilderError as error:
            raise type(error)(f"input {name!r}: {error}") from None
    return result


def _check(declared: Declaration, value: Any) -> Any:
    dims, wanted = value.dims if isinstance(value, Shape) else value.shape, declared.arg.shape
    if declared.dtype is not None and value.dtype != declared.dtype:
        raise DTypeError(f"expected {declared.dtype}, but was given {value.dtype}; use astype")
    if declared.ranked and (
        len(dims) != len(wanted)
        or any(
            type(size) is int and size != given for size, given in zip(wanted, dims, strict=True)
        )
    ):
        expected = ",".join("?" if size is None else str(size) for size in wanted)
        raise ShapeError(f"expected [{expected}], but was given {show(dims)}")
    return value


def checked_outputs(model: Model, names: Sequence[str] | None) -> tuple[str, ...]:
    if isinstance(names, str):
        raise ArgumentError(f"output names are a list or None, not the string {names!r}")
    listed = as_list(names, "output names") if isinstance(names, Iterable) or names else []
    for name in listed:
        if not isinstance(name, str) or name not in model.outputs:
            raise ArgumentError(f"the model has no output {name!r}; it has {list(model.outputs)}")
    return tuple(listed or model.body.outputs)
