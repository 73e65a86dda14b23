"""The random ops: their distributions, and which draws are fresh and which repeat."""

import numpy as np
import pytest
import scipy.stats

import graphbuilder as gb
from graphbuilder.onnx import InferenceSession
from helpers import assert_same, run
from onnx_text import model

SIZE = 20_000
LIKE = "(float[n] x) => (float[n] y) { y = RandomUniformLike%s(x) }"
X = np.zeros(9, np.float32)


def draw(backend, text, feeds=None):
    return InferenceSession(model(text), backend).run(None, feeds or {})


@pytest.mark.parametrize(
    ("node", "distribution"),
    [
        (f"RandomNormal<shape=[{SIZE}], mean=2.0, scale=3.0, seed=1.0>()", scipy.stats.norm(2, 3)),
        ("RandomNormalLike<dtype=11, seed=1.0>(x)", scipy.stats.norm()),
        (
            f"RandomUniform<shape=[{SIZE}], low=-1.0, high=4.0, seed=1.0>()",
            scipy.stats.uniform(-1, 5),
        ),
        ("RandomUniformLike<seed=1.0>(x)", scipy.stats.uniform()),
    ],
)
def test_distributions(backend, node, distribution):
    (y,) = draw(
        backend, f"(float[n] x) => (float[] y) {{ y = {node} }}", {"x": np.zeros(SIZE, "f")}
    )
    assert y.shape == (SIZE,) and scipy.stats.kstest(y, distribution.cdf).pvalue > 1e-3


def test_multinomial(backend):
    text = f"(float[2, 4] x) => (int32[] y) {{ y = Multinomial<sample_size={SIZE}, seed=1.0>(x) }}"
    chances = np.float32([[0.1, 0.6, 0.3, 0], [0, 0.5, 0, 0.5]])
    with np.errstate(divide="ignore"):
        (y,) = draw(backend, text, {"x": np.log(chances) + 500})
    shares = np.stack([np.bincount(row, minlength=4) for row in y]) / SIZE
    assert y.dtype == np.int32 and abs(shares - chances).max() < 0.015
    assert not shares[chances == 0].any()


@pytest.mark.parametrize("seed", ["", "<seed=5.0>"])
def test_each_run_is_fresh_and_a_seed_repeats_the_runs(backend, seed):
    first, second = (InferenceSession(model(LIKE % seed), b) for b in (backend, "simple"))
    runs = np.array([[s.run(None, {"x": X})[0] for _ in range(3)] for s in (first, second)])
    assert len(np.unique(runs)) >= (runs.size // 2 if seed else runs.size) - 1
    assert (runs[0] == runs[1]).all() == bool(seed)
    assert first.compilations == 1


def test_nodes_calls_and_steps_draw_apart(backend):
    function = (
        '<domain: "local", opset_import: ["" : 18]> F (x) => (y) { y = RandomUniformLike(x) }'
    )
    text = """(float[9] x, int64 n) => (float[] a, float[] b, float[] c, float[] d, float[] e) {
        a = RandomUniformLike(x) b = local.F(x) c = local.F(x)
        d = Loop(n, "") <body = g (int64 i, bool k) => (bool go, float[9] v) {
            v = RandomUniformLike<seed=1.0>(x) go = Identity(k) }>
        e = Scan(d) <num_scan_inputs = 1,
            body = h (float[9] r) => (float[9] v) { v = local.F(r) }> }"""
    results = InferenceSession(model(text, extra=function), backend).run(None, {"x": X, "n": 3})
    rows = np.vstack(results)
    assert len(np.unique(rows, axis=0)) == len(rows) == 9


def test_a_loop_that_ends_by_chance_gives_the_draws_that_ended_it(backend):
    text = """(bool go, float least) => (float[] y) { y = Loop("", go) <body =
        g (int64 i, bool k) => (bool more, float[1] v) {
            v = RandomUniform<shape=[1]>() more = Greater(v, least) }> }"""
    session = InferenceSession(model(text), backend)
    for _ in range(10):
        (y,) = session.run(None, {"go": True, "least": 0.3})
        assert (y[:-1] > 0.3).all() and y[-1] <= 0.3


def test_draws_that_decide_a_size_share_compilations(backend):
    text = """(float[100] x) => (int64[] y) { b = Bernoulli(x) y = NonZero(b) }"""
    session = InferenceSession(model(text), backend)
    counts = {session.run(None, {"x": np.full(100, 0.8, "f")})[0].size for _ in range(30)}
    assert len(counts) > 3 and session.compilations <= 8


def test_apply_and_computation_take_a_key(backend):
    session, keys = InferenceSession(model(LIKE % ""), backend), [gb.random.key(i) for i in (1, 2)]
    executable = backend.compile(session.computation({"x": (9,)}))
    first, second = (executable(X, random_key=key).to_numpy() for key in keys)
    assert (first != second).all()
    assert_same(run(backend, lambda x: session.apply(None, {"x": x}, key=keys[0])[0], X), first)
    with pytest.raises(gb.ArgumentError, match="give apply a key"):
        run(backend, lambda x: session.apply(None, {"x": x})[0], X)


def test_every_bit_of_a_seed_counts(backend):
    text = """(float[99] x, bool t) => (float[] a, float[] b) {
        a = Dropout<seed=1700000001>(x, "", t) b = Dropout<seed=1700000002>(x, "", t) }"""
    a, b = draw(backend, text, {"x": np.ones(99, "f"), "t": True})
    assert (a != b).any()
