import gc
import runpy
from pathlib import Path

import pytest

import graphbuilder as gb


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk through all of the kit's cases


@pytest.fixture(scope="session", params=["simple", "xla"])
def backend(request):
    return gb.get_backend(request.param)


@pytest.fixture(scope="session")
def tiny():
    """The example backend, which has only the core."""
    example = Path(__file__).parent.parent / "examples" / "custom_backend.py"
    return runpy.run_path(str(example))["TinyBackend"]()
