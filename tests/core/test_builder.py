import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest

import graphbuilder as gb
from graphbuilder import stablehlo
from helpers import assert_same, build, node


def pair(left, right, dtypes=(gb.float32, gb.float32)):
    b = gb.Builder()
    return node(*left, dtype=dtypes[0], builder=b), node(*right, dtype=dtypes[1], builder=b)


MISTAKES = [
    (lambda: gb.matmul(*pair((8, 3), (4, 5))), gb.ShapeError,
     r"^matmul: cannot contract float32\[8,3\] with float32\[4,5\]: axis 1 .* 3, axis 0 .* 4$"),
    (lambda: gb.matmul(*pair((0, 2), (3, 4))), gb.ShapeError, "cannot contract"),
    (lambda: gb.add(*pair((0,), (2,))), gb.ShapeError, "add: cannot broadcast"),
    (lambda: gb.add(*pair((), (), ("float32", "int32"))), gb.DTypeError, "astype"),
    (lambda: node(2) + np.ones(2), gb.DTypeError, "float64.*astype"),
    (lambda: node(dtype="int8") + 300, gb.DTypeError, "300 does not fit int8"),
    (lambda: node(dtype="int8") * 0.5, gb.DTypeError, "0.5 does not fit int8"),
    (lambda: node(dtype="bool") + True, gb.DTypeError, "logical_or.*astype"),
    (lambda: node(0, dtype="int8").mean(), gb.DTypeError, "^mean: .*astype"),
    (lambda: node(dtype="int32") / 2, gb.DTypeError, "floor_divide.*trunc_divide"),
    (lambda: node() + node(), gb.GraphError, "another builder"),
    (lambda: gb.Builder().build(node()), gb.GraphError, "another builder"),
    (lambda: bool(node() > 0), gb.GraphError, "where.*cond"),
    (lambda: np.asarray(node()), gb.GraphError, "no data"),
    (lambda: gb.sum(np.ones(2)), gb.ArgumentError, "needs a node"),
    (lambda: node(0, 6).reshape(0, -1), gb.ShapeError, "ambiguous"),
    (lambda: node(2, 0).argmax(1), gb.ShapeError, "empty"),
    (lambda: gb.concatenate(pair((0, 2), (3, 3))), gb.ShapeError, "axis 1 has sizes 2 and 3"),
    (lambda: gb.concatenate(pair((0,), (3, 3))), gb.ShapeError, "rank"),
    (lambda: gb.take(node(0, 3), [0], axis=0), gb.ShapeError, "empty axis"),
    (lambda: gb.pad(node(2), (-2, -1)), gb.ShapeError, "cropped to size -1"),
    (lambda: node(3)[3], IndexError, "3 is out of range for axis 0"),
    (lambda: node(3)[0, 0], IndexError, "too many"),
    (lambda: node(3)[1.0], IndexError, "cannot index"),
    (lambda: node(2, 3).sum((1, -1)), gb.ShapeError, "twice"),
    (lambda: node(2, 3).max(2), gb.ShapeError, "axis 2 is out of range"),
    (lambda: gb.dynamic_slice(node(2), [0], [3]), gb.ShapeError, "does not fit"),
]  # fmt: skip


@pytest.mark.parametrize(("mistake", "error", "message"), MISTAKES)
def test_a_mistake_is_reported_when_it_is_made(mistake, error, message):
    with pytest.raises(error, match=message) as caught:
        mistake()
    assert isinstance(caught.value, gb.GraphBuilderError)


def test_each_op_knows_the_users_line():
    x = node(2)
    y, line = gb.nn.logsumexp(x), inspect.currentframe().f_lineno
    assert {op.location for op in x.builder.build(y).graph.ops} == {(__file__, line)}


def test_a_computation_is_readable_and_unmoved_by_later_building():
    b = gb.Builder("layer")
    x = b.parameter("x", gb.Shape(gb.float32, (0, 3)))
    computation = b.build(gb.tanh(x))
    b.parameter("later", gb.Shape(gb.int8, ()))
    assert computation.parameters == (("x", gb.Shape(gb.float32, (0, 3))),)
    assert str(computation) == "layer(x: float32[0,3]):\n  %0: float32[0,3] = tanh(x)\n  return %0"
    with pytest.raises(gb.GraphError, match="already has"):
        b.parameter("x", x.shape)


def test_names_stay_text(backend):
    name = '"} : () -> ()\n// \\ é'
    b = gb.Builder(name)
    computation = b.build(-b.parameter(name, gb.Shape(gb.int8, ())))
    assert_same(backend.compile(computation)(**{name: 3}), np.int8(-3))
    assert name not in stablehlo.to_text(computation)


def test_empty_work_never_reaches_a_backend():
    text = stablehlo.to_text(build(lambda x: gb.exp(x) @ x.T, np.zeros((2, 0), np.float32)))
    assert "exponential" not in text and "dot_general" not in text


def test_a_long_graph_needs_no_recursion():
    def chain(x):
        for _ in range(50_000):
            x = -x + 1
        return x

    computation = build(chain, np.zeros(2, np.int32))
    assert len(computation.graph.ops) >= 100_000
    assert_same(gb.get_backend("simple").compile(computation)([3, 4]), np.int32([3, 4]))


def test_simple_works_without_jax():
    script = """if True:
        import sys
        sys.modules["jax"] = sys.modules["jaxlib"] = None
        import graphbuilder as gb, graphbuilder.stablehlo
        print(gb.jit(lambda x: x + 1, "simple")(1).to_numpy())
        try:
            gb.get_backend("xla")
        except gb.BackendError as error:
            print(error)
    """
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.startswith("2\nbackend 'xla' cannot be loaded") and "simple" in output


def test_a_computation_can_go_to_another_process(backend):
    script = f"""if True:
        import pickle, sys
        computation = pickle.load(sys.stdin.buffer)
        import graphbuilder as gb
        print(repr(gb.get_backend({backend.name!r}).compile(computation)([4]).to_numpy()))
    """
    pickled = pickle.dumps(build(lambda x: x * 2, np.int8([0])))
    output = subprocess.check_output([sys.executable, "-c", script], input=pickled)
    assert output.strip() == b"array([8], dtype=int8)"
