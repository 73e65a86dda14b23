"""An executable's text, cost and profile. No test here depends on how long anything takes."""

import numpy as np
import onnx
import pytest

import graphbuilder as gb
from graphbuilder.cli import main
from graphbuilder_xla.profiling import timings
from helpers import build, node, normal
from onnx_text import model

X = normal(64, 64)


def program(x):
    y = x @ x
    return gb.sort(y, 0), x[:0]


PRODUCT, SORT = (f"{__file__}:{program.__code__.co_firstlineno + i}" for i in (1, 2))


@pytest.fixture(params=["simple", "xla", "third party"])
def backend(request, tiny):
    return tiny if request.param == "third party" else gb.get_backend(request.param)


def test_a_profile_has_the_ops_and_their_lines(backend):
    x = backend.buffer_from_host(X)
    profile = backend.compile(build(program, X), ["x0"]).profile(x0=x)
    assert {PRODUCT, SORT} <= profile.by_line.keys() and PRODUCT in str(profile)
    assert {"dot_general", "product", "dot"} & profile.by_op.keys()
    assert sum(profile.by_op.values()) == pytest.approx(profile.seconds) and profile.seconds > 0
    assert x.tolist() == X.tolist()


def test_cost_and_text(backend):
    def twice(x):
        return gb.scan(lambda y, _: (y @ y + 1, None), gb.exp(x) + gb.exp(x), length=2)[0]

    executable = backend.compile(build(twice, X))
    cost = executable.cost()
    assert (cost.ops["exp"], cost.ops["dot_general"]) == (2, 1)
    assert cost.flops == 3 * X.size + 2 * (2 * 64**3 + X.size)
    assert cost.argument_bytes == cost.output_bytes == X.nbytes <= cost.peak_bytes
    assert "flops" in str(cost)
    assert sum(executable.text().count(f" {name}(") for name in ("exp", "exponential")) == 1


def test_with_named_sizes(backend):
    x = node(gb.Dim("n"), 64)
    executable = backend.compile(x.builder.build(gb.tanh(x)))
    assert executable.cost(n=64).flops == X.size and "[64,64]" in executable.text(n=64)
    assert executable.profile(X[:50]).timings
    with pytest.raises(gb.ArgumentError, match="n=100"):
        executable.cost()


def test_a_loop_has_the_time_that_its_steps_leave():
    text = '  %while.1 = x, metadata={source_file="a \\"\\303\\251.py" source_line=3}\n'
    text += "  %wrapped_sine.2 = y"
    events = [
        ("wrapped_sine.2", 1, 2),
        ("while.1", 0, 10),
        ("wrapped_sine.2", 4, 7),
        ("copy", 12, 13),
    ]
    found = {x.op: (str(x.location), x.seconds) for x in timings(text, events)}
    assert found == {"while": ('a "é.py:3', 6), "sine": ("None", 4), "copy": ("None", 1)}


def test_the_command(tmp_path, capsys):
    build(program, X).save(tmp_path / "saved.gb")
    text = "(float[a, b] x0, int64[2] to) => (float[c, d] y) { z = Tanh(x0) y = Reshape(z, to) }"
    onnx.save(model(text), tmp_path / "model.onnx")
    for name, inputs, line in ("saved.gb", {}, SORT), ("model.onnx", {"to": [32, 128]}, "Tanh"):
        np.savez(tmp_path / "in.npz", x0=X, **inputs)
        arguments = [tmp_path / name, "--inputs", tmp_path / "in.npz", "--backend", "simple"]
        assert main(["run", *map(str, arguments), "--profile"]) == 0
        assert line in capsys.readouterr().out
