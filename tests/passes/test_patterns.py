"""Spellings become composites with the same results, and near misses stay as they are."""

import math

import numpy as np
import pytest
import scipy.special

import graphbuilder as gb
from at_sizes import check, m, n
from graphbuilder.ops.arithmetic import quotient
from graphbuilder.passes.patterns import recognised, simplified
from helpers import assert_close, assert_same, build, normal

ROOT_2, CURVE = math.sqrt(2), math.sqrt(2 / math.pi)


class Numpy:
    sqrt, tanh, where = np.sqrt, np.tanh, staticmethod(np.where)
    erf, sigmoid = scipy.special.erf, scipy.special.expit
    softmax = staticmethod(lambda x: scipy.special.softmax(x, -1))
    rsqrt = staticmethod(lambda x: 1 / np.sqrt(x))


class Nodes:
    def __getattr__(self, name):
        return gb.nn.softmax if name == "softmax" else getattr(gb, name)


def mean(x, axis=-1):
    return x.mean(axis, keepdims=True)


SPELLINGS = [
    ("gelu", lambda xp, x: x * (xp.erf(x / ROOT_2) + 1) * 0.5),
    ("gelu", lambda xp, x: 0.5 * x * (1 + xp.erf(x * (1 / ROOT_2)))),
    ("gelu", lambda xp, x: x * (0.5 * (1 + xp.erf(x / ROOT_2)))),
    (None, lambda xp, x: 0.5 * x * (1 + xp.erf(x / 1.4))),
    (None, lambda xp, x: 0.5 * x * (1 + xp.erf(x.mT / ROOT_2))),
    ("gelu_tanh", lambda xp, x: 0.5 * x * (1 + xp.tanh(CURVE * (x + 0.044715 * x**3)))),
    ("gelu_tanh", lambda xp, x: 0.5 * x * (1 + xp.tanh(CURVE * (x + x * x * x * 0.044715)))),
    (None, lambda xp, x: 0.5 * x * (1 + xp.tanh(CURVE * (x + 0.044715 * x**2)))),
    ("silu", lambda xp, x: xp.sigmoid(x) * x),
    (None, lambda xp, x: xp.sigmoid(2 * x) * x),
    ("layer_norm", lambda xp, x: (x - mean(x)) / xp.sqrt(mean((x - mean(x)) ** 2) + 1e-3)),
    ("rms_norm", lambda xp, x: x * xp.rsqrt(mean(x * x) + 1e-3)),
    ("rms_norm", lambda xp, x: (1 / xp.sqrt(1e-3 + mean(x**2))) * x),
    ("rms_norm", lambda xp, x: (x - mean(x, 1)) / xp.sqrt(mean((x - mean(x, 1)) ** 2) + 1e-3)),
    (None, lambda xp, x: x / xp.sqrt(mean(x * x, 1) + 1e-3)),
    (None, lambda xp, x: x / xp.sqrt((x * x).mean(-1)[:, None] + 1e-3)),
    (None, lambda xp, x: x / xp.sqrt((x * x).mean(-1) + 1e-3)),
    (None, lambda xp, x: x / xp.sqrt((x * x).sum(-1, keepdims=True) / 15 + 1e-3)),
    ("attend", lambda xp, x: xp.softmax(x @ x.mT / 4) @ x),
    ("attend", lambda xp, x: xp.softmax(x[0] + x.mT @ x * 0.1) @ x.mT),
    ("attend", lambda xp, x: xp.softmax(xp.where(x > -1, x @ x.mT, -math.inf)) @ x),
    ("attend", lambda xp, x: xp.softmax(xp.where(x[..., :1] > 0, x @ x.mT, -math.inf)) @ x),
    (None, lambda xp, x: xp.softmax(xp.where(x > 0, x @ x.mT, -3)) @ x),
    (None, lambda xp, x: xp.softmax(x @ x.mT).mT @ x),
]
COMPOSITES = {name for name, _ in SPELLINGS if name}


def rewritten(rewrite, computation):
    names = [parameter.name for parameter in computation.parameters]
    result = gb.Computation("rewritten", names, rewrite(computation.graph))
    return result, {op.name for op in result.graph.ops}


@pytest.mark.parametrize("name, spelling", SPELLINGS)
def test_layers(backend, name, spelling):
    """All axes have one size, so that only a pattern that minds them can tell them apart."""
    x = normal(16, 16, 16)
    x[0, 0, 0], x[1, 1, 1], x[2, 2, 2] = np.nan, np.inf, -np.inf
    computation, ops = rewritten(recognised, build(lambda x: spelling(Nodes(), x), x))
    assert ops & COMPOSITES == {name} - {None}
    with np.errstate(all="ignore"):
        expected = spelling(Numpy, x.astype(float))
    assert_close(backend.compile(computation)(x).to_numpy(), expected, 2e-5)


@pytest.mark.parametrize("name, spelling", [each for each in SPELLINGS if each[0]])
def test_half_precision_keeps_its_roundings(name, spelling):
    computation = build(lambda x: spelling(Nodes(), x), normal(4, 4, 4, dtype=np.float16))
    assert name not in rewritten(recognised, computation)[1]


def test_attention_over_named_axes():
    def attention(q, k, mask):
        return gb.nn.softmax(q @ k[1:].mT * 0.5 + mask[1:]) @ k[1:]

    def rewrite(computation):
        result, ops = rewritten(recognised, computation)
        assert "attend" in ops
        return result

    check(attention, (n, 4), (m, 4), (m,), rewrite=rewrite)


def codes(dtype, *dims):
    limits = np.iinfo(dtype)
    return np.random.default_rng(dims).integers(limits.min, limits.max, dims, dtype, True)


def dequantized(x, zero, scale):
    return (x.astype(np.float32) - zero.astype(np.float32)) * scale


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("x_type, w_type", [(np.uint8, np.int8), (np.int8, np.uint8)])
@pytest.mark.parametrize("channels, groups", [(3, 1), (20, 1), (8, 2), (6, 2), (24, 24)])
def test_a_quantised_residual_convolution(backend, channels, groups, x_type, w_type, fixed):
    """Scales are powers of two, so every step is exact, and so is every code."""
    x, residual = codes(x_type, 2, channels, 9, 8), codes(x_type, 2, 24, 9, 8)
    w, zeros = codes(w_type, 24, channels // groups, 3, 3), codes(w_type, 24, 1, 1, 1)
    scales = np.float32(2.0 ** -np.arange(7, 10)).repeat(8).reshape(24, 1, 1, 1)

    def block(x, residual, w, zeros, scales):
        zero = x.builder.constant(x_type(9))
        kernel = dequantized(w, zeros, scales)
        y = gb.nn.conv(dequantized(x, zero, 0.25), kernel, padding=1, groups=groups)
        y = (gb.round(quotient(y, 2.0)) + zero.astype(gb.float32)).astype(x_type)
        y = dequantized(y, zero, 2.0) + dequantized(residual, zero, 0.5)
        return gb.round(quotient(y, 4.0)).astype(x_type)

    inputs, limits = [x, residual, w, zeros, scales], np.iinfo(x_type)
    computation, ops = rewritten(simplified, build(block, *inputs))
    assert {"coded_convolution", "quantize"} <= ops and "convolution" not in ops
    padded = np.pad(x - 9.0, [(0, 0), (0, 0), (1, 1), (1, 1)]).reshape(2, groups, -1, 11, 10)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (3, 4))
    kernel = ((w - zeros.astype(float)) * scales).reshape(groups, 24 // groups, -1, 3, 3)
    y = np.einsum("ngchwij,gocij->ngohw", windows / 4, kernel).reshape(residual.shape)
    y = (np.clip(np.round(y / 2) + 9, limits.min, limits.max) - 9) * 2 + (residual - 9.0) / 2
    inputs[2] = backend.buffer_from_host(w).fix()
    result = backend.compile(computation, fixed=["x2"] * fixed)(*inputs)
    assert_same(result, np.clip(np.round(y / 4), limits.min, limits.max).astype(x_type))


@pytest.mark.parametrize("along_depth", [False, True])
@pytest.mark.parametrize("x_is_coded", [False, True])
def test_a_dequantised_product(backend, x_is_coded, along_depth):
    x, w, scales = codes(np.uint8, 5, 64), codes(np.int8, 64, 64), abs(normal(64)) / 500
    scales = scales[:, None] if along_depth else scales

    def product(x, w, scales):
        wide = dequantized(x, x.builder.constant(np.uint8(100)), 0.01)
        return (wide if x_is_coded else abs(wide)) @ (w.astype(gb.float32) * scales)

    computation, ops = rewritten(simplified, build(product, x, w, scales))
    assert ("quantized_matmul" in ops) != along_depth
    wide = (x - 100.0) * 0.01
    y = backend.compile(computation, fixed=["x1"])(x, backend.buffer_from_host(w).fix(), scales)
    assert_close(y, (wide if x_is_coded else abs(wide)) @ (w * scales.astype(float)))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_quantising_rounds_halves_to_even_and_saturates(backend, dtype):
    x = np.float32([np.nan, np.inf, -np.inf, 1e9, -1e9, *np.arange(-300, 300) * 1.5])
    computation = build(lambda x: (gb.round(quotient(x, 3.0)) + 5).astype(dtype), x)
    computation, ops = rewritten(simplified, computation)
    assert "quantize" in ops
    expected = np.clip(np.round(x / 3) + 5, np.iinfo(dtype).min, np.iinfo(dtype).max)
    assert_same(backend.compile(computation)(x), np.nan_to_num(expected).astype(dtype))


def test_complex_numbers_are_left_alone():
    x = normal(4, 8, dtype=np.complex64)
    computation = build(lambda x: x * (1 / gb.sqrt(mean(x * x) + 1)), x)
    assert not rewritten(recognised, computation)[1] & COMPOSITES
