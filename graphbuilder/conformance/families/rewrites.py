"""Short programs that an optimising compiler has got wrong, most of them in reports against XLA.

Each op in them is right alone, and a rewrite across ops is not. Each runs by itself, on parameters
and again on constants.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

import graphbuilder as gb
from graphbuilder.conformance.tables import Cases, Function, given
from graphbuilder.conformance.values import INF, NAN, in_order
from graphbuilder.core import dtypes
from graphbuilder.core.dtypes import Array, DType

i8, i32, f32 = (partial(np.array, dtype=dtype) for dtype in (gb.int8, gb.int32, gb.float32))


def _twice(name: str, function: Function, inputs: Sequence[Any], expected: Any) -> Cases:
    yield given("rewrite", name, function, inputs, expected, alone=True)
    yield given("rewrite", f"{name},folded", function, inputs, expected, alone=True, folded=True)


def _as_numpy(name: str, program: Function, *inputs: Array) -> Cases:
    """`program(xp, *inputs)` runs the same lines on `gb` and on numpy."""
    with np.errstate(all="ignore"):
        expected = program(np, *inputs)
    return _twice(name, partial(program, gb), inputs, expected)


def _counting(*dims: int, dtype: DType = gb.int32) -> Array:
    return np.arange(1, np.prod(dims) + 1).astype(dtype).reshape(dims)


def _set(xp: Any, x: Any, index: Any, values: Any) -> Any:
    if xp is gb:
        return x.at[index].set(values)
    result = x.copy()
    result[index] = values
    return result


def _updates_from_the_operand() -> Cases:
    programs: dict[str, Function] = {
        "shift-then-reshape": lambda xp, x: _set(xp, x, np.s_[1:], x[:-1])[None],
        "shift-a-sum": lambda xp, x: _set(xp, x + 1, np.s_[1:], (x + 1)[:-1])[None],
        "reshape-then-shift": lambda xp, x: _set(xp, x[None], np.s_[:, 1:], x[:-1] * 3),
        "flip-a-part": lambda xp, x: _set(xp, x, np.s_[1:], x[::-1][1:])[..., None],
        "roll-a-row": lambda xp, x: _set(xp, x[None], 0, xp.roll(x, 3, -1)),
        "scatter-a-shift": lambda xp, x: _set(xp, x, np.arange(1, len(x)), x[:-1])[None],
    }
    for name, program in programs.items():
        for dims in [(4,), (8, 16)]:
            yield from _as_numpy(f"{name},{'x'.join(map(str, dims))}", program, _counting(*dims))

    def in_a_loop(x: gb.Node, steps: gb.Node) -> Any:
        def step(state: Any) -> Any:
            return state[0] + 1, state[1][0].at[1:].set(state[1][0, :-1])[None]

        return gb.while_loop(lambda state: state[0] < steps, step, (0, x))[1]

    inputs = [i32([[1, 2, 3, 4, 5]]), np.int64(2)]
    yield from _twice("shift-in-a-loop", in_a_loop, inputs, i32([[1, 1, 1, 2, 3]]))

    def in_one_step(x: gb.Node) -> Any:
        def step(state: Any) -> Any:
            return state[0] + 1, state[1].at[:, 1:].set(x[:-1])

        return gb.while_loop(lambda state: state[0] < 1, step, (0, x[None]))[1]

    def in_a_known_branch(x: gb.Node) -> Any:
        row = x[None]
        return gb.cond(x[0] == x[0], lambda: row.at[:, 1:].set(x[:-1]), lambda: row)

    for name, function in [("one-step", in_one_step), ("a-known-branch", in_a_known_branch)]:
        yield from _twice(f"shift-in-{name}", function, [_counting(4)], i32([[1, 1, 2, 3]]))


def _loop(test: Callable[[Any], Any], step: int, start: gb.Node) -> Any:
    """The last value of the counter, and the number of steps."""
    first = start, start.builder.constant(0, gb.int32)
    return gb.while_loop(lambda s: test(s[0]), lambda s: (s[0] + step, s[1] + 1), first)


def _counted_loops() -> Cases:
    loops: list[tuple[str, DType, int, Callable[[Any], Any], int]] = [
        ("past-the-limit", gb.int32, 0, lambda k: k < 1, 4),
        ("uneven", gb.int32, 0, lambda k: k < 7, 4),
        ("uneven-and-long", gb.int64, -5, lambda k: k < 1000, 7),
        ("limit-on-the-left", gb.int32, 0, lambda k: 5 > k, 3),  # noqa: SIM300
        ("inclusive", gb.int32, 1, lambda k: k <= 9, 4),
        ("inclusive-and-empty", gb.int32, 3, lambda k: k <= 1, 4),
        ("downward", gb.int32, 5, lambda k: k > 0, -3),
        ("unsigned", gb.uint32, 0, lambda k: k < 5, 1),
        ("above-int64", gb.uint64, 2**63 - 2, lambda k: k < 2**63 + 2, 1),
        ("wrapping", gb.int8, 100, lambda k: k < 122, 20),
    ]
    for name, dtype, start, test, step in loops:
        (low, high), k, count = dtypes.bounds(dtype), start, 0
        while test(k):
            k, count = (k + step - low) % (high - low + 1) + low, count + 1
        inputs, expected = [np.array(start, dtype)], [np.array(k, dtype), i32(count)]
        yield from _twice(f"loop,{name}", partial(_loop, test, step), inputs, expected)

    def doubling(k: gb.Node) -> Any:
        return gb.while_loop(lambda k: k < 100, lambda k: k + k, k)

    def branching(x: gb.Node) -> Any:
        def step(state: Any, _: None) -> Any:
            return gb.cond(state[1], lambda: (state[0] * x, True), lambda: state), None

        return gb.scan(step, (gb.ones_like(x), x > 0), length=4)[0][0]

    def dividing(x: gb.Node) -> Any:
        return gb.scan(lambda total, y: (total // y, None), x[0], x[1:])[0]

    yield from _twice("loop,growing-step", doubling, [i32(3)], i32(192))
    yield from _twice("loop,branch-inside", branching, [f32(3)], f32(81))
    yield from _twice("loop,floor-divide", dividing, [i32([2, 2, -3])], i32(-1))


def _overflow() -> Cases:
    """What holds for whole numbers, and not for those that wrap."""
    for dtype in in_order(dtypes.SIGNED):
        low, high = dtypes.bounds(dtype)
        x = np.array([3, int(high**0.5) + 3, low, high], dtype)
        yield from _as_numpy("abs-of-a-square", lambda xp, x: abs(x * x), x)
        image, kernel = np.full((1, 1, 3), high - 2, dtype), _counting(1, 1, 2, dtype=dtype)
        yield from _twice("wide-convolution", gb.convolution, [image, kernel], image[..., 1:] * 3)
        yield from _as_numpy("sign-of-abs", lambda xp, x: [abs(x) < 0, abs(x) >= 0], x)
    programs: dict[str, Function] = {
        "sign-of-a-square": lambda xp, x: [x * x < 0, x * x >= 0, x * (x + 0) < 0],
        "abs-of-a-power": lambda xp, x: abs(xp.full_like(x, 7) ** (x & 7)),
        "abs-of-a-product": lambda xp, x: abs(xp.einsum("i,i->i", x, x)),
        "sign-of-a-product": lambda xp, x: xp.einsum("i,i->i", x, x) < 0,
        "abs-of-a-choice": lambda xp, x: abs(xp.where(x > 5, x * x, abs(x))),
        "sum-above-its-term": lambda xp, x: [x + 1 > x, x + 100 < 120, x - 100 > -120],
        "remainder-of-a-sum": lambda xp, x: xp.fmod(x + 100, 100),
        "halve-the-lowest": lambda xp, x: [x // 2, x // -128, xp.fmod(x, 64), x * 2 // 2],
        "through-a-narrower-type": lambda xp, x: x.astype(gb.uint8).astype(gb.int32),
    }
    for name, program in programs.items():
        yield from _as_numpy(name, program, i8([3, 7, 14, 15, 127, -128]))

    def counter(x: gb.Node) -> Any:
        count = x.builder.iota(x.shape)
        return [abs(count), count < 0, gb.fmod(count + 100, 100), gb.fmod(count, 100)]

    count = np.arange(130).astype(gb.int8)
    expected = [abs(count), count < 0, np.fmod(count + 100, 100), np.fmod(count, 100)]
    yield from _twice("wrapping-iota", counter, [count], expected)


def _special_floats() -> Cases:
    x, flags = f32([NAN, INF, -INF, 2]), np.array([False, False, True, False])

    def angle_of_nothing(xp: Any, x: Any) -> Any:
        zero = xp.logical_xor(x, x + 0).astype(gb.float32)
        return xp.arctan2(zero, zero)

    programs: dict[str, Function] = {
        "times-false": lambda xp, x, flags: x * flags.astype(x.dtype) + 1,
        "product-with-false": lambda xp, x, flags: x[:, None] @ flags.astype(x.dtype)[None] + 1,
        "times-zero": lambda xp, x, _: x * 0 + 1,
        "minus-itself": lambda xp, x, _: [x - x, x / x, x == x, x >= x],
        "above-a-maximum": lambda xp, x, _: [xp.maximum(x, 1) >= 1, xp.maximum(x, x[::-1]) > x],
        "sign-of-abs": lambda xp, x, _: [abs(x) >= 0, x * x >= 0, ~(x < 1)],
        "zero-below-abs": lambda xp, x, _: xp.less_equal(xp.zeros_like(x), abs(x)),
        "crossed-bounds": lambda xp, x, _: xp.minimum(xp.maximum(x, 3), 1),
        "maximum-with-infinity": lambda xp, x, _: [xp.maximum(x, INF), xp.minimum(x, INF)],
        "largest": lambda xp, x, _: x.max(),
        "angle-of-zeros": lambda xp, x, _: angle_of_nothing(xp, x),
    }
    for name, program in programs.items():
        yield from _as_numpy(name, program, x, flags)
    yield from _as_numpy("log-of-a-power", lambda xp, x: xp.log(x**x), f32([0, 1]))
    yield from _as_numpy("largest-zero", lambda xp, x: (x * -1).max() + 1, np.zeros(8193, "f"))

    def masked(xp: Any, mask: Any, scores: Any) -> Any:
        scores = scores + -1e30 * (1 - mask)
        return scores - scores.max()

    def narrowed(xp: Any, x: Any) -> Any:
        return [x.astype(dtype).astype(x.dtype) for dtype in (gb.float16, gb.bfloat16, gb.int32)]

    yield from _as_numpy("large-mask", masked, f32(1), f32([0.75, 0.5]))
    yield from _as_numpy("there-and-back", narrowed, f32([1.0001, 2049.5, 1e5]))

    def resigned(xp: Any, x: Any) -> Any:
        signed = [x.astype(gb.int32).astype(gb.uint32), x.astype(gb.int64).astype(gb.uint64)]
        return [y.astype(x.dtype) for y in [*signed, (x * x).astype(gb.uint32).astype(gb.int32)]]

    yield from _as_numpy("back-with-another-sign", resigned, f32([-1.5, 3, -60_000]))


def _windows_and_indices() -> Cases:
    def nested(x: gb.Node, inner: gb.Node, outer: gb.Node) -> Any:
        return gb.dynamic_slice(gb.dynamic_slice(x, [inner], [4]), [outer], [2])

    def patched(x: gb.Node, patch: gb.Node, inner: gb.Node, outer: gb.Node) -> Any:
        part = gb.dynamic_update_slice(gb.dynamic_slice(x, [inner], [4]), patch, [outer])
        return gb.dynamic_update_slice(x, part, [inner])

    yield from _twice("nested-windows", nested, [_counting(10), i32(8), i32(-1)], i32([7, 8]))
    inputs = [_counting(8), i32([-1, -2]), i32(6), i32(-1)]
    yield from _twice("nested-updates", patched, inputs, i32([1, 2, 3, 4, -1, -2, 7, 8]))

    def gather_of_one(x: gb.Node, inner: gb.Node, outer: gb.Node) -> Any:
        return gb.take(gb.dynamic_slice(x, [inner], [4]), outer[None])

    def scatter_of_one(x: gb.Node, inner: gb.Node, outer: gb.Node) -> Any:
        part = gb.dynamic_slice(x, [inner], [4]).at[outer[None]].add(100)
        return gb.dynamic_update_slice(x, part, [inner])

    inputs = [_counting(10), i32(2), i32(5)]
    yield from _twice("gather-of-one", gather_of_one, inputs, i32([6]))
    yield from _twice("scatter-of-one", scatter_of_one, inputs, _counting(10))

    def cropped_window(x: gb.Node) -> Any:
        return gb.reduce_window(
            gb.pad(x, [(1, 0), (-1, 0)]), 0, gb.add, (1, 2), 1, [(0, 0), (1, 0)]
        )

    def stepping_over(x: gb.Node) -> Any:
        return gb.reduce_window(x, 0, gb.add, [2], padding=[(1, 1)], window_dilations=[2])

    def two_widths(*values: gb.Node) -> Any:
        return gb.reduce(values, (0, 0), lambda p, q: (p[0] + q[0], p[1] + q[1]), 0)

    yield from _twice("window-over-its-element", stepping_over, [f32([3])], f32([0]))
    inputs = [f32([1, 2]), np.array([3.0, 4.0])]
    yield from _twice("reduce-two-widths", two_widths, inputs, [f32(3), np.array(7.0)])

    def cropped_convolution(x: gb.Node, w: gb.Node) -> Any:
        return gb.convolution(gb.pad(x, [(0, 0), (0, 0), (-1, 1)]), w, 1, [(1, 0)])

    def cropping_convolution(x: gb.Node, w: gb.Node) -> Any:
        return gb.convolution(x, w, 1, [(0, 0), (-5, 1)])

    yield from _twice("crop-then-window", cropped_window, [i32([[6, 7]])], i32([[0], [7]]))
    inputs = [f32([[[1, 2, 3]]]), f32([[[10, 1]]])]
    yield from _twice("crop-then-convolve", cropped_convolution, inputs, f32([[[2, 23, 30]]]))
    image, same = _counting(1, 8, 15, 6, dtype=gb.float32), f32(np.eye(8))[..., None, None]
    cropped = np.concatenate([image[..., 5:], 0 * image[..., :1]], -1)
    yield from _twice("convolve-a-crop", cropping_convolution, [image, same], cropped)

    def wider_kernel(x: gb.Node, w: gb.Node) -> Any:
        gaps: dict[str, Any] = {"lhs_dilation": 2, "rhs_dilation": (1, 2)}
        return gb.convolution(x, w, (1, 2), [(0, 0), (2, 1)], **gaps)

    inputs = [f32([[[[1], [2], [3]]]]), f32([[[[5, 10], [7, 100]]]])]
    yield from _twice(
        "kernel-wider-than-image", wider_kernel, inputs, f32([[[[10], [200], [20], [300]]]])
    )

    def scatter_nowhere(x: gb.Node, starts: gb.Node, updates: gb.Node) -> Any:
        axes = {"update_window_dims": 1, "inserted_window_dims": ()}
        return gb.scatter(x, starts, updates, "add", **axes, scatter_dims_to_operand_dims=())  # type: ignore[arg-type]

    def scatter_twice(x: gb.Node, y: gb.Node) -> Any:
        zeros, axes = [gb.pad(0 * x, (0, 1))] * 2, {"inserted_window_dims": 0}
        axes |= {"scatter_dims_to_operand_dims": 0}
        return gb.scatter(zeros, [[0], [1]], [x, y], lambda a, b: b, update_window_dims=(), **axes)

    inputs = [i32([10]), np.zeros((3, 0), gb.int32), i32([[1], [2], [4]])]
    yield from _twice("scatter-without-indices", scatter_nowhere, inputs, i32([17]))
    expected = [i32([1, 2, 0]), i32([3, 4, 0])]
    yield from _twice("scatter-into-twins", scatter_twice, [i32([1, 2]), i32([3, 4])], expected)
    inputs = [_counting(300), i8([100, 127])]
    yield from _as_numpy("narrow-indices", lambda xp, x, at: _set(xp, x, at, 0), *inputs)
    yield from _as_numpy("gather-then-add", lambda xp, x: x[:, np.arange(5)] + 1, _counting(2, 5))


def _fusions() -> Cases:
    def squared_lengths(xp: Any, x: Any, matrix: Any) -> Any:
        return ((x @ matrix.T) ** 2).sum(1)

    def conjugate_product(xp: Any, x: Any, matrix: Any) -> Any:
        return x.conj() @ matrix.T

    def rows_equal(xp: Any, x: Any) -> Any:
        return (x == i8([[1, 1, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0]] * 2)).all(-1)

    rows = _counting(16_385, 3, dtype=gb.float64)
    yield from _as_numpy("product-then-sum", squared_lengths, rows, np.eye(3))
    square = _counting(3, 3, dtype=gb.complex128) * (1 + 2j)
    yield from _as_numpy("conjugate-product", conjugate_product, square[0], square)
    inputs = [_counting(3, 5), _counting(5), i32(-2)]
    yield from _as_numpy("scaled-columns", lambda xp, *xs: xp.einsum("ab,b,->ab", *xs), *inputs)
    yield from _as_numpy("rows-equal", rows_equal, i8([1, 1, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0]))
    x = _counting(3, 1, 2, 2, 8, 8, 8, dtype=gb.float32) % 7
    yield from _as_numpy("sum-of-rank-7", lambda xp, x, y: (x * y).sum(3), x, x + 1)


def cases() -> Cases:
    yield from _updates_from_the_operand()
    yield from _counted_loops()
    yield from _overflow()
    yield from _special_floats()
    yield from _windows_and_indices()
    yield from _fusions()
