"""The options of a run, and the model files that they name."""

from __future__ import annotations

import json
import logging
import runpy
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

import llama
from harness import in_fresh_process
from workloads import normal

ROOT = Path(__file__).resolve().parent.parent
_EXPORTER = str(ROOT / "scripts" / "export_onnx.py")
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOLLM2_360M = "HuggingFaceTB/SmolLM2-360M-Instruct"
MINILM = "Xenova/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Settings:
    runs: int
    #: A language model's folder, or its name on the Hugging Face hub.
    model: str
    exports: Path

    def config(self) -> dict[str, Any]:
        return json.loads((self._checkpoint() / "config.json").read_bytes())

    def checkpoint_bytes(self) -> int:
        return sum(path.stat().st_size for path in self._checkpoint().glob("*.safetensors"))

    def decoder_export(self) -> Path:
        """The language model as ONNX."""
        name = "smollm2" if self.model == SMOLLM2 else Path(self.model).name
        return self._exported(name)

    def resnet50_export(self) -> Path:
        return self._exported("resnet50")

    def resnet50_qdq_export(self) -> Path:
        quantize = partial(_quantize, self.resnet50_export())
        return self._kept("resnet50_qdq", quantize) / "model.onnx"

    def fused_minilm(self) -> Path:
        return self._kept("minilm_fused", partial(_fuse, hub_export(MINILM))) / "model.onnx"

    def four_bit_minilm(self) -> Path:
        return self._kept("minilm_q4", partial(_to_4_bits, hub_export(MINILM))) / "model.onnx"

    def flan_t5_export(self) -> Path:
        """The decoder, which has `encoder.onnx` beside it."""
        return self._exported("flan_t5")

    def plain_export(self, name: str, example: NDArray[Any]) -> Path:
        """A model from the hub, for one input like the example."""
        return self._kept(Path(name).name, partial(_export_plain, name, example)) / "model.onnx"

    def gguf(self, kind: str) -> Path:
        """The language model for llama.cpp."""
        if kind in ("bf16", "q8_0"):
            convert = partial(llama.convert, self._checkpoint(), kind)
        else:
            convert = partial(llama.quantize, self.gguf("bf16"), kind)
        return self._kept(f"{Path(self.model).name}-{kind}", convert) / llama.FILE

    def _checkpoint(self) -> Path:
        if Path(self.model).is_dir():
            return Path(self.model)
        from huggingface_hub import snapshot_download

        return Path(snapshot_download(self.model, allow_patterns=["*.json", "model.safetensors"]))

    def _exported(self, name: str) -> Path:
        return self._kept(name, partial(_export, self.model)) / "model.onnx"

    def _kept(self, name: str, make: Callable[[Path], None]) -> Path:
        """A folder that `make` has made, in this run or an earlier one."""
        folder = self.exports / name
        if not folder.exists():
            self.exports.mkdir(parents=True, exist_ok=True)
            # An export that is cut short must not pass for a whole one.
            with tempfile.TemporaryDirectory(dir=self.exports) as scratch:
                in_fresh_process(make, Path(scratch, name))
                Path(scratch, name).rename(folder)
        return folder


def hub_export(repository: str, name: str = "model") -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, f"onnx/{name}.onnx"))


def _export(model: str, folder: Path) -> None:
    script = runpy.run_path(_EXPORTER)
    if exporter := script.get(f"export_{folder.name}"):
        exporter(folder)
    else:
        script["export_decoder"](model, folder / "model.onnx", dynamo=False)


def _export_plain(name: str, example: NDArray[Any], folder: Path) -> None:
    runpy.run_path(_EXPORTER)["export_plain"](name, example, folder)


def _quantize(source: Path, folder: Path) -> None:
    """In the form that ONNX Runtime runs fastest on x86: uint8 activations and int8 weights."""
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

    images = iter(normal(*[(1, 3, 224, 224)] * 4))

    class Images(CalibrationDataReader):
        def get_next(self) -> dict[str, Any] | None:
            return next(({"pixel_values": image} for image in images), None)

    folder.mkdir()
    kinds = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QInt8}
    quantize_static(source, folder / "model.onnx", Images(), per_channel=True, **kinds)


def _fuse(source: Path, folder: Path) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    folder.mkdir()
    optimize_model(str(source), "bert", opt_level=0).save_model_to_file(str(folder / "model.onnx"))


def _to_4_bits(source: Path, folder: Path) -> None:
    """As transformers.js's `q4` files are made."""
    import onnx
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    folder.mkdir()
    logging.disable(logging.INFO)  # it logs a line for each node
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=True)
    quantizer.process()
    quantizer.model.save_model_to_file(str(folder / "model.onnx"))
