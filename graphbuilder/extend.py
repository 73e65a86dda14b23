"""What the author of a backend needs: the IR, the runtime's contract and graph rewriting."""

from __future__ import annotations

from graphbuilder.core.dtypes import ALL as DTYPES
from graphbuilder.core.ir import Graph, Location, Op, Value
from graphbuilder.core.primitive import PRIMITIVES, Primitive
from graphbuilder.nn.packed import unpacked
from graphbuilder.ops.define import scalar_of
from graphbuilder.ops.regions import sole_op
from graphbuilder.passes.claims import custom_call, is_fixed, laid_out, options_of
from graphbuilder.passes.defaults import CORE
from graphbuilder.passes.rewriter import Rule, Rules, rewrite, same_value, source
from graphbuilder.runtime.backend import Backend, Capabilities, Job
from graphbuilder.runtime.counting import count_compilation
from graphbuilder.runtime.device import Device
from graphbuilder.runtime.installed import register_backend
from graphbuilder.runtime.partition import Partition
from graphbuilder.runtime.profile import Timing
from graphbuilder.runtime.program import Inspectable, Program

__all__ = [
    "CORE",
    "DTYPES",
    "PRIMITIVES",
    "Backend",
    "Capabilities",
    "Device",
    "Graph",
    "Inspectable",
    "Job",
    "Location",
    "Op",
    "Partition",
    "Primitive",
    "Program",
    "Rule",
    "Rules",
    "Timing",
    "Value",
    "count_compilation",
    "custom_call",
    "is_fixed",
    "laid_out",
    "options_of",
    "register_backend",
    "rewrite",
    "same_value",
    "scalar_of",
    "sole_op",
    "source",
    "unpacked",
]
