"""`InferenceSession`: an ONNX model that is ready to run."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, cast

from graphbuilder.core.arguments import as_dict
from graphbuilder.core.builder import Builder
from graphbuilder.core.computation import Computation
from graphbuilder.core.dtypes import DType, uint32
from graphbuilder.core.errors import ArgumentError, UnsupportedError
from graphbuilder.core.files import as_path
from graphbuilder.core.host import as_array, has_dtype
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.shape import Shape, as_int
from graphbuilder.core.tree import flatten
from graphbuilder.onnx.assumptions import Assumptions
from graphbuilder.onnx.conversion import Conversion
from graphbuilder.onnx.draws import KEYS, keys_of_runs
from graphbuilder.onnx.faults import Faults
from graphbuilder.onnx.feeds import checked_feeds, checked_outputs
from graphbuilder.onnx.interface.methods import SessionInterface
from graphbuilder.onnx.interface.options import (
    RunOptions,
    SessionOptions,
    are_session_options,
    check_run_options,
    copied,
)
from graphbuilder.onnx.interface.process import DEFAULTS
from graphbuilder.onnx.interface.values import on_host
from graphbuilder.onnx.model import ModelMetadata, NodeArg
from graphbuilder.onnx.reading import ModelLike, save_as_it_is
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


class InferenceSession(SessionInterface):
    """A model from a path, bytes or a `ModelProto`. Inputs of similar sizes share compilations.

    It takes ONNX Runtime's arguments too, so the second may be `SessionOptions`. `backend` decides
    where the model runs; `providers` and the arguments after `sess_options` have no effect.
    """

    def __init__(
        self,
        model: ModelLike | None = None,
        backend: str | Backend | SessionOptions | None = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Any] | None = None,
        *,
        path_or_bytes: ModelLike | None = None,
        sess_options: SessionOptions | None = None,
        disabled_optimizers: Collection[str] | None = None,
        enable_fallback: bool = True,
        read_config_from_model: bool = False,
    ) -> None:
        spec: Any = backend
        if are_session_options(backend) and sess_options is None:
            spec, sess_options = None, cast(SessionOptions, backend)
        source = _either(model=model, path_or_bytes=path_or_bytes)
        self._options = options = copied(sess_options)
        self._model = load(source, options)
        if self._model.unsupported:
            raise UnsupportedError(f"this model needs {'; '.join(self._model.unsupported)}")
        if options.optimized_model_filepath:
            save_as_it_is(source, self._model, as_path(options.optimized_model_filepath))
        self._keys = keys_of_runs(DEFAULTS.seed)
        #: Computes shapes, and what depends on weights alone, while a graph is built.
        self._host, chosen = get_backend("simple"), get_backend(spec)
        asked = (
            options.intra_op_num_threads if options.use_per_session_threads else DEFAULTS.threads
        )
        threads = as_int(asked, "intra_op_num_threads")
        limits = chosen.options_for_threads(threads) if threads > 0 else {}
        self._variants = Variants(Specializer(self._model, chosen, self._host, limits))

    @property
    def compilations(self) -> int:
        """How many programs the backend has compiled for this session."""
        return self._variants.compilations

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that have no default in the model."""
        return _copies(self._model.required_inputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default in the model."""
        inputs, defaults = self._model.inputs, self._model.body.initializers
        return _copies(declared.arg for name, declared in inputs.items() if name in defaults)

    def get_outputs(self) -> list[NodeArg]:
        """The name, shape and type of each output of the model."""
        return _copies(declared.arg for declared in self._model.outputs.values())

    def get_modelmeta(self) -> ModelMetadata:
        """The model's producer, description and own properties."""
        return copy.deepcopy(self._model.metadata)

    def get_session_options(self) -> SessionOptions:
        """A copy of the options that the session was made with."""
        return copied(self._options)

    def run(
        self,
        output_names: Sequence[str] | None,
        feeds: Mapping[str, Any] | None = None,
        run_options: RunOptions | None = None,
        *,
        input_feed: Mapping[str, Any] | None = None,
    ) -> list[Any]:
        """The named outputs, or all of them, as arrays. Feeds are arrays, lists or buffers.

        `input_feed` is ONNX Runtime's name for `feeds`.
        """
        if feeds is None:
            feeds = {} if input_feed is None else as_dict(input_feed, "input_feed")
        check_run_options(run_options)
        return list(map(on_host, self.run_buffers(output_names, feeds)))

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


def _either(**named: Any) -> Any:
    first, second = named.values()
    if first is not None and second is not None:
        raise ArgumentError(f"give {' or '.join(named)}, but not both")
    return second if first is None else first


def _copies(args: Iterable[NodeArg]) -> list[NodeArg]:
    return [NodeArg(arg.name, arg.type, list(arg.shape)) for arg in args]


def _as_data(value: Any, dtype: DType | None) -> Any:
    return (
        value if isinstance(value, Buffer) else as_array(value, None if has_dtype(value) else dtype)
    )
