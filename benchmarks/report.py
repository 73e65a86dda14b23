"""Results as Markdown."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

import machine
from harness import Measurement
from results import Bound, Comparison, Result

_START, _END = "<!-- results -->", "<!-- /results -->"
_VERDICTS = {True: "yes", False: "**no**", None: ""}


def render(results: Sequence[Result], runs: int) -> str:
    comparisons = [x for x in results if isinstance(x, Comparison) and x.gap is None]
    bounds = [result for result in results if isinstance(result, Bound)]
    sections = [
        _table([_comparison_row(comparison) for comparison in comparisons]),
        "\n".join(f"- {c.work}: {c.note}" for c in comparisons if c.note),
        _table([_bound_row(bound) for bound in bounds]),
        f"Times and ratios are medians, and the spread is the range, of paired runs ({runs} each)."
        f"\n{machine.describe()}",
    ]
    return "\n\n".join(filter(None, sections))


def render_models(results: Sequence[Result]) -> str:
    """The rows that stand beside their differences from ONNX Runtime."""
    models = [x for x in results if isinstance(x, Comparison) and x.gap is not None]
    rows = [{"Model": x.work, "Difference": f"{x.gap:.1e}", **_comparison_row(x)} for x in models]
    return _table([{k: x for k, x in row.items() if k not in ("Work", "Peer")} for row in rows])


def publish(text: str, page: Path) -> None:
    """Replaces what lies between the page's markers."""
    before, start, rest = page.read_text().partition(_START)
    _, end, after = rest.partition(_END)
    if not (start and end):
        raise SystemExit(f"{page} needs the lines {_START} and {_END}")
    page.write_text(f"{before}{start}\n\n{text}\n\n{end}{after}")


def duration(seconds: float) -> str:
    for unit, size in ("s", 1), ("ms", 1e-3), ("µs", 1e-6):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def _comparison_row(row: Comparison) -> dict[str, str]:
    def time(engine: Measurement) -> str:
        seconds = statistics.median(engine.seconds)
        rate = f", {row.tokens / seconds:.1f} tokens/s" if row.tokens else ""
        return duration(seconds) + rate

    return {
        "Work": row.work,
        "Peer": row.peer.name,
        "Our time": time(row.ours),
        "Peer's time": time(row.peer),
        "Ratio": f"{row.ratio:.2f}",
        "Spread": f"{min(row.ratios):.2f} to {max(row.ratios):.2f}",
        "Target": "" if row.target is None else str(row.target),
        "Met": _VERDICTS[row.met],
        "Our peak": megabytes(row.ours.peak_bytes),
        "Peer's peak": megabytes(row.peer.peak_bytes),
    }


def _bound_row(row: Bound) -> dict[str, str]:
    def amount(value: float) -> str:
        return f"{value:,.1f} {row.unit}" if row.unit else str(value)

    return {
        "Quantity": row.quantity,
        "Measured": amount(row.value),
        "Limit": amount(row.limit),
        "Met": _VERDICTS[row.met],
        "Detail": row.detail,
    }


def _table(rows: Sequence[Mapping[str, str]]) -> str:
    if not rows:
        return ""
    widths = {key: max(len(key), *(len(row[key]) for row in rows)) for key in rows[0]}
    lines = [{key: key for key in widths}, {key: "-" * widths[key] for key in widths}, *rows]
    return "\n".join(
        "| " + " | ".join(line[key].ljust(widths[key]) for key in widths) + " |" for line in lines
    )
