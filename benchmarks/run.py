"""Runs graphbuilder beside its peers, checks that results agree, and prints the ratios.

Needs Linux, a C++ compiler and the `bench` extra.
"""

from __future__ import annotations

import argparse
import os
import sys
import time
from pathlib import Path

import machine
import plot
import report
from groups import GROUPS
from results import Comparison, Result
from settings import ROOT, SMOLLM2, Settings

PAGE = ROOT / "docs" / "performance.md"
#: These have their table on another page, which can be published without the rest.
OWN_PAGES = {"gguf": "gguf.md", "chat": "gguf.md", "numerics": "numpy.md"}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)} (default: all)")
    add("--runs", type=positive, default=5, metavar="N", help="timed runs of each engine")
    add("--threads", type=positive, metavar="N", help="cores for each engine (default: all)")
    add("--model", default=SMOLLM2, help="the language model's name or folder")
    add(
        "--exports",
        type=Path,
        default=ROOT / "build" / "exports",
        metavar="FOLDER",
        help="where ONNX and GGUF files are kept (default: build/exports)",
    )
    add("--write", action="store_true", help="put the results in docs/, with a plot")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.groups if name not in GROUPS]:
        parser.error(f"unknown group {unknown[0]!r}; the groups are {', '.join(GROUPS)}")
    pages = set(map(OWN_PAGES.get, arguments.groups))
    whole_tables = set(arguments.groups) == {x for x, page in OWN_PAGES.items() if page in pages}
    if arguments.write and not (whole_tables and arguments.model == SMOLLM2):
        parser.error("--write takes no --model, and no groups but numerics, or gguf with chat")
    if sys.platform != "linux":
        parser.error("the suite needs Linux, where it can hold processes to the same cores")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    machine.limit_threads(arguments.threads)
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    settings = Settings(arguments.runs, arguments.model, arguments.exports)

    results: list[Result] = []
    others: dict[str, list[Result]] = {}
    try:
        for name in arguments.groups or GROUPS:
            start = time.perf_counter()
            table = others.setdefault(OWN_PAGES[name], []) if name in OWN_PAGES else results
            table.extend(GROUPS[name](settings))
            print(f"{name} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    finally:  # a group that fails leaves the earlier ones' results worth reading
        text, models = report.render(results, settings.runs), report.render_models(results)
        tables = {page: report.render(each, settings.runs) for page, each in others.items()}
        print(*filter(None, [models, results and text, *tables.values()]), sep="\n\n")
    for page, table in tables.items() if arguments.write else ():
        report.publish(table, PAGE.with_name(page))
    if arguments.write and results:
        plot.draw([r for r in results if isinstance(r, Comparison)], PAGE.with_suffix(".png"))
        report.publish(text, PAGE)
        report.publish(models, PAGE.with_name("onnx.md"))


if __name__ == "__main__":
    main()
