"""Rewrites the op table of docs/onnx-ops.md from the converters and ONNX's own schemas."""

from pathlib import Path

import onnx

from graphbuilder.onnx.functions import has_body
from graphbuilder.onnx.table import CONVERTERS

PAGE = Path(__file__).parent.parent / "docs" / "onnx-ops.md"
HEADING = "## Op table\n"


def converted() -> dict[str, list[str]]:
    families: dict[str, list[str]] = {}
    for (domain, op_type), versions in sorted(CONVERTERS.items()):
        family = versions[0].function.__module__.split(".")[-1].capitalize()
        family = family if domain or onnx.defs.has(op_type) else "Only in ONNX Runtime"
        families.setdefault(domain or family, []).append(op_type)
    return dict(sorted(families.items()))


def render() -> str:
    rows = converted()
    standard = [s for s in onnx.defs.get_all_schemas() if not s.domain]
    others = [s for s in standard if ("", s.name) not in CONVERTERS]
    expanded = {s.name for s in others if has_body(s)}
    rows["From ONNX's function body"] = sorted(expanded)
    rows["**Not supported**"] = sorted({s.name for s in others} - expanded)
    lines = [f"| {title} | {', '.join(names)} |" for title, names in rows.items()]
    note = f"The standard domain as of onnx {onnx.__version__}, and ONNX Runtime's `com.microsoft`."
    return "\n".join([HEADING, note, "", "| Family | Ops |", "|---|---|", *lines, ""])


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().partition(HEADING)[0] + render())
