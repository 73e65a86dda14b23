"""Both built-in backends pass the whole kit."""

import pytest

from graphbuilder import conformance

#: These two take minutes, so they go by the first letter of what follows the dtype.
LONG = "named", "grad"
PATTERNS = [op for op in conformance.ops() if op not in LONG]
PATTERNS += [f"{op}/*/[{letters}]*" for op in LONG for letters in ("a-f", "g", "h-n", "!a-n")]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_conforms(backend, pattern):
    report = conformance.run(backend, pattern)
    assert len(report.passed) == len(conformance.cases(pattern)), str(report)


def test_the_patterns_hold_each_case_once():
    chosen = [case.id for pattern in PATTERNS for case in conformance.cases(pattern)]
    assert sorted(chosen) == sorted(case.id for case in conformance.cases())
