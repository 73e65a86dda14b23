"""A user's calls, for mypy to judge. A wrong one ends in the error that it must get."""

from collections.abc import Sequence
from typing import assert_type

import numpy as np
from numpy.typing import NDArray

import graphbuilder as gb
from graphbuilder import Node


def right(x: Node, row: NDArray[np.float32], numbers: Sequence[float], held: gb.Buffer) -> None:
    assert_type(gb.cosh(x=x), Node)
    assert_type(gb.add(x=x, y=1), Node)
    assert_type(gb.arctan2(y=x, x=0.5), Node)
    assert_type(gb.nn.silu(x=x), Node)
    assert_type(gb.less(True, x), Node)
    assert_type(gb.complex(x, x) * 1j, Node)

    assert_type(x - 1, Node)
    assert_type(2.5 / x, Node)
    assert_type(x * np.float32(2) + np.float64(2), Node)
    assert_type(np.float32(2) * x, Node)
    assert_type(x @ row, Node)
    assert_type(row @ x, Node)
    assert_type(row - x, Node)
    assert_type(x + np.ones(3, gb.float32), Node)
    assert_type(x - [1, 2.5, np.float32(3)], Node)
    assert_type([1.0, 2.0, 3.0] - x, Node)
    assert_type(x @ [[1, 2], [3.5, 4], (5, 6)], Node)
    assert_type(x * (1, 2, 3) * range(3) * numbers * [row], Node)
    assert_type(x + gb.Literal([1, 2, 3], gb.float32), Node)
    assert_type(x + held, Node)
    assert_type((x == 1) & ~(x != row) | (-abs(x) <= 0), Node)

    assert_type(x.mean(axis=(0,), keepdims=True), Node)
    assert_type(x.var(0, ddof=1) + x.std(ddof=0.5), Node)
    assert_type(x.argmax(axis=np.int64(0)), Node)
    assert_type(x.clip(min=0, max=row).cumsum(0, reverse=True), Node)
    assert_type(x.reshape(1, -1).reshape((3, 1)).swapaxes(axis1=0, axis2=1).squeeze(axis=0), Node)
    assert_type(x.reshape(x.shape).transpose().T.astype(gb.int32), Node)
    assert_type(x[None, ..., 1:].at[0, [0, 1]].add(values=1), Node)

    assert_type(gb.where(x > 0, 1, row), Node)
    assert_type(gb.concatenate([x, row, [1, 2]]), Node)
    assert_type(gb.take(x, [0, 2], axis=0), Node)
    assert_type(gb.dynamic_slice(x, np.array([1]), (2,)), Node)
    assert_type(gb.dynamic_update_slice(x, [1.0], [x.argmin()]), Node)
    assert_type(gb.dynamic_slice(x[None], [0, x.argmin()], (1, 1)), Node)
    assert_type(gb.top_k(x, row.argmax()), tuple[Node, Node])
    assert_type(gb.nn.layer_norm(x, row, eps=np.float32(1e-5)), Node)
    assert_type(gb.fft.rfft(x, n=4), Node)
    assert_type(gb.random.uniform(x.builder.constant(gb.random.key(0)), (2,), maxval=2), Node)


def wrong(x: Node, row: NDArray[np.float32]) -> None:
    _ = x - "text"  # wrong: operator
    _ = "text" / x  # wrong: operator
    _ = x * None  # wrong: operator
    _ = x + b"bytes"  # wrong: operator
    _ = x @ {0: 1.0}  # wrong: operator
    gb.add(x, ["text"])  # wrong: list-item
    gb.add(x, [x])  # wrong: list-item
    gb.add(x)  # wrong: call-arg
    gb.cosh(y=x)  # wrong: call-arg
    gb.cosh(row)  # wrong: arg-type
    gb.where(x > 0, x, "text")  # wrong: arg-type
    gb.nn.silu(x, 1)  # wrong: call-arg
    x.mean(axes_=1)  # wrong: call-arg
    x.max(0, True)  # wrong: call-arg
    x.argmax(axis=(0, 1))  # wrong: arg-type
    x.swapaxes(0)  # wrong: call-arg
    x.at[0].set("text")  # wrong: arg-type
    x.at[0].divide(2)  # wrong: attr-defined
    x.builder.constant(x)  # wrong: arg-type
