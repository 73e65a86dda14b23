"""The transforms, their compositions and the random numbers, against JAX's on the same program."""

import itertools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import graphbuilder as gb
from graphbuilder.onnx import InferenceSession
from graphbuilder.stablehlo import from_text
from helpers import assert_close, assert_same, node, normal, run
from onnx_text import model


def _custom(fn, rule):
    custom = jax.custom_vjp(fn)
    custom.defvjp(lambda x: (y := fn(x), (y, x)), lambda saved, ct: (rule(ct, *saved),))
    return custom


JAX = SimpleNamespace(
    **{
        **vars(jnp),
        **{
            name: getattr(jax.lax, name) for name in ("cond", "scan", "while_loop", "stop_gradient")
        },
    }
)
vars(JAX).update(
    {
        name: getattr(jax, name)
        for name in ("vmap", "grad", "jvp", "vjp", "jacfwd", "jacrev", "jacobian", "hessian")
    },
    custom_gradient=_custom,
)


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64():
        yield


def agree(program, *inputs, backend="simple"):
    actual = gb.jit(lambda *xs: program(gb, *xs), backend)(*inputs)
    expected = jax.jit(lambda *xs: program(JAX, *xs))(*inputs)
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for ours, theirs in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert ours.dtype == theirs.dtype
        assert_close(ours.to_numpy(), theirs, 1e-8)


def doubles(*dims, seed=0):
    return normal(*dims, dtype=np.float64, seed=seed)


#: Each maps a vector of 3 to another.
FUNCTIONS = {
    "plain": lambda m, x: m.tanh(x @ m.outer(x, m.sin(x))) * m.logaddexp(x, 0 * x).sum(),
    "indexed": lambda m, x: m.sort(x**3).at[m.argmax(x)].add(x[m.argmin(x)] ** 2),
    "cond": lambda m, x: m.cond(x.sum() > 0, lambda: m.exp(x), lambda: x * x[0]),
    "scan": lambda m, x: m.scan(lambda s, v: (m.sin(s * v + x[0]), s * v), 1.0, x, reverse=True)[1],
    "solve": lambda m, x: m.linalg.solve(m.outer(x, x) + m.eye(3), x) * m.linalg.det(m.diag(x) + 1),
    "eigh": lambda m, x: m.linalg.eigh(m.diag(x) + m.outer(x, x))[1][0] ** 2,
    "svd": lambda m, x: m.linalg.svd(m.vstack([m.diag(x) + 1, x]), compute_uv=False),
    "fft": lambda m, x: abs(m.fft.fft(x * x + 1)),
}
#: Each makes another such function.
TRANSFORMS = {
    "vmap": lambda m, f: lambda x: m.vmap(f, 1, 1)(m.stack([x, -x, x * x], 1))[:, ::2].prod(1),
    "grad": lambda m, f: m.grad(lambda x: m.sin(f(x)).sum()),
    "jvp": lambda m, f: lambda x: m.jvp(f, (x,), (m.cos(x),))[1],
    "vjp": lambda m, f: lambda x: m.vjp(f, x)[1](m.cos(x))[0],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_transform_of_each_other(name):
    def program(m, x):
        return [
            outer(m, inner(m, lambda x: FUNCTIONS[name](m, x)))(x)
            for outer, inner in itertools.product(TRANSFORMS.values(), repeat=2)
        ]

    agree(program, doubles(3))


@pytest.mark.parametrize("name", ["jacobian", "jacfwd", "hessian"])
def test_jacobians_are_nested_as_jax_nests_them(name, backend):
    def program(m, a, b):
        def f(params, scale):
            y = m.tanh(params["w"] @ params["v"]) * scale
            return {"y": y, "rest": (y.sum() ** 2, m.outer(y, y))}, scale * 2

        transform, params = getattr(m, name), {"w": a, "v": b}
        return transform(f, (0, 1), has_aux=True)(params, b[0]), transform(lambda p: f(p, 2.0)[0])(
            params
        )

    agree(program, doubles(2, 3), doubles(3), backend=backend)


def test_axes_follow_the_nesting(backend):
    def program(m, a, b):
        def f(pair, table, *, shift):
            return {"each": pair[0] * table["w"].sum() + shift, "shared": pair[1] * 2}, 1.5

        axes = ((-1, None), {"w": 1}), ({"each": 1, "shared": None}, 0)
        return m.vmap(f, *axes)((a, b), {"w": a}, shift=b), m.vmap(lambda: b, axis_size=2)()

    agree(program, doubles(2, 3), doubles(3), backend=backend)


@pytest.mark.parametrize(
    "axes", list(itertools.product([(0, None), (None, 0), (0, 0)], repeat=2)), ids=str
)
def test_a_loop_whose_condition_and_state_are_batched_at_different_levels(axes, backend):
    def program(m, limits, starts):
        def f(limit, x):
            return m.while_loop(
                lambda s: s[0] < limit, lambda s: (s[0] + 1, m.sin(s[1]) + x), (0, x)
            )

        batched = m.vmap(m.vmap(f, axes[1]), axes[0])
        return batched(limits, starts), m.jvp(lambda x: batched(limits, x)[1], (starts,), (starts,))

    limits, starts = (
        [size for size, each in zip((2, 3), axes, strict=True) if each[i] == 0] for i in (0, 1)
    )
    agree(
        program,
        np.arange(np.prod(limits, dtype=int)).reshape(limits) % 4,
        doubles(*starts, 2),
        backend=backend,
    )


def test_a_custom_gradient_survives_vmap(backend):
    def program(m, xs, w):
        clipped = m.custom_gradient(m.sin, lambda ct, y, x: m.clip(ct * x, -0.5, 0.5))
        inside = m.vmap(m.grad(lambda x: clipped(x * w).sum()))(xs)
        return inside, m.grad(lambda w: m.vmap(lambda x: clipped(x * w))(xs).sum())(w)

    agree(program, doubles(4, 3), doubles(3), backend=backend)


def test_forward_mode_transposes_a_custom_gradient(backend):
    tripled = gb.custom_gradient(gb.round, lambda ct, y, x: 3 * ct[::-1])
    assert_same(run(backend, gb.jacfwd(tripled), doubles(2)), 3 * np.eye(2)[::-1])


def test_complex_values_follow_jax_s_convention():
    def program(m, z):
        def f(z):
            return m.exp(z) * z.conj() + abs(z).astype(z.dtype)

        return m.jvp(f, (z,), (z * 1j + 1,)), m.vjp(f, z)[1](z + 2j)

    agree(program, doubles(3) + 1j * doubles(3, seed=1))


def test_a_branch_never_meets_the_examples_of_another(backend):
    def f(w, x):
        def halved():
            steps = gb.while_loop(lambda v: v != 1, lambda v: v / 2, gb.stop_gradient(x))
            return w * gb.sqrt(x) * steps

        return gb.cond(x > 0, halved, lambda: w * x)

    slope = gb.grad(lambda w, xs: gb.vmap(f, (None, 0))(w, xs).sum())
    assert run(backend, slope, 1.0, np.array([4.0, -3.0])) == 2 - 3


def test_imported_graphs(backend):
    def f(a):
        q, r = jnp.linalg.qr(a)
        return jnp.linalg.solve(a + 3 * jnp.eye(3), q[0] * r[0]) * jnp.linalg.eigvalsh(a @ a.T)

    stack = doubles(2, 3, 3)
    imported = from_text(jax.jit(f).lower(stack[0]).as_text())
    actual = run(backend, gb.vmap(gb.jacfwd(lambda a: gb.call(imported, a))), stack)
    assert_close(actual, jax.vmap(jax.jacfwd(f))(stack), 1e-8)

    session = InferenceSession(model("(double[3] x) => (double[3] y) { y = Softmax(x) }"), "simple")
    actual = run(
        backend, gb.vmap(gb.jacobian(lambda x: session.apply(None, {"x": x})[0])), stack[0]
    )
    assert_close(actual, jax.vmap(jax.jacobian(jax.nn.softmax))(stack[0]))


@pytest.mark.parametrize("reverse", [False, True])
def test_an_imported_scan_has_a_gradient(reverse, backend):
    def f(x):
        last, ys = jax.lax.scan(lambda s, v: (jnp.sin(s * v), s + v), x[0], x, reverse=reverse)
        return jax.lax.fori_loop(2, 5, lambda i, y: jnp.cos(y * i), last * ys).sum()

    imported = from_text(jax.jit(f).lower(x := doubles(4)).as_text())
    actual = run(backend, gb.hessian(lambda x: gb.call(imported, x)), x)
    assert_close(actual, jax.hessian(f)(x), 1e-8)


def test_what_nested_control_flow_shares_stays_shared():
    def program(m, x):
        def turn(y):
            return m.cond(y[0] > 0, lambda: y * 2, lambda: y**3)

        def f(x):
            y = m.scan(
                lambda y, _: (m.scan(lambda z, _: (turn(z), None), y, length=2)[0], None),
                x,
                length=2,
            )[0]
            return y, y

        def counted(x):
            def step(s):
                return m.cond(s[0] > 0, lambda: (s[0] + 2, -s[1]), lambda: (s[0] + 1, s[1]))

            return m.while_loop(lambda s: s[0] < 4, step, (0, x))

        return m.jacfwd(f, has_aux=True)(x), m.vmap(counted, out_axes=(None, 0))(x)

    agree(program, doubles(3))


def test_vmap_adds_no_loop_and_keeps_a_sharding():
    sharding = gb.Sharding(gb.Mesh({"data": 1}), "data")
    x = node(1000, 3)
    y = gb.vmap(lambda row: gb.with_sharding(gb.sort(row), sharding) @ row)(x)
    ops = x.builder.build(y).graph.ops
    assert [op.name for op in ops] == ["sort", "with_sharding", "dot_general"]
    assert ops[1].attrs["sharding"].spec == ((), ("data",))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: gb.vmap(gb.add)(x, x.T), r"one size, but have \[2,3\]"),
        (lambda x: gb.vmap(gb.sin, 2)(x), "in_axes, axis 2 is out of range"),
        (lambda x: gb.vmap(gb.add, (0,))(x, x), "in_axes: the nesting"),
        (lambda x: gb.vmap(gb.sin, None)(x), "axis_size"),
        (lambda x: gb.vmap(gb.sin, out_axes=None)(x), "differs among examples"),
        (lambda x: gb.vmap(gb.sin)(np.ones(2)), r"gb.jit\(gb.vmap"),
        (lambda x: gb.jacobian(gb.sin)(np.ones(2)), r"gb.jit\(gb.jac"),
        (lambda x: gb.jvp(gb.sin, x, x), "tuple of arguments"),
        (lambda x: gb.jvp(gb.sin, [x], [x[0]]), r"must be float32\[2,3\]"),
        (lambda x: gb.hessian(gb.sum)(x.astype(int)), "real floats"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(gb.GraphBuilderError, match=message):
        call(node(2, 3))


SAMPLES = {
    "randint": lambda r, k: r.randint(k, (50,), -(2**31), 2**31 - 7, np.int32),
    "randint of bytes": lambda r, k: r.randint(k, (50,), 0, 256, np.uint8),
    "randint in 64 bits": lambda r, k: r.randint(k, (2, 3), np.array([0, 5, 9]), 7, np.int64),
    "bernoulli": lambda r, k: r.bernoulli(k, np.float32(0.3), (50,)),
    "categorical": lambda r, k: r.categorical(k, normal(5, 3), 0, (20, 3)),
    "permutation": lambda r, k: r.permutation(k, 2000),
    "permutation of columns": lambda r, k: r.permutation(k, normal(2, 9), 1),
    "choice by weight": lambda r, k: r.choice(k, 5, (4, 9), p=abs(normal(5))),
    "choice without replacement": lambda r, k: r.choice(k, normal(9, 2), (4,), False),
    "both": lambda r, k: r.choice(k, 9, (4,), False, abs(normal(9))),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_random_samples(name, backend):
    actual = run(backend, lambda key: SAMPLES[name](gb.random, key), gb.random.key(7))
    np.testing.assert_array_equal(actual, SAMPLES[name](jax.random, jax.random.key(7)))
