"""Compares graphbuilder with ONNX Runtime on the seeded one-node models of tests/single_ops.

python scripts/compare_onnxruntime.py [--cases 100] [--backend simple] [OP ...]
python scripts/compare_onnxruntime.py --record    # the outputs that the tests expect
"""

from __future__ import annotations

import argparse
import gzip
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnxruntime
from onnx import SequenceProto, numpy_helper

from graphbuilder.onnx import InferenceSession

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.insert(0, str(TESTS))
from single_ops import RECIPES, Case, difference, versions  # noqa: E402

#: For each version of an op. Those of com.microsoft have one version, and many forms.
RECORDED, RECORDED_FOR_MICROSOFT = 3, 16


def answered(ops: list[str], count: int | None) -> Iterator[tuple[Case, list[Any]]]:
    """The cases that ONNX Runtime runs, with its outputs."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    onnxruntime.set_default_logger_severity(4)
    for op in ops:
        usual, ran, refusal = RECORDED_FOR_MICROSOFT if op.startswith("ms.") else RECORDED, 0, None
        for case in (Case(op, v, i) for v in versions(op) for i in range(count or usual)):
            try:
                session = onnxruntime.InferenceSession(case.model.SerializeToString(), options)
                outputs = session.run(None, case.feeds)
            except Exception as error:  # it lacks many dtypes
                refusal = error
                continue
            ran += 1
            yield case, outputs
        if not ran:
            print(f"ONNX Runtime ran no case of {op}: {refusal}")


def record() -> None:
    tensors = [
        numpy_helper.from_array(output, case.id)
        for case, outputs in answered(list(RECIPES), None)
        for output in outputs
    ]
    data = SequenceProto(tensor_values=tensors).SerializeToString()
    (TESTS / "onnx" / "fixtures" / "single-ops.pb.gz").write_bytes(gzip.compress(data, mtime=0))


def compare(ops: list[str], count: int, backend: str) -> int:
    cases, failures = 0, Counter[str]()
    for case, theirs in answered(ops, count):
        cases += 1
        try:
            ours = InferenceSession(case.model, backend).run(None, case.feeds)
            problem = difference(case, ours, theirs)
        except Exception as error:
            problem = repr(error)
        if problem:
            failures[case.op] += 1
            if failures[case.op] <= 3:
                print(case.id, case.dtype, problem)
    print(f"{failures.total()} of {cases} cases differ: {dict(failures)}")
    return bool(failures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", default=list(RECIPES))
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--backend", default="simple")
    parser.add_argument("--record", action="store_true")
    given = parser.parse_args()
    sys.exit(record() if given.record else compare(given.ops, given.cases, given.backend))
