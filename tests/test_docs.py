"""Runs every example, and the Python blocks of the README and of each page in docs/."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import require_hub

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.S | re.M))


def run_script(script, folder):
    source = script.read_text()
    for model in set(re.findall(r'"((?:HuggingFaceTB|Xenova)/[\w.-]+)"', source)):
        require_hub(model)
    for voice in re.findall(r'"(rhasspy/[\w-]+)", "(.*?)"', source):
        require_hub(*voice)
    result = subprocess.run([sys.executable, script], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("page", [p for p in PAGES if code_of(p)], ids=lambda page: page.name)
def test_page_runs(page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text(code_of(page))
    run_script(script, tmp_path)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example_runs(script, tmp_path):
    assert run_script(script, tmp_path).strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", page.read_text())
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("script", ["op_reference.py", "primitive_reference.py"])
def test_a_reference_is_what_the_code_says(script):
    reference = runpy.run_path(ROOT / "scripts" / script)
    assert reference["PAGE"].read_text() == reference["render"](), f"run scripts/{script}"


def test_the_onnx_table_lists_every_converter():
    reference = runpy.run_path(ROOT / "scripts" / "onnx_reference.py")
    for family, names in reference["converted"]().items():
        assert f"| {family} | {', '.join(names)} |" in reference["PAGE"].read_text()
