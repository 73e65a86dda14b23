"""Reading a prompt and decoding, against llama.cpp on the same weights."""

from __future__ import annotations

import ctypes
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import llama
from harness import Sample, Task, check_close, in_fresh_process, measure
from machine import cores
from results import Comparison
from settings import SMOLLM2, SMOLLM2_360M, Settings
from workloads import prompt_ids, prose

#: As llama-bench has them: the tokens of the prompt, and the new ones.
WORK = {"Read 512": (512, 1), "Decode 128": (1, 128)}
#: For each kind of GGUF file, our `quantize`, and how far its rounding may move the logits.
KINDS = {"bf16": (None, 0.02), "q8_0": ("int8", 0.1)}


def load(name: str, quantize: str | None) -> Any:
    from graphbuilder.models import LanguageModel

    return LanguageModel.from_pretrained(name, "xla", quantize=quantize)


def with_graphbuilder(name: str, quantize: str | None, length: int, new: int) -> Task:
    return partial(load(name, quantize).generate_ids, prompt_ids(length), new, stop_ids=())


def with_llama_cpp(path: Path, flash_attention: bool, length: int, new: int) -> Task:
    session = llama.Session(path, flash_attention)

    def generate() -> list[int]:
        ids = [int(session.start().feed(prompt_ids(length)).argmax())]
        while len(ids) < new:
            ids.append(int(session.feed(ids[-1:]).argmax()))
        return ids

    return generate


def logits(name: str, quantize: str | None, path: Path) -> list[NDArray[np.float32]]:
    """Each side's, after a paragraph whose last tokens it decodes one by one."""
    model = load(name, quantize)
    ids = model.encode(prose()[0], chat=False)
    prompt, answer = ids[:-8], model.generate_ids(ids[:-8], 8, stop_ids=())
    theirs = llama.Session(path, flash_attention=False)
    rows = [theirs.feed(part)[0].copy() for part in (prompt, *([token] for token in answer))]
    return [model.logits(prompt + answer)[-len(rows) :], np.stack(rows)]


def at_the_peak(operations: float) -> Task:
    """The time of so many float32 operations, on cores that do nothing but those."""
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).parent.parent / "peak.cc", Path(folder, "peak.so")
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        subprocess.run(["c++", *flags, source, "-o", built], check=True)
        function = ctypes.CDLL(str(built)).multiply_and_add
    function.argtypes, function.restype = (ctypes.c_long, ctypes.c_float), ctypes.c_double
    pool = ThreadPoolExecutor(cores())

    def task() -> Sample:
        start = time.perf_counter()
        done = sum(pool.map(lambda _: function(10**8, 0.5), range(cores())))
        return Sample((time.perf_counter() - start) * operations / done)

    return task


def operations_to_read(config: dict[str, Any], tokens: int) -> float:
    """Those of a Llama's blocks, with each token attending to those before it."""
    size, inner = config["hidden_size"], config["intermediate_size"]
    keys = size * config["num_key_value_heads"] // config["num_attention_heads"]
    each = size * (2 * size + 2 * keys + 3 * inner) + size * tokens
    return 2.0 * config["num_hidden_layers"] * tokens * each


def compare(settings: Settings, kind: str, targets: tuple[float, float]) -> Iterator[Comparison]:
    name, path, (quantize, tolerance) = settings.model, settings.gguf(kind), KINDS[kind]
    check_close("xla and llama.cpp", *in_fresh_process(logits, name, quantize, path), tolerance)
    label = f"{Path(name).name.removesuffix('-Instruct')}, {quantize or 'bfloat16'}"
    return against_llama_cpp(settings, kind, name, quantize, label, targets)


def against_llama_cpp(
    settings: Settings,
    kind: str,
    name: str,
    quantize: str | None,
    label: str,
    targets: tuple[float, float],
) -> Iterator[Comparison]:
    """We load `name`, and llama.cpp the file of this kind."""
    path = settings.gguf(kind)
    for (work, sizes), target in zip(WORK.items(), targets, strict=True):
        engines = {"xla": partial(with_graphbuilder, name, quantize, *sizes)}
        engines |= {f"{x}": partial(with_llama_cpp, path, x, *sizes) for x in (False, True)}
        if dense := sizes[0] > 1 and kind == "bf16":
            operations = operations_to_read(settings.config(), sizes[0])
            engines["peak"] = partial(at_the_peak, operations)
        ours, *others = measure(engines, settings.runs)
        best = min(others[:2], key=lambda each: statistics.median(each.seconds))
        note = ""
        if dense:
            share = Comparison(work, ours, others[2], None).ratio
            rate = operations / statistics.median(others[2].seconds) / 1e9
            note = f"{share:.0%} of the float32 peak, which is {rate:.0f} GFLOP/s."
        peer = replace(best, name=f"llama.cpp {kind.upper()}")
        yield Comparison(f"{work}, {label}", ours, peer, target, max(sizes), note)


def run(settings: Settings) -> Iterator[Comparison]:
    yield from compare(settings, "bf16", (1.0, 1.05))
    yield from compare(settings, "q8_0", (1.0, 1.05))
    if settings.model == SMOLLM2:
        yield from compare(replace(settings, model=SMOLLM2_360M), "bf16", (1.0, 1.0))
