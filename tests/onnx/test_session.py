import tracemalloc

import numpy as np
import onnx
import pytest

import graphbuilder as gb
from graphbuilder.cli import main
from graphbuilder.extend import is_fixed, laid_out
from graphbuilder.onnx import InferenceSession, NodeArg
from helpers import assert_close, assert_same, normal, run
from onnx_text import model

W = normal(8, 6)


def layer(w=W):
    return model(
        "(float[n, ?] x) => (float[n, 6] y, int64[2] s) { y = MatMul(x, w) s = Shape(y) }", w=w
    )


@pytest.fixture
def calls(backend, monkeypatch):
    """What the backend is asked to compile, and what it is asked to hold, in either way."""
    seen = {"compile": [], "hold": []}
    kinds = {"compile": "compile", "buffer_from_host": "hold", "upload_fixed": "hold"}
    for name, kind in kinds.items():
        real = getattr(backend, name)

        def logged(x, *args, real=real, log=seen[kind], **options):
            log.append(x)
            return real(x, *args, **options)

        monkeypatch.setattr(backend, name, logged)
    return seen


def test_the_interface_of_onnx_runtime(backend, tmp_path):
    onnx.save(layer(), tmp_path / "m.onnx")
    for source in (
        layer(),
        layer().SerializeToString(),
        tmp_path / "m.onnx",
        str(tmp_path / "m.onnx"),
    ):
        session = InferenceSession(source, backend, providers=["CPUExecutionProvider"])
        assert session.get_inputs() == [NodeArg("x", "tensor(float)", ["n", None])]
        assert [arg.name for arg in session.get_outputs()] == ["y", "s"]
        s, y = session.run(["s", "y"], {"x": normal(3, 8)})
        assert_same(s, [3, 6])
        assert_close(y, normal(3, 8) @ W)


def test_weights_are_uploaded_once(backend, calls):
    session = InferenceSession(layer(), backend)
    for batch in [0, 1, 0, 5, 33, 0]:
        assert session.run(None, {"x": normal(batch, 8)})[0].shape == (batch, 6)
    assert len(calls["hold"]) == 1


def test_work_on_weights_is_done_once_for_all_shapes(backend, calls):
    proto = model("(float[n, 8] x) => (float[n, 6] y) { e = Exp(w) y = MatMul(x, e) }", w=W)
    session = InferenceSession(proto, backend)
    for batch in (1, 2):
        assert_close(session.run(None, {"x": normal(batch, 8)})[0], normal(batch, 8) @ np.exp(W))
    assert len(calls["hold"]) == 1
    assert "exp" not in str(calls["compile"][0])


def test_a_backend_lays_out_each_weight_once_and_no_input(backend):
    seen = []

    def negated(array):
        seen.append(array.copy())
        return -array

    class Negating(type(backend)):
        def claim(self, op, *operands):
            if op.name == "add" and is_fixed(operands[1]):
                return operands[0] - laid_out(operands[1], negated, operands[1].shape)
            return False

    proto = model(
        """(float[8, 6] x, float[n] z) => (float[8, 6] y, float[n] v) { e = Abs(w)
            a = Add(x, w) b = Add(a, e) c = Add(b, x) y = Add(c, w) v = Neg(z) }""",
        w=W,
    )
    session, x = InferenceSession(proto, Negating()), normal(8, 6, seed=1)
    for n in (1, 2):
        assert_close(session.run(None, {"x": x, "z": normal(n)})[0], 2 * x + 2 * W + abs(W))
    assert_same(seen, [W, abs(W)])


def test_a_cache_grows_from_nothing_without_visiting_the_host(backend):
    proto = model(
        "(float[n] past, float[1] new) => (float[m] all) { all = Concat<axis=0>(past, new) }"
    )
    session, cache = InferenceSession(proto, backend), np.zeros(0, np.float32)
    for step in range(3):
        (cache,) = session.run_buffers(None, {"past": cache, "new": [step]})
        assert isinstance(cache, gb.Buffer)
    assert_same(cache, np.float32([0, 1, 2]))


def test_as_a_computation_and_as_part_of_a_graph(backend):
    session, x = InferenceSession(layer(), "simple"), normal(2, 8)
    assert_close(backend.compile(session.computation({"x": (2, 8)}, ["y"]))(x=x), x @ W)
    assert_close(
        run(backend, lambda x: session.apply(["y"], {"x": 2 * x})[0] + 1, x), 2 * x @ W + 1
    )


def test_an_initializer_that_is_an_input_can_be_fed(backend):
    session = InferenceSession(
        model("(float[1] w) => (float[1] y) { y = Neg(w) }", w=np.float32([1])), backend
    )
    assert session.get_inputs() == []
    assert [session.run(None, feeds)[0][0] for feeds in ({}, {"w": [5]})] == [-1, -5]


def test_local_functions_and_their_attributes(backend):
    function = """<domain: "local", opset_import: ["" : 18]>
        Scale <by: float = 3.0> (x) => (y) {
            c = Constant<value_float: float = @by>() y = Mul(x, c) }"""
    proto = model(
        "(float x) => (float y) { h = local.Scale<by=2.0>(x) y = local.Scale(h) }", extra=function
    )
    assert_same(InferenceSession(proto, backend).run(None, {"x": 1})[0], np.float32(6))


@pytest.mark.parametrize(("opset", "axes"), [(11, (1, 2)), (13, 1)])
def test_each_opset_keeps_its_meaning(backend, opset, axes):
    proto = model("(float[2,3,4] x) => (float[2,3,4] y) { y = Softmax<axis=1>(x) }", opset)
    e = np.exp(normal(2, 3, 4))
    assert_close(
        InferenceSession(proto, backend).run(None, {"x": normal(2, 3, 4)})[0],
        e / e.sum(axes, keepdims=True),
    )


def test_branches_of_different_shapes(backend):
    proto = model("""(bool c, float[3] x) => (float[?] y) { y = If(c) <
        then_branch = a () => (float[?] r) { r = Concat<axis=0>(x, x) },
        else_branch = b () => (float[?] r) { r = Neg(x) }> }""")
    session = InferenceSession(proto, backend)
    results = [session.run(None, {"c": c, "x": [1, 2, 3]})[0].tolist() for c in (True, False)]
    assert results == [[1, 2, 3, 1, 2, 3], [-1, -2, -3]]


@pytest.mark.parametrize(("start", "trail"), [(1, [2, 4, 8, 16]), (7, [14])])
def test_a_loop_that_ends_by_its_data(backend, start, trail):
    proto = model("""(float x) => (float y, float[?] ys) { t = Constant<value = bool {1}>()
        y, ys = Loop("", t, x) <body = b (int64 i, bool c, float s) => (bool go, float n, float o) {
            n = Add(s, s) o = Identity(n)
            ten = Constant<value_float=10.0>() go = Less(n, ten) }> }""")
    y, ys = InferenceSession(proto, backend).run(None, {"x": start})
    assert (y, ys.tolist()) == (trail[-1], trail)


@pytest.mark.parametrize("steps", [0, 3])
def test_a_loop_whose_state_grows(backend, steps):
    proto = model("""(int64 n, float[1] x) => (float[?] y) {
        y = Loop(n, "", x) <body = b (int64 i, bool c, float[?] s) => (bool go, float[?] t) {
            t = Concat<axis=0>(s, x) go = Identity(c) }> }""")
    assert InferenceSession(proto, backend).run(None, {"n": steps, "x": [5]})[0].tolist() == [5] * (
        steps + 1
    )


def test_all_that_is_unsupported_is_listed_at_load():
    proto = model("""(string[1] s, float[1] x) => (float[1] y) { a = local.Mystery(x)
        b = StringSplit(a) c = Pad<mode="mirror">(b, b)
        d = Relu<slope=1>(c) y = Cast<to=27>(d) }""")
    with pytest.raises(gb.UnsupportedError) as caught:
        InferenceSession(proto, "simple")
    for part in ("string", "local.Mystery", "StringSplit", "mirror", "slope"):
        assert part in str(caught.value)
    is_named = hasattr(onnx.TensorProto, "FLOAT6E2M3")  # the oldest onnx lacks it
    assert ("float6e2m3" if is_named else "type number 27") in str(caught.value)


@pytest.mark.parametrize(
    ("feeds", "outputs", "error", "message"),
    [
        ({}, None, gb.ArgumentError, "lack 'x'"),
        ({"x": normal(1, 8), "z": 1}, None, gb.ArgumentError, "no input 'z'"),
        ({"x": normal(1, 8)}, ["z"], gb.ArgumentError, "no output 'z'"),
        ({"x": normal(8)}, None, gb.ShapeError, r"'x': expected \[n,\?\], but was given \[8\]"),
        (
            {"x": np.ones((1, 8))},
            None,
            gb.DTypeError,
            "'x': expected float32, but was given float64",
        ),
        ({"x": normal(1, 7)}, None, gb.ShapeError, "MatMul node 'y': .*cannot contract"),
    ],
)
def test_bad_feeds(feeds, outputs, error, message):
    with pytest.raises(error, match=message):
        InferenceSession(layer(), "simple").run(outputs, feeds)


def test_cut_and_foreign_files(tmp_path):
    data = layer().SerializeToString()
    for damaged in [
        b"",
        b"version https://git-lfs.github.com/spec/v1\n",
        *(data[:n] for n in range(1, 300, 7)),
    ]:
        with pytest.raises(gb.FormatError, match="not an ONNX file, or it is cut short"):
            InferenceSession(damaged, "simple")
    with pytest.raises(gb.ModelError, match="No such file"):
        InferenceSession(tmp_path / "absent.onnx", "simple")
    with pytest.raises(gb.FormatError, match="needs 'ghost'"):
        InferenceSession(model("(float x) => (float y) { y = Neg(ghost) }"), "simple")


def save_external(folder, w=W, location=None):
    folder.mkdir(exist_ok=True)
    proto, path = layer(w), folder / "m.onnx"
    onnx.save(proto, path, save_as_external_data=True, location="w.bin", size_threshold=0)
    if location:
        proto.graph.initializer[0].external_data[0].value = str(location)
        path.write_bytes(proto.SerializeToString())
    return path


def test_external_data_is_held_once(tmp_path):
    weights = {f"w{i}": normal(512, 512, seed=i) for i in range(16)}
    steps = " ".join(f"x{i + 1} = MatMul(x{i}, w{i})" for i in range(16))
    proto = model(f"(float[n, 512] x0) => (float[n, 512] x16) {{ {steps} }}", **weights)
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True)
    tracemalloc.start()
    session = InferenceSession(tmp_path / "m.onnx", "simple")
    results = [session.run(None, {"x0": normal(batch, 512)})[0] for batch in (1, 2)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * sum(w.nbytes for w in weights.values())
    expected = np.linalg.multi_dot([normal(2, 512), *weights.values()])
    assert_close(results[1] / expected.max(), expected / expected.max())


def test_large_weights_in_the_file_itself(tmp_path):
    w, path = normal(8, 6, 1000), tmp_path / "m.onnx"
    text = "(float[1] x) => (float[8, 6, 1000] y) { a = Mul(x, b) c = Add(a, w) y = Sub(c, v) }"
    onnx.save(model(text, b=np.float32([2]), w=w, v=w[::-1]), path)
    data = path.read_bytes()
    sessions = [InferenceSession(source, "simple") for source in (path, data)]
    path.unlink()
    for session in sessions:
        assert_close(session.run(None, {"x": [3]})[0], 6 + w - w[::-1])
    for size in range(1000, len(data), 9973):
        with pytest.raises(gb.FormatError, match="cut short"):
            InferenceSession(data[:size], "simple")


def test_bad_external_data(tmp_path):
    outside = save_external(tmp_path / "other").with_name("w.bin")
    (tmp_path / "link").mkdir()
    (tmp_path / "link" / "l.bin").symlink_to(outside)
    for name, location in {"up": "../other/w.bin", "absolute": outside, "link": "l.bin"}.items():
        with pytest.raises(gb.ModelError, match="outside the model's folder"):
            InferenceSession(save_external(tmp_path / name, location=location), "simple")
    with pytest.raises(gb.ModelError, match=r"'gone\.bin' of 'w' is missing"):
        InferenceSession(save_external(tmp_path / "gone", location="gone.bin"), "simple")
    with pytest.raises(gb.ModelError, match="loaded by its path"):
        InferenceSession(outside.with_name("m.onnx").read_bytes(), "simple")
    outside.write_bytes(b"short")
    with pytest.raises(gb.ModelError, match="cut short"):
        InferenceSession(outside.with_name("m.onnx"), "simple")


def test_external_data_in_the_hub_cache_is_a_link_to_a_blob(tmp_path):
    (tmp_path / "snapshots").mkdir()
    (tmp_path / "blobs").mkdir()
    path = save_external(tmp_path / "snapshots" / "abc")
    path.with_name("w.bin").symlink_to(path.with_name("w.bin").rename(tmp_path / "blobs" / "123"))
    assert_close(
        InferenceSession(path, "simple").run(None, {"x": normal(1, 8)})[0], normal(1, 8) @ W
    )


def test_the_run_and_inspect_commands(backend, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    onnx.save(layer(), "m.onnx")
    np.savez_compressed("in.npz", x=np.asfortranarray(normal(2, 8)))
    command = ["run", "m.onnx", "--output", "out.npz", "--backend", backend.name, "--inputs"]
    assert main([*command, "in.npz"]) == 0
    assert main([*command, "m.onnx"]) == 1
    assert "not a whole .npz file" in capsys.readouterr().err
    with np.load("out.npz") as outputs:
        assert_close(outputs["y"], normal(2, 8) @ W)

    assert main(["inspect", "m.onnx"]) == 0
    shown = capsys.readouterr().out
    assert "x  tensor(float) [n, ?]" in shown and "MatMul  1" in shown and "It can run" in shown
    onnx.save(model("(float x) => (float y) { y = local.Mystery(x) }"), "m.onnx")
    main(["inspect", "m.onnx"])
    assert "Unsupported:\n  op local.Mystery" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("store", "repository", "loads"),
    [
        ("blobs/ab", "models--a--b", True),
        ("other/ab", "models--a--b", False),
        ("blobs/ab", "mine", False),
    ],
)
def test_a_blob_may_link_to_those_that_the_hub_cache_shares(tmp_path, store, repository, loads):
    own, shared = tmp_path / repository / "blobs" / "123", tmp_path / store / "abcd"
    for folder in own.parent, shared.parent, own.parents[1] / "snapshots":
        folder.mkdir(parents=True)
    path = save_external(own.parents[1] / "snapshots" / "abc")
    own.symlink_to(path.with_name("w.bin").rename(shared))
    path.with_name("w.bin").symlink_to(own)
    if loads:
        (y,) = InferenceSession(path, "simple").run(["y"], {"x": normal(1, 8)})
        assert_close(y, normal(1, 8) @ W)
    else:
        with pytest.raises(gb.ModelError, match="outside the model's folder"):
            InferenceSession(path, "simple")
