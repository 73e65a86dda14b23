"""`InferenceSession`: an ONNX model that is ready to run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from graphbuilder.core.arguments import as_dict
from graphbuilder.core.builder import Builder
from graphbuilder.core.computation import Computation
from graphbuilder.core.dtypes import DType, uint32
from graphbuilder.core.errors import ArgumentError, UnsupportedError
from graphbuilder.core.host import as_array, has_dtype
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.shape import Shape
from graphbuilder.core.tree import flatten, unflatten
from graphbuilder.onnx.assumptions import Assumptions
from graphbuilder.onnx.conversion import Conversion
from graphbuilder.onnx.draws import KEYS, keys_of_runs
from graphbuilder.onnx.faults import Faults
from graphbuilder.onnx.feeds import checked_feeds, checked_outputs
from graphbuilder.onnx.model import NodeArg
from graphbuilder.onnx.reading import ModelLike
from graphbuilder.onnx.specialize import Specializer
from graphbuilder.onnx.statics import Statics
from graphbuilder.onnx.support import load
from graphbuilder.onnx.variant import Request
from graphbuilder.onnx.variants import Variants
from graphbuilder.ops.define import as_node, builder_of
from graphbuilder.ops.layout import stack
from graphbuilder.runtime.backend import Backend
from graphbuilder.runtime.buffer import Buffer
from graphbuilder.runtime.registry import get_backend


class InferenceSession:
    """A model from a path, bytes or a `ModelProto`. Inputs of similar sizes share compilations.

    `providers` is accepted so that code written for ONNX Runtime runs; `backend` decides.
    """

    def __init__(
        self,
        model: ModelLike,
        backend: str | Backend | None = None,
        *,
        providers: Sequence[Any] | None = None,
    ) -> None:
        self._model = load(model)
        if self._model.unsupported:
            raise UnsupportedError(f"this model needs {'; '.join(self._model.unsupported)}")
        self._keys = keys_of_runs()
        #: Computes shapes, and what depends on weights alone, while a graph is built.
        self._host = get_backend("simple")
        self._variants = Variants(Specializer(self._model, get_backend(backend), self._host))

    @property
    def compilations(self) -> int:
        """How many programs the backend has compiled for this session."""
        return self._variants.compilations

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that have no default in the model."""
        return self._model.required_inputs

    def get_outputs(self) -> list[NodeArg]:
        """The name, shape and type of each output of the model."""
        return [declared.arg for declared in self._model.outputs.values()]

    def run(
        self,
        output_names: Sequence[str] | None,
        feeds: Mapping[str, Any] | None = None,
        *,
        input_feed: Mapping[str, Any] | None = None,
    ) -> list[Any]:
        """The named outputs, or all of them, as arrays. Feeds are arrays, lists or buffers.

        `input_feed` is ONNX Runtime's name for `feeds`.
        """
        if feeds is None:
            feeds = {} if input_feed is None else as_dict(input_feed, "input_feed")
        buffers, structure = flatten(self.run_buffers(output_names, feeds))
        return list(unflatten(structure, [buffer.to_numpy() for buffer in buffers]))

    def run_buffers(
        self, output_names: Sequence[str] | None, feeds: Mapping[str, Any]
    ) -> list[Any]:
        """`run`, with the outputs left on the device as buffers that can be fed again."""
        outputs = checked_outputs(self._model, output_names)
        feeds = checked_feeds(self._model, feeds, _as_data)
        if self._model.draws:
            feeds[KEYS] = next(self._keys)
        return self._variants.run(Request(feeds, outputs))

    def apply(
        self,
        output_names: Sequence[str] | None,
        feeds: Mapping[str, Any],
        *,
        key: Operand | None = None,
    ) -> list[Any]:
        """`run` on nodes: adds the model to their graph, with its weights as constants.

        A model that draws random numbers needs a `key`. Indices out of range are clamped.
        """
        builder = builder_of([*flatten(as_dict(feeds, "feeds"))[0], key])

        def given() -> Node:
            if key is None:
                raise ArgumentError("it draws random numbers; give apply a key=gb.random.key(...)")
            return as_node(builder, key)

        return self._apply(builder, output_names, feeds, given)

    def computation(
        self, input_shapes: Mapping[str, Any], output_names: Sequence[str] | None = None
    ) -> Computation:
        """The model for these dimensions, with its weights as constants.

        An input that is given as an array, in place of dimensions, becomes a constant too. If
        the model draws random numbers, the last parameter is `random_key`.
        """
        builder, feeds = Builder(self._model.name), as_dict(input_shapes, "input_shapes")
        for name, declared in self._model.inputs.items():
            dims = feeds.get(name)
            if isinstance(dims, Shape | tuple | list):
                shape = dims if isinstance(dims, Shape) else Shape(declared.dtype, dims)
                feeds[name] = builder.parameter(name, shape)
        key = cache(lambda: builder.parameter("random_key", Shape(uint32, (2,))))
        return builder.build(*flatten(self._apply(builder, output_names, feeds, key))[0])

    def _apply(
        self,
        builder: Builder,
        output_names: Sequence[str] | None,
        feeds: Mapping[str, Any],
        key: Callable[[], Node],
    ) -> list[Any]:
        nodes = checked_feeds(self._model, feeds, lambda x, dtype: as_node(builder, x, dtype))
        statics = Statics(builder, self._host, Assumptions(builder))
        conversion = Conversion(
            self._model,
            statics,
            lambda t: builder.constant(t.read()),
            lambda: stack([key(), key()]),
            Faults(builder, active=False),
        )
        return conversion.outputs(nodes, checked_outputs(self._model, output_names))


def _as_data(value: Any, dtype: DType | None) -> Any:
    return (
        value if isinstance(value, Buffer) else as_array(value, None if has_dtype(value) else dtype)
    )
