"""The function bodies with which ONNX defines many of its own ops."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import onnx

from graphbuilder.core.dtypes import DType, float32
from graphbuilder.core.errors import ModelError, UnsupportedError
from graphbuilder.core.node import Node
from graphbuilder.onnx.model import Body, Call
from graphbuilder.onnx.reading import Reader
from graphbuilder.onnx.tensors import CODES


@cache
def schema_of(op_type: str, version: int) -> Any:
    """The definition of a standard op in an opset, or None."""
    return onnx.defs.get_schema(op_type, version) if onnx.defs.has(op_type, version) else None


def has_body(schema: Any) -> bool:
    return bool(schema.has_function or schema.has_context_dependent_function)


def _closest(versions: Sequence[int], wanted: int) -> int:
    """A body may be written in a later opset than its op; it states that itself."""
    return max((version for version in versions if version <= wanted), default=min(versions))


def _read(schema: Any, data: bytes, version: int) -> Body:
    reader, opsets = Reader(), {"": version}
    body = reader.function(onnx.FunctionProto.FromString(data), opsets)
    if reader.unsupported:
        raise UnsupportedError(f"its definition needs {', '.join(sorted(set(reader.unsupported)))}")
    for name, attribute in schema.attributes.items():
        if attribute.default_value.name:
            body.defaults.setdefault(name, reader.attribute(attribute.default_value, opsets))
    return body


@cache
def fixed_body(op_type: str, version: int) -> Body | None:
    """The body of an op, if it is the same for every node."""
    schema = schema_of(op_type, version)
    if not schema.has_function:
        return None
    closest = _closest(schema.function_opset_versions, version)
    return _read(schema, schema.get_function_with_opset_version(closest), closest)


def body_for(call: Call, inputs: Sequence[Any], attrs: Mapping[str, Any]) -> Body:
    """The body of a standard op for these inputs and attributes."""
    schema = schema_of(call.op_type, call.version)
    if schema is None or not has_body(schema):
        raise UnsupportedError("this op is not supported")
    if body := fixed_body(call.op_type, call.version):
        return body
    node = onnx.helper.make_node(call.op_type, call.inputs, call.outputs)
    for name, value in attrs.items():
        kind = schema.attributes[name].type.value
        node.attribute.append(onnx.helper.make_attribute(name, value, attr_type=kind))
    closest = _closest(schema.context_dependent_function_opset_versions, call.version)
    for spell in (str, int):  # some bodies are defined only for known sizes
        types = [_type_of(x, spell).SerializeToString() for x in inputs]
        define = schema.get_context_dependent_function_with_opset_version
        if data := define(closest, node.SerializeToString(), types):
            return _read(schema, data, closest)
    raise ModelError("ONNX does not define it for these inputs and attributes")


def _type_of(x: Any, spell: Callable[[int], int | str]) -> onnx.TypeProto:
    if not isinstance(x, Node):
        return onnx.TypeProto()
    dims = [size if type(size) is int else spell(size) for size in x.shape]
    return onnx.helper.make_tensor_type_proto(CODES[x.dtype], dims)


def result_dtypes(call: Call, inputs: Sequence[Any]) -> list[DType]:
    """What each output of a standard op has if it is a float: the dtype of the input like it."""
    schema = schema_of(call.op_type, call.version)
    pairs = zip(schema.inputs, inputs, strict=False)
    dtypes = {formal.type_str: x.dtype for formal, x in pairs if isinstance(x, Node)}
    formals = [*schema.outputs, *[schema.outputs[-1]] * (len(call.outputs) - len(schema.outputs))]
    return [dtypes.get(formal.type_str, next(iter(dtypes.values()), float32)) for formal in formals]
