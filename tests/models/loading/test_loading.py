import codecs
import sys
from unittest import mock

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import graphbuilder as gb
from graphbuilder.extend import is_fixed
from graphbuilder.models import LanguageModel
from graphbuilder_simple import SimpleBackend


def load(folder):
    return LanguageModel.from_pretrained(folder, "simple")


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("llama", {"model_type": "mamba"}, "mamba.*llama, mistral"),
        ("llama", {"architectures": ["LlamaForTokenClassification"]}, "TokenClassification"),
        ("llama", {"rope_parameters": {"rope_type": "proportional"}}, "proportional"),
        ("llama", {"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ("llama", {"attention_chunk_size": 16}, "attention_chunk_size"),
        ("mixtral", {"sliding_window": 4, "layer_types": ["full_attention"] * 2}, "layer_types"),
        ("llama", {"rope_parameters": {"partial_rotary_factor": 0.5}}, "partial_rotary_factor"),
        ("llama", {"rope_parameters": {"full_attention": {}}}, "rope_parameters"),
        ("llama", {"rope_interleaved": True}, "rope_interleaved"),
        ("llama", {"quantization_config": {"bits": 4}}, "quantization_config"),
        ("llama", {"hidden_act": "mish"}, "hidden_act.*mish"),
        ("llama", {"sliding_window": 4}, "sliding_window"),
        ("gemma3", {"attn_logit_softcapping": 50.0}, "attn_logit_softcapping"),
        ("gemma3", {"use_bidirectional_attention": True}, "use_bidirectional_attention"),
        ("gemma3", {"layer_types": ["chunked_attention"] * 6}, "chunked_attention"),
    ],
)
def test_unsupported_setting_is_refused_by_name(checkpoint, name, settings, cause):
    with pytest.raises(gb.UnsupportedError, match=cause):
        load(checkpoint(name, config=settings))


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("llama", {"model_type": None}, "model_type is missing"),
        ("llama", {"hidden_size": "32"}, "hidden_size.*positive integer"),
        ("llama", {"num_key_value_heads": 3}, "num_key_value_heads.*divisor"),
        ("llama", {"rope_scaling": {"type": "linear"}}, "factor is missing"),
        ("llama", {"intermediate_size": 64}, r"gate_proj.weight has shape \[48, 32\].*\[64, 32\]"),
        ("llama", {"tie_word_embeddings": False}, "no tensor lm_head.weight"),
        ("gemma3", {"layer_types": ["full_attention"]}, "layer_types.*6 layers"),
        ("gemma3", {"rope_parameters": {"rope_theta": 5.0}}, "rope_parameters"),
    ],
)
def test_invalid_config_names_the_cause(checkpoint, name, settings, cause):
    with pytest.raises(gb.ModelError, match=cause):
        load(checkpoint(name, config=settings))


@pytest.mark.parametrize("settings", [{"num_beams": 4}, {"suppress_tokens": [5]}])
def test_unsupported_generation_setting_is_refused_by_name(checkpoint, settings):
    with pytest.raises(gb.UnsupportedError, match=next(iter(settings))):
        load(checkpoint(generation_config=settings))


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
@pytest.mark.parametrize("kept", [None, 0, 4, 100, -10])
def test_missing_or_cut_file_is_named(checkpoint, name, kept):
    path = checkpoint() / name
    if kept is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(gb.ModelError, match=f"{name} is {'missing' if kept is None else 'cut'}"):
        load(path.parent).generate("Hello", 1)


def test_missing_shard_is_named(checkpoint):
    shard = max(checkpoint("llama-sharded").glob("*.safetensors"))
    shard.unlink()
    with pytest.raises(gb.ModelError, match=f"{shard.name} is missing"):
        load(shard.parent)


def test_path_that_is_not_a_folder(checkpoint, tmp_path):
    with pytest.raises(gb.ModelError, match="absent does not exist"):
        load(tmp_path / "absent")
    with pytest.raises(gb.ModelError, match="is a file"):
        load(checkpoint() / "config.json")


@pytest.mark.parametrize(
    ("weight", "error", "cause"),
    [
        (np.ones(32, np.int8), gb.UnsupportedError, "model.norm.weight is stored as I8"),
        (np.full(32, np.nan, np.float32), gb.ModelError, "logit of nan"),
    ],
)
def test_unusable_weight(checkpoint, weight, error, cause):
    path = checkpoint("gemma3") / "model.safetensors"
    tensors = {name: tensor.copy() for name, tensor in load_file(path).items()}
    save_file(tensors | {"model.norm.weight": weight}, path)
    with pytest.raises(error, match=cause):
        load(path.parent).generate_ids([5], 1)


@pytest.mark.parametrize("quantize", [None, "int8"])
def test_products_take_fixed_weights_and_a_tied_table_is_held_once(checkpoint, quantize):
    seen = []

    class Watching(SimpleBackend):
        def claim(self, op, *operands):
            if op.name == "quantized_matmul":
                seen.append((operands[1].dtype, is_fixed(operands[1])))
            return False

    backend = Watching()
    backend.rules = {}  # which would add products of their own
    with mock.patch.object(backend, "upload", wraps=backend.upload) as upload:
        model = LanguageModel.from_pretrained(checkpoint(), backend, quantize=quantize)
    assert [call.args[0].shape for call in upload.call_args_list].count((264, 32)) == 1
    model.logits([5, 6])
    assert len(seen) >= 5  # four in the block, and the head
    assert set(seen) == {(gb.int8 if quantize else gb.bfloat16, True)}


@pytest.mark.parametrize(
    ("old", "new"),
    [("model.embed_tokens", "lm_head"), ("model.", ""), ("model.", "model.language_model.")],
)
def test_other_names_for_the_same_weights(checkpoint, reference, old, new):
    path = checkpoint(config={"architectures": ["LlamaModel"]}) / "model.safetensors"
    save_file({name.replace(old, new): x.copy() for name, x in load_file(path).items()}, path)
    assert load(path.parent).generate("Hello", 12) == reference["question"]["text"]


def test_a_revision_reaches_the_hub_and_is_refused_for_a_folder(checkpoint):
    folder = checkpoint()
    with mock.patch("huggingface_hub.snapshot_download", return_value=folder) as download:
        LanguageModel.from_pretrained("someone/model", "simple", revision="v2")
    assert download.call_args.kwargs["revision"] == "v2"
    with pytest.raises(gb.ArgumentError, match="revision is for the hub"):
        LanguageModel.from_pretrained(folder, "simple", revision="v2")


def test_files_may_start_with_a_byte_order_mark(checkpoint, reference):
    folder = checkpoint()
    for path in [*folder.glob("*.json"), *folder.glob("*.jinja")]:
        path.write_bytes(codecs.BOM_UTF8 + path.read_bytes())
    assert load(folder).generate("Hello", 12) == reference["question"]["text"]


def test_only_text_and_the_hub_need_the_extra(checkpoint, reference, monkeypatch):
    for module in ("tokenizers", "safetensors", "huggingface_hub", "jinja2"):
        monkeypatch.setitem(sys.modules, module, None)
    model, expected = load(checkpoint()), reference["question"]
    assert model.generate_ids(expected["prompt"], 12) == expected["greedy"]
    with pytest.raises(gb.ModelError, match=r"needs tokenizers.*graphbuilder\[models\]"):
        model.generate("Hello")
    with pytest.raises(gb.ModelError, match=r"needs huggingface_hub.*graphbuilder\[models\]"):
        load("someone/model")
