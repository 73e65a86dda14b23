"""The narrow dtypes, which are optional: a backend holds one exactly, or refuses it."""

from __future__ import annotations

from functools import partial

import numpy as np

import graphbuilder as gb
from graphbuilder.conformance.case import Behaviour
from graphbuilder.conformance.families.isolation import compiled, expect
from graphbuilder.conformance.tables import Cases, raises
from graphbuilder.core.dtypes import NARROW, TABLE, DType


def _verify(dtype: DType, size: int, backend: gb.Backend) -> None:
    x = np.resize(np.arange(2 ** TABLE[dtype].bits, dtype=np.uint8), size).view(dtype)
    if dtype not in backend.dtypes:
        with raises(gb.UnsupportedError):
            backend.buffer_from_host(x)
        return
    wide = x.astype(np.float32)
    expect(backend.buffer_from_host(x).to_numpy().astype(np.float32), wide, "an upload")
    expect(compiled(backend, lambda y: y.astype(gb.float32), x)(x), wide, "a parameter")
    output = compiled(backend, lambda y: y[::-1], x)(x).to_numpy()
    expect(output.astype(np.float32), wide[::-1], "an output")


def cases() -> Cases:
    for dtype in sorted(NARROW, key=str):
        for size in (0, 1, 257):
            yield Behaviour(
                "buffer", dtype.name, "narrow", str(size), partial(_verify, dtype, size)
            )
