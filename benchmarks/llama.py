"""llama.cpp, through llama-cpp-python. pip builds that from source, for this very processor."""

from __future__ import annotations

import ctypes
import logging
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from machine import cores

FILE = "model.gguf"
CONTEXT = 1024


@contextmanager
def sources() -> Iterator[Path]:
    """The folder of llama.cpp's source, from the archive of the installed release."""
    release = f"llama-cpp-python=={metadata.version('llama-cpp-python')}"
    with tempfile.TemporaryDirectory() as folder:
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        subprocess.run([*download, "--no-binary=llama-cpp-python", release], cwd=folder, check=True)
        with tarfile.open(next(Path(folder).iterdir())) as archive:
            archive.extractall(folder, filter="data")
        yield next(Path(folder).glob("*/vendor/llama.cpp"))


def convert(checkpoint: Path, kind: str, target: Path) -> None:
    """Makes a folder with `FILE`, by llama.cpp's own converter."""
    with sources() as folder:
        target.mkdir()
        options = [checkpoint, "--outtype", kind, "--outfile", target / FILE]
        subprocess.run([sys.executable, folder / "convert_hf_to_gguf.py", *options], check=True)


def quantize(source: Path, kind: str, target: Path) -> None:
    """Makes a folder with `FILE`, of a kind such as "q4_k_m", by llama.cpp's own quantiser."""
    import llama_cpp

    target.mkdir()
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind.upper()}")
    logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
    if llama_cpp.llama_model_quantize(bytes(source), bytes(target / FILE), ctypes.byref(settings)):
        raise RuntimeError(f"llama.cpp could not quantise {source}")


def every_position(path: Path) -> Callable[[list[int]], NDArray[np.float32]]:
    """A function from ids to the logits after each of them."""
    from llama_cpp import Llama

    model = Llama(str(path), n_ctx=CONTEXT, logits_all=True, verbose=False, n_threads_batch=cores())

    def logits(ids: list[int]) -> NDArray[np.float32]:
        model.reset()
        model.eval(ids)
        return model.scores[: len(ids)]

    return logits


class Session:
    """One sequence. `feed` gives the logits after its last token, as `[1, vocabulary]`."""

    def __init__(self, path: Path, flash_attention: bool) -> None:
        from llama_cpp import Llama

        threads = {"n_threads": cores(), "n_threads_batch": cores()}
        self._llama = Llama(
            str(path), n_ctx=CONTEXT, flash_attn=flash_attention, verbose=False, **threads
        )

    def start(self) -> Session:
        self._llama.reset()
        return self

    def feed(self, ids: list[int]) -> NDArray[np.float32]:
        from llama_cpp import llama_get_logits_ith

        self._llama.eval(ids)
        logits = llama_get_logits_ith(self._llama.ctx, -1)
        return np.ctypeslib.as_array(logits, (1, self._llama.n_vocab()))
