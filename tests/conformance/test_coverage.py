"""An op is complete only with a way to run on each backend, and ordinary and empty cases."""

import inspect
from collections import Counter

import pytest

import graphbuilder as gb
from graphbuilder import conformance
from graphbuilder.extend import PRIMITIVES

CASES = [case for case in conformance.cases() if isinstance(case, conformance.Case)]
NOT_OPS = {"available_backends", "get_backend", "jit", "load", "broadcast_shapes"}
NOT_OPS |= {"can_cast", "finfo", "iinfo", "isdtype", "result_type"}
OF_FIXED_SHAPE = {"random.key", "random.fold_in"}


def public_ops():
    """Each function, under its first name."""
    found = {}
    for prefix in "", "nn.", "fft.", "random.", "linalg.":
        module = getattr(gb, prefix[:-1], gb)
        for name in module.__all__:
            if inspect.isfunction(function := getattr(module, name)) and name not in NOT_OPS:
                found.setdefault(function, prefix + function.__name__)
    return found.values()


def test_every_primitive_has_a_kernel_or_a_decomposition(backend):
    missing = [name for name, p in PRIMITIVES.items() if not (p.decompose or name in backend.ops)]
    assert not missing


def test_every_primitive_has_ordinary_and_empty_cases():
    seen = {False: set(), True: set()}
    for case in CASES:
        for op in case.computation().graph.walk():
            empty = any(value.shape.size == 0 for value in op.operands + op.results)
            seen[empty].add(op.name)
    assert set(PRIMITIVES) - seen[False] == set(), "these have no ordinary case"
    assert set(PRIMITIVES) - seen[True] == set(), "these have no empty case"


@pytest.mark.parametrize("empty", [False, True], ids=["ordinary", "empty"])
def test_every_public_op_has_cases(empty):
    missing = set(public_ops()) - {case.op for case in CASES if case.empty == empty}
    assert missing == (OF_FIXED_SHAPE if empty else set())


def test_an_id_selects_exactly_its_case():
    everything = conformance.cases()
    ids = Counter(case.id for case in everything)
    assert [name for name, count in ids.items() if count > 1] == []
    assert not set(ids) & {name.rpartition("/")[0] for name in ids}
    for case in everything[::500]:
        assert conformance.cases(case.id) == [case]


def test_inputs_are_the_same_every_time():
    [case] = conformance.cases("add/float32/2x3,2x3")
    x, y = case.inputs()
    assert (x != y).any() and (x == case.inputs()[0]).all()
