"""Static and donated arguments, dataclasses, and `gb.tree`."""

import functools
from collections import namedtuple
from dataclasses import dataclass, field, make_dataclass
from typing import NamedTuple

import numpy as np
import pytest

import graphbuilder as gb
from helpers import assert_same

X = np.float32([1, 2, 3])


class Pair(NamedTuple):
    first: object
    second: object


@dataclass(frozen=True, slots=True)
class Layer:
    weight: object
    kind: str = field(default="linear", metadata={"static": True})

    def __post_init__(self):
        assert isinstance(self.weight, np.ndarray | int)


@pytest.mark.parametrize(
    "how", [{"static_argnums": 1}, {"static_argnums": [-1]}, {"static_argnames": "n"}]
)
def test_a_static_argument_is_traced_once_for_each_value(how):
    seen = []

    @gb.jit(backend="simple", **how)
    def head(x, n=3):
        seen.append(n)
        return x[: int(n)]

    sizes = [
        len(y) for y in (head(X), head(X, 1), head(X, n=2), head(X, 1), head(X, True), head(X, "2"))
    ]
    assert sizes == [3, 1, 2, 1, 1, 2] and list(map(repr, seen)) == ["3", "1", "2", "True", "'2'"]
    assert_same(gb.jit(lambda x: head(x, 2), "simple")(X), X[:2])
    with pytest.raises(gb.ArgumentError, match="hashable"):
        head(X, [1])


@pytest.mark.parametrize(
    "how",
    [
        {"static_argnums": 2},
        {"donate_argnames": "z"},
        {"static_argnums": 0, "donate_argnames": "x"},
    ],
)
def test_a_wrong_choice_is_refused_at_once(how):
    with pytest.raises(gb.ArgumentError, match="argument"):
        gb.jit(lambda x, y: x, **how)


@pytest.mark.parametrize("dims", [None, {"state": {0: "n"}}])
def test_donation_consumes_just_those_buffers(backend, dims):
    step = gb.jit(
        lambda n, state, x: gb.tree.map(lambda y: y + x.sum() * n, state),
        backend,
        dims=dims,
        static_argnums=0,
        donate_argnames="state",
    )
    state, x = gb.tree.map(backend.buffer_from_host, (Pair(X, Layer(X)), X))
    new = step(2, state, x=x)
    assert_same(new.second.weight, X + 12)
    assert x.tolist() == [1, 2, 3]
    for old in gb.tree.leaves(state):
        with pytest.raises(gb.InvalidBufferError, match="donated"):
            old.to_numpy()


def test_a_static_field_chooses_the_trace_and_comes_back(backend):
    def loss(layer):
        return (layer.weight**2 if layer.kind == "square" else layer.weight).sum()

    slopes = gb.jit(gb.grad(loss), backend)
    assert slopes(Layer(X)).weight.tolist() == [1, 1, 1]
    result = slopes(Layer(X, "square"))
    assert (result.weight.tolist(), result.kind) == ([2, 4, 6], "square")


def test_a_dataclass_that_is_an_array_stays_one():
    @dataclass
    class Wrapped:
        label: str

        def __array__(self, dtype=None, copy=None):
            return X

    assert_same(gb.jit(gb.negative, "simple")(Wrapped("x")), -X)


def test_it_hands_over_its_computation(tmp_path):
    f = gb.jit(lambda pair, by: pair.first * pair.second * by, dims={"pair": {0: "n"}})
    f.computation(Pair(X, gb.Shape(gb.float32, (3,))), 2.0).save(tmp_path / "f.gb")
    assert not f.executables()
    assert_same(
        gb.get_backend("simple").compile(gb.load(tmp_path / "f.gb"))(X[:2], X[:2], 3),
        3 * X[:2] ** 2,
    )


def test_trees():
    tree = {"b": [1, None, Pair(2, ())], "a": Layer(3, "odd")}
    leaves, structure = gb.tree.flatten(tree)
    assert leaves == gb.tree.leaves(tree) == [3, 1, 2] and structure.num_leaves == 3
    assert gb.tree.unflatten(structure, leaves) == tree
    assert {structure} == {gb.tree.flatten(gb.tree.map(str, tree))[1]}
    assert gb.tree.map(lambda x, y: (x, y), [1, {"k": 2}], ([7], {"k": 8})) == [
        (1, [7]),
        {"k": (2, 8)},
    ]
    assert gb.tree.map(len, [(1, 2), ()], is_leaf=lambda x: isinstance(x, tuple)) == [2, 0]
    with pytest.raises(gb.ShapeError, match="does not fit"):
        gb.tree.map(max, {"a": 1}, {"b": 1})
    with pytest.raises(gb.ArgumentError, match="3 leaves, not 2"):
        gb.tree.unflatten(structure, [1, 2])


def test_a_buffer_reads_as_an_array_does(backend):
    matrix, scalar = map(
        backend.buffer_from_host, (np.float32([[1.5], [2]]), np.asarray(0.5, gb.bfloat16))
    )
    assert (matrix.tolist(), len(matrix), matrix.ndim, matrix.size) == ([[1.5], [2]], 2, 2, 2)
    assert (scalar.item(), f"{scalar:.2f} {scalar}") == (0.5, "0.50 0.5")
    assert str(matrix) == f"{matrix}" == "[[1.5]\n [2. ]]"
    assert str({"loss": scalar}) == f"{{'loss': Buffer(bfloat16[] on {scalar.device}: 0.5)}}"
    for call in matrix.item, lambda: len(scalar), lambda: f"{matrix:.2f}":
        with pytest.raises(gb.GraphBuilderError):
            call()
    matrix.delete()
    assert "deleted" in str(matrix)


def test_parameters_have_the_names_of_the_arguments():
    def names(fn, *args):
        return [name for name, _ in gb.jit(fn).computation(*args).parameters]

    assert names(lambda w, *rest: w["a"], {"a": 1.0}, 2, 3) == ["w['a']", "rest[0]", "rest[1]"]
    misleading = functools.wraps(lambda: None)(lambda x: x)
    assert names(misleading, 1.0) == ["arg0"]


@pytest.mark.parametrize(
    ("fn", "value"),
    [(lambda x: x, "relu"), (gb.arange, 3), (gb.zeros, 3), (lambda x: 1 if x else 2, True)],
)
def test_an_argument_that_should_be_static_says_so(fn, value):
    with pytest.raises(gb.GraphBuilderError, match="static_argnames"):
        gb.jit(fn, "simple")(value)


def test_static_fields_and_the_order_of_names_are_part_of_the_nesting():
    def branches(x):
        return gb.cond(x > 0, lambda: Layer(1, "a"), lambda: Layer(1, "b"))

    with pytest.raises(gb.ShapeError, match="kind='b'"):
        gb.jit(branches, "simple")(1.0)
    swapped = namedtuple("Swapped", "second first")(1, 2)
    for trees in (Pair(1, 2), swapped), (Layer(1, "a"), Layer(1, "b")):
        with pytest.raises(gb.ShapeError, match="does not fit"):
            gb.tree.map(max, *trees)


def test_a_cached_property_is_computed_again_and_a_further_string_is_kept():
    @dataclass
    class Weights:
        w: object

        def __post_init__(self):
            self.name = "weights"

        @functools.cached_property
        def doubled(self):
            return 2 * self.w

    weights = Weights(X)
    assert_same(weights.doubled, 2 * X)
    slopes = gb.jit(gb.grad(lambda p: p.doubled.sum()), "simple")(weights)
    assert (slopes.w.tolist(), slopes.name) == ([2, 2, 2], "weights")


def test_equal_static_dataclasses_that_compute_different_things_are_traced_apart():
    settings = make_dataclass("Settings", ["value"], frozen=True)
    filled = gb.jit(lambda s: gb.full(2, s.value), "simple", static_argnums=0)
    assert [filled(settings(x)).dtype for x in (1, 1.0, True)] == [gb.int64, gb.float64, gb.bool]


def test_a_dataclass_without_nodes_passes_through_a_transform_as_it_is():
    settings = make_dataclass("Settings", ["scale", "owner"])(3.0, None)
    settings.owner = settings
    inner = gb.jit(lambda x, s: (s.scale * x).sum())

    def slopes(x):
        found, aux = gb.grad(lambda x, s: (inner(x, s), s), has_aux=True)(x, settings)
        assert aux is settings
        return found

    assert gb.jit(slopes, "simple")(X).tolist() == [3, 3, 3]
