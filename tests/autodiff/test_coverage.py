"""Every primitive and composite has a gradient that the kit checks, or a reason to have none."""

from graphbuilder import conformance
from graphbuilder.autodiff import reverse
from graphbuilder.autodiff.table import CONSTANT, JOINT_RULES, RULES, TANGENTS
from graphbuilder.core.dtypes import INEXACT
from graphbuilder.extend import PRIMITIVES

#: These take no float, or give none.
DISCRETE = {
    *("constant", "full", "iota"),
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
    *("argmax", "argmin", "argsort", "top_k"),
    *("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not", "popcnt", "count_leading_zeros"),
    *("left_shift", "shift_right_logical", "shift_right_arithmetic", "trunc_divide"),
    *("reduce_and", "reduce_or", "reduce_xor"),
}
REFUSED = {"while_loop": "the way back would need to store an unknown number of steps"}
DIFFERENTIABLE = PRIMITIVES.keys() - DISCRETE - REFUSED.keys()


def ordinary_cases(pattern):
    found = conformance.cases(pattern)
    return [case for case in found if isinstance(case, conformance.Case) and not case.empty]


def test_each_has_a_rule_a_decomposition_or_a_reason():
    ruled = RULES.keys() | JOINT_RULES.keys() | TANGENTS.keys() | CONSTANT
    assert {name for name in DIFFERENTIABLE - ruled if not PRIMITIVES[name].decompose} == set()
    assert ruled - DIFFERENTIABLE == set()
    assert (DISCRETE | REFUSED.keys()) - PRIMITIVES.keys() == set()


def test_no_discrete_op_leads_from_a_float_to_a_float():
    def has_float(values):
        return any(value.shape.dtype in INEXACT for value in values)

    ops = (op for case in ordinary_cases("*/float32") for op in case.computation().graph.walk())
    smooth = {op.name for op in ops if has_float(op.operands) and has_float(op.results)}
    assert "add" in smooth and smooth & DISCRETE == set()


def test_a_case_of_the_kit_sends_a_cotangent_through_each(monkeypatch):
    linearize_op, active_values, reached = reverse.linearize_op, reverse.active_values, set()

    def watched_graph(graph, active):
        """A cotangent never enters an op that counts as constant. Its operand must vary, though."""
        varying = active_values(graph, active)
        reached.update(CONSTANT & {op.name for op in graph.ops if varying & set(op.operands)})
        return varying

    def watched_op(op, *rest):
        results, pullback = linearize_op(op, *rest)
        return results, lambda cotangents: reached.add(op.name) or pullback(cotangents)

    monkeypatch.setattr(reverse, "linearize_op", watched_op)
    monkeypatch.setattr(reverse, "active_values", watched_graph)
    for case in ordinary_cases("*grad*"):
        case.computation()
    assert DIFFERENTIABLE - reached == set()
