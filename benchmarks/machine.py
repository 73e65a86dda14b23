"""The cores, memory and versions that the benchmarks run with, as Linux reports them."""

from __future__ import annotations

import os
import platform
from importlib import metadata
from pathlib import Path

_PACKAGES = ["graphbuilder", "numpy", "jaxlib", "onnxruntime", "torch", "transformers"]
_PACKAGES += ["llama-cpp-python"]


def cores() -> int:
    return len(os.sched_getaffinity(0))


def limit_threads(threads: int | None) -> None:
    """Workers inherit both limits. XLA sizes its thread pool by the first, BLAS by the second."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    for library in "OMP", "MKL", "OPENBLAS":
        os.environ[f"{library}_NUM_THREADS"] = str(cores())


def resident_bytes() -> int:
    return _bytes("/proc/self/status", "VmRSS")


def peak_bytes(process: int | str = "self") -> int:
    """A process's own peak. `ru_maxrss` would count its parent's too, as it survives an exec."""
    return _bytes(f"/proc/{process}/status", "VmHWM")


def describe() -> str:
    import graphbuilder as gb  # not above: the peers' processes use this module too

    processor = _field("/proc/cpuinfo", "model name") or platform.machine()
    memory = _bytes("/proc/meminfo", "MemTotal")
    code = gb.get_backend("xla:cpu").describe()
    installed = {name: x.version for name in _PACKAGES for x in metadata.distributions(name=name)}
    versions = ", ".join(f"{name} {version}" for name, version in installed.items())
    return (
        f"{processor}, {cores()} cores, {memory / 1e9:.0f} GB, {platform.system()}; {code}.\n"
        f"Python {platform.python_version()}, {versions}."
    )


def _field(path: str, name: str) -> str:
    lines = Path(path).read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(name)), "")


def _bytes(path: str, name: str) -> int:
    return 1024 * int(_field(path, name).removesuffix(" kB"))
