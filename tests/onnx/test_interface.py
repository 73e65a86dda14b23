"""What programs for ONNX Runtime call."""

import queue

import numpy as np
import onnx
import pytest

import graphbuilder as gb
import graphbuilder.onnx as ort
from graphbuilder.onnx.interface.process import DEFAULTS
from graphbuilder_xla import XlaBackend
from helpers import assert_same
from onnx_text import model

X, W = np.float32([1, 2, 3]), np.float32([10])
CPU = ["CPUExecutionProvider"]


def adder():
    text = "(float[n] x, float[1] w) => (float[n] y, float[n] z) { y = Add(x, w) z = Neg(x) }"
    return model(text, w=W)


@pytest.fixture
def session(backend):
    return ort.InferenceSession(adder(), backend)


def test_arguments_by_position_and_by_name():
    data, options = adder().SerializeToString(), ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_PARALLEL
    for session in (
        ort.InferenceSession(data, options, CPU, [{}]),
        ort.InferenceSession(data, None, [("CUDAExecutionProvider", {}), *CPU]),
        ort.InferenceSession(data, "simple", sess_options=options),
        ort.InferenceSession(path_or_bytes=data, sess_options=options, disabled_optimizers=["A"]),
    ):
        assert session.get_providers() == ort.get_available_providers() == CPU
        assert_same(session.run(["y"], {"x": X}, ort.RunOptions())[0], X + W)
        assert_same(session.run([], input_feed={"x": X}, run_options=None)[1], -X)


def test_what_a_session_says_is_the_caller_s_to_change():
    proto = adder()
    proto.producer_name, proto.model_version = "maker", 4
    onnx.helper.set_model_props(proto, {"rate": "22050"})
    session = ort.InferenceSession(proto, "simple")
    session.get_inputs()[0].shape[0] = 7
    session.get_outputs()[0].shape.clear()
    session.get_inputs().clear()
    session.get_modelmeta().custom_metadata_map.clear()
    assert session.get_inputs() == [ort.NodeArg("x", "tensor(float)", ["n"])]
    assert session.get_outputs()[0].shape == ["n"]
    assert session.get_overridable_initializers() == [ort.NodeArg("w", "tensor(float)", [1])]
    assert session.get_modelmeta() == ort.ModelMetadata(
        "maker", "test", "", "", "", 4, {"rate": "22050"}
    )
    assert_same(session.run(["z"], {"x": X})[0], -X)


@pytest.mark.parametrize(
    ("own", "shared", "threads"), [(1, 0, 1), (3, 0, 3), (1, 2, 2), (0, 0, None)]
)
def test_thread_counts_reach_the_backend(own, shared, threads, monkeypatch):
    class Watching(XlaBackend):
        def prepare(self, job):
            seen.append(job.options.get("threads"))
            return super().prepare(job)

    monkeypatch.setattr(DEFAULTS, "threads", 0)
    ort.set_global_thread_pool_sizes(shared, 1)
    seen, options = [], ort.SessionOptions(own, use_per_session_threads=not shared)
    ort.InferenceSession(adder(), Watching(), sess_options=options).run(None, {"x": X})
    assert seen == [threads]


def test_options_that_change_a_model(tmp_path):
    proto = model("(float[n] x) => (float[n] y) { y = Add(x, w) }", w=W)
    onnx.save(
        proto, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0, location="w"
    )
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("n", 3)
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(tmp_path)
    )
    session = ort.InferenceSession((tmp_path / "m.onnx").read_bytes(), options)
    assert session.get_inputs()[0].shape == [3]
    assert_same(session.run(None, {"x": X})[0], X + W)
    (tmp_path / "w").unlink()
    options.add_external_initializers(["w"], [ort.OrtValue.ortvalue_from_numpy(-W)])
    assert_same(ort.InferenceSession(tmp_path / "m.onnx", options).run(None, {"x": X})[0], X - W)
    options.add_initializer("w", X)
    with pytest.raises(gb.ArgumentError, match=r"'w' is float32\[1\], not float32\[3\]"):
        ort.InferenceSession(tmp_path / "m.onnx", options)


def test_a_model_is_saved_where_an_optimised_one_is_asked_for(tmp_path):
    options = ort.SessionOptions(optimized_model_filepath=str(tmp_path / "saved.onnx"))
    ort.InferenceSession(adder(), options)
    assert_same(ort.InferenceSession(tmp_path / "saved.onnx").run(["y"], {"x": X})[0], X + W)


def test_what_cannot_be_honoured_is_an_error(session):
    with pytest.raises(gb.UnsupportedError, match=r"ops\.so"):
        ort.SessionOptions().register_custom_ops_library("ops.so")
    with pytest.raises(gb.UnsupportedError, match="LoRA"):
        ort.RunOptions().add_active_adapter(object())
    with pytest.raises(gb.UnsupportedError, match="'cuda'"):
        ort.OrtValue.ortvalue_from_numpy(X, "cuda")
    with pytest.raises(gb.BackendError, match="terminate"):
        session.run(None, {"x": X}, ort.RunOptions(terminate=True))
    with pytest.raises(AttributeError):
        ort.SessionOptions().intra_op_threads = 1


def test_a_seed_for_the_process(monkeypatch):
    monkeypatch.setattr(DEFAULTS, "seed", None)
    ort.set_seed(3)
    proto = model("(float[3] x) => (float[3] y) { y = RandomNormalLike(x) }")
    first, second = (ort.InferenceSession(proto, "simple") for _ in range(2))
    a, b, c = (session.run(None, {"x": X})[0] for session in (first, second, first))
    assert (a == b).all() and (a != c).all()


def test_values_share_memory_and_can_be_fed_again(session):
    x = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(x)
    assert (value.shape(), value.data_type(), value.data_ptr()) == (
        [3],
        "tensor(float)",
        x.ctypes.data,
    )
    value.update_inplace(2 * X)
    (y,) = session.run_with_ort_values(["y"], {"x": value})
    assert_same(session.run(["y"], {"x": y})[0], x + 20)
    y.numpy()[0] = 0
    assert_same(session.run(["z"], {"x": y})[0], np.float32([0, -14, -16]))


def test_a_binding_reads_and_writes_the_caller_s_memory(session):
    binding, x, z = session.io_binding(), X.copy(), np.zeros(3, np.float32)
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("z", "cpu", 0, onnx.TensorProto.FLOAT, z.shape, z.ctypes.data)
    binding.bind_output("y")
    for step in range(2):
        x += step
        session.run_with_iobinding(binding)
        assert_same(z, -x)
        assert_same(binding.copy_outputs_to_cpu(), [-x, x + W])
    assert binding.get_outputs()[0].data_ptr() == z.ctypes.data


def test_an_output_may_be_bound_to_an_input_s_memory(session):
    binding, value = session.io_binding(), ort.OrtValue.ortvalue_from_numpy(X.copy())
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_output("y", value)
    binding.bind_output("z")
    session.run_with_iobinding(binding)
    assert_same(binding.copy_outputs_to_cpu(), [X + W, -X])
    binding.bind_cpu_input("x", X[:2])
    with pytest.raises(gb.ShapeError, match=r"output 'y': .* cannot take float32\[2\]"):
        session.run_with_iobinding(binding)


def test_a_run_on_another_thread(session):
    replies = queue.SimpleQueue()
    for feeds in {"x": X}, {}:
        session.run_async(["z"], feeds, lambda *reply: replies.put(reply), "mine")
        outputs, data, error = replies.get(timeout=60)
        assert data == "mine" and ("lack 'x'" in error) == (not feeds)
        assert [y.tolist() for y in outputs] == [[-1, -2, -3]] * len(feeds)
