"""Results that a plain reading of an op would overflow or cancel, and gradients at the extremes."""

import numpy as np
import pytest
import scipy.special

import graphbuilder as gb
from graphbuilder.onnx import InferenceSession
from helpers import assert_close, assert_same, normal, run
from onnx_text import model

NEWEST = 24


def session_of(backend, node, arrays):
    kinds = {"float16": "float16", "float32": "float", "float64": "double", "int64": "int64"}
    inputs = ", ".join(f"{kinds[x.dtype.name]}[] {name}" for name, x in arrays.items())
    return InferenceSession(model(f"({inputs}) => (float[] y) {{ {node} }}", NEWEST), backend)


def result(backend, node, **arrays):
    return session_of(backend, node, arrays).run(None, arrays)[0]


def full(value, *dims):
    return np.full(dims, value, np.float16)


@pytest.mark.parametrize(
    ("node", "x", "expected"),
    [
        ("y = Softmax(x)", full(0, 70_000), 1 / 70_000),
        ("y = Gemm<alpha=0.01>(x, x)", full(300, 1, 1), 900),
        ("y = Gemm<alpha=0.01>(x, x)", full(20, 300, 300), 1200),
        ("y = Mean(x, x)", full(60_000, 2), 60_000),
        ("n = Neg(x) y = Sum(x, x, n)", full(60_000, 2), 60_000),
        ("y = ReduceL2(x)", full(300, 4), 600),
        ("y = HardSwish(x)", full(60_000, 2), 60_000),
        ("y = Celu<alpha=0.01>(x)", full(60_000, 2), 60_000),
        ("y = Attention(x, x, x)", full(300, 1, 1, 2, 8), 300),
        ("s = Mul(x, x) y = Div(s, x)", full(300, 2), 300),
    ],
)
def test_half_precision_works_in_float32(backend, node, x, expected):
    y = result(backend, node, x=x)
    assert_same(y, np.full(y.shape, expected, np.float16))


def test_a_cast_to_half_precision_rounds(backend):
    y = result(backend, "h = Cast<to=10>(x) s = Sub(h, h) y = Add(s, h)", x=np.float32([2049, 1e5]))
    assert_same(y, np.float16([2048, np.nan]))


def test_mean_variance_normalization_does_not_cancel(backend):
    x = np.float32([10_000, 10_001, 10_002, 10_003]).reshape(4, 1, 1, 1)
    y = result(backend, "y = MeanVarianceNormalization(x)", x=x)
    assert_close(y.ravel(), np.array([-3, -1, 1, 3]) / 5**0.5, 1e-6)


def test_the_smallest_are_never_nan(backend):
    x = np.float32([[1, np.nan, 2], [np.nan, np.inf, 5]])
    y = result(backend, "y, i = TopK<largest=0>(x, k)", x=x, k=np.int64([2]))
    assert_same(y, np.float32([[1, 2], [5, np.inf]]))


def test_a_constant_frame_has_no_bin_that_is_exactly_zero(backend):
    """Kokoro divides one part of each bin by the other. The window's roundings keep them apart."""
    x, window = np.full((1, 20, 1), 0.013, "f"), np.hanning(21)[:20].astype("f") * np.float32(0.9)
    y = result(backend, "y = STFT(x, s, w)", x=x, s=np.array(5), w=window)[0, 0]
    expected = np.fft.rfft(x.ravel().astype("d") * window)
    np.testing.assert_allclose(y[:, 0], expected.real, rtol=1e-4, atol=1e-16)


def softplus(x):
    return np.logaddexp(x, 0)


@pytest.mark.parametrize(
    ("op", "function"),
    [
        ("Elu", lambda x: np.where(x < 0, np.expm1(np.minimum(x, 0)), x)),
        ("Celu", lambda x: np.where(x < 0, np.expm1(np.minimum(x, 0)), x)),
        ("Selu", lambda x: 1.050701 * np.where(x < 0, 1.673263 * np.expm1(np.minimum(x, 0)), x)),
        ("Softplus", softplus),
        ("Mish", lambda x: x * np.tanh(softplus(x))),
        ("Swish", lambda x: x * scipy.special.expit(x)),
        ("Softsign", lambda x: x / (1 + abs(x))),
        ("HardSwish", lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
        ("LeakyRelu", lambda x: np.where(x < 0, x / 100, x)),
    ],
)
def test_activations_and_their_gradients(backend, op, function):
    x = np.float32([-1000, -100, -2, -1e-3, 1e-3, 2, 100, 1000])
    session, wide = session_of(backend, f"y = {op}(x)", {"x": x}), x.astype(float)
    np.testing.assert_allclose(session.run(None, {"x": x})[0], function(wide), 1e-5, 1e-30)
    slope = run(backend, gb.grad(lambda x: session.apply(None, {"x": x})[0].sum()), x)
    assert_close(slope, (function(wide + 1e-6) - function(wide - 1e-6)) / 2e-6)


@pytest.mark.parametrize(
    ("node", "x"),
    [
        ("y = MeanVarianceNormalization(x)", np.ones((2, 1, 1, 1), "f")),
        ("y = Attention<is_causal=1>(x, x, x)", 100 * normal(1, 1, 3, 4)),
        (
            "t = Constant<value_ints=[0, 1]>() y = SoftmaxCrossEntropyLoss(x, t)",
            1000 * normal(2, 3),
        ),
    ],
)
def test_gradients_stay_finite(backend, node, x):
    session = session_of(backend, node, {"x": x})
    slope = run(backend, gb.grad(lambda x: session.apply(None, {"x": x})[0].sum()), x)
    assert np.isfinite(slope).all()
