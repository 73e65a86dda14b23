"""The table of dtypes, against the libraries whose names it lists."""

import json

import jax
import ml_dtypes
import numpy as np
import onnx
import pytest
import safetensors.numpy
from jax.extend.mlir import ir
from jax.interpreters import mlir

import graphbuilder as gb
from graphbuilder.core import dlpack, dtypes
from graphbuilder.extend import Backend
from helpers import DTYPES, FLOATS, INTEGERS

each_dtype = pytest.mark.parametrize("dtype", dtypes.TABLE, ids=str)


def test_the_sets():
    assert set(INTEGERS) == dtypes.INTEGER
    assert set(FLOATS) == dtypes.FLOAT
    assert {gb.float16, gb.bfloat16} == dtypes.HALF
    assert {dtype for dtype in DTYPES if dtype.kind == "u"} == dtypes.UNSIGNED
    assert {dtype for dtype in DTYPES if dtype.kind == "c"} == dtypes.COMPLEX
    assert set(DTYPES) == Backend.dtypes


@each_dtype
def test_bits(dtype):
    row = dtypes.TABLE[dtype]
    if row.kind in ("bool", "complex"):
        assert row.bits == 8 * dtype.itemsize
    else:
        assert row.bits == (ml_dtypes.finfo if row.kind == "float" else ml_dtypes.iinfo)(dtype).bits


@each_dtype
def test_stablehlo_name(dtype):
    with ir.Context():
        assert dtypes.TABLE[dtype].stablehlo == str(mlir.dtype_to_ir_type(dtype))


@each_dtype
def test_onnx_number(dtype):
    assert dtypes.TABLE[dtype].onnx == onnx.helper.np_dtype_to_tensor_dtype(dtype)


@each_dtype
def test_safetensors_name(dtype):
    try:
        data = safetensors.numpy.save({"x": np.zeros(2, dtype)})
    except safetensors.SafetensorError:
        name = None
    else:
        name = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["x"]["dtype"]
    assert dtypes.TABLE[dtype].safetensors == name


@pytest.mark.parametrize("dtype", [d for d, row in dtypes.TABLE.items() if row.bits >= 8], ids=str)
def test_dlpack_code(dtype):
    with jax.enable_x64():
        capsule = jax.device_put(np.zeros(2, dtype)).__dlpack__()
    label, row = dlpack._data_type(capsule), dtypes.TABLE[dtype]
    assert (row.dlpack, row.bits) == (label.code, label.bits)


def test_8_bit_floats_pass_through_dlpack(backend):
    buffer = backend.from_dlpack(jax.device_put(np.array([1.5, -2], gb.float8_e4m3fn)))
    shared = dlpack.to_array(buffer)
    assert shared.dtype == gb.float8_e4m3fn and shared.tolist() == [1.5, -2]


@pytest.mark.parametrize("dtype", [gb.int4, gb.float4_e2m1fn], ids=str)
def test_dlpack_cannot_share_what_it_would_pack(backend, dtype):
    with pytest.raises(gb.UnsupportedError, match="astype"):
        backend.buffer_from_host(np.ones(4, dtype)).__dlpack__()
