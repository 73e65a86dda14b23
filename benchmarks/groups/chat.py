"""A short second turn after a long first one, in a process that has compiled nothing yet."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator

import numpy as np

from groups.llama_cpp import load
from harness import in_fresh_process
from report import duration
from results import Bound
from settings import Settings
from workloads import prose

FIRST_TOKENS, NEW_TOKENS = 1000, 8


def turns(name: str) -> list[float]:
    model = load(name, None)
    ids = model.encode(" ".join(prose()), chat=False)
    first = model.decode(itertools.islice(itertools.cycle(ids), FIRST_TOKENS))
    chat, seconds = model.chat(stop_ids=()), []
    for text in first, "What is this about?":
        start = time.perf_counter()
        answer = chat.send(text, NEW_TOKENS)
        seconds.append(time.perf_counter() - start)
    if answer != model.generate(chat.messages[:-1], NEW_TOKENS, stop_ids=()):
        raise SystemExit("the chat and a fresh call disagree")
    return seconds


def run(settings: Settings) -> Iterator[Bound]:
    rounds = np.array([in_fresh_process(turns, settings.model) for _ in range(settings.runs)])
    (first, second), shares = np.median(rounds, axis=0), 100 * rounds[:, 1] / rounds[:, 0]
    detail = (
        f"{duration(second)} after {duration(first)}; {shares.min():.1f} to {shares.max():.1f}%"
    )
    quantity = f"A second turn over a first of 1,000 tokens, with {NEW_TOKENS} new ones each"
    yield Bound(quantity, float(np.median(shares)), 10, "%", detail)
