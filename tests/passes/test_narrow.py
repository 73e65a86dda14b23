"""The narrow dtypes, against ml_dtypes and against a search among all of a dtype's values."""

import ml_dtypes
import numpy as np
import pytest

import graphbuilder as gb
from graphbuilder import stablehlo
from graphbuilder.core.dtypes import NARROW, TABLE
from helpers import assert_same, build, run

ALL = sorted(NARROW, key=str)
FLOATS = [dtype for dtype in ALL if "float" in dtype.name]
INTEGERS = [dtype for dtype in ALL if "int" in dtype.name]
each_dtype = pytest.mark.parametrize("dtype", ALL, ids=str)


def every(dtype):
    return np.arange(2 ** TABLE[dtype].bits, dtype=np.uint8).view(dtype)


def assert_equal(actual, expected):
    assert actual.dtype == expected.dtype
    actual, expected = actual.astype(np.float32), expected.astype(np.float32)
    assert_same(actual, expected)
    assert_same(np.signbit(actual[actual == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_floats_round_as_in_ml_dtypes(backend, dtype):
    halves = np.arange(2**16, dtype=np.uint16)
    with np.errstate(all="ignore"):
        x = np.concatenate([halves.view(kind).astype("f") for kind in (gb.float16, gb.bfloat16)])
        x = np.concatenate([x, np.nextafter(x, np.inf), np.nextafter(x, -np.inf)])
        x = x[(x == 0) | ~(abs(x) < np.finfo("f").tiny)]  # a backend may flush subnormals
        x = x[~np.isnan(x)] if dtype == gb.float4_e2m1fn else x
        expected = x.astype(dtype)
    assert_equal(run(backend, lambda x: x.astype(dtype), x), expected)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_float64_rounds_once(backend, dtype):
    values = np.unique(every(dtype).astype(np.float64))
    values = values[(values > 1e-30) & (values < 1e30)]
    ties = (values[1:] + values[:-1]) / 2
    down, up = run(backend, lambda x: list(x.astype(dtype)), np.outer([1 - 1e-12, 1 + 1e-12], ties))
    assert_same(down.astype(np.float64), values[:-1])
    assert_same(up.astype(np.float64), values[1:])


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_wrap_and_floats_saturate(backend, dtype):
    info, whole = ml_dtypes.iinfo(dtype), np.arange(-300, 300)
    x = np.float32([*whole / 4, np.inf, -np.inf, np.nan])
    wrapped, saturated = run(backend, lambda *xs: [x.astype(dtype) for x in xs], whole, x)
    assert_same(wrapped.astype(int), (whole - info.min) % 2**info.bits + info.min)
    assert_same(saturated.astype(int), np.nan_to_num(x).clip(info.min, info.max).astype(int))


@each_dtype
def test_widening_and_comparing(backend, dtype):
    x = every(dtype)[1:]  # the first of float8_e8m0fnu is a subnormal float32, which xla flushes
    wide = x.astype(np.float64)
    results = run(backend, lambda x: [x.astype("d"), x.astype(bool), x[:, None] == x], x)
    for result, expected in zip(results, [wide, wide != 0, wide[:, None] == wide], strict=True):
        assert_same(result, expected)


@each_dtype
def test_moves(backend, dtype):
    x, at = np.resize(every(dtype)[1:], (5, 3)), np.int32([4, 0, 4])

    def moves(xp, x, at):
        one = xp.ones_like(x)
        return [xp.concatenate([x, one], 1).T, x[at, ::2], xp.where(at > 0, x, one), x[:0]]

    results = run(backend, lambda *xs: moves(gb, *xs), x, at)
    for result, expected in zip(results, moves(np, x, at), strict=True):
        assert_equal(result, expected)


@each_dtype
def test_as_the_state_of_a_loop_and_as_updates(backend, dtype):
    x = every(dtype)[1:4]

    def shifts(x):
        last, seen = gb.scan(lambda x, _: (gb.roll(x, 1), x[0]), x, length=2)
        return last, seen, x.at[np.int32([2, 0])].set(seen)

    for result, places in zip(run(backend, shifts, x), [[1, 2, 0], [0, 2], [2, 1, 0]], strict=True):
        assert_equal(result, x[places])


@each_dtype
def test_saved_and_exported(backend, dtype, tmp_path):
    x = every(dtype)[:4]
    build(lambda y: gb.concatenate([y, y.builder.constant(x[::-1])]), x).save(tmp_path / "f.gb")
    imported = stablehlo.from_text(stablehlo.to_text(gb.load(tmp_path / "f.gb")))
    assert_equal(backend.compile(imported)(x).to_numpy(), np.concatenate([x, x[::-1]]))


@pytest.mark.parametrize("value", [[1, -2], [-2, -2]])
@pytest.mark.parametrize("dtype", [gb.int4, gb.float8_e5m2, gb.float4_e2m1fn], ids=str)
def test_constants_in_text(dtype, value):
    kind, items = (
        f"tensor<2x{TABLE[dtype].stablehlo}>",
        np.array(value, "i" if dtype == gb.int4 else "f"),
    )
    text = f"""func.func @main() -> {kind} {{
      %0 = stablehlo.constant dense<{items.tolist()}> : {kind}
      return %0 : {kind} }}"""
    result = gb.get_backend("simple").compile(stablehlo.from_text(text))()
    assert_equal(result.to_numpy(), items.astype(dtype))


def test_a_backend_that_declares_no_dtypes_converts_but_does_not_hold(tiny):
    x = np.float32([0.3, 17, 1000])
    y = run(tiny, lambda x: x.astype(gb.float8_e5m2).astype(gb.float32), x)
    assert_same(y, np.float32([0.3125, 16, 1024]))
    with pytest.raises(gb.UnsupportedError, match="int4"):
        run(tiny, lambda x: x.astype(gb.int4), x)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(8, gb.int4), (-1, gb.uint2), (500.0, gb.float8_e4m3fn), (9.0, gb.float4_e2m1fn)],
)
def test_a_number_must_fit(value, dtype):
    with pytest.raises(gb.DTypeError, match="does not fit"):
        gb.Literal(value, dtype)


@each_dtype
def test_no_arithmetic(dtype):
    with pytest.raises(gb.DTypeError, match="convert with astype"):
        build(lambda x: x + x, every(dtype))
