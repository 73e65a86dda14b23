"""A command pays for no part of the library that it does not use."""

import subprocess
import sys

import numpy as np
import pytest

import graphbuilder as gb
from helpers import build

HEAVY = {"jax", "onnx", "tokenizers", "huggingface_hub", "graphviz"} | {
    f"graphbuilder.{name}" for name in ("conformance", "debug", "models", "onnx", "stablehlo")
}
SCRIPT = """
import atexit, sys
from graphbuilder.cli import main
atexit.register(lambda: print(*sys.modules))
sys.exit(main())
"""


@pytest.mark.parametrize(
    ("line", "needed"),
    [
        ("--help", set()),
        ("backends --help", set()),
        ("run exp.gb --inputs x.npz --backend simple", set()),
        ("inspect exp.gb --backend simple", set()),
        ("inspect exp.gb --backend simple --graph exp.dot", {"graphbuilder.debug", "graphviz"}),
        ("generate --help", {"graphbuilder.models"}),
        ("conformance --help", {"graphbuilder.conformance"}),
    ],
)
def test_a_command_imports_only_what_it_needs(tmp_path, line, needed):
    build(gb.exp, np.ones(2)).save(tmp_path / "exp.gb")
    np.savez(tmp_path / "x.npz", x0=np.ones(2))
    command = [sys.executable, "-c", SCRIPT, *line.split()]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert HEAVY.intersection(output.splitlines()[-1].split()) == needed


def test_what_is_imported_late_defines_no_op_that_a_file_could_name():
    script = """if True:
        import graphbuilder as gb
        from graphbuilder.core.primitive import PRIMITIVES
        early = set(PRIMITIVES)
        assert all(hasattr(gb, name) for name in gb.__all__) and set(gb.__all__) <= set(dir(gb))
        assert set(PRIMITIVES) == early and not hasattr(gb, "count_up")
    """
    subprocess.run([sys.executable, "-c", script], check=True)
