"""Random numbers, against Threefry-2x32 in Python's integers."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

import graphbuilder as gb
from graphbuilder.conformance.families.transcendental import erfinv
from graphbuilder.conformance.tables import Cases, Function, given, sweep
from graphbuilder.conformance.values import anything, typed
from graphbuilder.core.dtypes import FLOAT, UNSIGNED, Array, DType

_WORD = 2**32
_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)


def _threefry(key: Array, counter: int) -> tuple[int, int]:
    words = key.tolist()
    words.append(words[0] ^ words[1] ^ 0x1BD11BDA)
    x, y = (counter // _WORD + words[0]) % _WORD, (counter + words[1]) % _WORD
    for round_ in range(20):
        x = (x + y) % _WORD
        y = sum(divmod(y << _ROTATIONS[round_ % 8], _WORD)) ^ x
        if round_ % 4 == 3:
            n = round_ // 4 + 1
            x, y = (x + words[n % 3]) % _WORD, (y + words[(n + 1) % 3] + n) % _WORD
    return x, y


def _bits(key: Array, dims: tuple[int, ...], width: int) -> Array:
    blocks = (_threefry(key, i) for i in range(math.prod(dims)))
    values = [x * _WORD + y if width == 64 else (x ^ y) % 2**width for x, y in blocks]
    return np.array(values, f"u{width // 8}").reshape(dims)


def _keys(key: Array, count: int) -> Array:
    return np.array([_threefry(key, i) for i in range(count)], np.uint32).reshape(count, 2)


def _uniform(key: Array, dims: tuple[int, ...], dtype: DType) -> Any:
    """The highest bits of a draw as a binary fraction. bfloat16 draws only a byte."""
    width, digits = (8, 7) if dtype == gb.bfloat16 else (8 * dtype.itemsize, np.finfo(dtype).nmant)
    return (_bits(key, dims, width) >> (width - digits)).astype(np.float64) / 2**digits


def _normal(key: Array, dims: tuple[int, ...], dtype: DType) -> Any:
    wide = gb.float64 if dtype == gb.float64 else gb.float32
    return math.sqrt(2) * erfinv(2 * _uniform(key, dims, wide) - 1 + float(np.finfo(wide).epsneg))


def _like(function: Function) -> Function:
    """Draws in the shape of a second operand."""
    return lambda key, like: function(key, tuple(like.shape), like.dtype)


def _integers(key: Array, dims: tuple[int, ...], span: int) -> Any:
    """64 random bits, modulo a span of up to 2**16."""
    upper, lower = (_bits(each, dims, 32).astype(np.uint64) for each in _keys(key, 2))
    return ((upper * _WORD + lower) % span).astype(np.int32)


def _order(key: Array, count: int) -> Array:
    return np.argsort(_bits(_keys(key, 2)[1], (count,), 32), kind="stable")


def _gumbel_choices(key: Array, logits: Array) -> Any:
    return np.argmax(logits - np.log(-np.log(_uniform(key, logits.shape, gb.float32))), -1)


def _sampling() -> Cases:
    random = gb.random
    table: dict[str, tuple[str, Function, Function]] = {
        "randint": (
            "ab",
            lambda key, x: random.randint(key, x.shape, -3, 1000),
            lambda key, x: _integers(key, x.shape, 1003) - 3,
        ),
        "bernoulli": (
            "ab",
            random.bernoulli,
            lambda key, p: _uniform(key, p.shape, gb.float32) < p,
        ),
        "categorical": ("a5", random.categorical, _gumbel_choices),
        "permutation": ("da", random.permutation, lambda key, x: x[_order(key, len(x))]),
        "choice": (
            "5a",
            lambda key, x: random.choice(key, x, 3),
            lambda key, x: x[_integers(key, (3,), len(x))],
        ),
    }
    for name, (operand, function, reference) in table.items():
        draws = typed(gb.uint32), anything
        yield from sweep(
            f"random.{name}", {gb.float32}, f"2,{operand}", function, reference, *draws, grow=""
        )


def cases() -> Cases:
    yield from _sampling()
    draws = typed(gb.uint32), anything
    run = partial(sweep, grow="b", raw=True)

    def rounded(reference: Function) -> Function:
        return _like(lambda key, dims, dtype: np.asarray(reference(key, dims, dtype)).astype(dtype))

    bits = _like(lambda key, dims, dtype: _bits(key, dims, 8 * dtype.itemsize))
    yield from run("random.bits", UNSIGNED, "2,ab", _like(gb.random.bits), bits, *draws)
    uniform = _like(gb.random.uniform), rounded(_uniform)
    yield from run("random.uniform", FLOAT, "2,ab", *uniform, *draws)
    normal = _like(gb.random.normal), rounded(_normal)
    yield from run("random.normal", FLOAT, "2,ab", *normal, *draws, match="scaled")
    yield from run(
        "random.split",
        [gb.uint32],
        "2,b",
        lambda key, like: gb.random.split(key, like.size),
        lambda key, like: _keys(key, like.size),
    )
    yield from run(
        "random.fold_in",
        [gb.uint32, gb.int64],
        "2,",
        gb.random.fold_in,
        lambda key, data: np.array(_threefry(key, int(data) % _WORD), gb.uint32),
        *draws,
        grow="",
    )
    key, answer = np.zeros(2, gb.uint32), np.array([0x6B200159, 0x99BA4EFE], gb.uint32)
    for folded in (False, True):  # the cipher's published answer for a key and counter of 0
        variant = "known-answer" + "-folded" * folded
        yield given(
            "random.fold_in", variant, gb.random.fold_in, [key, key[0]], answer, folded=folded
        )
    yield given("random.bits", "scalar", gb.random.bits, [key], answer[0] ^ answer[1])
    seeded = np.array([3, 5], gb.uint32)
    from_seed = gb.random.key(3 * _WORD + 5)
    yield given("random.key", "halves", lambda key: key, [from_seed], seeded)
