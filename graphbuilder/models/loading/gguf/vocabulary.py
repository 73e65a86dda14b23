"""Rebuilds a tokenizer from a GGUF file, which lists its tokens but only names its rules."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import graphbuilder as gb
from graphbuilder.models.loading.files import reading
from graphbuilder.models.loading.gguf.file import GgufFile
from graphbuilder.models.loading.vocabulary import SPACE, Vocabulary, added_token, pieces_decoder
from graphbuilder.models.settings import Settings

_NORMAL, _UNKNOWN, _CONTROL, _USER_DEFINED, _UNUSED = 1, 2, 3, 4, 5
#: The names of special tokens in templates, and in GGUF.
_SPECIAL = {"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding"}
#: A file has room for one stop token. These also end an answer, where they are special.
_ENDS = {"<|endoftext|>", "<|end_of_text|>", "<|im_end|>", "<|end|>", "<end_of_turn>", "<eos>"}
_ENDS |= {"<|eot_id|>", "<|eom_id|>"}

_CONTRACTION, _LEAD = "(?i:'s|'t|'re|'ve|'m|'ll|'d)", r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_WORDS = [_CONTRACTION, _LEAD + r"\p{L}+"]
_CASED = [f"{_LEAD}{_UPPER}*{_LOWER}+", f"{_LEAD}{_UPPER}+{_LOWER}*"]


def _split(words: Sequence[str], digits: str, after_signs: str = "") -> dict[str, Any]:
    signs = rf" ?[^\s\p{{L}}\p{{N}}]+[\r\n{after_signs}]*"
    pattern = "|".join([*words, r"\p{N}" + digits, signs, r"\s*[\r\n]+", r"\s+(?!\S)", r"\s+"])
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


class _Rules(NamedTuple):
    """How a tokenizer of bytes cuts text into words."""

    #: A first step. Unless it is a `Split`, GPT-2's pattern follows.
    step: dict[str, Any] | None = None
    composes: bool = False
    #: Whether a word that is a token is taken whole, whatever the merges would make of it.
    whole_words: bool = False
    #: For files that do not say.
    adds_bos: bool = False


_THREES, _DIGITS = _split(_WORDS, "{1,3}"), _Rules({"type": "Digits", "individual_digits": True})
_RULES = {
    "gpt-2": _Rules(),
    "olmo": _Rules(composes=True),
    "dbrx": _Rules(_THREES),
    "smaug-bpe": _Rules(_THREES, whole_words=True),
    "gpt-4o": _Rules(_split([f"{word}{_CONTRACTION}?" for word in _CASED], "{1,3}", "/")),
    "tekken": _Rules(_split(_CASED, "", "/"), whole_words=True, adds_bos=True),
    **dict.fromkeys(["smollm", "refact", "starcoder"], _DIGITS),
    **dict.fromkeys(["qwen2", "deepseek-r1-qwen"], _Rules(_split(_WORDS, ""), composes=True)),
    **dict.fromkeys(
        ["llama-bpe", "llama3", "llama-v3", "lfm2"],
        _Rules(_THREES, whole_words=True, adds_bos=True),
    ),
}


def read_stop_ids(file: GgufFile) -> frozenset[int]:
    own = _own(file)
    with reading(file.path):
        ids = {int(own[key]) for x in ("eos", "eot", "eom") if (key := f"{x}_token_id") in own}
        if "tokens" in own and "token_type" in own:
            pairs = enumerate(zip(own["tokens"].read(), own["token_type"].tolist(), strict=True))
            ids |= {i for i, (text, kind) in pairs if text in _ENDS and kind != _NORMAL}
    return frozenset(ids)


def read_gguf_vocabulary(file: GgufFile) -> Vocabulary:
    own = _own(file)
    if "tokens" not in own:
        raise gb.ModelError(
            f"{file.path} has no tokenizer; text needs one, though token ids do not"
        )
    with reading(file.path):
        names = Settings(
            str(file.path), {f"tokenizer.ggml.{k}": own.get(k) for k in ("model", "pre")}
        )
        tokens, kinds = own["tokens"].read(), own["token_type"].tolist()
        vocab = {text: index for index, text in enumerate(tokens) if text != f"[PAD{index}]"}
        kinds = [k if text in vocab else _UNUSED for text, k in zip(tokens, kinds, strict=True)]
        is_phi = file.metadata["general.architecture"] == "phi3"
        if names.choice("tokenizer.ggml.model", ("gpt2", "llama")) == "gpt2":
            if "pre" not in own:
                raise gb.UnsupportedError(f"{file.path} names no rules for words; convert it again")
            rules = _RULES[names.choice("tokenizer.ggml.pre", _RULES)]
            description, adds_bos, is_phi = _of_bytes(own, vocab, rules), rules.adds_bos, False
        else:
            description, adds_bos = _of_pieces(own, tokens, kinds, vocab), True
        description["added_tokens"] = [
            added_token(text, index, kind != _USER_DEFINED)
            | {"rstrip": is_phi and text not in ("<unk>", "<s>", "<|endoftext|>")}  # as Phi-3's own
            for index, (text, kind) in enumerate(zip(tokens, kinds, strict=True))
            if kind in (_UNKNOWN, _CONTROL, _USER_DEFINED)
        ]
        special = {
            f"{name}_token": tokens[own[key]]
            for name, other in _SPECIAL.items()
            if (key := f"{other}_token_id") in own
        }
        if own.get("add_bos_token", adds_bos) and "bos_token" in special:
            description["post_processor"] = _starting_with(
                special["bos_token"], own["bos_token_id"]
            )
    keys = {"default": "tokenizer.chat_template", "tool_use": "tokenizer.chat_template.tool_use"}
    templates = {name: file.metadata[key] for name, key in keys.items() if key in file.metadata}
    return Vocabulary(file.path, {"version": "1.0", **description}, templates, special)


def _own(file: GgufFile) -> dict[str, Any]:
    prefix = "tokenizer.ggml."
    return {k.removeprefix(prefix): v for k, v in file.metadata.items() if k.startswith(prefix)}


def _of_bytes(own: Mapping[str, Any], vocab: dict[str, int], rules: _Rules) -> dict[str, Any]:
    merges = [merge.split(" ") for merge in own["merges"].read()] if "merges" in own else []
    is_split = rules.step is not None and rules.step["type"] == "Split"
    last = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    steps = [*filter(None, [rules.step]), last | {"use_regex": not is_split}]
    model = {"type": "BPE", "vocab": vocab, "merges": merges, "ignore_merges": rules.whole_words}
    return {
        "normalizer": {"type": "NFC"} if rules.composes else None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "model": model,
        "decoder": steps[-1],
    }


def _of_pieces(
    own: Mapping[str, Any], tokens: Sequence[str], kinds: Sequence[int], vocab: dict[str, int]
) -> dict[str, Any]:
    """SentencePiece joins whichever two neighbours make the piece of the highest score."""
    pieces = zip(tokens, own["scores"].tolist(), kinds, strict=True)
    scores = {text: score for text, score, kind in pieces if kind == _NORMAL}
    merges = [
        [text[:cut], text[cut:]]
        for text in sorted(scores, key=lambda text: -scores[text])
        for cut in range(1, len(text))
        if text[:cut] in scores and text[cut:] in scores
    ]
    implied = bool(own.get("add_space_prefix", True))
    steps: list[Any] = [{"type": "Prepend", "prepend": SPACE}] if implied else []
    steps.append({"type": "Replace", "pattern": {"String": " "}, "content": SPACE})
    unknown = tokens[kinds.index(_UNKNOWN)] if _UNKNOWN in kinds else None
    fallbacks = {"byte_fallback": True, "unk_token": unknown, "fuse_unk": True}
    return {
        "normalizer": {"type": "Sequence", "normalizers": steps},
        "model": {"type": "BPE", "vocab": vocab, "merges": merges, **fallbacks},
        "decoder": pieces_decoder(implied),
    }


def _starting_with(token: str, index: int) -> dict[str, Any]:
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    start = {"SpecialToken": {"id": token, "type_id": 0}}
    return {
        "type": "TemplateProcessing",
        "single": [start, first],
        "pair": [start, first, second],
        "special_tokens": {token: {"id": token, "ids": [index], "tokens": [token]}},
    }
