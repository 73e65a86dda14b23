"""Turns a GGUF file's metadata back into the `config.json` that it came from."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphbuilder.models.loading.gguf.checkpoint import read_numbers
from graphbuilder.models.loading.gguf.file import GgufFile, Strings
from graphbuilder.models.settings import Settings

Config = dict[str, Any]

#: transformers' keys, and GGUF's after the architecture's name.
_KEYS = {
    "max_position_embeddings": "context_length",
    "hidden_size": "embedding_length",
    "intermediate_size": "feed_forward_length",
    "num_attention_heads": "attention.head_count",
    "num_key_value_heads": "attention.head_count_kv",
    "head_dim": "attention.key_length",
    "rms_norm_eps": "attention.layer_norm_rms_epsilon",
    "sliding_window": "attention.sliding_window",
    "is_causal": "attention.causal",
    "num_local_experts": "expert_count",
    "num_experts_per_tok": "expert_used_count",
    "moe_intermediate_size": "expert_feed_forward_length",
    "attn_logit_softcapping": "attn_logit_softcapping",
    "final_logit_softcapping": "final_logit_softcapping",
    "attention_multiplier": "attention.scale",
    "embedding_multiplier": "embedding_scale",
    "residual_multiplier": "residual_scale",
    "logits_scaling": "logit_scale",
}
#: The same for the keys of `rope_scaling`, after "rope.".
_ROTATION_KEYS = {
    "rope_type": "scaling.type",
    "factor": "scaling.factor",
    "original_max_position_embeddings": "scaling.original_context_length",
    "attention_factor": "scaling.yarn_attn_factor",
    "beta_fast": "scaling.yarn_beta_fast",
    "beta_slow": "scaling.yarn_beta_slow",
    "truncate": "scaling.yarn_truncate",
}


def read_gguf_config(file: GgufFile) -> Config:
    origin = str(file.path)
    stated = Settings(origin, {"architecture": _plain(file.metadata.get("general.architecture"))})
    name = stated.choice("architecture", _ARCHITECTURES)
    values = {k.removeprefix(f"{name}."): v for k, v in file.metadata.items() if k.startswith(name)}
    own = Settings(origin, {key: _plain(value) for key, value in values.items()})

    config: Config = {key: own.values.get(other) for key, other in _KEYS.items()}
    table = file.tensors.get("token_embd.weight")
    config |= {
        "model_type": name,
        "num_hidden_layers": own.count("block_count", most=len(file.tensors)),
        "vocab_size": table.dims[0] if table and table.dims else 1,
        "tie_word_embeddings": "output.weight" not in file.tensors,
        "attention_bias": "blk.0.attn_output.bias" in file.tensors,
        "mlp_bias": "blk.0.ffn_down.bias" in file.tensors,
        "sliding_window": config["sliding_window"] or None,
        "rope_theta": own.number("rope.freq_base", 10_000),
        "rope_scaling": _rotation(file, own),
        "eos_token_id": None,
    }
    return config | _ARCHITECTURES[name](file, own)


def _plain(value: Any) -> Any:
    if isinstance(value, Strings):
        return value.read()
    return value.tolist() if isinstance(value, np.ndarray) else value


def _rotation(file: GgufFile, own: Settings) -> Config:
    own.require_neutral({"rope.scaling.yarn_ext_factor": 1})
    table = {key: own.values.get(f"rope.{other}") for key, other in _ROTATION_KEYS.items()}
    if table["rope_type"] == "none":
        table["rope_type"] = None
    if "rope_freqs.weight" in file.tensors:  # Llama 3's scaling, as a divisor for each frequency
        short = long = read_numbers(file, "rope_freqs.weight")
    elif "rope_factors_long.weight" in file.tensors:
        short, long = (read_numbers(file, f"rope_factors_{x}.weight") for x in ("short", "long"))
    else:
        own.require_neutral({"rope.scaling.attn_factor": 1})
        return table
    gain = own.number("rope.scaling.attn_factor", 1)
    factors = {"short_factor": short, "long_factor": long, "attention_factor": gain}
    return table | {"rope_type": "longrope", **factors}


def _head_size(own: Settings) -> int:
    usual = own.count("embedding_length") // own.count("attention.head_count")
    return own.count("attention.key_length", usual)


def _usual(file: GgufFile, own: Settings) -> Config:
    own.require_neutral({"rope.dimension_count": _head_size(own)})
    return {}


def _llama(file: GgufFile, own: Settings) -> Config:
    kind = "mixtral" if own.values.get("expert_count") else "mistral"
    return {"model_type": kind, **_usual(file, own)}


def _qwen3_moe(file: GgufFile, own: Settings) -> Config:
    return {"model_type": "qwen3_moe", "norm_topk_prob": True}


def _phi3(file: GgufFile, own: Settings) -> Config:
    size = _head_size(own)
    turning = own.count("rope.dimension_count", size)
    return {
        "partial_rotary_factor": (turning + 0.5) / size,  # the width is rounded down
        "original_max_position_embeddings": own.values.get("rope.scaling.original_context_length"),
    }


def _smollm3(file: GgufFile, own: Settings) -> Config:
    pattern = own.values.get("attention.rope_pattern")
    return {"no_rope_layers": list(map(int, pattern)) if isinstance(pattern, list) else None}


def _granite(file: GgufFile, own: Settings) -> Config:
    own.require_neutral({"rope.scaling.finetuned": True})  # otherwise nothing is rotated
    return {"attention_multiplier": own.number("attention.scale", _head_size(own) ** -0.5)}


def _gemma_layers(own: Settings, largest_depth: int, period: int) -> Config:
    """The file lacks the scale of the scores, which is unusual in the largest model alone."""
    depth, size = own.count("block_count"), _head_size(own)
    if depth == largest_depth:
        size = own.count("embedding_length") // own.count("attention.head_count")
    slides = own.values.get("attention.sliding_window_pattern")
    if not isinstance(slides, list):
        period = own.count("attention.sliding_window_pattern", period)
        slides = ["attention.sliding_window" in own and (i + 1) % period for i in range(depth)]
    kinds = ["sliding_attention" if each else "full_attention" for each in slides]
    return {"query_pre_attn_scalar": size, "layer_types": kinds}


def _gemma2(file: GgufFile, own: Settings) -> Config:
    return _gemma_layers(own, 46, 2)


def _gemma3(file: GgufFile, own: Settings) -> Config:
    local = {"rope_local_base_freq": own.values.get("rope.freq_base_swa")}
    return {"model_type": "gemma3_text", **local, **_gemma_layers(own, 62, 6)}


def _lfm2(file: GgufFile, own: Settings) -> Config:
    heads = own.values.get("attention.head_count_kv")
    if not isinstance(heads, list):
        own.reject("attention.head_count_kv", "a list, with 0 for each convolution")
    return {
        "layer_types": ["full_attention" if count else "conv" for count in heads],
        "num_key_value_heads": next(filter(None, heads), None),
        "norm_eps": own.values.get("attention.layer_norm_rms_epsilon"),
        "conv_L_cache": own.values.get("shortconv.l_cache"),
        "conv_bias": any(name.endswith("shortconv.conv.bias") for name in file.tensors),
        "block_auto_adjust_ff_dim": False,
    }


def _gpt2(file: GgufFile, own: Settings) -> Config:
    eps = own.values.get("attention.layer_norm_epsilon")
    return {"n_inner": own.values.get("feed_forward_length"), "layer_norm_epsilon": eps}


#: By GGUF's names: what each adds to the common settings.
_ARCHITECTURES: dict[str, Callable[[GgufFile, Settings], Config]] = {
    "gemma": _usual,
    "gemma2": _gemma2,
    "gemma3": _gemma3,
    "gpt2": _gpt2,
    "granite": _granite,
    "lfm2": _lfm2,
    "llama": _llama,
    "olmo2": _usual,
    "phi3": _phi3,
    "qwen2": _usual,
    "qwen3": _usual,
    "qwen3moe": _qwen3_moe,
    "smollm3": _smollm3,
}
