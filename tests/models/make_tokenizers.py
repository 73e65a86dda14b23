"""Records what transformers makes of variations of a tokenizer's files.

pip install -e '.[bench]' && python tests/models/make_tokenizers.py
"""

import json
import random
import tempfile
from pathlib import Path

import transformers

SPACE = "\u2581"
TEXTS = [" a cat</s> at", "a</s>b", "<s>a<|tool|> b<|late|>", "at <pad> a<eos>", "  a"]
PIECES = ["<unk>", "<s>", "</s>", "<pad>", "<eos>", SPACE, *"abct<>|/"]
MERGES = [[SPACE, "a"], ["a", "t"], [SPACE, "c"], [f"{SPACE}c", "at"], [SPACE, "b"], [SPACE, SPACE]]
VOCAB = [*PIECES, *map("".join, MERGES), *"deloprs"]
TEMPLATE = "{{ bos_token }}{{ messages[0].content }}{{ eos_token }}a{{ pad_token }}{{ tool_token }}"


def special(content, **flags):
    usual = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {"content": content, **usual, **flags}


#: As Llama 2's was first saved.
TOKENIZER = {
    "version": "1.0",
    "added_tokens": [special(text, id=i, special=True) for i, text in enumerate(PIECES[:3])],
    "normalizer": {
        "type": "Sequence",
        "normalizers": [
            {"type": "Prepend", "prepend": SPACE},
            {"type": "Replace", "pattern": {"String": " "}, "content": SPACE},
        ],
    },
    "decoder": {
        "type": "Sequence",
        "decoders": [
            {"type": "Replace", "pattern": {"String": SPACE}, "content": " "},
            {"type": "Fuse"},
            {"type": "Strip", "content": " ", "start": 1, "stop": 0},
        ],
    },
    "model": {"type": "BPE", "vocab": {text: i for i, text in enumerate(VOCAB)}, "merges": MERGES},
}
LISTED = {str(i): special(text, special=True) for i, text in enumerate(PIECES[:3])}
LATER = {str(len(VOCAB)): special("<|tool|>", special=True, rstrip=True)}
LATER |= {str(len(VOCAB) + 1): special("<|late|>", special=False)}
#: Each key of tokenizer_config.json is left out half of the time.
CONFIG = {
    "legacy": [True, False],
    "add_prefix_space": [True, False, None],
    "added_tokens_decoder": [LISTED, LISTED | LATER],
    "bos_token": ["<s>", None],
    "eos_token": ["</s>", "<eos>"],
    "pad_token": ["<pad>", special("<pad>", __type="AddedToken", lstrip=True)],
    "tool_token": ["<pad>"],
    "additional_special_tokens": [["<eos>"]],
}
CLASSES = ["LlamaTokenizer", "LlamaTokenizerFast", "PreTrainedTokenizerFast"]
FILES = {
    "special_tokens_map.json": [{"eos_token": "<eos>"}, {"pad_token": special("<pad>")}],
    "added_tokens.json": [{"<|tool|>": len(VOCAB)}],
}


def some(choices):
    return {key: random.choice(values) for key, values in choices.items() if random.random() < 0.5}


def record():
    config = some(CONFIG) | {"tokenizer_class": random.choice(CLASSES), "chat_template": TEMPLATE}
    model = {"model_type": random.choice(["llama", "llama", "mistral", "mixtral", "phi3"])}
    files = some(FILES) | {"tokenizer_config.json": config, "config.json": model}
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (files | {"tokenizer.json": TOKENIZER}).items():
            Path(folder, name).write_text(json.dumps(content))
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = [tokenizer(text)["input_ids"] for text in TEXTS]
    ids.append(tokenizer.apply_chat_template([{"role": "user", "content": "a cat"}])["input_ids"])
    return {"files": files, "ids": ids, "decoded": tokenizer.decode(ids[0], True)}


if __name__ == "__main__":
    random.seed(0)
    cases = ",\n".join(json.dumps(record()) for _ in range(80))
    start = json.dumps({"tokenizer": TOKENIZER, "texts": TEXTS}).removesuffix("}")
    path = Path(__file__).parent / "references" / "tokenizers.json"
    path.write_text(f'{start}, "cases": [\n{cases}\n]}}\n')
