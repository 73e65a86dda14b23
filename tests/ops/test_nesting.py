"""Nested loops cost about their depth, and depth that cannot be had is a clear error."""

import contextlib
import inspect
import sys

import numpy as np
import pytest

import graphbuilder as gb
from helpers import assert_same, build, node, run

X = np.float32(2)


def twice(body, start):
    return gb.while_loop(lambda s: s[0] < 2, lambda s: (s[0] + 1, body(s[1])), (0, start))[1]


def scanned(output):
    """Two steps from 0.0. The second output is made of the first step's result."""

    def level(inner, x):
        return gb.scan(lambda c, _: (c + inner(x), output(c)), 0.0, gb.stack([x, x]))[1][1]

    return level


#: One level of a nest, and the factor by which it multiplies what is inside.
LEVELS = {
    "counter": (lambda inner, x: twice(lambda c: c + inner(x), x * 0), 2),
    "only scalars": (lambda inner, x: twice(lambda c: c + inner(x), 0.0), 2),
    "cond": (lambda inner, x: twice(lambda c: c + gb.cond(x > 0, inner, abs, x), 0.0), 2),
    "switch": (
        lambda inner, x: twice(lambda c: c + gb.switch(x.astype(int), [abs, abs, inner], x), 0.0),
        2,
    ),
    "scan of the old state": (scanned(lambda c: c), 1),
    "scan of its double": (scanned(lambda c: 2 * c), 2),
}


def nest(level, depth, innermost):
    return lambda x: level(nest(level, depth - 1, innermost), x) if depth else innermost(x)


@pytest.mark.parametrize("name", LEVELS)
def test_the_innermost_body_is_traced_at_most_twice_for_each_level(name):
    (level, factor), calls = LEVELS[name], []
    result = run(gb.get_backend("simple"), nest(level, 10, lambda x: calls.append(x) or x), X)
    assert_same(result, X * factor**10)
    assert len(calls) <= 21


def test_gradients_of_nested_scans_trace_as_little(backend):
    calls = []
    function = nest(LEVELS["scan of its double"][0], 5, lambda x: calls.append(x) or x * x)
    assert_same(run(backend, gb.grad(function), X), 2 * X * 2**5)
    assert len(calls) == 6


@pytest.mark.parametrize(
    ("output", "dtype"),
    [
        (gb.zeros_like, gb.float32),
        (lambda c: c[None].sum(), gb.float32),
        (lambda c: c.astype(gb.float64), gb.float64),
        (lambda c: gb.where(c > 0, 1.0, 0.0), gb.float64),
        (lambda c: 1.0, gb.float64),
    ],
)
def test_a_state_takes_the_dtype_of_an_inner_scans_outputs(output, dtype):
    x = node()
    assert twice(lambda c: c + scanned(output)(abs, x), 0.0).dtype == dtype


def test_a_loop_of_scalars_in_a_jitted_function_keeps_to_that_graph():
    def count(n):
        return gb.while_loop(lambda i: i < n, lambda i: i + 1, 0)

    def body(total):
        return total + x * int(gb.jit(count, "simple")(np.int64(3)))

    builder = gb.Builder()
    x = node(builder=builder)
    assert float(gb.get_backend("simple").compile(builder.build(twice(body, 0.0)))(X)) == 12


def once(inner, x):
    return gb.scan(lambda c, _: (inner(c), None), x, length=1)[0]


def test_a_hundred_nested_scans_run(backend):
    computation = build(nest(once, 100, lambda x: x + 1), X)
    assert str(computation).count("scan(") == 100
    assert float(backend.compile(computation)(X)) == 3


@pytest.mark.parametrize(
    "level",
    [
        once,
        lambda inner, x: gb.while_loop(lambda c: c < 1, inner, x),
        lambda inner, x: twice(lambda c: c + inner(x), 0.0),
        lambda inner, x: gb.cond(x > 0, inner, abs, x),
        lambda inner, x: gb.custom_gradient(inner, lambda ct, y, x: ct)(x),
        lambda inner, x: gb.grad(inner)(x),
    ],
)
def test_nesting_past_the_stack_names_the_limit(level):
    x = node()
    with pytest.raises(gb.UnsupportedError, match=f"loops.*limit of {sys.getrecursionlimit()}"):
        nest(level, 2000, abs)(x)
    assert x.builder.build(-x).output_shapes == (x.shape,), "the builder is still usable"


def test_a_gradient_past_the_stack_names_the_limit():
    with pytest.raises(gb.UnsupportedError, match=r"loops.*recursion limit"):
        gb.grad(nest(once, 120, abs))(node())


def wrapped(leaf, depth):
    for _ in range(depth):
        leaf = [leaf]
    return leaf


def test_trees_that_are_too_deep_or_contain_themselves():
    x, loop = node(), {}
    loop["self"] = [x, loop]
    for tree in (loop, wrapped(x, 5000)):
        for function in (gb.jit(abs), gb.stop_gradient, gb.grad(abs)):
            with pytest.raises(gb.UnsupportedError, match="contains itself, or is nested"):
                function(tree)


def test_no_depth_of_tree_escapes_with_pythons_own_error():
    x, same, limit = node(), gb.jit(lambda tree: tree, "simple"), sys.getrecursionlimit()
    room = limit - len(inspect.stack(0))
    for depth in [*range(room // 2 - 12, room // 2 + 2), *range(room - 16, room + 2)]:
        for _ in range(2):
            with contextlib.suppress(gb.UnsupportedError):
                assert len(same(wrapped(X, depth))) == 1
        with contextlib.suppress(gb.UnsupportedError):
            assert len(gb.cond(x > 0, lambda t: t, lambda t: t, wrapped(x, depth))) == 1


def test_an_array_that_is_passed_by_keyword_for_a_node():
    checked = 0
    modules = gb, gb.nn, gb.fft, gb.random
    for function in [getattr(m, name) for m in modules for name in m.__all__]:
        if not hasattr(function, "__wrapped__"):
            continue
        first = next(iter(inspect.signature(function).parameters.values()))
        if first.annotation == "Node":
            with pytest.raises(gb.ArgumentError, match=f"{function.__name__}: needs a node"):
                function(**{first.name: np.ones(2)})
            checked += 1
    assert checked > 100
