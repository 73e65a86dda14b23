"""Reads a folder's tokenizer as transformers does, which lets the other files amend its own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from graphbuilder.models.loading.chat_template import read_templates
from graphbuilder.models.loading.files import absent, exists, read_json, reading

#: What SentencePiece writes for a space.
SPACE = "\N{LOWER ONE EIGHTH BLOCK}"

_END = "<|endoftext|>"
#: The special tokens that transformers' classes have unless a file names others.
_DEFAULTS = {
    "LlamaTokenizer": {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"},
    "GemmaTokenizer": {f"{x}_token": f"<{x}>" for x in ("unk", "bos", "eos", "pad", "mask")},
    "Qwen2Tokenizer": {"unk_token": _END, "eos_token": _END, "pad_token": _END},
    "GPT2Tokenizer": {"unk_token": _END, "bos_token": _END, "eos_token": _END},
}
#: The class of a model type whose files name none.
_USUAL_CLASSES = {
    "gpt2": "GPT2Tokenizer",
    **dict.fromkeys(["gemma", "gemma2", "gemma3", "gemma3_text"], "GemmaTokenizer"),
    **dict.fromkeys(["qwen3", "qwen3_moe"], "Qwen2Tokenizer"),
}
#: For these, transformers overrules the files. With no class, `tokenizer.json` stands as it is.
_FORCED_CLASSES = dict.fromkeys(["granite", "mistral", "mixtral", "olmo2", "phi3"], "")
_FORCED_CLASSES["qwen2"] = "Qwen2Tokenizer"


class Vocabulary(NamedTuple):
    """All that turns a prompt into ids."""

    origin: Path
    #: What a `tokenizer.json` holds.
    description: dict[str, Any]
    #: The chat templates, by name.
    templates: dict[str, str]
    #: Their variables, such as `bos_token`.
    special_tokens: dict[str, str]


def read_vocabulary(folder: Path) -> Vocabulary:
    path, config_path = folder / "tokenizer.json", folder / "tokenizer_config.json"
    if not exists(path):
        raise absent(f"{path} is missing; text needs it, though token ids do not")
    description, config = read_json(path), read_json(config_path, optional=True)
    model_type = str(read_json(folder / "config.json", optional=True).get("model_type"))
    stated = str(config.get("tokenizer_class") or _USUAL_CLASSES.get(model_type))
    kind = _FORCED_CLASSES.get(model_type, stated.removesuffix("Fast"))
    listed: dict[Any, Any] = {}
    if "added_tokens_decoder" not in config:  # the older files count only then
        config |= read_json(folder / "special_tokens_map.json", optional=True)
        listed = read_json(folder / "added_tokens.json", optional=True)
    with reading(config_path):
        named, unnamed = _special_tokens(_DEFAULTS.get(kind, {}) | config)
        known = {token["content"] for token in description.get("added_tokens", [])}
        special = {token["content"] for token in (*named.values(), *unnamed)}
        added = [
            added_token(text, index, text in special) | {"normalized": text not in special}
            for text, index in listed.items()
            if text not in known
        ]
        for index, token in config.get("added_tokens_decoder", {}).items():
            added.append(_completed(token, int(index), token.get("special", False)))
    with reading(path):
        _add(description, added, [*named.values(), *unnamed])
        if kind == "LlamaTokenizer" and _writes_spaces(description):
            _set_prefix(description, config)
    variables = {name: token["content"] for name, token in named.items()}
    return Vocabulary(path, description, read_templates(folder, config), variables)


def added_token(text: str, index: int, special: bool) -> dict[str, Any]:
    """An entry of `added_tokens`, which is matched as it is written."""
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {"id": index, "content": text, **flags, "special": special}


def _completed(token: Mapping[str, Any], index: int, special: bool) -> dict[str, Any]:
    usual = added_token(token["content"], index, special) | {"normalized": not special}
    return usual | {key: token[key] for key in usual.keys() & token.keys() - {"id", "special"}}


def _special_tokens(config: Mapping[str, Any]) -> tuple[dict[str, Any], list[Any]]:
    """Those that have names and the rest, each as an object with a `content`."""

    def entry(token: Any) -> Any:
        return {"content": token} if isinstance(token, str) else token

    extra = config.get("extra_special_tokens") or config.get("additional_special_tokens") or []
    named = {k: v for k, v in config.items() if k.endswith("_token") and isinstance(v, str | dict)}
    if isinstance(extra, dict):
        named, extra = named | extra, []
    return {name: entry(token) for name, token in named.items()}, list(map(entry, extra))


def _add(description: dict[str, Any], added: Iterable[Any], special: Iterable[Any]) -> None:
    """A special token that has no id anywhere is left out, as the model has no row for it."""
    tokens = {token["content"]: token for token in (*description.get("added_tokens", []), *added)}
    vocab = description["model"]["vocab"]
    ids = vocab if isinstance(vocab, dict) else {piece: i for i, (piece, _) in enumerate(vocab)}
    tokens |= {
        text: _completed(token, ids[text], special=True)
        for token in special
        if (text := token["content"]) not in tokens and text in ids
    }
    description["added_tokens"] = sorted(tokens.values(), key=lambda token: token["id"])


def _writes_spaces(description: Mapping[str, Any]) -> bool:
    """Some files name Llama's class for a tokenizer of quite another kind."""
    return SPACE in str([description.get("normalizer"), description.get("pre_tokenizer")])


def _set_prefix(description: dict[str, Any], config: Mapping[str, Any]) -> None:
    """Whether a space is implied before the text, and again after each special token."""
    implied = config.get("add_prefix_space") is not False
    scheme = ("always" if config.get("legacy") else "first") if implied else "never"
    spaces = {"type": "Metaspace", "replacement": SPACE, "prepend_scheme": scheme, "split": False}
    description.update(normalizer=None, pre_tokenizer=spaces, decoder=pieces_decoder(implied))


def pieces_decoder(strips: bool) -> dict[str, Any]:
    """SentencePiece's decoder, which `strips` the space that was implied before a text."""
    steps: list[Any] = [{"type": "Replace", "pattern": {"String": SPACE}, "content": " "}]
    steps += [{"type": "ByteFallback"}, {"type": "Fuse"}]
    steps += [{"type": "Strip", "content": " ", "start": 1, "stop": 0}] if strips else []
    return {"type": "Sequence", "decoders": steps}
