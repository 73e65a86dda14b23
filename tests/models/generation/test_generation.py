import re
from unittest import mock

import numpy as np
import pytest
from scipy.special import log_softmax

import graphbuilder as gb
from graphbuilder.models import LanguageModel
from graphbuilder.models.generation.sampling import Sampler


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, [0, 1, 0, 0]),
        ({"temperature": 1}, [2, 4, 1, 3]),
        ({"temperature": 0.5}, [4, 16, 1, 9]),
        ({"temperature": 1e-320}, [0, 1, 0, 0]),
        ({"top_k": 2}, [0, 4, 0, 3]),
        ({"top_k": 9}, [2, 4, 1, 3]),
        ({"top_p": 0.75}, [2, 4, 0, 3]),
        ({"top_p": 1.0}, [2, 4, 1, 3]),
        ({"top_p": 0.01}, [0, 1, 0, 0]),
        ({"min_p": 0.6}, [0, 4, 0, 3]),
        ({"min_p": 0.4}, [2, 4, 0, 3]),
        ({"min_p": 0.4, "temperature": 0.5}, [0, 16, 0, 9]),
        ({"top_k": 3, "top_p": 0.75}, [0, 4, 0, 3]),
        ({"temperature": 0.5, "top_p": 0.75}, [0, 16, 0, 9]),
    ],
)
def test_sampling_follows_the_distribution(options, weights):
    sample, logits = Sampler(**options, seed=0), np.log(np.float32([0.2, 0.4, 0.1, 0.3]))
    counts = np.bincount([sample(logits) for _ in range(3000)], minlength=4)
    assert (counts > 0).tolist() == [weight > 0 for weight in weights]
    np.testing.assert_allclose(counts / 3000, np.divide(weights, sum(weights)), atol=0.03)


def test_a_seed_makes_sampling_repeatable(llama):
    first, again, other = (llama.generate_ids([5], 12, temperature=1, seed=s) for s in (1, 1, 2))
    assert first == again != other


def test_generation_ends_with_the_checkpoints_stop_token(checkpoint, reference):
    prompt, greedy = reference["chat"]["prompt"], reference["chat"]["greedy"]
    stop = next(token for token in greedy if token != greedy[0])
    folder = checkpoint(generation_config={"eos_token_id": [0, stop]})
    model, end = LanguageModel.from_pretrained(folder, "simple"), greedy.index(stop)
    assert model.generate_ids(prompt) == greedy[: end + 1]
    assert model.generate(reference["chat"]["messages"]) == model.decode(greedy[:end])
    assert model.generate_ids(prompt, len(greedy), stop_ids=()) == greedy


def test_generation_ends_when_the_context_is_full(llama):
    assert llama.context_length == 256
    assert len(llama.generate_ids([5] * 254, 10, stop_ids=())) == 3
    assert len(llama.generate_ids([5] * 256, 10, stop_ids=())) == 1


def test_a_repetition_penalty_as_an_option(llama, reference):
    prompt, case = reference["prompt"][:120], reference["cases"]["llama-repetition-penalty"]
    assert llama.generate_ids(prompt, 20, repetition_penalty=1.5, stop_ids=()) == case["greedy"]


def test_a_stop_string_ends_each_kind_of_call(checkpoint):
    model = LanguageModel.from_pretrained(checkpoint(), "simple")
    options = {"temperature": 3, "seed": 0, "stop_ids": ()}
    whole = model.generate("Hello", 99, **options)
    stop = re.search("(?<=...)[a-zA-Z0-9]{2}", whole)[0]
    options["stop"], expected = ["never", stop], whole[: whole.index(stop)]
    assert model.generate("Hello", 99, **options) == expected
    assert model.generate_batch(["Hello", "Hi"], 99, **options)[0] == expected
    assert model.decode(model.generate_ids(model.encode("Hello"), 99, **options)) == expected + stop


def test_a_stop_string_may_spell_a_special_token(llama):
    with mock.patch.object(Sampler, "__call__", side_effect=[70, 1, 71]):
        assert llama.generate_ids([5], 3, stop="<s>") == [70, 1]
    with pytest.raises(gb.ArgumentError, match="holds the special token <s>"):
        llama.generate("Hello", stop="a<s>")


def test_log_probabilities_are_the_model_s_own(llama):
    stream = llama.stream("Hello", 5, logprobs=3, temperature=2, seed=0, repetition_penalty=2)
    list(stream)
    logits = llama.logits(llama.encode("Hello") + stream.ids)[-6:-1]
    for token, given, row in zip(stream.ids, stream.logprobs, log_softmax(logits, 1), strict=True):
        assert list(given) == list(dict.fromkeys([token, *np.argsort(-row)[:3]]))
        np.testing.assert_allclose(list(given.values()), row[list(given)], 0, 1e-4)


def test_nothing_in_or_nothing_out(llama):
    assert llama.logits([]).shape == (0, 264)
    assert llama.generate_ids([5], max_new_tokens=0) == []


def test_streams_of_one_model_are_independent(checkpoint, reference, backend):
    model = LanguageModel.from_pretrained(checkpoint(), backend)
    long, short = reference["chat"], reference["question"]
    paused = model.stream(long["messages"], 40)
    beginning = next(paused)
    assert model.generate(short["messages"], 12) == short["text"]
    assert beginning + "".join(paused) == long["text"]


@pytest.mark.parametrize(
    ("ids", "error", "cause"),
    [
        ([5, 264], gb.ModelError, "264 at position 1 is outside the vocabulary"),
        ([-1], gb.ModelError, "-1 at position 0 is outside the vocabulary"),
        ([5] * 257, gb.ModelError, "257 tokens.*context holds 256"),
        ([1.5], gb.ArgumentError, "item 0 is 1.5"),
        ([True], gb.ArgumentError, "item 0 is True"),
        ([[1, 2]], gb.ArgumentError, "item 0"),
        ("text", gb.ArgumentError, "not str"),
    ],
)
def test_bad_ids(llama, ids, error, cause):
    for method in (llama.logits, llama.generate_ids):
        with pytest.raises(error, match=cause):
            method(ids)


def test_empty_prompt(llama):
    with pytest.raises(gb.ModelError, match="prompt is empty"):
        llama.generate_ids([])


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("temperature", -1),
        ("temperature", float("nan")),
        ("top_k", 0),
        ("top_p", 0),
        ("top_p", 1.5),
        ("min_p", 2),
        ("repetition_penalty", 0),
        ("stop", ""),
        ("stop", [1]),
        ("logprobs", -1),
        ("enable_thinking", False),
        ("seed", -1),
        ("max_new_tokens", -1),
        ("max_new_tokens", 2.5),
        ("num_beams", 2),
    ],
)
def test_bad_option_is_reported_before_the_stream_is_read(llama, option, value):
    with pytest.raises(gb.ArgumentError, match=option):
        llama.stream("Hello", **{option: value})
