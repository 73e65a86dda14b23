"""An index out of range fails a run, unless it lies in padding or on a path that is not taken."""

import numpy as np
import pytest

import graphbuilder as gb
from graphbuilder.onnx import InferenceSession
from graphbuilder.runtime.named import NamedExecutable
from graphbuilder_simple import SimpleBackend
from helpers import assert_same, run
from onnx_text import model

X = np.float32([10, 20, 30])
GATHER = "(float[3] x, int64[n] i) => (float[n] y) { [pick] y = Gather(x, i) }"


@pytest.mark.parametrize("index", [3, 7, -4, 2**38])
def test_the_error_names_the_node_and_the_index(backend, index):
    session = InferenceSession(model(GATHER), backend)
    message = rf"Gather node 'pick': index {index} is out of range for axis 0 of float32\[3\]"
    for call in session.run, session.run_buffers:
        with pytest.raises(gb.IndexingError, match=message):
            call(None, {"x": X, "i": [0, index, 1]})
    assert_same(session.run(None, {"x": X, "i": [-3, 2, 1]})[0], X[[0, 2, 1]])


@pytest.mark.parametrize("index", [2**63 - 1, -(2**63)])
def test_the_largest_indices(backend, index):
    with pytest.raises(gb.IndexingError, match="index of 12 digits or more is out of range"):
        InferenceSession(model(GATHER), backend).run(None, {"x": X, "i": [index]})


@pytest.mark.parametrize(
    ("node", "dims"),
    [
        ("GatherElements(m, i)", (1, 1)),
        ("GatherND(m, i)", (1, 2)),
        ("ScatterElements(m, i, one)", (1, 1)),
        ("ScatterND(m, i, first)", (1, 2)),
        ("ReverseSequence(m, i)", (3,)),
        ("NegativeLogLikelihoodLoss(m, i)", (3,)),
        ("SoftmaxCrossEntropyLoss(m, i)", (3,)),
        ("MaxUnpool<kernel_shape=[1]>(cube, i)", (1, 1, 3)),
        ("RoiAlign(image, box, i)", (1,)),
        ("TensorScatter<axis=2>(cube, corner, i)", (1,)),
        ("RotaryEmbedding(heads, column, column, i)", (1, 1)),
        ("com.microsoft.RotaryEmbedding(heads, i, column, column)", (1, 1)),
        ("com.microsoft.GatherBlockQuantized<bits=8, block_size=16>(codes, i, column)", (1,)),
    ],
)
def test_every_indexing_op(backend, node, dims):
    shapes = {"m": (3, 3), "one": (1, 1), "first": (1,), "cube": (1, 1, 3), "corner": (1, 1, 1)}
    shapes |= {"image": (3, 1, 2, 2), "box": (1, 4), "heads": (1, 1, 1, 2), "column": (3, 1)}
    weights = {name: np.ones(shape, "f") for name, shape in shapes.items()}
    text = f"(int64{list(dims)} i) => (float[] y) {{ y = {node} }}"
    session = InferenceSession(model(text, 24, codes=np.ones((3, 16), "u1"), **weights), backend)
    session.run(None, {"i": np.full(dims, 2)})
    op = node.split("(")[0].split("<")[0]
    with pytest.raises(gb.IndexingError, match=f"{op} node 'y'.* 4 "):
        session.run(None, {"i": np.full(dims, 4)})


def test_the_first_of_several_faults_is_reported(backend):
    text = (
        "(float[3] x, int64[1] i, int64[1] j) => (float[1] y) { a = Gather(x, i) y = Gather(a, j) }"
    )
    session = InferenceSession(model(text), backend)
    for i, j, name in (5, 9, "a"), (0, 9, "y"):
        with pytest.raises(gb.IndexingError, match=f"node '{name}'"):
            session.run(None, {"x": X, "i": [i], "j": [j]})


def test_a_constant_index_and_an_axis_of_any_length(backend):
    proto = model("(float[n] x) => (float[2] y) { y = Gather(x, i) }", i=np.int64([0, 5]))
    session = InferenceSession(proto, backend)
    assert_same(session.run(None, {"x": np.arange(6, dtype="f")})[0], np.float32([0, 5]))
    with pytest.raises(gb.IndexingError, match="index 5"):
        session.run(None, {"x": np.arange(5, dtype="f")})


def test_padding_holds_no_fault(monkeypatch):
    def poisoned(*args, **options):
        return NamedExecutable(*args, **options, poisoned=True)

    monkeypatch.setattr("graphbuilder.runtime.named.NamedExecutable", poisoned)
    session = InferenceSession(model(GATHER), SimpleBackend())
    assert_same(session.run(None, {"x": X, "i": [2] * 13})[0], X[[2] * 13])


def test_only_the_branch_that_is_taken_counts(backend):
    text = """(bool c, float[3] x, int64[1] i) => (float[1] y) { y = If(c) <
        then_branch = a () => (float[1] r) { r = Gather(x, i) },
        else_branch = b () => (float[1] r) { r = ReduceMax(x) }> }"""
    session = InferenceSession(model(text), backend)
    assert session.run(None, {"c": False, "x": X, "i": [9]})[0] == [30]
    with pytest.raises(gb.IndexingError, match="If node 'y': Gather node 'r': index 9"):
        session.run(None, {"c": True, "x": X, "i": [9]})


@pytest.mark.parametrize("outputs", ["y", "y, all"])
def test_only_the_steps_that_are_taken_count(backend, outputs):
    text = f"""(int64 n, float[3] x, float s) => (float y) {{ {outputs} = Loop(n, "", s) <body =
        b (int64 i, bool c, float a) => (bool go, float t, float v) {{
            v = Gather(x, i) t = Add(a, v) go = Identity(c) }}> }}"""
    session = InferenceSession(model(text), backend)
    assert [session.run(None, {"n": n, "x": X, "s": 0})[0] for n in (0, 3)] == [0, 60]
    with pytest.raises(gb.IndexingError, match="index 3"):
        session.run(None, {"n": 4, "x": X, "s": 0})


def test_a_scan(backend):
    text = """(float[3] x, int64[n] at) => (float[n] y) { y = Scan(at) <num_scan_inputs = 1,
        body = b (int64 i) => (float v) { v = Gather(x, i) }> }"""
    session = InferenceSession(model(text), backend)
    assert_same(session.run(None, {"x": X, "at": [2, 1, 0]})[0], X[::-1])
    with pytest.raises(gb.IndexingError, match="index 8"):
        session.run(None, {"x": X, "at": [2, 8, 0]})


def test_apply_and_computation_clamp(backend):
    session, i = InferenceSession(model(GATHER), backend), np.int64([7, 0])
    assert_same(
        run(backend, lambda x, i: session.apply(None, {"x": x, "i": i})[0], X, i), X[[2, 0]]
    )
    assert_same(backend.compile(session.computation({"x": (3,), "i": (2,)}))(X, i), X[[2, 0]])


def test_a_fault_ends_a_loop_that_the_clamped_index_would_not(backend):
    text = """(float[3] x, bool go, float s) => (float y) { y = Loop("", go, s) <body =
        b (int64 i, bool c, float a) => (bool more, float t) {
            t = Gather(x, i) more = Greater(t, s) }> }"""
    with pytest.raises(gb.IndexingError, match="index 3"):
        InferenceSession(model(text), backend).run(None, {"x": X, "go": True, "s": 0})


def test_no_step_reads_an_empty_batch(backend):
    text = """(float[n, 3] x, int64 steps) => (float[] y) { y = Loop(steps, "") <body =
        b (int64 i, bool c) => (bool go, float[3] v) { v = Gather(x, i) go = Identity(c) }> }"""
    session, x = InferenceSession(model(text), backend), np.zeros((0, 3), "f")
    assert_same(session.run(None, {"x": x, "steps": 0})[0], x)
    with pytest.raises(gb.IndexingError, match="index 0"):
        session.run(None, {"x": x, "steps": 1})


def test_a_position_in_a_sequence(backend):
    text = (
        "(float[3] x, int64 i) => (float[3] y) { s = SequenceConstruct(x, x) y = SequenceAt(s, i) }"
    )
    with pytest.raises(gb.IndexingError, match="node 'y': position 5 is outside a sequence of 2"):
        InferenceSession(model(text), backend).run(None, {"x": X, "i": 5})
