"""On files that llama.cpp's converter and quantiser wrote; see make_gguf.py."""

import json
import shutil
import struct
from pathlib import Path
from unittest import mock

import gguf
import numpy as np
import pytest

import graphbuilder as gb
from graphbuilder.extend import unpacked
from graphbuilder.models import LanguageModel
from graphbuilder.models.loading.gguf.file import GgufFile
from graphbuilder.models.loading.gguf.vocabulary import read_gguf_vocabulary
from graphbuilder.models.loading.tokenizer import Tokenizer

MODELS = Path(__file__).parents[1]
FILES = MODELS / "gguf"
PARTS = sorted((FILES / "split").iterdir())
VOCABULARIES = json.loads((FILES / "vocabularies" / "ids.json").read_bytes())
Kind = gguf.GGMLQuantizationType


def load(path):
    return LanguageModel.from_pretrained(path, "simple")


def rewrite(source, target, kind_of=lambda tensor: Kind.F32, extra=None):
    """With each matrix in the kind that is given for it."""
    reader = gguf.GGUFReader(source)
    writer = gguf.GGUFWriter(target, reader.fields["general.architecture"].contents())
    for key, field in reader.fields.items():
        if not key.startswith(("GGUF.", "general.")):
            writer.add_key_value(key, field.contents(), field.types[0])
    for tensor in reader.tensors:
        values = gguf.dequantize(tensor.data, tensor.tensor_type)
        kind = kind_of(tensor) if values.ndim > 1 and values.shape[-1] % 32 == 0 else Kind.F32
        writer.add_tensor(tensor.name, gguf.quantize(values, kind), raw_dtype=kind)
    if extra:
        writer.add_tensor(extra, np.ones(4, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return target


@pytest.mark.parametrize("path", sorted(FILES.glob("*.gguf")), ids=lambda path: path.stem)
def test_each_architecture_matches_transformers(path, reference, backend):
    model = LanguageModel.from_pretrained(path, backend)
    logits = model.logits(reference["prompt"])[reference["rows"]]
    with np.load(MODELS / "references" / "logits.npz") as expected:
        np.testing.assert_allclose(logits, expected[path.stem], 0, 1e-4)


@pytest.mark.parametrize("path", [PARTS[0], PARTS[-1], PARTS[0].parent])
def test_a_split_file_with_its_tokenizer_and_template(path, reference):
    model, expected = load(path), reference["chat"]
    assert model.encode(expected["messages"]) == expected["prompt"]
    assert model.encode(expected["messages"][-1]["content"], chat=False) == expected["plain"]
    assert model.generate(expected["messages"], 40) == expected["text"]


@pytest.mark.parametrize("name", VOCABULARIES["ids"])
def test_tokenizers_give_the_originals_ids(name):
    file = GgufFile([FILES / "vocabularies" / f"{name}.gguf"])
    tokenizer = Tokenizer(read_gguf_vocabulary(file))
    ids = [tokenizer.encode(text, False, {}) for text in VOCABULARIES["texts"]]
    assert ids == VOCABULARIES["ids"][name]
    assert list(map(tokenizer.decode, ids)) == VOCABULARIES["texts"]


@pytest.mark.parametrize("format", ["q8_0", "q4_0", "q5_0", "q4_k", "q5_k", "q6_k"])
def test_blocks_mean_what_the_package_says(format):
    kind = Kind[format.upper()]
    blocks = np.random.default_rng(0).integers(0, 256, (3, 2 * gguf.GGML_QUANT_SIZES[kind][1]))
    blocks[:, 1::2] &= 0xBF  # so that each float16 is finite
    blocks[0, 1::2] = blocks[1, ::2] & 0xBF
    blocks = blocks.astype(np.uint8)
    weights = gb.jit(lambda w: unpacked(w, format), "simple")(blocks).to_numpy()
    np.testing.assert_array_equal(weights, gguf.dequantize(blocks, kind))


def check_like_widened(path, backend, tmp_path):
    with mock.patch.object(gb.nn, "quantized_matmul", wraps=gb.nn.quantized_matmul) as product:
        model, prompt = LanguageModel.from_pretrained(path, backend), list(range(3, 60, 3))
        logits, ids = model.logits(prompt), model.generate_ids(prompt, 5, stop_ids=())
    widened = load(rewrite(path, tmp_path / "wide.gguf"))
    np.testing.assert_allclose(logits, widened.logits(prompt), 0, 1e-4)
    assert ids == widened.generate_ids(prompt, 5, stop_ids=())
    return {call.kwargs.get("format", "rows") for call in product.call_args_list} - {"rows"}


def test_the_quantisers_file_stays_packed(backend, tmp_path):
    formats = check_like_widened(FILES / "q4_k_m" / "model.gguf", backend, tmp_path)
    assert formats == {"q4_k", "q6_k", "q8_0"}


def test_packed_experts_beside_kinds_that_are_widened(backend, tmp_path):
    def kind_of(tensor):
        kinds = {"exps": Kind.Q5_0, "attn_q": Kind.Q4_1, "attn_k": Kind.Q4_0, "attn_v": Kind.F16}
        return next((kind for part, kind in kinds.items() if part in tensor.name), Kind.Q8_0)

    path = rewrite(FILES / "mixtral.gguf", tmp_path / "mixed.gguf", kind_of)
    assert check_like_widened(path, backend, tmp_path) == {"q5_0", "q4_0", "q8_0"}


def test_a_tensor_with_no_place_is_refused(tmp_path):
    path = rewrite(FILES / "qwen2.gguf", tmp_path / "more.gguf", extra="blk.0.attn_gate.weight")
    with pytest.raises(gb.UnsupportedError, match=r"has blk\.0\.attn_gate\.weight"):
        load(path)


def test_a_missing_or_renamed_part_is_named(tmp_path):
    with pytest.raises(gb.ModelError, match=f"{PARTS[-1].name} is missing"):
        load(shutil.copy(PARTS[0], tmp_path))
    with pytest.raises(gb.ModelError, match=f"one of {len(PARTS)} parts"):
        load(shutil.copy(PARTS[0], tmp_path / "model.gguf"))
    with pytest.raises(gb.ModelError, match=r"several GGUF files \(llama-0.*, model.gguf\)"):
        load(tmp_path)


def header(tensors, keys):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, keys)


def one_list(kind, count):
    return header(0, 1) + struct.pack("<Q1sIIQ", 1, b"k", 9, kind, count)


@pytest.mark.parametrize(
    "start",
    [b"", b"text", header(2**40, 0), header(0, 2**40), *(one_list(k, 2**40) for k in (0, 8, 9))],
    ids=["zeros", "text", "tensors", "keys", "bytes", "strings", "lists"],
)
def test_an_absurd_file(tmp_path, start):
    (tmp_path / "bad.gguf").write_bytes(start + bytes(100))
    with pytest.raises(gb.ModelError, match=r"bad\.gguf is cut short or damaged"):
        load(tmp_path / "bad.gguf")


def test_cut_and_damaged_files_give_our_own_errors(tmp_path):
    whole, path = (FILES / "gemma2.gguf").read_bytes(), tmp_path / "bad.gguf"
    for length in [*range(0, 2400, 97), len(whole) - 40]:
        path.write_bytes(whole[:length])
        with pytest.raises(gb.ModelError, match="cut short"):
            load(path)
    random, failures = np.random.default_rng(0), 0
    for place in random.choice(2400, 150):
        path.write_bytes(whole[:place] + random.bytes(1) + whole[place + 1 :])
        try:
            load(path)
        except (gb.ModelError, gb.UnsupportedError):
            failures += 1
    assert failures > 50


@pytest.mark.parametrize("name", ["someone/model", f"someone/model/split/{PARTS[1].name}"])
def test_the_hub_is_asked_for_that_model_alone(name):
    files = [f"split/{part.name}" for part in PARTS]
    with (
        mock.patch("huggingface_hub.snapshot_download", return_value=FILES) as download,
        mock.patch("huggingface_hub.list_repo_files", return_value=[*files, "mmproj.gguf"]),
    ):
        assert load(name).vocab_size == 264
    download.assert_called_with("someone/model", revision=None, allow_patterns=files)


def test_a_repository_of_gguf_files_may_have_a_config(tmp_path):
    shutil.copy(FILES / "olmo2.gguf", tmp_path)
    (tmp_path / "config.json").write_text("{}")
    with (
        mock.patch("huggingface_hub.snapshot_download", return_value=tmp_path),
        mock.patch("huggingface_hub.file_exists", return_value=False),
        mock.patch("huggingface_hub.list_repo_files", return_value=["config.json", "olmo2.gguf"]),
    ):
        assert load("someone/model").vocab_size == 264
