"""A valid call of each public function and method, for tests that spoil one argument at a time."""

import inspect
import json
from functools import cache
from pathlib import Path

import numpy as np
import onnx.parser

import graphbuilder as gb
from graphbuilder import debug
from graphbuilder.models import LanguageModel
from graphbuilder.onnx import InferenceSession, summarize
from graphbuilder.stablehlo import emit, from_text, to_text
from helpers import build, node

LLAMA = Path(__file__).parent.parent / "models" / "checkpoints" / "llama"
VOCABULARY = json.loads((LLAMA / "config.json").read_text())["vocab_size"]
SHAPE = gb.Shape(gb.float32, (2, 2))
ARRAY = np.ones((2, 2), np.float32)
MESH = gb.Mesh({"data": 1})
COMPUTATION = build(gb.sin, ARRAY)
MODEL = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["" : 18]>
    test (float[2, 2] x, seq(float) items) => (float[2, 2] y) { y = Neg(x) }""")
TEXT = to_text(COMPUTATION)

_ON_INTEGERS = (
    "bitwise",
    "shift",
    "popcnt",
    "leading_zeros",
    "reduce_and",
    "reduce_or",
    "reduce_xor",
)
_OPERATORS = ("add", "rsub", "pow", "rpow", "matmul", "rmatmul", "mod", "lt", "eq")


@cache
def llama():
    return LanguageModel.from_pretrained(LLAMA, "simple")


@cache
def session():
    return InferenceSession(MODEL, "simple")


def _applied(function):
    return lambda value: function(value)


def ops(b):
    """For each name, the function and its arguments. Their nodes belong to builder `b`."""
    x, image = node(2, 2, builder=b), node(1, 2, 4, builder=b)
    kernel, row = node(2, 2, 1, builder=b), node(2, builder=b)
    integers, key = node(2, 2, dtype=gb.int32, builder=b), node(2, dtype=gb.uint32, builder=b)
    usual = {
        **dict.fromkeys(["x", "y", "a", "b", "lhs", "rhs", "query", "value", "update"], x),
        **dict.fromkeys(["operand", "operands", "inputs", "values", "state", "arguments"], x),
        **dict.fromkeys(["axis", "axis1", "source", "init_value", "init_values", "seed"], 0),
        **dict.fromkeys(["axis2", "destination", "shift", "k", "fill_value", "data"], 1),
        **dict.fromkeys(["num_classes", "reps", "pad_width", "indices_or_sections", "window"], 2),
        **dict.fromkeys(["shape", "slice_sizes", "limit_indices", "window_dimensions"], (2, 2)),
        **dict.fromkeys(["fn", "if_true", "if_false", "body"], gb.sum),
        **dict.fromkeys(["reducer", "scatter"], gb.add),
        **dict.fromkeys(["comparator", "select"], gb.less),
        **{"exponent_bits": 5, "mantissa_bits": 5, "repeats": (1, 2), "direction": "LT"},
        **{"dtype": gb.int32, "indices": integers, "arrays": [x, x], "start_indices": (0, 0)},
        **{"key": key, "condition": x > 0, "pred": x[0, 0] > 0, "index": integers[0, 0]},
        **{"broadcast_dimensions": (0, 1), "computation": COMPUTATION, "branches": [gb.sum]},
        **dict.fromkeys(["a1", "a2", "m", "A", "element", "test_elements", "logits", "arys"], x),
        **dict.fromkeys(["v", "xp", "fp", "p", "bins", "xi", "tree"], row),
        **dict.fromkeys(["N", "n", "stop", "maxval"], 2),
        **dict.fromkeys(["q", "start", "minval"], 0),
        **dict.fromkeys(["from_", "to", "kind", "arrays_and_dtypes"], gb.float32),
        **{"condlist": [x > 0], "choicelist": [x], "shapes": (2,), "f": lambda *xs: xs},
        **{"mean": row, "variance": row, "sharding": gb.Sharding(MESH), "path": "saved.gb"},
    }
    special = {
        "attention": {"key": x},
        **{name: {"size": 2} for name in gb.__all__ if name.startswith("unique")},
        **{name: {"size": 2} for name in ("argwhere", "flatnonzero", "nonzero")},
        **{name: {"a": row} for name in ("convolve", "correlate", "searchsorted")},
        **{name: {"axis": 0} for name in ("cumulative_sum", "cumulative_prod")},
        "invert": {"x": integers},
        "arange": {"stop": 2},
        "bincount": {"x": integers[0], "length": 2},
        "broadcast_arrays": {"arrays": x},
        "cross": dict.fromkeys("ab", node(3, builder=b)),
        "dsplit": {"x": image},
        "finfo": {"dtype": gb.float32},
        "jvp": {"fn": lambda *xs: xs, "primals": [x], "tangents": [x]},
        "unflatten": {"treedef": gb.tree.flatten([1])[1], "leaves": [1]},
        "vjp": {"primals": x},
        "avg_pool": {"x": image},
        "conv": {"x": image, "weight": kernel},
        "conv_transpose": {"x": image, "weight": kernel},
        "convolution": {"lhs": image, "rhs": kernel},
        "custom_gradient": {"rule": lambda *arguments: arguments[-1]},
        "dot_general": {"dimension_numbers": ((1, 0), ((), ()))},
        "einsum": {"subscripts": "ij->j"},
        "gather": {"start_indices": integers, "offset_dims": (), "slice_sizes": (1, 1)}
        | {"collapsed_slice_dims": (0, 1), "start_index_map": (0, 1)},
        "get_backend": {"spec": "simple"},
        "jit": {"backend": "simple"},
        "max_pool": {"x": image},
        "one_hot": {"x": integers},
        "quantized_matmul": {"w": x},
        "repeat": {"axis": 0},
        "scan": {"step": lambda state, item: (state, item), "xs": x},
        "scatter": {"scatter_indices": integers, "updates": row, "update_window_dims": ()}
        | {"inserted_window_dims": (0, 1), "scatter_dims_to_operand_dims": (0, 1)},
        "select_and_scatter": {"source": x[:1, :1]},
        "while_loop": {"cond": lambda state: gb.any(state), "body": lambda state: state},
    }
    calls = {}
    for module in (gb, gb.nn, gb.fft, gb.linalg, gb.random, gb.tree):
        for name in module.__all__:
            if inspect.isfunction(function := getattr(module, name)):
                parameters = inspect.signature(function).parameters.values()
                given = {p.name: usual.get(p.name) for p in parameters if p.default is p.empty}
                if any(part in name for part in _ON_INTEGERS):
                    given = dict.fromkeys(given, integers)
                calls[f"{module.__name__}.{name}"] = function, given | special.get(name, {})
    return calls | {
        "pad.reflect": (gb.pad, {"x": x, "pad_width": 1, "mode": "reflect"}),
        "split.empty": (gb.split, {"x": x[:0], "indices_or_sections": 1}),
        "grad.call": (lambda fn, argnums, has_aux, x: gb.grad(fn, argnums, has_aux)(x),
                      {"fn": gb.sum, "argnums": 0, "has_aux": False, "x": x}),
        "vmap.call": (lambda fn, in_axes, out_axes, x: gb.vmap(fn, in_axes, out_axes)(x),
                      {"fn": gb.sum, "in_axes": 0, "out_axes": 0, "x": x}),
        "hessian.call": (lambda fn, argnums, x: gb.hessian(fn, argnums)(x),
                         {"fn": gb.sum, "argnums": 0, "x": x}),
        "vjp.call": (_applied(gb.vjp(gb.sin, x)[1]), {"value": x}),
        "custom_gradient.call": (lambda fn, rule, x: gb.custom_gradient(fn, rule)(x),
                                 {"fn": gb.sin, "rule": lambda *xs: xs[0], "x": x}),
        **{f"Node.{op}": (_applied(getattr(x, f"__{op}__")), {"value": x}) for op in _OPERATORS},
        "Node.astype": (x.astype, {"dtype": gb.int32}),
        "Node.reshape": (x.reshape, {"dims": 4}),
        "Node.transpose": (x.transpose, {"axes": (1, 0)}),
        "Node.index": (lambda key: x[key], {"key": 0}),
        "Node.slice": (lambda start, step: x[start::step], {"start": 0, "step": 1}),
        "Node.at.set": (lambda key, values: x.at[key].set(values), {"key": 0, "values": 1}),
        "Node.at.add": (lambda key, values: x.at[key].add(values), {"key": [0], "values": 1}),
        "Builder": (gb.Builder, {}),
        "Builder.build": (b.build, {"outputs": x}),
        "Builder.constant": (b.constant, {"value": 1}),
        "Builder.iota": (b.iota, {"shape": SHAPE}),
        "Builder.parameter": (lambda name, shape: gb.Builder().parameter(name, shape),
                              {"name": "x", "shape": SHAPE}),
        "InferenceSession.apply": (session().apply,
                                   {"output_names": None, "feeds": {"x": x, "items": []}}),
    }  # fmt: skip


def values_and_files():
    graph = COMPUTATION.graph
    return {
        "Shape": (gb.Shape, {"dtype": gb.int8}),
        "Literal": (gb.Literal, {"value": 1}),
        "Literal.from_shape": (gb.Literal.from_shape, {"shape": SHAPE}),
        "Literal.from_flat": (gb.Literal.from_flat, {"values": [1, 2], "dims": (2,)}),
        "Mesh": (gb.Mesh, {"axes": {"data": 1}}),
        "Sharding": (gb.Sharding, {"mesh": MESH, "spec": "data"}),
        "Computation": (gb.Computation, {"name": "f", "parameter_names": ["x"], "graph": graph}),
        "Computation.save": (COMPUTATION.save, {"path": "saved.gb"}),
        "to_text": (to_text, {"computation": COMPUTATION}),
        "from_text": (from_text, {"text": TEXT}),
        "emit": (emit, {"name": "f", "graph": graph, "argument_attributes": {}}),
    }


def running(backend):
    executable, buffer = backend.compile(COMPUTATION), backend.buffer_from_host(ARRAY)
    return {
        "compile": (backend.compile, {"computation": COMPUTATION}),
        "buffer_from_host": (backend.buffer_from_host, {"value": ARRAY}),
        "from_dlpack": (backend.from_dlpack, {"source": ARRAY}),
        "shared_buffer": (backend.shared_buffer, {"shape": SHAPE}),
        "Executable": (_applied(executable), {"value": ARRAY}),
        "Executable.by_name": (lambda x0: executable(x0=x0), {"x0": ARRAY}),
        "Buffer.equal": (_applied(buffer.__eq__), {"value": ARRAY}),
        "jit.function": (lambda fn: gb.jit(fn, backend)(ARRAY), {"fn": gb.sin}),
        "jit.argument": (_applied(gb.jit(lambda x: x, backend)), {"value": ARRAY}),
        "jit.result": (lambda value: gb.jit(lambda x: value, backend)(ARRAY), {"value": 1}),
    }  # fmt: skip


def tools():
    run = {"computation": COMPUTATION, "inputs": [ARRAY]}
    feeds = {"output_names": ["y"], "feeds": {"x": ARRAY, "items": [ARRAY]}}
    model = llama()
    brief = {"max_new_tokens": 1, "stop_ids": range(VOCABULARY)}  # also when the count is spoilt
    options = {"temperature": 1, "top_k": 2, "top_p": 1, "min_p": 0, "seed": 0, **brief}
    options |= {"repetition_penalty": 2, "stop": ["a"]}
    messages = [{"role": "user", "content": "Hi"}]
    return {
        "debug.compare": (debug.compare, run | {"backends": ("simple", "simple")}
                          | {"tolerances": {gb.float32: 1e-3}}),
        "debug.find_nan": (debug.find_nan, run | {"backend": "simple"}),
        "debug.draw": (debug.draw, {"computation": COMPUTATION}),
        "onnx.summarize": (summarize, {"model": MODEL}),
        "InferenceSession": (InferenceSession, {"model": MODEL, "backend": "simple"}),
        "InferenceSession.run": (session().run, feeds),
        "InferenceSession.run.input_feed": (
            session().run, {"output_names": None, "input_feed": feeds["feeds"]}),
        "InferenceSession.run_buffers": (session().run_buffers, feeds),
        "InferenceSession.computation": (
            session().computation, {"input_shapes": {"x": (2, 2), "items": ARRAY}}),
        "LanguageModel.from_pretrained": (
            LanguageModel.from_pretrained, {"name_or_folder": LLAMA, "backend": "simple"}),
        "LanguageModel.encode": (model.encode, {"prompt": messages}),
        "LanguageModel.decode": (model.decode, {"ids": [1]}),
        "LanguageModel.logits": (model.logits, {"ids": [1]}),
        "LanguageModel.generate_ids": (model.generate_ids, {"ids": [1], **options}),
        "LanguageModel.generate_ids_batch": (
            model.generate_ids_batch, {"list_of_ids": [[1]], **brief}),
        "LanguageModel.generate": (model.generate, {"text": "Hi", **brief}),
        "LanguageModel.stream": (model.stream, {"text": "Hi", **brief}),
        "LanguageModel.chat": (model.chat, {"system": "Be brief."}),
        "Chat.send": (lambda **given: model.chat().send(**given), {"text": "Hi", **brief}),
        "LanguageModel.generate_batch": (
            model.generate_batch, {"texts": ["Hi"], **brief}),
    }  # fmt: skip
