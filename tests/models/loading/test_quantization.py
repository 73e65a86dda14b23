import re
from pathlib import Path

import gguf
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import graphbuilder as gb
from graphbuilder.cli import main
from graphbuilder.models import LanguageModel

EXPORT = Path(__file__).parents[2] / "onnx" / "fixtures" / "gemma3-dynamo.onnx"


def rewrite(folder, change):
    for path in folder.glob("*.safetensors"):
        save_file({name: change(name, t.copy()) for name, t in load_file(path).items()}, path)


def rounded(name, tensor):
    """A matrix on the grid of 255 steps that spans each of its rows."""
    if tensor.ndim == 1 or name.endswith(".gate.weight"):
        return tensor
    matrix = tensor.astype(np.float32)
    step = np.abs(matrix).max(1, keepdims=True) / np.float32(127)
    return np.round(matrix / np.maximum(step, np.float32(1e-30))) * step


@pytest.mark.parametrize("name", ["llama", "llama-sharded", "gemma3", "mixtral"])
def test_int8_matches_a_checkpoint_rounded_in_numpy(name, checkpoint, reference, backend):
    folder, prompt = checkpoint(name), reference["prompt"]
    exact = LanguageModel.from_pretrained(folder, "simple").logits(prompt)
    model = LanguageModel.from_pretrained(folder, backend, quantize="int8")
    rewrite(folder, rounded)
    expected = LanguageModel.from_pretrained(folder, "simple")

    logits = model.logits(prompt)
    np.testing.assert_allclose(logits, expected.logits(prompt), 0, 1e-4)
    assert np.abs(logits - exact).max() > 1e-3
    assert model.generate_ids(prompt[:9], 12) == expected.generate_ids(prompt[:9], 12)


def in_blocks(name, tensor):
    """As GGUF's own package rounds to Q4_0, but for the tables and rows that make no blocks."""
    if not re.search(r"(proj|w\d)\.weight", name) or tensor.shape[1] % 32:
        return rounded(name, tensor)
    kind = gguf.GGMLQuantizationType.Q4_0
    return gguf.dequantize(gguf.quantize(tensor.astype(np.float32), kind), kind)


@pytest.mark.parametrize("name", ["llama", "mixtral"])
def test_int4_matches_a_checkpoint_rounded_by_gguf(name, checkpoint, reference, backend):
    folder, prompt = checkpoint(name), reference["prompt"][:30]
    model = LanguageModel.from_pretrained(folder, backend, quantize="int4")
    rewrite(folder, in_blocks)
    expected = LanguageModel.from_pretrained(folder, "simple")
    np.testing.assert_allclose(model.logits(prompt), expected.logits(prompt), 0, 1e-4)
    assert model.generate_ids(prompt, 6) == expected.generate_ids(prompt, 6)


@pytest.mark.parametrize("quantize", [None, "int8"])
def test_matrix_of_many_pieces_with_rows_of_zeros(checkpoint, quantize):
    table = np.random.default_rng(0).standard_normal((20_000, 32), np.float32) / 8
    table[::7] = 0
    folder, ids = checkpoint(config={"vocab_size": len(table)}), [1, 8191, 8192, 19_998]
    rewrite(folder, lambda name, tensor: table if "embed_tokens" in name else tensor)
    logits = LanguageModel.from_pretrained(folder, "simple", quantize=quantize).logits(ids)

    # A tied head's logits are the table's rows times one hidden state for each position.
    stored = (rounded("", table) if quantize else table).astype(np.float64)
    hidden = np.linalg.lstsq(stored[:200], logits.T[:200])[0]
    np.testing.assert_allclose(logits.T, stored @ hidden, 0, 1e-4)
    assert logits[:, 1::7].all()


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("quantize", ["int8", "int4"])
def test_rounding_does_not_hide_a_weight_that_is_not_finite(checkpoint, value, quantize):
    folder = checkpoint()
    rewrite(folder, lambda name, t: np.full_like(t, value) if "up_proj" in name else t)
    with pytest.raises(gb.ModelError, match="logit of nan"):
        LanguageModel.from_pretrained(folder, "simple", quantize=quantize).generate_ids([5], 1)


@pytest.mark.parametrize("quantize", ["int2", "", True])
def test_unknown_quantization(checkpoint, quantize):
    with pytest.raises(gb.ArgumentError, match="quantize must be 'int8', 'int4' or None"):
        LanguageModel.from_pretrained(checkpoint(), "simple", quantize=quantize)


def test_onnx_export_is_refused():
    with pytest.raises(gb.UnsupportedError, match=r"needs a safetensors checkpoint.*ONNX export"):
        LanguageModel.from_pretrained(EXPORT, "simple", quantize="int8")


def test_command_line(checkpoint, capsys):
    folder, options = checkpoint(), ["--backend", "simple", "--max-new-tokens", "40"]
    main(["generate", str(folder), "Hello", "--quantize", "int8", *options])
    rewrite(folder, rounded)
    expected = LanguageModel.from_pretrained(folder, "simple").generate("Hello", 40)
    assert capsys.readouterr().out == expected + "\n"
    assert main(["generate", str(EXPORT), "Hello", "--quantize", "int8", *options]) == 1
