"""`zeros` and its kin, which have no builder, and no dtype unless they are given one."""

import pickle
import threading
import tracemalloc

import numpy as np
import pytest

import graphbuilder as gb
from helpers import assert_close, assert_same, build, node, normal, run

X = normal(4, 4)


def mixed(m, x):
    return x @ (m.eye(4) + m.outer(m.linspace(0, 1, 4), m.ones(4)))


def test_they_join_a_builder_or_a_jitted_function(backend):
    for actual in (
        run(backend, lambda x: mixed(gb, x), X),
        gb.jit(lambda x: mixed(gb, x), backend)(X),
    ):
        assert actual.dtype == gb.float32
        assert_close(actual, mixed(np, X))


@pytest.mark.parametrize(
    "make",
    [
        lambda x: gb.ones(3).mean(),
        lambda x: gb.sin(gb.arange(4) / 4)[::-1],
        lambda x: gb.split(gb.zeros(8), 2)[1],
        lambda x: gb.linalg.eigh(gb.eye(4)).eigenvalues,
        lambda x: gb.eye(4)[x.argmax(0)],
        lambda x: gb.where(x > 0, gb.ones(4), 0.5),
        lambda x: gb.asarray([[1, 2, 3, x[0, 0]]]),
        lambda x: gb.vmap(lambda i: i / 2)(gb.arange(4)),
        lambda x: gb.grad(lambda w: (x @ w).sum())(gb.zeros(4)),
        lambda x: gb.scan(lambda s, i: (s + x[0] * i, None), gb.zeros(4), gb.arange(3))[0],
        lambda x: gb.scan(
            lambda s, y: ([s[0] + s[1], s[1] + y, 2 * s[2]], s[2] * y), [gb.ones(4)] * 3, x
        )[0][0],
        lambda x: gb.while_loop(lambda s: (s * x).sum() < 9, lambda s: 2 * s, gb.ones(4)),
        lambda x: gb.zeros(4).at[1].set(x[0, 0]),
        lambda x: gb.fft.fftfreq(4),
    ],
)
def test_what_is_made_of_them_takes_the_dtype_that_it_meets(make):
    x = node(4, 4, dtype=gb.float16)
    assert (x + make(x)).dtype == gb.float16


@pytest.mark.parametrize(
    ("dtype", "make"),
    [
        (gb.float32, lambda: gb.zeros(4, gb.float64)),
        (gb.float32, lambda: gb.ones(4).astype(float)[::-1]),
        (gb.float32, lambda: gb.ones(4) * np.ones(4)),
        (gb.float32, lambda: gb.asarray(np.ones(4))),
        (gb.float32, lambda: gb.full(4, 1j)),
        (gb.int32, lambda: gb.eye(4).mean()),
        (gb.int32, lambda: gb.pad(gb.ones(2), 1, 0.5)),
        (gb.int32, lambda: gb.linspace(0, 1, 4)),
        (gb.int8, lambda: gb.arange(300)[:, None]),
        (gb.uint8, lambda: gb.arange(4) - 1),
        (gb.uint8, lambda: gb.ones(300).sum()),
        (gb.int8, lambda: gb.ones(200).cumsum()[-4:]),
        (gb.int8, lambda: gb.arange(20) @ gb.arange(20)),
        (gb.uint8, lambda: -gb.ones(4)),
        (gb.int16, lambda: 2 ** gb.arange(20)[-4:]),
        (gb.int64, lambda: gb.zeros(4).at[0].set(2**60 + 1) + gb.full(4, 2**60 + 1.0)),
        (gb.int8, lambda: gb.vmap(lambda i: i)(gb.arange(300))[-4:]),
        (gb.float16, lambda: 1e6 * gb.ones(4)),
    ],
)
def test_what_has_a_dtype_or_does_not_fit_is_refused(dtype, make):
    with pytest.raises(gb.DTypeError):
        node(4, dtype=dtype) + make()


def test_whole_numbers_meet_integers(backend):
    x = np.arange(4, dtype=np.int8)
    actual = run(backend, lambda x: x @ (2 * gb.eye(4) + gb.ones((4, 4))) - gb.arange(4), x)
    assert_same(actual, x + 6)


def test_zeros_in_a_loop_take_the_integers_that_a_step_adds(backend):
    def totals(rows):
        step = lambda state, row: ((state[0] + row, state[1] * 2), None)  # noqa: E731
        return gb.scan(step, (gb.zeros(2), gb.ones(2)), rows)[0]

    rows = np.arange(6, dtype=np.int16).reshape(3, 2)
    total, untouched = gb.jit(totals, backend)(rows)
    assert_same(total, np.int16([6, 9]))
    assert_same(untouched, np.float64([8, 8]))


def test_numbers_and_arrays_stand_for_nodes_in_a_traced_function(backend):
    def f(m, x):
        scaled = x * m.log(2 * m.pi) / m.sqrt(x.shape[0]) + m.maximum(1, 2) * m.mean([1, 2.5])
        return scaled + m.zeros_like(X) + m.concatenate([X[:1], X[1:]]) + m.take(X, x.argmax())

    actual = gb.jit(lambda x: f(gb, x), backend, dims={"x": {0: "n"}})(X)
    assert actual.dtype == gb.float32
    assert_close(actual, f(np, X))


def test_a_transform_by_a_python_scalar_leaves_it_one(backend):
    def derivatives(a, x):
        f = lambda a: (gb.sin(a) * x).sum()  # noqa: E731
        slopes = gb.grad(f)(a), gb.grad(f)(0.5), gb.jvp(f, [a], [1.0])[1], gb.jacfwd(f)(a)
        return x[0, 0] * 0 + gb.stack([*slopes, gb.hessian(f)(a)])

    expected = X.sum() * np.float32([*[np.cos(0.5)] * 4, -np.sin(0.5)])
    assert_close(gb.jit(derivatives, backend)(0.5, X), expected)


def test_python_scalars_in_a_loop_stay_so_until_they_meet_a_dtype(backend):
    def loops(x):
        waves = gb.scan(lambda t, v: (t + 0.1, v * gb.sin(t)), 0.0, x)[1]
        (total, _), _ = gb.scan(lambda c, v: ((c[0] + c[1], c[1] * v), None), (0.0, 1.0), x)
        step = lambda s: (s[0] + 1, s[1] / (s[0] + 1))  # noqa: E731
        return waves, total, *gb.while_loop(lambda s: s[0] < 3, step, (0, x))

    x = np.float32([2, 3, 4])
    waves, total, count, divided = gb.jit(loops, backend)(x)
    assert_close(waves, x * np.sin(np.float32([0, 0.1, 0.2])))
    assert_same(total, np.float32(9))
    assert_same(count, np.int64(3))
    assert_close(divided, x / 6)


def test_a_counter_that_could_wrap_is_refused():
    small = node(300, dtype=gb.uint8)
    with pytest.raises(gb.DTypeError, match="may not fit uint8"):
        gb.scan(lambda i, v: (i + 1, v < i), 0, small)


@pytest.mark.parametrize("dims", [None, {"w": {0: "n"}, "x": {0: "n"}}])
def test_a_result_that_met_no_dtype_still_takes_one_in_the_next_call(backend, dims):
    def descend(w, x):
        return w - 0.25 * gb.grad(lambda w: ((w - x) ** 2).sum())(w)

    step, x = gb.jit(descend, backend, dims=dims, donate_argnames="w"), X[0, :3]
    assert_close(step(step(gb.jit(lambda: gb.zeros(3), backend)(), x), x), 0.75 * x)


def test_a_scalar_argument_must_fit_the_dtype_that_it_is_given():
    with pytest.raises(gb.DTypeError, match="200"):
        gb.jit(lambda k: gb.full(3, k, gb.int8), "simple")(200)


def test_large_ones_take_no_memory_while_building():
    tracemalloc.start()
    x = node(10**5, 10**5)
    x.builder.build(x + gb.zeros(x.shape) + gb.eye(10**5) * gb.arange(10**5))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**5


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: gb.vmap(lambda i: x[i, i])(gb.arange(4)), X.diagonal()),
        (lambda x: gb.cond(gb.asarray(True), lambda: x, lambda: -x), X),
        (lambda x: gb.switch(gb.asarray(1), [lambda: gb.zeros((4, 4)), lambda: x]), X),
        (lambda x: gb.scan(lambda s, i: (s + x[i], None), gb.zeros(4), gb.arange(4))[0], X.sum(0)),
        (lambda x: gb.jacobian(lambda v: x @ v)(gb.ones(4)).astype(x.dtype), X),
        (lambda x: gb.jacfwd(lambda v: x @ v)(gb.ones(4)).astype(x.dtype), X),
        (
            lambda x: (
                x[0] + gb.while_loop(lambda v: v.sum() < 9, lambda v: 2 * v, gb.ones(4, x.dtype))
            ),
            X[0] + 4,
        ),
    ],
)
def test_a_function_that_is_given_only_those_finds_its_builder(function, expected):
    assert_close(run(gb.get_backend("simple"), function, X), expected)


@pytest.mark.parametrize("table", [gb.arange(4.0), gb.grad(lambda a: a @ a / 2)(gb.arange(4.0))])
def test_one_serves_many_graphs_and_threads(table):
    results = []

    def use(i):
        for _ in range(20):
            results.append(
                run(gb.get_backend("simple"), lambda x: x + table.at[[0]].add(i), X[0])
                - X[0]
                - [i, 0, 0, 0]
            )

    threads = [threading.Thread(target=use, args=(i,)) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_close(results, [[0, 1, 2, 3]] * 80)


def test_a_long_chain_is_no_deep_recursion(tmp_path):
    total = gb.zeros(4)
    for _ in range(3000):
        total = gb.ones(4) + total
    computation = pickle.loads(pickle.dumps(build(lambda x: x + total, X[0])))
    assert_close(gb.get_backend("simple").compile(computation)(X[0]), X[0] + 3000)


def test_outside_a_graph_a_jitted_function_takes_their_values(backend):
    step = gb.jit(lambda w, x: w + x, backend)
    assert_same(step(gb.zeros(4), X[0]), X[0])
    assert_same(gb.jit(lambda x: step(gb.zeros(4), gb.ones(4)) + x, backend)(X[0]), X[0] + 1)


def test_ops_keep_the_line_that_made_them():
    eye, line = gb.eye(4), test_ops_keep_the_line_that_made_them.__code__.co_firstlineno + 1
    assert build(lambda x: x + eye, X).graph.ops[0].location.line == line
