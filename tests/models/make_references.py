"""Makes the tiny checkpoints in `checkpoints/`, and records what transformers computes.

    pip install -e '.[bench]' && python tests/models/make_references.py

Every weight is random, norms and biases included. A case is a checkpoint's weights under some
`config.json`; `references/cases.json` holds the configs, and `references/logits.npz` the logits.
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import tokenizers
import torch
import transformers

HERE = Path(__file__).parent
VOCAB = 264
#: Longer than Gemma's window and than one chunk; the short prompt's answer outgrows its cache.
LONG, SHORT, NEW = 150, 120, 20
#: The positions whose logits are kept.
ROWS = [*range(0, 120, 7), *range(126, 131), LONG - 1]

SIZES = {
    "vocab_size": VOCAB,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "max_position_embeddings": 256,
}
GEMMA = SIZES | {
    "num_hidden_layers": 6,
    "head_dim": 12,
    "sliding_window": 8,
    "query_pre_attn_scalar": 20,
}
BIASED = SIZES | {"attention_bias": True, "mlp_bias": True, "head_dim": 6}
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 128,
}
LINEAR = {"rope_type": "linear", "factor": 4.0}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
FACTORS = {"short_factor": [1.0, 1.2, 1.5], "long_factor": [1.5, 3.0, 7.0]}
#: What the further architectures share. All of their settings are ones that GGUF can hold.
OTHER = SIZES | {"rms_norm_eps": 0.01, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
EXPERTS = {"num_experts": 5, "num_experts_per_tok": 3, "moe_intermediate_size": 16}
CAPS = {"attn_logit_softcapping": 0.7, "final_logit_softcapping": 3.0}
SIGHT = {"hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
FURTHER = {
    "llama3": ("llama", BIASED | {"rope_parameters": LLAMA3 | {"rope_theta": 900.0}}),
    "qwen2": OTHER | {"rope_parameters": YARN | {"rope_theta": 300.0}},
    "qwen3": OTHER | {"head_dim": 16, "attention_bias": True, "tie_word_embeddings": True},
    "qwen3_moe": OTHER | EXPERTS | {"norm_topk_prob": True, "head_dim": 6},
    "mixtral": OTHER | {"num_local_experts": 4, "intermediate_size": 32},
    "phi3": OTHER | {
        "partial_rotary_factor": 0.75,
        "sliding_window": 20,
        "original_max_position_embeddings": 125,  # decoding crosses it
        "rope_parameters": {"rope_type": "longrope", **FACTORS},
    },
    "smollm3": OTHER | {"num_hidden_layers": 3, "no_rope_layer_interval": 2},
    "gemma": OTHER | {"head_dim": 12},
    "gemma2": OTHER | CAPS | {"head_dim": 12, "sliding_window": 9, "query_pre_attn_scalar": 12},
    "gemma3-multimodal": ("gemma3", {
        "text_config": OTHER | GEMMA | {"query_pre_attn_scalar": 12, "rope_scaling": LINEAR},
        "vision_config": SIGHT | {"image_size": 4, "patch_size": 2},
        "mm_tokens_per_image": 1,
    }),
    "granite": OTHER | {
        "embedding_multiplier": 3.0,
        "residual_multiplier": 0.4,
        "attention_multiplier": 0.2,
        "logits_scaling": 1.5,
        "attention_bias": True,
        "mlp_bias": True,
    },
    "olmo2": OTHER,
    "lfm2": OTHER | {
        "num_hidden_layers": 3,
        "full_attn_idxs": [1],
        "conv_L_cache": 4,
        "norm_eps": 0.01,
        "block_multiple_of": 8,
        "block_ffn_dim_multiplier": 1.3,
    },
    "gpt2": {"vocab_size": VOCAB, "n_embd": 32, "n_head": 4, "n_layer": 2, "n_positions": 256,
             "n_ctx": 256, "layer_norm_epsilon": 0.01, "bos_token_id": 1, "eos_token_id": 2},
}  # fmt: skip
WITHOUT_GGUF = {
    "lfm2-biased": ("lfm2", FURTHER["lfm2"] | {"conv_bias": True}),
    "qwen3_moe-partly-dense": (
        "qwen3_moe",
        OTHER
        | EXPERTS
        | {"num_hidden_layers": 4, "decoder_sparse_step": 2, "mlp_only_layers": [3]},
    ),
}

#: name: (model type, config, dtype, largest shard)
CHECKPOINTS = {
    "llama": ("llama", SIZES | {"tie_word_embeddings": True}, torch.bfloat16, "1GB"),
    "llama-sharded": ("llama", BIASED, torch.float16, "30KB"),
    "gemma3": ("gemma3_text", GEMMA, torch.float32, "1GB"),
} | {
    name: (*(recipe if isinstance(recipe, tuple) else (name, recipe)), torch.bfloat16, "1GB")
    for name, recipe in (FURTHER | WITHOUT_GGUF).items()
}

LLAMA = SIZES | {"model_type": "llama", "tie_word_embeddings": True}
GEMMA3 = GEMMA | {"model_type": "gemma3_text"}
#: name: (checkpoint, the whole config.json, or None for the one that transformers saved)
CASES = {name: (name, None) for name in CHECKPOINTS} | {
    "llama-old-linear": (
        "llama",
        LLAMA
        | {
            "torch_dtype": "bfloat16",
            "rope_theta": 500.0,
            "rope_scaling": {"type": "linear", "factor": 4.0},
            "rms_norm_eps": 0.01,
            "hidden_act": "gelu",
        },
    ),
    "llama-old-llama3": ("llama", LLAMA | {"rope_theta": 5000.0, "rope_scaling": LLAMA3}),
    "llama-new-llama3": ("llama", LLAMA | {"rope_parameters": LLAMA3 | {"rope_theta": 900.0}}),
    "llama-repetition-penalty": ("llama", LLAMA),
    "llama-tied-with-own-head": ("llama-sharded", LLAMA | BIASED),
    "mistral": ("llama", LLAMA | {"model_type": "mistral", "sliding_window": 5}),
    "gemma3-defaults": ("gemma3", GEMMA3),
    "gemma3-old": (
        "gemma3",
        GEMMA3
        | {
            "sliding_window_pattern": 2,
            "rope_theta": 3000.0,
            "rope_local_base_freq": 50.0,
            "rope_scaling": LINEAR,
            "final_logit_softcapping": 2.0,
        },
    ),
    "gemma3-new": (
        "gemma3",
        GEMMA3
        | {
            "layer_types": ["full_attention", "sliding_attention", "sliding_attention"] * 2,
            "rope_parameters": {
                "full_attention": LINEAR | {"rope_theta": 700.0},
                "sliding_attention": {"rope_type": "default", "rope_theta": 90.0},
            },
        },
    ),
}
#: name: (checkpoint, changes to the config.json that transformers saved)
CHANGED = {
    "qwen2-sliding": ("qwen2", {
        "use_sliding_window": True, "sliding_window": 6, "max_window_layers": 1,
        "layer_types": None,
        "rope_parameters": YARN | {"mscale": 1.0, "mscale_all_dim": 0.5, "beta_fast": 4,
                                   "beta_slow": 0.5, "truncate": False},
    }),
    "qwen3_moe-raw-shares": ("qwen3_moe", {
        "norm_topk_prob": False, "num_experts_per_tok": 2,
        "use_sliding_window": True, "sliding_window": 130,
    }),
    "phi3-su": ("phi3", {"rope_parameters": None, "rope_scaling": {"type": "su", **FACTORS},
                         "partial_rotary_factor": 0.75, "sliding_window": None}),
    "smollm3-sliding": ("smollm3", {"use_sliding_window": True, "sliding_window": 7,
                                    "no_rope_layers": [0, 1, 0], "layer_types": None}),
    "gemma-first-release": ("gemma", {"hidden_act": "gelu"}),
    "gpt2-fading": ("gpt2", {"scale_attn_by_inverse_layer_idx": True, "scale_attn_weights": False,
                             "activation_function": "relu"}),
    "llama-idle-settings": ("llama", {
        "layer_types": ["full_attention"] * 2, "sliding_window": 4096, "attention_chunk_size": None,
        "rope_parameters": {"rope_type": "dynamic", "factor": 2.0},
    }),
}  # fmt: skip

TEMPLATE = """{{ bos_token }}
{% for message in messages %}
  {% if message.role not in ['system', 'user', 'assistant'] %}
    {{ raise_exception('unknown role ' + message.role) }}
  {% endif %}
  {% generation %}{{ message | tojson }}{% endgeneration %}{{ eos_token }}
{% endfor %}
{% if add_generation_prompt %}assistant:{% endif %}"""
MESSAGES = [{"role": "system", "content": "Be <brief>."}, {"role": "user", "content": "Ça va? 🙂"}]


def make_checkpoint(folder, model_type, settings, dtype, shard_size):
    config = transformers.AutoConfig.for_model(model_type, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, weight in model.named_parameters():
        centre = 1.0 if ("norm" in name or "ln_" in name) and "gemma" not in model_type else 0.0
        torch.nn.init.normal_(weight, centre, 0.2)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard_size)


def make_tokenizer(folder):
    """One token for each byte, so that most characters outside ASCII span several tokens."""
    special = ["<pad>", "<s>", "</s>"]
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    vocab = {token: index for index, token in enumerate(special + alphabet)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        single="<s> $A", special_tokens=[("<s>", 1)]
    )
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="</s>",
        chat_template=TEMPLATE,
    ).save_pretrained(folder)


def load(name_or_folder):
    return transformers.AutoModelForCausalLM.from_pretrained(name_or_folder, dtype=torch.float32)


def greedy(model, prompt, count, **options):
    ids = torch.tensor([prompt])
    mask = torch.ones_like(ids)
    output = model.generate(
        ids, attention_mask=mask, max_new_tokens=count, do_sample=False, **options
    )
    return output[0, len(prompt) :].tolist()


def record_case(name, prompt):
    checkpoint, config = (CASES | CHANGED)[name]
    if name in CHANGED:
        config = (
            json.loads((HERE / "checkpoints" / checkpoint / "config.json").read_text()) | config
        )
    files = {"config.json": config} if config else {}
    if name == "llama-repetition-penalty":
        files["generation_config.json"] = {"repetition_penalty": 1.5, "eos_token_id": 2}
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(HERE / "checkpoints" / checkpoint, Path(scratch, name))
        for file, content in files.items():
            (folder / file).write_text(json.dumps(content))
        model = load(folder)
        logits = model(torch.tensor([prompt])).logits[0, ROWS].numpy()
        ids = greedy(model, prompt[:SHORT], NEW, eos_token_id=None)
    return {"checkpoint": checkpoint, "files": files, "greedy": ids}, logits


def record_chat(name_or_folder, messages, count, **options):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name_or_folder)
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    ids = greedy(load(name_or_folder), prompt, count, **options)
    return {
        "messages": messages,
        "prompt": prompt,
        "plain": tokenizer(messages[-1]["content"])["input_ids"],
        "greedy": ids,
        "text": tokenizer.decode(ids, skip_special_tokens=True),
    }


def ask(question):
    return [{"role": "user", "content": question}]


def main():
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    for name, recipe in CHECKPOINTS.items():
        make_checkpoint(HERE / "checkpoints" / name, *recipe)
    make_tokenizer(HERE / "checkpoints" / "llama")

    prompt = np.random.default_rng(0).integers(3, VOCAB, LONG).tolist()
    cases = {name: record_case(name, prompt) for name in CASES | CHANGED}
    smol = "HuggingFaceTB/SmolLM2-135M-Instruct"
    record = {
        "transformers": transformers.__version__,
        "prompt": prompt,
        "rows": ROWS,
        "short": SHORT,
        "cases": {name: case for name, (case, _) in cases.items()},
        "chat": record_chat(HERE / "checkpoints" / "llama", MESSAGES, 40),
        "question": record_chat(HERE / "checkpoints" / "llama", ask("Hello"), 12),
        "smollm2": {
            "name": smol,
            "capital": record_chat(smol, ask("What is the capital of France?"), 64),
            "story": record_chat(smol, ask("Tell me a long story about a lighthouse."), 64),
        },
    }
    references = HERE / "references"
    references.mkdir(exist_ok=True)
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()]
    (references / "cases.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    np.savez(references / "logits.npz", **{name: logits for name, (_, logits) in cases.items()})


if __name__ == "__main__":
    main()
