"""Executables for computations with Dims."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import graphbuilder as gb
from graphbuilder_simple import SimpleBackend
from graphbuilder_xla import pjrt
from helpers import Slow, assert_close, assert_same, normal

n, m = gb.Dim("n"), gb.Dim("m")


def built(function, **all_dims):
    b = gb.Builder()
    results = function(*[b.parameter(x, gb.Shape(gb.float32, d)) for x, d in all_dims.items()])
    return b.build(*results) if isinstance(results, tuple) else b.build(results)


@pytest.mark.parametrize("rows", [0, 1, 7, 9, 900])
def test_results_have_their_exact_shapes(backend, tiny, rows):
    computation = built(lambda x: gb.concatenate([x, x]).cumsum(0) / x.shape[0], x=(n, 3))
    assert str(computation.output_shapes[0]) == "float32[2*n,3]"
    x = normal(rows, 3)
    expected = np.concatenate([x, x]).cumsum(0, np.float64) / max(rows, 1)
    for each in backend, tiny:
        result = each.compile(computation)(x=x)
        assert result.shape == gb.Shape(gb.float32, (2 * rows, 3))
        assert_close(result.to_numpy(), expected)


@pytest.mark.parametrize("ahead", [[], [9, 10]])
def test_a_backend_that_lacks_what_padding_needs_gets_exact_sizes(ahead):
    class FloatsOnly(SimpleBackend):
        dtypes = frozenset([gb.float32])

    executable = FloatsOnly().compile(built(gb.sum, x=(n,)))
    executable.precompile(n=ahead)
    assert executable.compilations == len(ahead)
    assert [executable(np.ones(size, np.float32)).to_numpy() for size in (9, 10, 9)] == [9, 10, 9]
    assert executable.compilations == 2 and "int64" in executable.exact_dims["n"]
    with pytest.raises(gb.UnsupportedError, match="float64"):
        FloatsOnly().compile(built(lambda x: x.astype(gb.float64), x=(n,)))(normal(9))


def test_a_backend_without_buckets_gets_exact_static_graphs(tiny, monkeypatch):
    seen, prepare = [], tiny.prepare
    monkeypatch.setattr(tiny, "prepare", lambda job: seen.append(job.graph) or prepare(job))
    executable = tiny.compile(built(gb.sum, x=(n,)))
    assert [executable(np.ones(size, np.float32)).to_numpy() for size in (9, 10, 9)] == [9, 10, 9]
    assert [graph.parameter_shapes for graph in seen] == [((9,),), ((10,),)]
    assert executable.compilations == 2


@pytest.mark.parametrize(
    ("all_dims", "sizes", "message"),
    [
        ({"x": n, "y": n}, (2, 3), "n is 3 by axis 0 of 'y', but n is 2 by axis 0 of 'x'"),
        ({"x": n + 1, "y": n}, (2, 3), r"n\+1 is 2 by axis 0 of 'x', but n is 3 by axis 0 of 'y'"),
        (
            {"x": 2 * n, "y": m},
            (3, 3),
            r"axis 0 of 'x' has size 3, and no one value of n makes 2\*n",
        ),
        ({"x": n + 4, "y": m}, (3, 3), r"no one value of n makes n\+4"),
        ({"x": n * m, "y": m}, (0, 0), "no one value of n"),
        ({"x": (n, 2), "y": m}, ((3, 3), 3), r"'x': expected float32\[n,2\], but was given"),
        ({"x": (n, 2), "y": m}, (3, 3), r"'x': expected float32\[n,2\], but was given"),
    ],
)
def test_arguments_that_do_not_fit(backend, all_dims, sizes, message):
    executable = backend.compile(built(lambda x, y: x.sum() + y.sum(), **all_dims))
    with pytest.raises(gb.ShapeError, match=message):
        executable(*[np.ones(size, np.float32) for size in sizes])


@pytest.mark.parametrize(
    ("function", "needs"),
    [
        (lambda x, y: x + y, "m == n"),
        (lambda x, y: gb.broadcast_to(x.sum(), n - m), "0 <= n-m"),
        (lambda x, y: x.sum() + 7 // (m - n - 1), "m-n-1 != 0"),
    ],
)
def test_what_building_left_open_is_checked_at_the_call(backend, function, needs):
    executable = backend.compile(built(function, x=n, y=m))
    sources = r"m is 3 \(axis 0 of 'y'\) and n is 2 \(axis 0 of 'x'\)"
    with pytest.raises(gb.ShapeError, match=rf"test_named.py:\d+\) needs {needs}, but {sources}"):
        executable(normal(2), normal(3))


def test_a_size_must_fit_the_dtype_that_it_meets(backend):
    executable = backend.compile(built(lambda x: x.astype(gb.uint8) + n, x=n))
    assert executable(np.zeros(255, np.float32)).to_numpy()[0] == 255
    with pytest.raises(gb.ShapeError, match="needs n <= 255, but n is 256"):
        executable(np.zeros(256, np.float32))


def test_sizes_are_solved_for(backend):
    executable = backend.compile(built(lambda x, y: x.sum() * n + m, x=2 * n + 1, y=n * m + n))
    assert executable(np.ones(7, np.float32), normal(15)).to_numpy() == 7 * 3 + 4


def test_a_dim_that_no_argument_gives(backend):
    computation = built(lambda x: gb.broadcast_to(x, (m, n)), x=n)
    with pytest.raises(gb.ShapeError, match=r"value of m.*specialize\(m=\.\.\.\)"):
        backend.compile(computation)
    assert backend.compile(computation.specialize(m=2))([1, 2, 3]).shape == (2, 3)


def test_other_slips(backend):
    computation = built(gb.exp, x=n)
    executable = backend.compile(computation)
    with pytest.raises(gb.DTypeError, match=r"'x': expected float32\[n\], but was given int8"):
        executable(np.ones(3, np.int8))
    with pytest.raises(gb.ArgumentError, match="no Dim named 'm'"):
        computation.specialize(m=1)
    with pytest.raises(gb.ShapeError, match="negative"):
        computation.specialize(n=-1)
    with pytest.raises(gb.ShapeError, match="without Dims"):
        backend.shared_buffer(computation.output_shapes[0])
    with pytest.raises(gb.ShapeError, match="specialize"):
        backend.compile(computation, output_shardings=gb.Sharding(gb.Mesh({"x": 1})))
    with pytest.raises(gb.UnsupportedError, match="pickle or save its computation"):
        pickle.dumps(executable)


def test_a_result_is_fed_back_and_donated_with_no_further_compilation(monkeypatch):
    calls, compile_text, xla = [], pjrt.compile_text, gb.get_backend("xla")
    monkeypatch.setattr(
        pjrt, "compile_text", lambda *a, **k: calls.append(a) or compile_text(*a, **k)
    )
    grow = xla.compile(built(lambda x: gb.concatenate([x, x[-1:] + 1]), x=n), donate=["x"])
    events = []
    jax.monitoring.register_event_duration_secs_listener(
        listen := lambda x, *_, **__: events.append(x)
    )
    try:
        state = xla.buffer_from_host(np.arange(17, dtype=np.float32))
        for _ in range(16):
            old, state = state, grow(state)
            with pytest.raises(gb.InvalidBufferError, match="donated as 'x'"):
                old.to_numpy()
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert_same(state.to_numpy(), np.arange(33, dtype=np.float32))
    assert (grow.compilations, len(calls), events) == (2, 2, [])


def test_a_refused_call_donates_nothing(backend):
    executable = backend.compile(built(lambda x, y: x * y.sum(), x=n, y=2), donate=["x"])
    x = backend.buffer_from_host(normal(9))
    with pytest.raises(gb.ShapeError):
        executable(x, normal(3))
    with pytest.raises(gb.InvalidBufferError, match="fixed"):
        executable(x.fix(), normal(2))
    assert_same(x.to_numpy(), normal(9))


def test_fixed_weights(backend):
    executable = backend.compile(built(gb.matmul, x=(n, m), w=(m, 2)), fixed=["w"])
    assert executable.exact_dims == {"m": "the fixed parameter 'w'"}
    x, w = normal(9, 11), normal(11, 2)
    assert_close(executable(x, backend.buffer_from_host(w).fix()).to_numpy(), x @ w)


def test_compiling_ahead(backend):
    executable = backend.compile(built(lambda x, y: x.reshape(-1, 4) + y[:, None], x=n, y=m))
    executable.precompile(n=range(36, 65), m=range(100))
    count = executable.compilations
    for rows in range(9, 17):
        assert executable(normal(4 * rows), normal(rows)).shape == (rows, 4)
    assert 0 < count == executable.compilations < 8
    with pytest.raises(gb.ArgumentError, match="sizes for m too"):
        executable.precompile(n=4)
    with pytest.raises(gb.ShapeError, match="but n is 3"):
        executable.precompile(n=3, m=1)
    with pytest.raises(gb.ShapeError, match=r"above 2\*\*56"):
        executable.precompile(n=[4, 2**70], m=1)


def test_xla_has_few_buckets_that_waste_little():
    buckets = {size: gb.get_backend("xla").bucket(size) for size in range(3, 221)}
    assert len(set(buckets.values())) <= 12
    assert all(size <= room <= max(16, 1.5 * size) for size, room in buckets.items())


def test_compiling_blocks_only_the_calls_that_need_it():
    backend = Slow()
    executable = backend.compile(built(gb.sum, x=n))
    executable([1, 2])
    with ThreadPoolExecutor(2) as pool:
        waiting = [pool.submit(executable, [1] * size) for size in (19, 20)]
        assert backend.started.wait(30)
        assert executable([3, 4]).to_numpy() == 7
        assert not any(call.done() for call in waiting)
        backend.go.set()
        assert [call.result().to_numpy() for call in waiting] == [19, 20]
    assert executable.compilations == 2


def test_a_bucket_must_hold_its_size():
    class Short(SimpleBackend):
        def bucket(self, size):
            return size - 1

    with pytest.raises(gb.BackendError, match="bucket of 3"):
        Short().compile(built(gb.sum, x=n))([1, 2, 3])


def uncut_result(backend):
    n = gb.Dim("n")
    b = gb.Builder()
    computation = b.build(b.parameter("x", gb.Shape(gb.float32, (n,))) + 1)
    executables = [backend.compile(computation, donate) for donate in ((), ["x"])]
    return *executables, executables[0](np.zeros(37, np.float32))


def test_a_padded_result_goes_into_the_next_call_as_it_is(backend, monkeypatch):
    step, _, x = uncut_result(backend)
    with monkeypatch.context() as patch:
        patch.setattr(backend, "read", None)
        y = step(step(x))
    assert (x.to_numpy().tolist(), y.to_numpy().tolist()) == ([1] * 37, [3] * 37)


@pytest.mark.parametrize(
    "use",
    [
        copy.copy,
        copy.deepcopy,
        gb.Buffer.fix,
        np.from_dlpack,
        np.asarray,
        gb.Buffer.block_until_ready,
    ],
)
def test_a_padded_result_is_a_buffer_like_any_other(backend, use):
    assert np.asarray(use(uncut_result(backend)[2])).tolist() == [1] * 37


def test_a_padded_result_can_be_written_to_donated_and_deleted():
    step, donating, x = uncut_result(gb.get_backend("simple"))
    np.from_dlpack(x)[0] = 5
    y = step(x)
    z = donating(y)
    assert step(z).to_numpy().tolist() == [8] + [4] * 36
    z.delete()
    for buffer, fate in (y, "donated"), (z, "deleted"):
        with pytest.raises(gb.InvalidBufferError, match=fate):
            step(buffer)
