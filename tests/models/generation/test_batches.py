import json
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import graphbuilder as gb
from graphbuilder.models import LanguageModel
from graphbuilder.models.decoders.staged import StagedDecoder

EXPORT = Path(__file__).parents[2] / "onnx" / "fixtures" / "gemma3-dynamo.onnx"


def random_prompts(*lengths):
    random = np.random.default_rng(0)
    return [random.integers(200, size=length).tolist() for length in lengths]


@pytest.mark.parametrize(
    "name", ["gemma2", "llama-repetition-penalty", "phi3", "lfm2", "qwen3_moe"]
)
def test_rows_at_different_positions_match_transformers(name, reference, checkpoint, backend):
    case, prompt = reference["cases"][name], reference["prompt"][: reference["short"]]
    folder, greedy, known = checkpoint(case["checkpoint"]), case["greedy"], (7, 0, 3)
    for file, content in case["files"].items():
        (folder / file).write_text(json.dumps(content))
    model = LanguageModel.from_pretrained(folder, backend)
    answers = model.generate_ids_batch([prompt + greedy[:n] for n in known], 13, stop_ids=())
    assert answers == [greedy[n : n + 13] for n in known]


def test_texts_match_transformers(llama, reference):
    long, short = reference["chat"], reference["question"]
    assert llama.generate_batch([long["messages"], "Hello"], 40)[0] == long["text"]
    assert llama.generate_batch([long["messages"], "Hello"], 12)[1] == short["text"]
    assert llama.generate_batch(["Hi"], 5, chat=False) == [llama.generate("Hi", 5, chat=False)]


@pytest.mark.parametrize("quantize", [None, "int8"])
def test_rows_end_one_by_one_as_the_context_fills(checkpoint, backend, quantize):
    folder, prompts = checkpoint(), random_prompts(250, 1, 256, 245, 253)
    model = LanguageModel.from_pretrained(folder, backend, quantize=quantize)
    alone = LanguageModel.from_pretrained(folder, "simple", quantize=quantize)
    answers = model.generate_ids_batch(prompts, 16, stop_ids=())
    assert list(map(len, answers)) == [7, 16, 1, 12, 4]
    assert answers == [alone.generate_ids(prompt, 16, stop_ids=()) for prompt in prompts]


def test_each_of_many_rows_samples_and_stops_as_it_would_alone(llama):
    prompts = random_prompts(*range(40, 0, -2))
    options = {"temperature": 1.5, "seed": 3, "stop_ids": range(0, 264, 9)}
    answers = llama.generate_ids_batch(iter(prompts), 20, **options)
    assert len(set(map(len, answers))) > 3
    assert answers == [llama.generate_ids(prompt, 20, **options) for prompt in prompts]


def test_rows_share_each_step_in_bounded_groups(llama):
    with mock.patch.object(
        StagedDecoder, "advance", autospec=True, side_effect=StagedDecoder.advance
    ) as advance:
        llama.generate_ids_batch([[5]] * 19, 3, stop_ids=())
    tokens = [len(call.args[2]) for call in advance.call_args_list]
    assert tokens == [*[1] * 16, 16, 16, *[1] * 3, 4, 4]


def test_onnx_export(checkpoint):
    native, prompts = LanguageModel.from_pretrained(checkpoint("gemma3"), "simple"), [[5, 9], [7]]
    answers = LanguageModel.from_pretrained(EXPORT, "simple").generate_ids_batch(prompts, 3)
    assert answers == [native.generate_ids(prompt, 3) for prompt in prompts]


def test_nothing_in_or_nothing_out(llama):
    assert llama.generate_ids_batch([]) == llama.generate_batch([]) == []
    assert llama.generate_ids_batch([[5], [6, 7]], 0) == [[], []]


def test_bad_batches(llama):
    with pytest.raises(gb.ArgumentError, match="list of prompts, not str"):
        llama.generate_batch("Hello")
    with pytest.raises(gb.ArgumentError, match=r"prompt 0 of the batch.*not int"):
        llama.generate_ids_batch([5, 6])
    with pytest.raises(gb.ModelError, match=r"prompt 1 of the batch.*empty"):
        llama.generate_ids_batch([[5], []])
    with pytest.raises(gb.ArgumentError, match="top_k"):
        llama.generate_ids_batch([], top_k=0)
