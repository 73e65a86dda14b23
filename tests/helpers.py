"""What several test files share."""

import threading

import huggingface_hub
import numpy as np
import pytest

import graphbuilder as gb
from graphbuilder.core.builder import parameter_count
from graphbuilder_simple import SimpleBackend

INTEGERS = [gb.int8, gb.int16, gb.int32, gb.int64, gb.uint8, gb.uint16, gb.uint32, gb.uint64]
FLOATS = [gb.float16, gb.bfloat16, gb.float32, gb.float64]
DTYPES = [gb.bool, *INTEGERS, *FLOATS, gb.complex64, gb.complex128]


def build(function, *arrays):
    """The computation of `function` with one parameter for each array."""
    b = gb.Builder("test")
    nodes = [b.parameter(f"x{i}", gb.Shape(a.dtype, a.shape)) for i, a in enumerate(arrays)]
    results = function(*nodes)
    return b.build(*results) if isinstance(results, tuple | list) else b.build(results)


def run(backend, function, *arrays):
    """The results of `function` as arrays, once their shapes are seen to be the inferred ones."""
    arrays = [np.asarray(a) for a in arrays]
    computation = build(function, *arrays)
    buffers = backend.compile(computation)(*arrays)
    results = [b.to_numpy() for b in (buffers if isinstance(buffers, tuple) else [buffers])]
    assert tuple(gb.Shape(r.dtype, r.shape) for r in results) == computation.output_shapes
    return results if isinstance(buffers, tuple) else results[0]


def node(*dims, dtype=gb.float32, builder=None):
    builder = builder or gb.Builder()
    return builder.parameter(f"x{parameter_count(builder)}", gb.Shape(dtype, dims))


def normal(*dims, dtype=np.float32, seed=0):
    return np.asarray(np.random.default_rng([seed, *dims]).normal(size=dims), dtype)


def assert_same(actual, expected):
    """Equal in dtype, dimensions and values, with NaN equal to NaN."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if actual.dtype == gb.bfloat16:
        actual, expected = actual.astype(np.float32), expected.astype(np.float32)
    np.testing.assert_array_equal(actual, expected)


def assert_close(actual, expected, tolerance=1e-5):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def require_hub(name, file="config.json"):
    """Skips the test if the model is not cached and the hub cannot be reached."""
    try:
        huggingface_hub.hf_hub_download(name, file)
    except huggingface_hub.errors.LocalEntryNotFoundError:
        pytest.skip(f"{name} is not cached and the Hugging Face hub cannot be reached")


class Slow(SimpleBackend):
    """Compiles for sizes above 8 only once it is let go."""

    def __init__(self):
        super().__init__()
        self.started, self.go = threading.Event(), threading.Event()

    def prepare(self, job):
        if job.graph.parameters[0].shape[0] > 8:
            self.started.set()
            assert self.go.wait(30)
        return super().prepare(job)
