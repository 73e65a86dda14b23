"""Tests that need four CPU devices. `test_processes.py` runs them in a process that has them."""

import numpy as np
import pytest

import graphbuilder as gb
from graphbuilder import conformance
from helpers import DTYPES, assert_close, assert_same, build, normal

MESH = gb.Mesh({"data": 2, "model": 2})
WHOLE = gb.Sharding(MESH)
ROWS = gb.Sharding(MESH, ("data", "model"))
TILES = gb.Sharding(MESH, "data", "model")


@pytest.fixture
def xla():
    return gb.get_backend("xla")


def assert_split(buffer, expected, dims):
    """On "xla" each device holds its part, of `dims`. On "simple" one holds everything."""
    shards, split = buffer.shards(), buffer.device.backend.name == "xla"
    assert [shard.device for shard in shards] == list(buffer.device.backend.devices)
    covered = np.zeros(expected.shape, bool)
    for shard in shards:
        assert shard.data.shape == (dims if split else expected.shape)
        assert_close(shard.data, expected[shard.index], 1e-12)
        covered[shard.index] = True
    assert covered.all()
    assert_close(buffer.to_numpy(), expected, 1e-12)


def numpy_step(w1, w2, x, y):
    hidden = np.tanh(x @ w1)
    error = hidden @ w2 - y
    back = 2 * error / error.size
    g1, g2 = x.T @ (back @ w2.T * (1 - hidden**2)), hidden.T @ back
    return w1 - 0.1 * g1, w2 - 0.1 * g2, np.mean(error**2)


@pytest.mark.parametrize(
    ("data", "model"), [(4, 1), (1, 4), (2, 2)], ids=["data-parallel", "tensor-parallel", "both"]
)
def test_a_training_step(backend, data, model):
    mesh = gb.Mesh({"data": data, "model": model})

    def step(w1, w2, x, y):
        def loss(w):
            hidden = gb.with_sharding(gb.tanh(x @ w[0]), gb.Sharding(mesh, "data", "model"))
            return ((hidden @ w[1] - y) ** 2).mean()

        value, (g1, g2) = gb.value_and_grad(loss)((w1, w2))
        return w1 - 0.1 * g1, w2 - 0.1 * g2, value

    arrays = [normal(*dims, dtype=np.float64) for dims in [(6, 16), (16, 3), (8, 6), (8, 3)]]
    specs = [(None, "model"), ("model",), ("data",), ("data",)]
    shardings = [gb.Sharding(mesh, *spec) for spec in specs]
    computation = build(step, *arrays)
    sharded = backend.compile(
        computation,
        donate=["x0", "x1"],
        shardings={f"x{i}": sharding for i, sharding in enumerate(shardings)},
        output_shardings=[*shardings[:2], None],
    )
    single = backend.compile(computation)
    w1, w2, x, y = map(backend.buffer_from_host, arrays, shardings)
    assert_split(x, arrays[2], (8 // data, 6))
    for _ in range(3):
        old, expected = w1, numpy_step(*arrays)
        w1, w2, loss = sharded(w1, w2, x, y)
        for ours, alone, reference in zip((w1, w2, loss), single(*arrays), expected, strict=True):
            assert_close(ours.to_numpy(), alone.to_numpy(), 1e-12)
            assert_close(ours.to_numpy(), reference, 1e-12)
        assert_split(w1, expected[0], (6, 16 // model))
        assert_split(w2, expected[1], (16 // model, 3))
        assert (w1.sharding, loss.sharding) == (shardings[0], gb.Sharding(mesh))
        with pytest.raises(gb.InvalidBufferError, match="donated"):
            old.to_numpy()
        arrays[:2] = expected[:2]


def test_compiling_for_the_last_device_and_moving(xla):
    first, last = xla.devices[0], xla.devices[3]
    x, big = normal(100, 100), normal(100, 100, seed=1)
    add = xla.compile(build(lambda x: x + big, x), donate=["x0"], device=last)
    here = xla.buffer_from_host(x)
    with pytest.raises(gb.InvalidBufferError, match="move it"):
        add(here)
    result = add(xla.buffer_from_host(here, last))
    assert result.device is last and result.sharding is None
    assert result._handle.devices() == {last.native}
    assert [shard.device for shard in result.shards()] == [last]
    assert_same(xla.buffer_from_host(result, first).to_numpy(), x + big)


def test_sharding_resharding_and_gathering(backend):
    x = normal(8, 4)
    buffer = backend.buffer_from_host(gb.get_backend("simple").buffer_from_host(x, ROWS))
    for sharding, dims in [
        (TILES, (4, 2)),
        (ROWS, (2, 4)),
        (gb.Sharding(MESH, ("model", "data")), (2, 4)),
        (WHOLE, (8, 4)),
        (gb.Sharding(gb.Mesh({'a "b" <c>\\\n': 4}), None, 'a "b" <c>\\\n'), (8, 1)),
    ]:
        for _ in range(2):  # the second time within one mesh
            buffer = backend.buffer_from_host(buffer, sharding)
            assert buffer.sharding == sharding
            assert_split(buffer, x, dims)
    gathered = backend.buffer_from_host(buffer, backend.devices[-1])
    assert gathered.sharding is None
    assert_same(np.from_dlpack(gathered), x)
    with pytest.raises(gb.UnsupportedError, match="gather"):
        np.from_dlpack(buffer)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_keeps_its_bits(xla, dtype):
    x = (np.arange(16).reshape(4, 4) / 3).astype(dtype)
    assert_same(xla.buffer_from_host(xla.buffer_from_host(x, TILES), ROWS).to_numpy(), x)


def test_an_upload_is_a_copy(backend):
    x = np.ones((1024, 256))
    buffer = backend.buffer_from_host(x, ROWS)
    x[:] = 0
    assert buffer.to_numpy().all()


def test_host_arguments_and_large_constants(backend):
    x, big = normal(8, 128, dtype=np.float64), normal(128, 128, dtype=np.float64)
    computation = build(lambda x, scale: x @ big * scale, x, np.float64(0))
    product = backend.compile(computation, shardings={"x0": ROWS}, output_shardings=TILES)
    assert_split(product(x, x1=2), x @ big * 2, (4, 64))


def test_donation_spares_memory_that_is_still_seen(backend):
    x = normal(4, 4)
    shardings = {"x0": WHOLE, "x1": WHOLE}
    add = backend.compile(build(gb.add, x, x), donate=["x0"], shardings=shardings)
    twice, viewed = (backend.buffer_from_host(x, WHOLE) for _ in range(2))
    view = np.asarray(viewed)
    assert_same(add(twice, twice).to_numpy(), x + x)
    assert_same(add(viewed, x).to_numpy(), x + x)
    assert_same(view, x)


@pytest.mark.parametrize(("output", "reused"), [(TILES, True), (ROWS, False)])
def test_donation_reuses_memory_of_the_same_sharding(xla, output, reused):
    def addresses(buffer):
        return [shard.data.unsafe_buffer_pointer() for shard in buffer._handle.addressable_shards]

    x = normal(4, 4)
    negate = xla.compile(
        build(gb.negative, x), ["x0"], shardings={"x0": TILES}, output_shardings=output
    )
    buffer = xla.buffer_from_host(x, TILES)
    before, result = addresses(buffer), negate(buffer)
    assert (addresses(result) == before) == reused
    assert_same(result.to_numpy(), -x)


@pytest.mark.parametrize("dims", [(0, 4), (4, 0), (0, 0)], ids=str)
def test_empty_dimensions(backend, dims):
    x = normal(*dims)
    computation = build(lambda x: (gb.with_sharding(x * 2, TILES), x.T @ x, x.sum(0)), x)
    step = backend.compile(
        computation, ["x0"], shardings={"x0": TILES}, output_shardings=[None, TILES, ROWS]
    )
    for argument in (x, backend.buffer_from_host(backend.buffer_from_host(x, ROWS), TILES)):
        results = step(argument)
        assert [result.sharding for result in results] == [TILES, TILES, ROWS]
        for result, expected in zip(results, (x, x.T @ x, x.sum(0)), strict=True):
            assert_same(result.to_numpy(), expected)
            for shard in result.shards():
                assert_same(shard.data, expected[shard.index])


@pytest.mark.parametrize("position", range(4))
def test_nan_survives_a_reduction_across_devices(backend, position):
    def extremes(x, at):
        zeros = gb.zeros_like(x[:1])
        return x.max(), x.min(), zeros.at[at].max(x), zeros.at[at].min(x)

    x, at = normal(4), np.zeros(4, np.int32)
    x[position] = np.nan
    executable = backend.compile(build(extremes, x, at), shardings={"x0": ROWS, "x1": ROWS})
    assert all(np.isnan(result.to_numpy()).all() for result in executable(x, at))


def test_a_custom_reducer_across_devices(backend):
    x = np.abs(normal(4, 4, dtype=np.float64))
    computation = build(lambda x: gb.reduce(x, 0, lambda a, b: a + b + a * b, axis=0), x)
    result = backend.compile(computation, shardings={"x0": TILES})(x)
    assert_close(result.to_numpy(), np.prod(1 + x, axis=0) - 1, 1e-12)


@pytest.mark.parametrize(
    "name",
    [
        "reduce_and/int64/5x822",
        "reduce_or/uint8/5x822",
        "reduce_xor/int32/all/2x3",
        "bitcast_convert/uint8/to-int64/515x8",
    ],
)
def test_ops_that_gather_the_axis_they_work_along(xla, name):
    [case] = conformance.cases(name)
    computation = case.computation()
    [(parameter, shape)] = computation.parameters
    even = next(axis for axis, size in enumerate(shape) if size % 2 == 0)
    sharding = gb.Sharding(MESH, *[None] * even, "data")
    case.check(xla.compile(computation, shardings={parameter: sharding})(*case.arguments()))


@pytest.mark.parametrize("name", ["float32/large-int8/2x40,600x40,600", "uint8/int8/2x4,3x4"])
def test_quantized_weights_split_along_their_depth(xla, name):
    [case] = conformance.cases(f"nn.quantized_matmul/{name}")
    shardings = {"x1": gb.Sharding(MESH, None, "model")}
    case.check(xla.compile(case.computation(), shardings=shardings)(*case.arguments()))


def test_top_k_keeps_ties_in_order_across_devices(xla):
    x = np.random.default_rng(0).integers(3, size=400).astype(np.float32)
    values, indices = xla.compile(build(lambda x: gb.top_k(x, 60), x), shardings={"x0": ROWS})(x)
    expected = np.argsort(-x, kind="stable")[:60]
    assert_same(indices.to_numpy(), expected)
    assert_same(values.to_numpy(), x[expected])


def test_jit_follows_its_arguments(backend):
    def repeat(x, scale):
        def body(state):
            return state[0] + 1, gb.with_sharding(state[1] * scale, ROWS)

        _, x = gb.while_loop(lambda state: state[0] < 3, body, (0, x))
        return gb.with_sharding(x, TILES), x.max()

    x, jitted = normal(4, 4), gb.jit(repeat, backend)
    result, largest = jitted(backend.buffer_from_host(x, ROWS), 2)
    assert_split(result, 8 * x, (2, 2))
    assert largest.sharding == WHOLE and float(largest) == 8 * x.max()
    assert jitted(x, 2)[0].sharding is None


def test_a_buffer_that_lies_elsewhere_is_refused(backend):
    x = normal(4, 4)
    computation = build(gb.negative, x)
    sharded = backend.compile(computation, shardings={"x0": ROWS})
    other = gb.get_backend("xla" if backend.name == "simple" else "simple")
    for executable, buffer in [
        (sharded, backend.buffer_from_host(x)),
        (sharded, backend.buffer_from_host(x, TILES)),
        (sharded, other.buffer_from_host(x, ROWS)),
        (backend.compile(computation), backend.buffer_from_host(x, ROWS)),
    ]:
        with pytest.raises(gb.InvalidBufferError, match=r"'x0'.*move it with backend.buffer_from"):
            executable(buffer)
    with pytest.raises(gb.DTypeError, match="expected float32"):
        sharded(backend.buffer_from_host(x.astype(np.int32), ROWS))
    with pytest.raises(gb.ShapeError, match="into 4 equal parts"):
        backend.buffer_from_host(normal(6), ROWS)


def test_a_mesh_may_be_smaller_than_the_machine_but_not_larger(xla):
    x = normal(8)
    small, large = (gb.Sharding(gb.Mesh({"data": size}), "data") for size in (2, 8))
    computation = build(gb.negative, x)
    result = xla.compile(computation, output_shardings=small)(x)
    assert [shard.device for shard in result.shards()] == list(xla.devices[:2])
    assert_same(result.to_numpy(), -x)
    with pytest.raises(gb.ArgumentError, match="needs 8 devices, but cpu has 4"):
        xla.compile(computation, shardings={"x0": large})
    with pytest.raises(gb.ArgumentError, match="device_count=8"):
        xla.buffer_from_host(x, large)


@pytest.mark.parametrize("dtype", [gb.int2, gb.uint2], ids=str)
def test_two_bit_shards_are_refused_by_xla(xla, dtype):
    builder = gb.Builder("narrow")
    x = builder.parameter("x", gb.Shape(gb.int8, (4, 4)))
    computation = builder.build(x.astype(dtype))
    with pytest.raises(gb.UnsupportedError, match="on a mesh; use astype"):
        xla.compile(computation, shardings={"x": ROWS})
