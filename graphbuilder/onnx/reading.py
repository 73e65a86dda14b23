"""Parses a file into a `Model`, and notes all that is unsupported on the way."""

from __future__ import annotations

import io
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto

from graphbuilder.core.dtypes import Array
from graphbuilder.core.errors import ArgumentError, FormatError, UnsupportedError
from graphbuilder.core.files import as_path, model_file_error, opened, replacing
from graphbuilder.core.shape import Shape
from graphbuilder.onnx.interface.options import SessionOptions
from graphbuilder.onnx.model import (
    Body,
    Call,
    Declaration,
    Model,
    ModelMetadata,
    NodeArg,
    Reference,
    canonical,
)
from graphbuilder.onnx.ordering import in_order
from graphbuilder.onnx.tensors import DTYPES, Tensor, densified, dtype_of, stored_tensor, type_name
from graphbuilder.onnx.wire import without_weights

ModelLike: TypeAlias = str | os.PathLike[str] | bytes | onnx.ModelProto
_FOLDER_ENTRY = "session.model_external_initializers_file_folder_path"


def read_model(source: ModelLike, options: SessionOptions) -> Model:
    """The model, without its external data."""
    path = Path(as_path(source)).absolute() if isinstance(source, str | os.PathLike) else None
    what = str(path or "the model")
    weights: dict[int, Array] = {}
    if isinstance(source, onnx.ModelProto):
        proto = source
    elif path or isinstance(source, bytes | bytearray | memoryview):
        try:
            with opened(path) if path else io.BytesIO(source) as file:  # type: ignore[arg-type]
                rest, weights = without_weights(file)
            proto = onnx.ModelProto.FromString(rest)
        except OSError as error:
            raise model_file_error(error, f"cannot read {what}: {error.strerror}") from None
        except DecodeError:
            raise FormatError(f"{what} is not an ONNX file, or it is cut short") from None
    else:
        raise ArgumentError(
            f"a model is a path, bytes or a ModelProto, not {type(source).__name__}"
        )
    elsewhere = options.config_entries.get(_FOLDER_ENTRY)
    folder = Path(as_path(elsewhere)).absolute() if elsewhere else path and path.parent
    if not proto.graph.output or not proto.opset_import:
        raise FormatError(
            f"{what} is not an ONNX file, or it is cut short: it has no graph or opset"
        )
    return Reader(folder, options).model(proto, path.stem if path else proto.graph.name, weights)


def opsets_of(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {canonical(entry.domain): entry.version for entry in imports}


class Reader:
    """Turns protos into bodies. It reads on past an unsupported type, to list them all."""

    def __init__(self, folder: Path | None = None, options: SessionOptions | None = None) -> None:
        self.folder, self.options = folder, options or SessionOptions()
        self.unsupported: list[str] = []

    def model(self, proto: onnx.ModelProto, name: str, weights: Mapping[int, Array]) -> Model:
        opsets = opsets_of(proto.opset_import)
        body = self.graph(proto.graph, opsets, weights)
        functions = {
            (canonical(f.domain), str(f.name), f.overload): self.function(f, opsets)
            for f in proto.functions
        }
        inputs, outputs = (
            {value.name: self._declaration(value) for value in values}
            for values in (proto.graph.input, proto.graph.output)
        )
        properties = {entry.key: entry.value for entry in proto.metadata_props}
        about = proto.producer_name, proto.graph.name, proto.graph.doc_string, proto.domain
        metadata = ModelMetadata(*about, proto.doc_string, proto.model_version, properties)
        return Model(
            name, metadata, body, inputs, outputs, functions, opsets, Counter(), self.unsupported
        )

    def graph(
        self, proto: onnx.GraphProto, opsets: dict[str, int], weights: Mapping[int, Array]
    ) -> Body:
        """`weights` has the bytes that were taken out of initializers, by their positions."""
        stored = [
            (x.name, self._initializer(x, weights.get(i))) for i, x in enumerate(proto.initializer)
        ]
        stored += [
            (sparse.values.name, self._sparse(sparse)) for sparse in proto.sparse_initializer
        ]
        inputs, outputs = ([value.name for value in side] for side in (proto.input, proto.output))
        calls = in_order([self._call(node, opsets) for node in proto.node])
        kinds = [value.type.tensor_type for value in proto.input]
        ranks = [len(kind.shape.dim) if kind.HasField("shape") else None for kind in kinds]
        return Body(inputs, outputs, calls, dict(stored), ranks=ranks)

    def function(self, proto: onnx.FunctionProto, outer_opsets: dict[str, int]) -> Body:
        opsets = {**outer_opsets, **opsets_of(proto.opset_import)}
        calls = in_order([self._call(node, opsets) for node in proto.node])
        defaults = {attr.name: self.attribute(attr, opsets) for attr in proto.attribute_proto}
        return Body(list(proto.input), list(proto.output), calls, defaults=defaults)

    def attribute(self, proto: AttributeProto, opsets: dict[str, int]) -> Any:
        if proto.ref_attr_name:
            return Reference(proto.ref_attr_name)
        match proto.type:
            case AttributeProto.GRAPH:
                return self.graph(proto.g, opsets, {})
            case AttributeProto.TENSOR:
                return self._tensor(proto.t)
            case AttributeProto.SPARSE_TENSOR:
                return self._sparse(proto.sparse_tensor)
            case AttributeProto.STRING:
                return proto.s.decode(errors="replace")
            case AttributeProto.STRINGS:
                return [item.decode(errors="replace") for item in proto.strings]
            case (
                AttributeProto.INT
                | AttributeProto.INTS
                | AttributeProto.FLOAT
                | AttributeProto.FLOATS
            ):
                return onnx.helper.get_attribute_value(proto)
        return None

    def _call(self, node: onnx.NodeProto, opsets: dict[str, int]) -> Call:
        domain = canonical(node.domain)
        attrs = {attr.name: self.attribute(attr, opsets) for attr in node.attribute}
        inputs, outputs = list(node.input), list(node.output)
        for names in (inputs, outputs):
            while names and not names[-1]:  # an empty name is an optional one that is left out
                names.pop()
        name = node.name or next(filter(None, outputs), "")
        version = opsets.get(domain, 0)
        op_type = str(node.op_type)  # protobuf gives bytes for a name that is not UTF-8
        return Call(op_type, domain, node.overload, version, name, inputs, outputs, attrs)

    def _supports(self, code: int) -> bool:
        if code not in DTYPES:
            self.unsupported.append(f"type {type_name(code)}")
        return code in DTYPES

    def _tensor(self, proto: onnx.TensorProto, data: Array | None = None) -> Any:
        return stored_tensor(proto, self.folder, data) if self._supports(proto.data_type) else None

    def _initializer(self, proto: onnx.TensorProto, data: Array | None) -> Any:
        if (given := self.options.initializers.get(proto.name)) is None:
            return self._tensor(proto, data)
        shape, wanted = (
            Shape(given.dtype, given.shape),
            Shape(dtype_of(proto.data_type), proto.dims),
        )
        if shape != wanted:
            raise ArgumentError(f"the initializer {proto.name!r} is {wanted}, not {shape}")
        return Tensor(shape, given.copy().view)

    def _sparse(self, proto: onnx.SparseTensorProto) -> Any:
        values, indices = self._tensor(proto.values), self._tensor(proto.indices)
        return values and indices and densified(values, indices, proto.dims)

    def _declaration(self, value: onnx.ValueInfoProto) -> Declaration:
        kind, wrappers = value.type, []
        while (case := kind.WhichOneof("value")) in ("sequence_type", "optional_type"):
            wrappers.append("seq" if case == "sequence_type" else "optional")
            kind = getattr(kind, case).elem_type
        if case not in ("tensor_type", None):
            self.unsupported.append(f"type {case.removesuffix('_type')}")
        tensor = kind.tensor_type
        dtype = (
            DTYPES[tensor.elem_type]
            if tensor.elem_type and self._supports(tensor.elem_type)
            else None
        )
        text = "(".join([*wrappers, "tensor", type_name(tensor.elem_type)]) + ")" * (
            len(wrappers) + 1
        )
        dims: list[int | str | None] = [
            dim.dim_value
            if dim.HasField("dim_value") and dim.dim_value >= 0
            else self.options.dimensions.get(dim.dim_param, dim.dim_param or None)
            for dim in (() if "seq" in wrappers else tensor.shape.dim)
        ]
        ranked = tensor.HasField("shape") and "seq" not in wrappers
        return Declaration(NodeArg(value.name, text, dims), dtype, ranked)


def save_as_it_is(source: ModelLike, model: Model, target: str) -> None:
    """For programs that ask ONNX Runtime to save an optimised model, and load that later."""
    if target.endswith(".ort"):
        raise UnsupportedError("optimized_model_filepath cannot be in ONNX Runtime's .ort format")
    folder = Path(source).absolute().parent if isinstance(source, str | os.PathLike) else None
    is_whole = all(x.is_held for x in model.body.initializers.values())
    if not is_whole and folder != Path(target).absolute().parent:
        raise UnsupportedError(
            "optimized_model_filepath must be in the folder of the external data"
        )
    with replacing(target) as copy:
        if isinstance(source, str | os.PathLike):
            with opened(source) as original:
                shutil.copyfileobj(original, copy)
        else:
            copy.write(
                source.SerializeToString() if isinstance(source, onnx.ModelProto) else source
            )
