"""Files that bend the standard, and that ONNX Runtime runs."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import graphbuilder as gb
from graphbuilder.onnx import InferenceSession
from helpers import assert_close, assert_same, normal
from onnx_text import model

X = np.float32([-1, 2, 5])


def result(backend, proto, **feeds):
    return InferenceSession(proto, backend).run(None, feeds)[0]


def test_layer_normalization_before_it_was_standard(backend):
    proto = model("(float[3] x) => (float[3] y) { y = LayerNormalization<epsilon=0.0>(x, x) }", 14)
    assert_close(result(backend, proto, x=X), (X - X.mean()) / X.std() * X)


def test_an_empty_auto_pad(backend):
    text = """(float[1,1,3] x) => (float[] y) {
        y = MaxPool<auto_pad="", kernel_shape=[2], pads=[0, 1]>(x) }"""
    assert result(backend, model(text), x=X[None, None]).tolist() == [[[2, 5, 5]]]


def test_nodes_out_of_order_also_where_a_subgraph_uses_them(backend):
    text = """(bool c, float[3] x) => (float[3] y) { y = If(c) <
        then_branch = a () => (float[3] r) { r = Neg(s) s = Add(twice, x) },
        else_branch = b () => (float[3] r) { r = Neg(x) }> twice = Add(x, x) }"""
    assert_same(result(backend, model(text), c=True, x=X), -3 * X)


def test_nodes_in_a_circle():
    with pytest.raises(gb.FormatError, match="depends on its own output"):
        InferenceSession(model("(float x) => (float y) { y = Add(x, z) z = Neg(y) }"), "simple")


def test_a_loop_that_declares_its_counter_as_a_vector(backend):
    text = """(int64 n) => (int64[] y) { y = Loop(n, "") <body =
        b (int64[1] i, bool[1] c) => (bool[1] go, int64[1] v) { v = Neg(i) go = Identity(c) }> }"""
    assert result(backend, model(text), n=3).tolist() == [[0], [-1], [-2]]


def test_a_scan_that_slices_at_a_scanned_position(backend):
    text = """(float[5] x, int64[n, 1] at) => (float[] y) { y = Scan(at) <num_scan_inputs = 1,
        body = b (int64[1] i) => (float[] v) { e = Add(i, two) v = Slice(x, i, e) }> }"""
    session, x = InferenceSession(model(text, two=np.int64([2])), backend), normal(5)
    for at in [3, 0, 1], [1, 1, 2], [2]:
        (y,) = session.run(None, {"x": x, "at": np.array(at)[:, None]})
        assert_same(y, np.stack([x[i : i + 2] for i in at]))


def test_a_scan_of_opset_8_with_lengths(backend):
    text = """(int64[2] n, float[2] s, float[2, 3] x) => (float[] y, float[] last) {
        last, y = Scan(n, s, x) <num_scan_inputs = 1, directions = [1], body =
            b (float a, float v) => (float t, float o) { t = Add(a, v) o = Identity(t) }> }"""
    y = result(backend, model(text, 8), n=[3, 2], s=[0, 10], x=[X, X])
    assert y.tolist() == [[5, 7, 6], [12, 11, 0]]


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initializer(backend, indices):
    proto = model("(float[3] x) => (float[2, 3] y) { y = Add(x, w) }")
    parts = (
        numpy_helper.from_array(np.float32([7, 8]), "w"),
        numpy_helper.from_array(np.array(indices)),
    )
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    assert_same(result(backend, proto, x=X), X + np.float32([[0, 7, 0], [0, 0, 8]]))


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("dtype", [gb.int4, gb.uint2, gb.float4_e2m1fn, gb.float8_e5m2], ids=str)
def test_large_narrow_weights(backend, dtype, external, tmp_path):
    w = (np.arange(300_001) % 3).astype(dtype)
    proto = model("(float x) => (float[] y) { c = Cast<to=1>(w) y = Mul(c, x) }", 25, w=w)
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=external)
    assert_same(result(backend, tmp_path / "m.onnx", x=2), 2 * w.astype("f"))
