"""Models of one node, against the outputs that scripts/compare_onnxruntime.py has recorded."""

import functools
import gzip
from collections import defaultdict
from pathlib import Path

import onnx
import pytest

from graphbuilder.onnx import InferenceSession
from graphbuilder.onnx.forms import form_of
from graphbuilder.onnx.functions import fixed_body, schema_of
from graphbuilder.onnx.model import Call
from graphbuilder.onnx.table import NEWEST_OPSET, find_converter
from single_ops import RECIPES, Case, difference

#: They need strings or files, or are as new as their 27 formats.
REFUSED = {"DequantizePacked", "ImageDecoder", "RegexFullMatch"}
REFUSED |= {"StringConcat", "StringNormalizer", "StringSplit"}


@functools.cache
def recorded():
    """By op, and then by opset and number."""
    data = gzip.decompress((Path(__file__).parent / "fixtures" / "single-ops.pb.gz").read_bytes())
    found = defaultdict(lambda: defaultdict(list))
    for tensor in onnx.SequenceProto.FromString(data).tensor_values:
        op, *numbers = tensor.name.split("-")
        found[op][*map(int, numbers)].append(onnx.numpy_helper.to_array(tensor))
    return found


@pytest.mark.parametrize("op", RECIPES)
@pytest.mark.parametrize("backend", ["simple", pytest.param("xla", marks=pytest.mark.slow)])
def test_an_op_gives_what_onnx_runtime_does(backend, op):
    assert recorded()[op]
    for (opset, number), expected in recorded()[op].items():
        if onnx.defs.has(op) and opset > onnx.defs.onnx_opset_version():
            continue  # the installed onnx cannot make the case
        case = Case(op, opset, number)
        actual = InferenceSession(case.model, backend).run(None, case.feeds)
        assert not difference(case, actual, expected), case.id


def test_every_op_is_there_in_every_opset_with_all_its_attributes():
    ops = {schema.name for schema in onnx.defs.get_all_schemas_with_history() if not schema.domain}
    missing = set()
    for op in ops - REFUSED:
        for opset in range(7, min(NEWEST_OPSET, onnx.defs.onnx_opset_version()) + 1):
            if schema := schema_of(op, opset):
                call = Call(op, "", "", opset, "", [], [], {})
                form = form_of(call, entry := find_converter(call))
                absent = set(schema.attributes).difference(form.attributes) if form else {op}
                missing |= {(op, opset, name) for name in absent if "string" not in name}
                body = None if entry or not form else fixed_body(op, opset)
                assert all(form_of(x, find_converter(x)) for x in (body.calls if body else ()))
    assert not missing
