"""Makes the files in `gguf/` from the tiny checkpoints, with llama.cpp's converter and quantiser.

    pip install -e '.[bench]' && python tests/models/make_gguf.py LLAMA_CPP_SOURCE_FOLDER

The converter knows only published tokenizers, so it is told the kind of ours, or to write none.
"""

import json
import runpy
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

HERE, SOURCE = Path(__file__).parent, Path(sys.argv[1])
sys.path[:0] = [str(SOURCE), str(SOURCE / "gguf-py"), str(HERE.parents[1] / "benchmarks")]

import conversion  # noqa: E402
import make_references as tiny  # noqa: E402
import sentencepiece  # noqa: E402
import tokenizers  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402

import llama  # noqa: E402

FILES = HERE / "gguf"
TEXTS = ["It's 12345 o'clock,\n\n  isn't it?", " the other  one ", "Ça va? 🙂 日本", "a\tb1"]
LESSONS = [*(HERE.parents[1] / "docs" / "semantics.md").read_text().splitlines(), *TEXTS[:2] * 50]


def convert(folder, target, *options, pre=None):
    config = json.loads((folder / "config.json").read_text())
    kind = conversion.get_model_class(config["architectures"][0])
    name, method = "set_vocab", kind._set_vocab_none
    if pre:
        name, method = "get_vocab_base_pre", lambda *_: pre
    target.parent.mkdir(parents=True, exist_ok=True)
    line = ["", folder, "--outtype", "bf16", "--outfile", target, *options]
    with mock.patch.object(kind, name, method), mock.patch("sys.argv", list(map(str, line))):
        runpy.run_path(str(SOURCE / "convert_hf_to_gguf.py"), run_name="__main__")


def architectures(scratch):
    for name in tiny.FURTHER:
        folder = shutil.copytree(HERE / "checkpoints" / name, scratch / name)
        counted = {"model": {"vocab": [0] * tiny.VOCAB}, "added_tokens": []}  # for Gemma 3
        (folder / "tokenizer.json").write_text(json.dumps(counted))
        convert(folder, FILES / f"{name}.gguf")
    split = "--split-max-tensors", "8"
    convert(HERE / "checkpoints" / "llama", FILES / "split" / "llama.gguf", *split, pre="gpt-2")


def quantised(scratch):
    """Rows of 256 take the K kinds, and the shorter ones of the down projection another."""
    sizes = {"hidden_size": 256, "intermediate_size": 32, "num_hidden_layers": 1}
    sizes |= {"num_key_value_heads": 1, "vocab_size": 64, "tie_word_embeddings": True}
    tiny.make_checkpoint(scratch / "wide", "llama", tiny.SIZES | sizes, torch.bfloat16, "1GB")
    convert(scratch / "wide", scratch / "wide.gguf")
    llama.quantize(scratch / "wide.gguf", "q4_k_m", FILES / "q4_k_m")


def pieces(folder, implies_space):
    options = {"model_type": "bpe", "vocab_size": 500, "byte_fallback": True, "minloglevel": 2}
    options |= {"normalization_rule_name": "identity", "remove_extra_whitespaces": False}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(LESSONS),
        model_prefix=folder / "tokenizer",
        add_dummy_prefix=implies_space,
        **options,
    )
    (folder / "tokenizer_config.json").write_text(json.dumps({"add_prefix_space": implies_space}))
    model = sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))
    return model.encode(TEXTS, add_bos=True)


def byte_pairs(folder, kind):
    tokenizer = kind().backend_tokenizer
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    options = {"vocab_size": 500, "initial_alphabet": alphabet, "special_tokens": ["<|endoftext|>"]}
    tokenizer.train_from_iterator(LESSONS, tokenizers.trainers.BpeTrainer(**options))
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    return [tokenizer.encode(text).ids for text in TEXTS]


def vocabularies(scratch):
    recipes = {
        "pieces": (pieces, True),
        "pieces-with-no-prefix": (pieces, False),
        "gpt-2": (byte_pairs, transformers.GPT2Tokenizer),
        "qwen2": (byte_pairs, transformers.Qwen2Tokenizer),
    }
    ids = {}
    for name, (train, setting) in recipes.items():
        folder = scratch / f"vocabulary-{name}"
        config = transformers.LlamaConfig(**tiny.SIZES | {"vocab_size": 500})
        config.architectures = ["LlamaForCausalLM"]
        config.save_pretrained(folder)
        ids[name] = train(folder, setting)
        convert(folder, FILES / "vocabularies" / f"{name}.gguf", "--vocab-only", pre=name)
    (FILES / "vocabularies" / "ids.json").write_text(json.dumps({"texts": TEXTS, "ids": ids}))


if __name__ == "__main__":
    torch.manual_seed(0)
    shutil.rmtree(FILES, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        for make in architectures, vocabularies, quantised:
            make(Path(scratch))
