"""The xla backend's own kernels for the CPU, and the Python that gives them their work.

`claim` makes a custom call of each op that a kernel does faster than XLA. `fuse` then moves the
elementwise ops that follow a call into it. The C++ is in cpp/.
"""

from graphbuilder_xla.native.calls import is_call, work_of
from graphbuilder_xla.native.claims import OPS, claim
from graphbuilder_xla.native.fusion import fuse
from graphbuilder_xla.native.library import Kernels, choose, why_missing
from graphbuilder_xla.native.threads import MOST_THREADS

__all__ = [
    "MOST_THREADS",
    "OPS",
    "Kernels",
    "choose",
    "claim",
    "fuse",
    "is_call",
    "why_missing",
    "work_of",
]
