import json
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

from graphbuilder.models import LanguageModel
from graphbuilder.models.decoders import staged

LOGITS = Path(__file__).parents[1] / "references" / "logits.npz"


def test_tiny_checkpoint(case_name, reference, checkpoint, backend):
    case, prompt = reference["cases"][case_name], reference["prompt"]
    folder = checkpoint(case["checkpoint"])
    for name, content in case["files"].items():
        (folder / name).write_text(json.dumps(content))
    model = LanguageModel.from_pretrained(folder, backend)

    logits = model.logits(prompt)
    assert (logits.dtype, logits.shape) == (np.float32, (len(prompt), model.vocab_size))
    with np.load(LOGITS) as expected:
        np.testing.assert_allclose(logits[reference["rows"]], expected[case_name], 0, 1e-4)
        session = model._decoder.start()
        session.feed(prompt[: reference["short"]])
        decoded = [session.feed([token])[0] for token in prompt[reference["short"] : 131]]
        np.testing.assert_allclose(decoded[-5:], expected[case_name][-6:-1], 0, 1e-4)
    ids = model.generate_ids(prompt[: reference["short"]], len(case["greedy"]), stop_ids=())
    assert ids == case["greedy"]


def test_every_chunk_length_gives_the_same_next_token(reference, checkpoint, backend):
    model = LanguageModel.from_pretrained(checkpoint("gemma3"), backend)
    with np.load(LOGITS) as expected:
        best = expected["gemma3"].argmax(-1).tolist()
    prompts = [reference["prompt"][: row + 1] for row in reference["rows"]]
    assert [model.generate_ids(prompt, 1)[0] for prompt in prompts] == best


def test_a_chunk_that_is_looked_up_in_pieces_keeps_its_positions(
    reference, checkpoint, monkeypatch
):
    monkeypatch.setattr(staged, "_CHUNK_LENGTHS", (1, 48))
    model = LanguageModel.from_pretrained(checkpoint("gpt2"), "simple")
    model._decoder.full_chunks = (128,)
    with np.load(LOGITS) as expected:
        logits = model.logits(reference["prompt"])[reference["rows"]]
        np.testing.assert_allclose(logits, expected["gpt2"], 0, 1e-4)


def test_smollm2(reference, backend):
    name, capital, story = (reference["smollm2"][key] for key in ("name", "capital", "story"))
    try:
        huggingface_hub.hf_hub_download(name, "model.safetensors")
    except huggingface_hub.errors.LocalEntryNotFoundError:
        pytest.skip(f"{name} is not cached and the Hugging Face hub cannot be reached")
    model = LanguageModel.from_pretrained(name, backend)

    assert model.encode(story["messages"]) == story["prompt"]
    assert len(story["greedy"]) == 64
    assert model.generate_ids(story["prompt"], max_new_tokens=64) == story["greedy"]
    stream = model.stream("What is the capital of France?")
    assert "".join(stream) == capital["text"]
    assert stream.ids == capital["greedy"]
