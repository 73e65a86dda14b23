"""`replace_onnxruntime`, each time in a new process. piper-tts brings the real package."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

from helpers import require_hub
from onnx_text import model

LINE = "import graphbuilder.onnx; graphbuilder.onnx.replace_onnxruntime()\n"
HIDDEN = "import sys; sys.modules['onnxruntime'] = None\n"
PROGRAM = """
import importlib.metadata, importlib.util
import numpy as np, pytest
import onnxruntime as ort
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument, NoSuchFile

assert importlib.util.find_spec("onnxruntime") and importlib.metadata.version("onnxruntime")
session = ort.InferenceSession("m.onnx", ort.SessionOptions(), unknown=True)
assert session._model_path == "m.onnx" and isinstance(session, ort.InferenceSession)
assert session.run(None, {"x": np.float32([1, 2]), "i": np.int64([1])})[0] == 2
with pytest.raises(InvalidArgument):
    session.run(None, {"x": np.float32([1, 2]), "i": np.int64([7])})
with pytest.raises(NoSuchFile):
    ort.InferenceSession("absent.onnx")
print("graphbuilder" in ort.get_build_info())
"""
PIPER = """
import sys, numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

files = [hf_hub_download(sys.argv[1], sys.argv[2] + end) for end in ("", ".json")]
quiet = SynthesisConfig(noise_scale=0, noise_w_scale=0)
[chunk] = PiperVoice.load(*files).synthesize("A cat sleeps on the warm windowsill.", quiet)
np.save(sys.argv[3], chunk.audio_float_array)
"""


def python(code, folder, *arguments):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    "start", ["", LINE, LINE + LINE, HIDDEN + LINE], ids=["real", "once", "twice", "absent"]
)
def test_a_program_runs_as_it_does_on_onnx_runtime(start, tmp_path):
    onnx.save(
        model("(float[2] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }"), tmp_path / "m.onnx"
    )
    result = python(start + PROGRAM, tmp_path)
    assert result.stdout.split() == [str(bool(start))], result.stderr


def test_it_is_too_late_after_an_import(tmp_path):
    assert (
        "onnxruntime is imported already" in python(f"import onnxruntime\n{LINE}", tmp_path).stderr
    )


def test_onnx_runtime_s_own_options_are_taken(tmp_path):
    onnx.save(model("(float x) => (float y) { y = Neg(x) }"), tmp_path / "m.onnx")
    code = """import onnxruntime, graphbuilder.onnx
options = onnxruntime.SessionOptions(); options.intra_op_num_threads = 1
session = graphbuilder.onnx.InferenceSession("m.onnx", options)
results = session.run(None, {"x": 2}, onnxruntime.RunOptions())
print(session.get_session_options().intra_op_num_threads, *results)"""
    assert python(code, tmp_path).stdout.split() == ["1", "-2.0"]


def test_piper_says_the_same(tmp_path):
    voice = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    require_hub(voice[0], f"{voice[1]}.json")
    for name, start in ("theirs", ""), ("ours", LINE):
        result = python(start + PIPER, tmp_path, *voice, name)
        assert result.returncode == 0, result.stderr
    ours, theirs = (np.load(tmp_path / f"{name}.npy") for name in ("ours", "theirs"))
    assert ours.shape == theirs.shape and 0 < abs(ours - theirs).max() < 1e-3 * abs(theirs).max()
