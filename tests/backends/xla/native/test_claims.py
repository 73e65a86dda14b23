"""Which graphs reach the kernels, what they take in, and that their results are numpy's."""

import numpy as np
import pytest
import scipy.special

import graphbuilder as gb
from graphbuilder.passes.composites import real_rows_p
from graphbuilder.runtime.named import NamedExecutable
from helpers import assert_close, assert_same, build, normal, run
from with_kernels import Watched, needs_kernels

pytestmark = needs_kernels
X, W, B = normal(20, 48), normal(48, 70) / 7, normal(70)


def gelu(x):
    return x * scipy.special.ndtr(x)


def test_a_layer_is_one_call():
    backend, residual = Watched(), normal(20, 70)
    y = run(backend, lambda x, w, b, r: gb.nn.gelu(x @ w + b) + r, X, W, B, residual)
    assert_close(y, gelu(X @ W + B) + residual)
    assert (backend.calls, backend.others) == ({"product": 1}, {})


@pytest.mark.parametrize("stack", [(), (3,)])
@pytest.mark.parametrize("dtype", [gb.float32, gb.float16, gb.int8])
def test_a_few_rows_read_weights_as_they_lie(dtype, stack):
    backend, x, w = Watched(), normal(*stack, 2, 96), (normal(*stack, 96, 70) * 9).astype(dtype)
    assert_close(run(backend, lambda x, w: x @ w.astype(gb.float32) + 1, x, w), x @ w + 1, 1e-4)
    assert (backend.calls, backend.others) == ({"thin_product": 1}, {})


@pytest.mark.parametrize("dims", [(4096, 8), (8, 4096)])
def test_a_few_rows_times_short_lines_stay_with_xla(dims):
    backend, x, w = Watched(), normal(4, dims[0]), normal(*dims)
    assert_close(run(backend, gb.matmul, x, w), x @ w, 1e-4)
    assert not backend.calls


def test_a_value_with_two_uses_is_computed_once():
    backend = Watched()
    shifted, scaled = run(backend, lambda x, w: [x @ w + 1, x @ w * 2], X, W)
    assert_close(shifted, X @ W + 1)
    assert_close(scaled, X @ W * 2)
    assert backend.calls == {"product": 1}


@pytest.mark.parametrize("kept", [False, True])
def test_a_residual_is_overwritten_only_after_its_last_use(kept):
    def blocks(x, w):
        first = x @ w
        second = x @ (w + 1) + first
        return second @ w.T @ w + second, first if kept else -x

    for y, expected in zip(run(Watched(), blocks, X, W), blocks(X.astype(float), W), strict=True):
        assert_close(y, expected, 1e-4)


def test_a_long_chain_overflows_into_xla():
    def chain(xp, x, w, b):
        y = x @ w
        for step in range(20):
            y = xp.maximum(y * 0.9 + b, -step)
        return y

    backend = Watched()
    assert_close(run(backend, lambda *xs: chain(gb, *xs), X, W, B), chain(np, X, W, B))
    assert backend.calls == {"product": 1} and backend.others


def test_a_spelled_out_transformer_block_leaves_nothing_to_xla():
    def block(xp, softmax, erf, x, w, mask):
        centred = x - x.mean(-1, keepdims=True)
        normed = centred / xp.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)
        q, k, v = ((normed @ w[i]).reshape(2, 9, 4, 16).swapaxes(1, 2) for i in range(3))
        mixed = softmax(q @ k.mT / 4 + mask, axis=-1) @ v
        y = mixed.swapaxes(1, 2).reshape(2, 9, 64) @ w[3]
        return x + y * 0.5 * (1 + erf(y / 2**0.5))

    backend, inputs = Watched(), (normal(2, 9, 64), normal(4, 64, 64) / 8, normal(2, 1, 1, 9))
    y = run(backend, lambda *xs: block(gb, gb.nn.softmax, gb.erf, *xs), *inputs)
    assert_close(y, block(np, scipy.special.softmax, scipy.special.erf, *inputs))
    assert (backend.calls, backend.others) == ({"layer_norm": 1, "product": 4, "attention": 1}, {})


def test_batch_norm_and_relu_join_a_convolution():
    x, w, mean, variance = normal(2, 8, 9, 9), normal(16, 8, 3, 3), normal(16), abs(normal(16))

    def layer(x, w, mean, variance):
        return gb.nn.relu(gb.nn.batch_norm(gb.nn.conv(x, w, padding=1), mean, variance))

    backend = Watched()
    expected = run(
        gb.get_backend("simple"), layer, *(a.astype(float) for a in (x, w, mean, variance))
    )
    assert_close(run(backend, layer, x, w, mean, variance), expected, 1e-4)
    assert backend.calls == {"product": 1} and not {"maximum", "subtract"} & set(backend.others)


def test_kernels_run_inside_loops():
    def steps(x, w):
        return gb.scan(lambda x, _: (gb.nn.relu(x @ w), None), x, length=2)[0]

    backend, w = Watched(), W[:, :48]
    assert_close(run(backend, steps, X, w), np.maximum(np.maximum(X @ w, 0) @ w, 0))
    assert backend.calls == {"product": 1}


@pytest.mark.parametrize("start", [-5, 0, 3, 99])
def test_a_cache_is_rotated_into_and_clamps_its_start(start):
    def turned(xp, y, cos, sin):
        a, b = y[:, :35], y[:, 35:]
        return xp.concatenate([a * cos - b * sin, b * cos + a * sin], -1)

    def step(cache, x, w, cos, sin, at):
        return gb.dynamic_update_slice(cache, turned(gb, x @ w, cos, sin), (at, 0))

    backend, cache, cos, sin = Watched(), normal(30, 70), normal(20, 35), normal(35)
    held = backend.buffer_from_host(cache)
    arguments = X, W, cos, sin, np.int64(start)
    y = backend.compile(build(step, cache, *arguments))(held, *arguments).to_numpy()
    assert_same(held, cache)
    first = min(max(start, 0), 10)
    cache[first : first + 20] = turned(np, X @ W, cos, sin)
    assert_close(y, cache)
    assert backend.calls == {"product": 1, "rotate": 1, "update": 1}


@pytest.mark.parametrize("sizes", [(1, 1), (3, 5), (4, 9), (5, 16)], ids=str)
def test_padding_is_skipped_and_never_shows(sizes):
    def block(x, w, kernel, mask):
        y = gb.nn.gelu(gb.nn.layer_norm(x) @ w)
        heads = y.reshape(*y.shape[:2], 4, 16).swapaxes(1, 2)
        y = (
            gb.nn.attention(heads, heads, heads, mask[:, None, None])
            .swapaxes(1, 2)
            .reshape(y.shape)
        )
        return gb.nn.softmax(gb.nn.conv(y.mT, kernel, padding=1).mT + y)

    inputs = [normal(*sizes, 64), normal(64, 64) / 8, normal(64, 64, 3) / 14, normal(*sizes)]
    builder, named = gb.Builder(), (gb.Dim("batch"), gb.Dim("length"))
    dims = [(*named, 64), (64, 64), (64, 64, 3), named]
    nodes = [builder.parameter(f"x{i}", gb.Shape(gb.float32, each)) for i, each in enumerate(dims)]
    backend, rows = Watched(), []

    def prepare(job, prepare=backend.prepare):
        rows.extend(op for op in job.graph.ops if op.name == "real_rows")
        return prepare(job)

    backend.prepare = prepare
    computation = builder.build(block(*nodes))
    y = NamedExecutable(backend, computation, bucket=lambda _: 16, poisoned=True)(*inputs)
    assert_close(
        y.to_numpy(), run(gb.get_backend("simple"), block, *(x.astype(float) for x in inputs))
    )
    assert backend.calls == {"layer_norm": 1, "product": 2, "attention": 1, "softmax": 1}
    assert len(rows) == 4


@pytest.mark.parametrize("real", [1, 16, 17, 20])
def test_skipped_rows_can_repeat_the_last_real_one(real):
    def layer(x, w, residual, cache, sizes):
        y = real_rows_p(x @ w, sizes, pitch=20, repeats=True) + residual
        z = real_rows_p(y @ w.T, sizes, pitch=20, repeats=True)
        return y, gb.dynamic_update_slice(cache, z[:, :8], (sizes[0], 0))

    backend, residual, cache = Watched(), normal(20, 70), np.zeros((21, 8), np.float32)
    y, cache = run(backend, layer, X, W, residual, cache, np.array([1, real]))
    expected = (X @ W + residual)[np.minimum(np.arange(20), real - 1)]
    assert_close(y, expected)
    assert_close(cache[1:], expected @ W.T[:, :8])
    assert backend.calls == {"product": 2, "update": 1}


def test_the_option_and_the_argument_turn_them_off():
    computation, backend, without = build(gb.matmul, X, W), Watched(), Watched(False)
    assert_close(backend.compile(computation, options={"kernels": False})(X, W), X @ W)
    assert_close(without.compile(computation)(X, W), X @ W)
    assert not backend.calls and not without.calls
    assert "no kernels: they are off" in without.describe()
    assert_close(without.compile(computation, options={"kernels": "portable"})(X, W), X @ W)
    assert without.calls == {"product": 1}


@pytest.mark.parametrize(
    "options, error, words",
    [
        ({"kernels": "sse"}, gb.UnsupportedError, "this processor has .*portable"),
        ({"kernels": 2}, gb.ArgumentError, "True, False or the name"),
        ({"threads": 0}, gb.ArgumentError, "threads must be"),
        ({"threads": "4"}, gb.ArgumentError, "threads must be"),
    ],
)
def test_bad_settings_are_named(options, error, words):
    with pytest.raises(error, match=words):
        Watched(**options)
    with pytest.raises(error, match=words):
        Watched().compile(build(gb.exp, X), options=options)


def test_a_rounding_of_integer_sums_is_kept():
    backend, x, w = Watched(), np.int8(normal(16, 256) * 30), np.int8(normal(64, 256) * 9)

    def rounded(x):
        return gb.round(gb.nn.quantized_matmul(x, w).astype(gb.float16)).astype(gb.int32)

    assert_same(run(backend, rounded, x), (np.int32(x) @ w.T).astype(np.float16).astype(np.int32))
    assert backend.calls == {"integer_product": 1}
