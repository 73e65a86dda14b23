"""ONNX's own node tests. Each gives the right answer, or is refused at load and in refused.txt."""

import copy
import functools
import re
import warnings
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
import scipy.stats
from onnx.backend.test.loader import load_model_tests

import graphbuilder as gb
from graphbuilder.onnx import InferenceSession
from graphbuilder.runtime.named import NamedExecutable
from graphbuilder_simple import SimpleBackend

HERE = Path(__file__).parent
REFUSED = set((HERE / "refused.txt").read_text().split())
#: The cases that ONNX Runtime fails or refuses, as `record_onnxruntime.py` writes them.
THEIR_FAILURES = HERE / "fixtures" / "onnxruntime-failures.txt"
#: These expect a rounding error of numpy's: 2e-7 for what is 0, within 1e-7. We expect the truth.
MISROUNDED = {"test_dft_inverse", "test_dft_inverse_opset19"}
#: onnx has ml_dtypes make these values out of range, which wrap before its 0.7 and then saturate.
#: The standard leaves them open. We expect them to wrap, whichever version is installed.
WRAPPED = re.compile(r"test_cast(like)?_FLOAT(16)?_to_U?INT[24](_expanded)?")
#: These expect numpy's own random draws, and so are judged by their distribution.
RANDOM = re.compile(r"test_(bernoulli.*|training_dropout(_default)?(_mask)?)")
RUNS = 400
PARTS = 16


@functools.cache
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # making the cases overflows on purpose
        return sorted(load_model_tests(kind="node"), key=lambda case: case.name)


def plain(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def assert_matches(actual, expected, case):
    if isinstance(expected, list | tuple):
        for a, b in zip(actual, expected, strict=True):
            assert_matches(a, plain(b), case)
    elif expected is None:
        assert actual is None
    else:
        expected = np.asarray(expected)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind in "biuOU":
            np.testing.assert_array_equal(actual, expected)
        else:
            # As in ONNX's own runner, bfloat16 may be off by two units in the last place.
            rtol = max(case.rtol, 2**-6) if expected.dtype == gb.bfloat16 else case.rtol
            np.testing.assert_allclose(
                actual.astype(complex), expected.astype(complex), rtol, case.atol
            )


def true_inverse(signal):
    z = np.fft.ifft(signal.astype(np.float64) @ [1, 1j], axis=1)
    return np.stack([z.real, z.imag], -1).astype(signal.dtype)


def wrapped(x, dtype):
    low, high = ml_dtypes.iinfo(dtype).min, ml_dtypes.iinfo(dtype).max
    return ((x.astype(np.int64) - low) % (high - low + 1) + low).astype(dtype)


def check_distribution(case, session, feeds):
    runs = [np.stack(x) for x in zip(*(session.run(None, feeds) for _ in range(RUNS)), strict=True)]
    x, *settings = feeds.values()
    assert [y[0].dtype for y in runs] == [y.dtype for y in case.data_sets[0][1]]
    if settings:
        chance, hits = np.full(x.shape, 1 - settings[0]), runs[0] != 0
        np.testing.assert_allclose(runs[0], hits * x / chance, case.rtol)
        assert all((mask == hits).all() for mask in runs[1:])
    else:
        ops, hits = [node.op_type for node in case.model.graph.node], runs[0] == 1
        chance = 1 - x if "Greater" in ops else x  # ONNX's own body has it the wrong way round
        assert (runs[0] == hits).all()
    low, high = scipy.stats.binom.interval(1 - 1e-9, RUNS, chance)
    assert ((low <= hits.sum(0)) & (hits.sum(0) <= high)).all()


def check(case, session):
    for inputs, outputs in case.data_sets:
        feeds = {arg.name: plain(x) for arg, x in zip(session.get_inputs(), inputs, strict=False)}
        if RANDOM.fullmatch(case.name):
            check_distribution(case, session, feeds)
        else:
            expected = [true_inverse(inputs[0])] if case.name in MISROUNDED else outputs
            if WRAPPED.fullmatch(case.name):
                expected = [wrapped(plain(inputs[0]), plain(outputs[0]).dtype)]
            assert_matches(session.run(None, feeds), expected, case)


@functools.cache
def failures(backend, part):
    """By name, whether each case that does not pass was refused, and the error."""
    found = {}
    for case in cases()[part::PARTS]:
        session = None
        try:
            session = InferenceSession(case.model, backend)
            check(case, session)
        except Exception as error:
            found[case.name] = isinstance(error, gb.UnsupportedError) and not session, repr(error)
    return found


@pytest.mark.parametrize(
    ("backend", "part"),
    [
        pytest.param(name, part, marks=[pytest.mark.slow] * (name == "xla" and part % 4 > 0))
        for name in ("simple", "xla")
        for part in range(PARTS)
    ],
)
def test_node_cases(backend, part):
    failed = failures(gb.get_backend(backend), part)
    problems = [
        f"{name}: {error}"
        for name, (refused, error) in failed.items()
        if not (refused and name in REFUSED)
    ]
    problems += [
        f"{case.name} passes now; take it off the list"
        for case in cases()[part::PARTS]
        if case.name in REFUSED and case.name not in failed
    ]
    assert not problems, "\n".join(problems)


def with_named_axes(model):
    """Axes of one size get one name."""
    named = copy.deepcopy(model)
    for value in named.graph.input:
        if value.type.HasField("tensor_type"):
            for axis in value.type.tensor_type.shape.dim:
                axis.dim_param = f"n{axis.dim_value}"
    return named


@pytest.mark.slow
@pytest.mark.parametrize("part", range(PARTS))
def test_node_cases_with_named_axes_and_poisoned_padding(part, monkeypatch):
    compiled = []

    def poisoned(*args, **options):
        compiled.append(NamedExecutable(*args, **options, poisoned=True))
        return compiled[-1]

    class Padding(SimpleBackend):
        def bucket(self, size):
            return size + -size % 11

    monkeypatch.setattr("graphbuilder.runtime.named.NamedExecutable", poisoned)
    backend, padded, problems = Padding(), [], []
    for case in cases()[part::PARTS]:
        if case.name not in REFUSED:
            compiled.clear()
            try:
                check(case, InferenceSession(with_named_axes(case.model), backend))
            except Exception as error:
                problems.append(f"{case.name}: {error!r}")
            padded.append(any(len(x.exact_dims) < len(x.buckets) for x in compiled))
    assert not problems, "\n".join(problems)
    assert np.mean(padded) > 0.75


@pytest.mark.slow
def test_more_pass_than_on_onnx_runtime_as_the_manual_says():
    """One backend is counted, as `test_node_cases` holds both to the same list."""
    drawn = {case.name for case in cases() if RANDOM.fullmatch(case.name)}
    names = {case.name for case in cases()} - drawn
    failed = {name for part in range(PARTS) for name in failures(gb.get_backend("simple"), part)}
    ours, theirs = len(names - failed), len(names - set(THEIR_FAILURES.read_text().split()))
    assert ours > theirs
    manual = " ".join((HERE.parents[1] / "docs" / "onnx-ops.md").read_text().split())
    version = re.search(r"node tests of onnx ([\d.]+),", manual)[1]
    if onnx.__version__.startswith(f"{version}."):
        assert (
            f"Of the {len(cases()):,} node tests of onnx {version}, both backends pass {ours:,} "
            f"(ONNX Runtime passes {theirs:,}). {len(drawn)} more"
        ) in manual
