"""Host data and the life of buffers: what is copied, what is shared, and what is refused."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

import graphbuilder as gb
from graphbuilder.conformance.case import Behaviour
from graphbuilder.conformance.families.isolation import (
    ISOLATION_CHECKS,
    compiled,
    expect,
    placed,
    same,
)
from graphbuilder.conformance.support import Undeclared
from graphbuilder.conformance.tables import Cases, Function, raises
from graphbuilder.conformance.values import between, edges, in_order
from graphbuilder.core.dtypes import STANDARD, Array, DType
from graphbuilder.core.shape import Dims
from graphbuilder.runtime.backend import Job


def _round_trip(backend: gb.Backend, x: Array) -> None:
    buffer = backend.buffer_from_host(x).block_until_ready()
    expect(buffer, x, "to_numpy")
    expect(np.asarray(buffer), x, "np.asarray")
    expect(backend.buffer_from_host(gb.Literal(x)), x, "from a literal")


def _upload_copies(backend: gb.Backend, x: Array) -> None:
    host = placed(x)
    buffer, literal = backend.buffer_from_host(host), gb.Literal(host)
    host[...] = 0
    expect(buffer, x, "a buffer, after its host array changed")
    expect(literal.to_numpy(), x, "a literal, after its host array changed")


def _layouts(backend: gb.Backend, x: Array) -> None:
    frozen = x.copy()
    frozen.flags.writeable = False
    views = {
        "transposed": x.T.copy().T,
        "strided": np.stack([x, x], -1)[..., 0],
        "reversed": np.flip(np.flip(x).copy()),
        "read-only": frozen,
        "unaligned": placed(x, 1),
        "big-endian": x.astype(x.dtype.newbyteorder(">")),
        "broadcast": np.broadcast_to(x[:1] if x.ndim else x, x.shape),
    }
    executable = compiled(backend, same, x)
    for name, view in views.items():
        plain = np.array(view, x.dtype)
        expect(backend.buffer_from_host(view), plain, f"an upload of a {name} array")
        expect(executable(view), plain, f"a {name} argument")


def _sharing(backend: gb.Backend, x: Array) -> None:
    if backend.devices[0].platform != "cpu":
        with raises(gb.UnsupportedError):
            backend.shared_buffer(gb.Shape(x.dtype, x.shape))
        return
    buffer, host = backend.shared_buffer(gb.Shape(x.dtype, x.shape))
    executable = compiled(backend, same, x)
    before = executable(buffer)
    host[...] = x
    expect(executable(buffer), x, "a shared buffer, after its array changed")
    expect(before, np.zeros_like(x), "an earlier result, after the shared array changed")


def _dlpack(backend: gb.Backend, x: Array) -> None:
    host = placed(x)
    buffer = backend.from_dlpack(host)
    host[...] = 0
    expect(buffer, x, "an import, after its source changed")
    if backend.devices[0].platform == "cpu":
        expect(np.from_dlpack(buffer), x, "an export")


def _every_use_fails(buffer: gb.Buffer, executable: gb.Executable, fate: str) -> None:
    methods = gb.Buffer.to_numpy, gb.Buffer.block_until_ready, gb.Buffer.__dlpack__
    uses: list[Function] = [*methods, np.asarray, executable]
    for use in uses:
        with raises(gb.InvalidBufferError, fate):
            use(buffer)


def _donation(backend: gb.Backend, x: Array) -> None:
    executable = compiled(backend, lambda node: node + node, x, donate=["x"])
    buffer, host = backend.buffer_from_host(x), placed(x)
    expect(executable(buffer), x + x, "a call on a donated buffer")
    _every_use_fails(buffer, executable, "donated")
    expect(executable(host), x + x, "a call on a donated array")
    expect(host, x, "a donated array")


def _deletion(backend: gb.Backend, x: Array) -> None:
    executable, buffer = compiled(backend, same, x), backend.buffer_from_host(x)
    result = executable(buffer)
    buffer.delete()
    _every_use_fails(buffer, executable, "deleted")
    expect(result, x, "a result, after its argument was deleted")


def _arguments(backend: gb.Backend, x: Array) -> None:
    executable, expected = compiled(backend, same, x), str(gb.Shape(x.dtype, x.shape))
    other = x.view(f"u{x.itemsize}")
    with raises(gb.DTypeError, "'x'", expected, str(other.dtype)):
        executable(other)
    with raises(gb.ShapeError, "'x'", expected, str(gb.Shape(x.dtype, (1, *x.shape)))):
        executable(backend.buffer_from_host(x[None]))
    if x.size:  # a list cannot spell every empty shape
        expect(executable(x=x.tolist()), x, "Python data as an argument")


class _Elsewhere(gb.Backend):
    """A backend that only holds buffers."""

    name = "elsewhere"
    ops: dict[str, Any] = {}  # noqa: RUF012

    def prepare(self, job: Job) -> Function:
        raise gb.UnsupportedError("this backend runs nothing")


def _foreign(backend: gb.Backend, x: Array) -> None:
    executable, stranger = compiled(backend, same, x), _Elsewhere().buffer_from_host(x)
    with raises(gb.InvalidBufferError, "buffer_from_host"):
        executable(stranger)
    expect(executable(backend.buffer_from_host(stranger)), x, "a buffer that was moved")


def _threads(backend: gb.Backend, x: Array) -> None:
    executable = compiled(backend, lambda node: node + node + node, x)
    arguments = [np.full_like(x, i) for i in range(32)]
    with ThreadPoolExecutor(4) as pool:
        for argument, result in zip(arguments, pool.map(executable, arguments), strict=True):
            expect(result, np.asarray(3 * argument), "a call from one of several threads")


_Check = Callable[[gb.Backend, Array], None]

_IN_EVERY_DTYPE: list[_Check] = [_round_trip, _upload_copies]
_IN_ONE_DTYPE: list[_Check] = [
    *ISOLATION_CHECKS,
    _layouts,
    _sharing,
    _dlpack,
    _donation,
    _deletion,
    _arguments,
    _foreign,
    _threads,
]


def _verify(check: _Check, dtype: DType, dims: Dims | None, backend: gb.Backend) -> None:
    if dtype not in backend.dtypes:
        raise Undeclared(f"needs {dtype}")
    rng = np.random.default_rng(0)
    check(backend, edges(dtype) if dims is None else between(1, 100)(rng, dtype, dims))


def cases() -> Cases:
    sizes = {"2x3": (2, 3), "scalar": (), "70x80": (70, 80), "0x3": (0, 3), "2x0": (2, 0)}
    for check in _IN_EVERY_DTYPE + _IN_ONE_DTYPE:
        form = check.__name__.strip("_").replace("_", "-")
        for dtype in in_order(STANDARD) if check in _IN_EVERY_DTYPE else [gb.float32]:
            for variant, dims in {**sizes, "edges": None}.items():
                if dims is not None or check in _IN_EVERY_DTYPE:
                    verify = partial(_verify, check, dtype, dims)
                    yield Behaviour("buffer", dtype.name, form, variant, verify)
