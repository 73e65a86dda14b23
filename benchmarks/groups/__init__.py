"""The groups of benchmarks, in the order of the table.

Every worker imports these modules, so each engine imports its own libraries when it loads.
"""

from collections.abc import Callable, Iterable

from groups import (
    batch,
    building,
    calls,
    chat,
    decode,
    encoder_decoders,
    generation,
    gguf_files,
    lengths,
    llama_cpp,
    memory,
    numerics,
    onnx_models,
    speech,
    startup,
    untuned,
)
from results import Result
from settings import Settings

GROUPS: dict[str, Callable[[Settings], Iterable[Result]]] = {
    "llama.cpp": llama_cpp.run,
    "gguf": gguf_files.run,
    "chat": chat.run,
    "generation": generation.run,
    "decode": decode.run,
    "batch": batch.run,
    "onnx": onnx_models.run,
    "lengths": lengths.run,
    "encoder-decoders": encoder_decoders.run,
    "speech": speech.run,
    "untuned": untuned.run,
    "building": building.run,
    "calls": calls.run,
    "numerics": numerics.run,
    "startup": startup.run,
    "memory": memory.run,
}
