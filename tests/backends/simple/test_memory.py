"""A call on simple needs the memory that its plan says: no more, and not far less."""

import functools
import math
import tracemalloc

import numpy as np
import pytest

import graphbuilder as gb
from graphbuilder.extend import PRIMITIVES
from graphbuilder_simple import SimpleBackend, schedule, strides
from helpers import assert_same, build

SIDE = 1024
#: A quarter of one float32 operand, for numpy's buffers and for what kernels need per block.
SLACK = SIDE * SIDE

#: From a value of `[SIDE, SIDE]`, one of the same shape that simple holds in another way. Reshapes
#: keep the transpose from sinking past the op under test.
LAYOUTS = {
    "dense": lambda x: x,
    "broadcast": lambda x: gb.broadcast_to(x[0], x.shape.dims),
    "transposed": lambda x: x.T[None][0],
    "reversed": lambda x: x[::-1, ::-1],
}


class Reckoning(SimpleBackend):
    def prepare(self, job):
        program = super().prepare(job)
        self.peak_bytes, self.used = program.peak_bytes, {op.name for op in job.graph.walk()}
        return program


@pytest.fixture(autouse=True)
def operands_count_as_large(monkeypatch):
    monkeypatch.setattr(schedule, "ROW_MAJOR_BYTES", SLACK)


@functools.cache
def operand(dtype):
    x = (np.arange(SIDE * SIDE) % 5).reshape(SIDE, SIDE).astype(dtype)
    x.flags.writeable = False
    return x


def measured(function, *arrays, donate=()):
    """The bytes that a call took, the bytes that were reckoned, and the ops that ran."""
    backend = Reckoning()
    executable = backend.compile(build(function, *arrays), donate)
    arguments = [backend.buffer_from_host(x) for x in arrays] if donate else arrays
    tracemalloc.start()
    try:
        executable(*arguments)
        return tracemalloc.get_traced_memory()[1], backend.peak_bytes, backend.used
    finally:
        tracemalloc.stop()


def counting(x, *dims):
    return x.builder.iota(gb.Shape(gb.int64, dims))


def doubling(x):
    return gb.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, s[1] @ s[1][:, :1] + x), (0, x))


def image(x, channels=16):
    return x.reshape(SIDE // channels, channels, 32, 32)


def kernel_of(x, *dims):
    return x[: math.prod(dims) // SIDE + 1].ravel()[: math.prod(dims)].reshape(dims)


def custom_scatter(x):
    numbers = {"update_window_dims": 1, "inserted_window_dims": 0}
    rows = counting(x, SIDE, 1) // 2
    return gb.scatter(x, rows, x, lambda a, b: a * 2 + b, scatter_dims_to_operand_dims=0, **numbers)


FACTORIZATIONS = {
    **{PRIMITIVES[name]: {} for name in ("lu", "slogdet", "householder")},
    PRIMITIVES["qr"]: {"complete": False},
    PRIMITIVES["eigh"]: {"vectors": True},
    PRIMITIVES["svd"]: {"vectors": True, "complete": False},
}
PROGRAMS = {
    "reshape": lambda x: x.ravel().max(),
    "views": lambda x: gb.dynamic_slice(x, (x[0, 0].astype(gb.int64), 0), (900, 900)).T,
    "constant": lambda x: x + np.arange(SIDE, dtype=np.float32),
    "iota": lambda x: x.builder.iota(gb.Shape(gb.int8, (4 * x.size,))),
    "concatenate": lambda x: gb.concatenate([x, x], 1),
    "pad": lambda x: gb.pad(x, 3),
    "barrier": lambda x: gb.optimization_barrier((x, x + 1))[1] * x.sum(),
    "chain": lambda x: (y := gb.exp(x @ x[:, :1] + x), y + 1, y * 2),
    "chain in place": lambda x: (y := gb.cumsum(x, 1) + 1, y * 2, y * 3),
    "where": lambda x: gb.where(x > 1, x, 0),
    "bitcast": lambda x: gb.bitcast_convert(x, gb.int32),
    "to integers": lambda x: x.astype(gb.int64),
    "sums": lambda x: (x.sum(0), x.sum(1), x.sum()),
    "long sum": lambda x: gb.broadcast_to(x, (8, SIDE, SIDE)).sum((0, 1)),
    "reductions": lambda x: (x.prod(0), x.max(1), x.min()),
    "bit reductions": lambda x: [f(x > 1, 0) for f in (gb.reduce_and, gb.reduce_or, gb.reduce_xor)],
    "argmax": lambda x: (x.argmax(0), x.argmax(1), x.argmin(0), x.argmin()),
    **{
        name: lambda x, name=name: getattr(gb, name)(x, 0)
        for name in ("cumsum", "cumprod", "cummax", "cummin")
    },
    "long cumsum": lambda x: gb.cumsum(x, reverse=True),
    "take rows": lambda x: gb.take(x, counting(x, 3), 0),
    "take columns": lambda x: gb.take(x, counting(x, SIDE), 1),
    "take by many": lambda x: gb.take(x[0], x.astype(gb.int64)),
    "gather rows": lambda x: x.reshape(SIDE, 32, 32)[counting(x, SIDE), counting(x, 1)],
    "gather windows": lambda x: gb.gather(
        x,
        counting(x, 4, 1),
        offset_dims=(1, 2),
        collapsed_slice_dims=(),
        start_index_map=0,
        slice_sizes=(512, SIDE),
    ),
    "gather elements": lambda x: gb.take_along_axis(x, counting(x, SIDE, 256)),
    "update": lambda x: x.at[1:].set(x[:-1]),
    "scatter": lambda x: x.at[counting(x, SIDE)].set(x),
    "scatter one window": lambda x: x[None].at[counting(x, 1)].add(x[None]),
    "scatter many": lambda x: x.ravel().at[counting(x, x.size)].add(x.ravel()),
    "scatter into more": lambda x: x.ravel().at[counting(x, 2**17) // 2000].add(x[:128].ravel()),
    "scatter by a function": custom_scatter,
    "sort": lambda x: gb.sort(x, 0, descending=True),
    "argsort": lambda x: gb.argsort(x, 0),
    "argsort down": lambda x: gb.argsort(x, descending=True),
    "sort_by": lambda x: gb.sort_by(x[:, :4], lambda a, b: a < b)[0],
    "sort_by one row": lambda x: gb.sort_by(x[:33].ravel(), lambda a, b: a < b),
    "matrix by vector": lambda x: (x @ x[0], x[0] @ x),
    "matrices": lambda x: x[:16] @ x,
    "stack": lambda x: x[:8].reshape(4, 2, SIDE) @ x[None],
    "axes apart": lambda x: gb.einsum("aib,ab->i", x.reshape(SIDE, 32, 32), x[:, :32]),
    "long product": lambda x: gb.einsum("ij,ij->", x, x),
    "convolution": lambda x: gb.nn.conv(image(x), kernel_of(x, 4, 16, 3, 3), padding=1),
    "grouped": lambda x: gb.nn.conv(image(x), kernel_of(x, 16, 8, 1, 2), groups=2),
    "depthwise": lambda x: gb.nn.conv(image(x), kernel_of(x, 16, 1, 2, 1), groups=16, padding=1),
    "long convolution": lambda x: gb.nn.conv(x[None], x[None]),
    "fft": gb.fft.fft,
    "rfft": lambda x: gb.fft.irfft(gb.fft.rfft(x)),
    "cholesky": lambda x: gb.linalg.cholesky(x.reshape(16, 256, 256)),
    "triangular_solve": lambda x: gb.linalg.triangular_solve(x[:2, :2], x.reshape(2, -1)),
    "large triangle": lambda x: gb.linalg.triangular_solve(x, x[:, :2]),
    "solve": lambda x: PRIMITIVES["solve"](*x.reshape(2, -1, 32, 32)),
    **{
        op.name: lambda x, op=op, attrs=attrs: op.many(x.reshape(-1, 16, 16), **attrs)
        for op, attrs in FACTORIZATIONS.items()
    },
    "loop": doubling,
    "branch": lambda x: gb.cond(x[0, 0] >= 0, lambda: x.ravel().cumsum(), lambda: x.ravel()),
}


def elementwise_programs():
    """Each elementwise kernel that has a function of its name, on integers and floats."""
    for name in SimpleBackend.ops:
        if not PRIMITIVES[name].elementwise or name in ("astype", "bitcast_convert", "where"):
            continue
        for dtype in (gb.complex64,) if name in ("real", "imag") else (gb.int32, gb.float32):
            for arity in (1, 2):

                def function(x, name=name, arity=arity):
                    return getattr(gb, name)(*[x] * arity)

                try:
                    graph = build(function, operand(dtype)).graph
                except (TypeError, gb.GraphBuilderError):
                    continue
                if name in {op.name for op in graph.ops}:
                    yield f"{name} {dtype}", (function, dtype)


EVERYTHING = {name: (f, gb.float32) for name, f in PROGRAMS.items()} | dict(elementwise_programs())


def flattened(results):
    """A reshape copies a result that is not laid out as the plan believes."""
    return [y.ravel() for y in (results if isinstance(results, tuple | list) else [results])]


@pytest.mark.parametrize("name", EVERYTHING)
def test_a_call_takes_what_was_reckoned(name):
    function, dtype = EVERYTHING[name]
    for layout in LAYOUTS if name in PROGRAMS else ["transposed"]:
        held = LAYOUTS[layout]
        took, reckoned, _ = measured(lambda x, f=held: flattened(function(f(x))), operand(dtype))
        assert took <= reckoned + SLACK, layout
        assert reckoned <= 2 * took + 8 * SLACK, layout


def test_every_kernel_is_measured():
    backend, used = Reckoning(), set()
    for function, dtype in EVERYTHING.values():
        backend.compile(build(function, operand(dtype)))
        used |= backend.used
    assert set(SimpleBackend.ops) - used == set()


@pytest.mark.parametrize("use", [lambda x: x[np.array([1, 5])], lambda x: x[:2000].argmax(1)])
def test_a_large_broadcast_is_not_written_out(use):
    row = np.arange(SIDE, dtype=np.float32)
    took, reckoned, _ = measured(lambda x: use(gb.broadcast_to(x, (2**16, SIDE))), row)
    assert max(took, reckoned) < SLACK


def test_a_loop_that_updates_in_place_needs_no_second_state():
    def fill(x):
        def step(state):
            return state[0] + 1, gb.dynamic_update_slice(state[1], x_row, (state[0], 0))

        x_row = x.builder.constant(np.ones((1, SIDE), np.float32))
        return gb.while_loop(lambda state: state[0] < 3, step, (0, x))[1]

    took, reckoned, _ = measured(fill, operand(gb.float32), donate=["x0"])
    assert max(took, reckoned) < SLACK


def test_a_large_result_is_row_major_for_the_next_call():
    backend, x = SimpleBackend(), operand(gb.float32)
    result = gb.jit(lambda x: (x + 1).T, backend)(x)
    assert np.from_dlpack(result).flags.c_contiguous
    assert_same(result.to_numpy(), x.T + 1)


def test_reshapes_are_foreseen_as_numpy_does_them():
    rng, whole = np.random.default_rng(0), np.zeros((4, 6, 1, 6), np.int8)
    for _ in range(500):
        x = whole[tuple(slice(None, None, rng.choice([1, 1, 1, 2, -1])) for _ in range(4))]
        x = np.broadcast_to(x, (*x.shape[:2], rng.choice([1, 2]), x.shape[3]))
        x = x.transpose(rng.permutation(4)) if rng.random() < 0.5 else x
        divisors = [n for n in range(1, x.size + 1) if x.size % n == 0]
        y = x.reshape(rng.choice(divisors), 1, -1)
        foreseen = strides.reshaped(x.shape, x.strides, y.shape)
        assert (foreseen is not None) == np.may_share_memory(x, y)
        if foreseen:
            long = np.greater(y.shape, 1)
            assert list(np.compress(long, foreseen)) == list(np.compress(long, y.strides))
