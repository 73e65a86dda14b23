"""`vmap` and `jvp` of each use of each op in the kit, against the kit's own references."""

from dataclasses import replace

import numpy as np
import pytest

import graphbuilder as gb
from graphbuilder import conformance
from graphbuilder.autodiff import batching
from graphbuilder.conformance.buckets import compile_poisoned
from graphbuilder.conformance.compare import difference
from graphbuilder.conformance.gradients import gradient_of, is_differenced
from graphbuilder.core.dtypes import INEXACT
from graphbuilder.extend import PRIMITIVES
from helpers import build, run

SIMPLE = gb.get_backend("simple")
CASES = {}
for each in conformance.cases():
    if isinstance(each, conformance.Case) and each.sweep and each.elements <= 2000:
        CASES.setdefault(each.op, []).append(each)


def listed(outputs):
    return list(outputs) if isinstance(outputs, tuple | list) else [outputs]


def check_vmap(case, axes, execute):
    draws = [case.draw(np.random.default_rng(seed)) for seed in range(3)]
    examples = [
        [x if axis == 0 else first for x, first, axis in zip(xs, draws[0], axes, strict=True)]
        for xs in draws
    ]
    inputs = [np.stack(xs) if axis == 0 else xs[0] for *xs, axis in zip(*draws, axes, strict=True)]
    results = execute(gb.vmap(case.function, axes), inputs)
    for i, example in enumerate(examples):
        replace(case, draw=lambda rng, xs=example: xs).check([y[i] for y in results])


def with_named_batch(axes, function, inputs):
    b = gb.Builder()
    nodes = [
        b.parameter(
            f"x{i}", gb.Shape(x.dtype, (gb.Dim("batch"), *x.shape[1:]) if axis == 0 else x.shape)
        )
        for i, (x, axis) in enumerate(zip(inputs, axes, strict=True))
    ]
    executable = compile_poisoned(SIMPLE, b.build(*listed(function(*nodes))), edge=4)
    results = [y.to_numpy() for y in listed(executable(*inputs))]
    none = [x[:0] if axis == 0 else x for x, axis in zip(inputs, axes, strict=True)]
    expected = [y[:0].shape for y in results]
    assert [y.shape for y in listed(executable(*none))] == expected
    assert list(build(function, *none).output_shapes) == expected
    return results


@pytest.mark.parametrize("op", CASES)
def test_vmap(op):
    for case in CASES[op]:
        count = len(case.inputs())
        alone = {tuple(0 if i == j else None for j in range(count)) for i in range(count)}
        for axes in sorted(alone | {(0,) * count}, key=repr):
            try:
                check_vmap(case, axes, lambda f, xs, axes=axes: with_named_batch(axes, f, xs))
            except Exception as error:
                error.add_note(f"{case.id} with in_axes={axes}")
                raise


def test_every_primitive_is_batched_by_a_rule_or_a_decomposition():
    sources = {"constant", "full", "iota"}
    lacking = {name for name, p in PRIMITIVES.items() if not (p.elementwise or p.decompose)}
    assert lacking - batching.RULES.keys() == sources
    assert batching.RULES.keys() <= PRIMITIVES.keys()


def test_the_cases_reach_every_rule_but_those_that_jax_checks():
    used = {
        op.name for cases in CASES.values() for x in cases for op in x.computation().graph.walk()
    }
    assert batching.RULES.keys() - used <= {"custom_gradient", "with_sharding"}


def check_jvp(case):
    rng, inputs = np.random.default_rng(0), gradient_of(case).inputs()
    directions = [
        np.asarray(rng.normal(size=x.shape)) if x.dtype.kind == "f" else None for x in inputs
    ]

    def moved(step):
        with np.errstate(all="ignore"):
            pairs = zip(inputs, directions, strict=True)
            return listed(
                case.unrounded(*[x if d is None else np.asarray(x + step * d) for x, d in pairs])
            )

    slopes = run(SIMPLE, lambda *xs: listed(gb.jvp(case.function, xs, directions)[1]) * 2, *inputs)
    for slope, above, below in zip(slopes, moved(1e-6), moved(-1e-6), strict=False):
        if slope.dtype in INEXACT:
            is_finite = np.isfinite(above)
            expected = (np.where(is_finite, above, 0) - np.where(is_finite, below, 0)) / 2e-6
            problem = difference(
                np.where(is_finite, slope, 0), np.asarray(expected, slope.dtype), "differenced"
            )
            assert not problem, f"{case.id}: {problem}"


@pytest.mark.parametrize(
    "op", [op for op, cases in CASES.items() if any(map(is_differenced, cases))]
)
def test_jvp(op):
    for case in filter(is_differenced, CASES[op]):
        check_jvp(case)
