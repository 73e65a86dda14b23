"""Sharding constraints, which change no value. One device is enough for these cases."""

from __future__ import annotations

import graphbuilder as gb
from graphbuilder.conformance.tables import Cases, sweep
from graphbuilder.core.dtypes import STANDARD


def cases() -> Cases:
    sharding = gb.Sharding(gb.Mesh({"data": 1, "model": 1}), "data", "model")
    yield from sweep(
        "with_sharding", STANDARD, "ab", lambda x: gb.with_sharding(x, sharding), lambda x: x
    )
