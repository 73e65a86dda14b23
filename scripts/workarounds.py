"""Takes out each workaround for XLA's faults in turn, and says whether the installed jax needs it.

    python scripts/workarounds.py [NAME ...] [--random N]

By default the kit's cases for that fault run. With --random, up to N random graphs do, and it says
how many it took to find one. The workarounds for meshes are left to tests/runtime/sharding.
"""

from __future__ import annotations

import argparse
import os
from contextlib import closing, suppress
from importlib.metadata import version

from graphbuilder.conformance import Result
from graphbuilder.conformance.hosts import ChildProcess
from graphbuilder.conformance.random_graphs.runner import run_random_on
from graphbuilder.conformance.runner import run_on
from graphbuilder.stablehlo.workarounds import WORKAROUNDS, options, sharded
from graphbuilder_xla import XlaBackend

#: The cases that fail without each workaround.
SHOWN_BY = {
    "signed_square": "rewrite/int8/sign-of-a-square",
    "signed_square_in_a_product": "rewrite/int8/sign-of-a-product",
    "signed_abs": "rewrite/int8/sign-of-abs",
    "nan_at_least_zero": "rewrite/float32/sign-of-abs",
    "zero_at_most_nan": "rewrite/float32/zero-below-abs",
    "times_false": "rewrite/float32/times-false",
    "sign_between_floats": "rewrite/float32/back-with-another-sign",
    "angle_of_zeros": "rewrite/float32/angle-of-zeros",
    "quotient_by_zero": "trunc_divide/int32",
    "remainder_by_zero": "fmod/int32",
    "integer_power": "power/int64",
    "signed_leading_zeros": "count_leading_zeros/int8",
    "integer_convolution": "rewrite/*/wide-convolution",
    "leaking_groups": "convolution/float64/lone-depthwise",
    "cropping_convolution": "rewrite/float32/convolve-a-crop",
    "swapped_operands": "rewrite/float32/kernel-wider-than-image*",
    "dilated_windows": "rewrite/float32/window-over-*",
    "floats_of_two_widths": "rewrite/float32/reduce-two-widths",
    "nested_slices": "rewrite/int32/nested-windows",
    "nested_updates": "rewrite/int32/nested-updates",
    "update_from_the_operand": "rewrite/int32/shift-then-reshape*",
    "update_from_a_twin": "rewrite/int32/shift-in-*",
    "gather_of_one": "rewrite/int32/gather-of-one",
    "scatter_of_one": "rewrite/int32/scatter-of-one",
    "scatter_of_several": "rewrite/int32/scatter-into-twins",
    "drifting_product": "long_sum/float32/vector-by-matrix",
    "drifting_scatter": "long_sum/float32/scatter",
    "miscounted_steps": "rewrite/int32/loop*",
    "library_fusions": "max/float32",
    "wide_arctan": "arctan*/float*",
    "folded_layouts": "rewrite/int32/scaled-columns*",
    "lost_barriers": "rewrite/int32/shift-then-reshape*",
    "barriers_in_small_loops": "rewrite/int32/shift-in-a-loop",
}
#: Other workarounds hide these faults, and so are taken out too.
HIDDEN_BY = {
    "signed_leading_zeros": ["folded_layouts"],
    "nested_updates": ["nested_slices", "update_from_the_operand"],
}


class Without(XlaBackend):
    """It runs in a child process, which the environment tells what to leave out."""

    def __init__(self) -> None:
        super().__init__()
        name = os.environ["WORKAROUND"]
        absent = {name, *HIDDEN_BY.get(name, ())}
        for table in (*self.rules.values(), options.AMENDMENTS):
            table[:] = [entry for entry in table if entry.__name__ not in absent]


class _Found(Exception):
    pass


def first_failure(name: str, graphs: int | None) -> tuple[int, Result | None]:
    """How many cases ran, and the last if it failed."""
    results: list[Result] = []

    def note(result: Result) -> None:
        results.append(result)
        if result.status == "failed":
            raise _Found

    os.environ["WORKAROUND"] = name
    with closing(ChildProcess("workarounds:Without")) as host, suppress(_Found):
        run_random_on(host, graphs, 0, note) if graphs else run_on(host, SHOWN_BY[name], note)
    return len(results), results[-1] if results[-1].status == "failed" else None


def main() -> None:
    listed = {f.__name__: v for f, v in WORKAROUNDS.items() if f not in sharded.EMITTERS.values()}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--random", type=int, metavar="N")
    arguments = parser.parse_args()
    print(f"jax {version('jax')}")
    for name in arguments.names or listed:
        count, failure = first_failure(name, arguments.random)
        verdict = f"needed: case {count} fails, {failure.id}" if failure else f"{count} cases pass"
        print(f"{name:28}listed for {', '.join(sorted(listed[name])):12}{verdict}", flush=True)
        if failure and arguments.random:
            print(failure)


if __name__ == "__main__":
    main()
