import gc
from unittest import mock

import numpy as np
import pytest

import graphbuilder as gb
from graphbuilder.models import LanguageModel
from graphbuilder.models.decoders import staged
from graphbuilder.models.decoders.cache import Cache, slots_for
from graphbuilder.models.layers import State


def test_large_caches_have_few_sizes_and_little_waste():
    sizes = sorted({slots_for(tokens) for tokens in range(1, 2561)})
    assert sizes == [128, 256, 512, 640, 768, 896, 1024, 1280, 1536, 1792, 2048, 2560]
    assert all(tokens <= slots_for(tokens) < 1.25 * tokens for tokens in range(513, 20_000))


def test_states_are_grown_and_regrouped_as_their_dimensions_say(backend):
    states = [State(lambda slots: (slots, 2)), State(lambda slots: (1, min(slots, 200)))]
    first, second = Cache(states, backend), Cache(states, backend)
    for value, cache in enumerate([first, second], 1):
        cache.reserve(100)
        filled = [np.full(buffer.shape.dims, value, np.float32) for buffer in cache.buffers]
        cache.buffers = list(map(backend.buffer_from_host, filled))

    first.refill([(second, 0), (first, 0)], 4, 300)
    rows = np.outer([2, 1, 0, 0], np.arange(512) < 128)
    np.testing.assert_array_equal(first.buffers[0].to_numpy(), np.outer(rows, [1, 1]))
    np.testing.assert_array_equal(first.buffers[1].to_numpy(), rows[:, :200])


@pytest.mark.parametrize(("name", "quantize"), [("qwen3", None), ("llama", "int8")])
def test_all_blocks_share_one_executable_for_each_shape(checkpoint, name, quantize):
    model = LanguageModel.from_pretrained(checkpoint(name), "simple", quantize=quantize)
    with mock.patch.object(
        gb.Backend, "compile", autospec=True, side_effect=gb.Backend.compile
    ) as compile:
        model.generate_ids([5, 6, 7], 3, stop_ids=())
    names = [call.args[1].name for call in compile.call_args_list]
    assert names == ["embed", "layers", "head", "embed", "layers"]


def test_chunks_of_all_lengths_share_one_lookup(checkpoint, backend):
    model = LanguageModel.from_pretrained(checkpoint(), backend)
    with mock.patch.object(
        gb.Backend, "compile", autospec=True, side_effect=gb.Backend.compile
    ) as compile:
        for length in 3, 40, 256:
            model.logits([5] * length)
    assert [call.args[1].name for call in compile.call_args_list].count("embed") == 1


def test_a_growing_cache_matches_one_pass_over_a_long_context(checkpoint, backend, monkeypatch):
    folder = checkpoint(config={"max_position_embeddings": 2048})
    model = LanguageModel.from_pretrained(folder, backend)
    prompt = np.random.default_rng(0).integers(model.vocab_size, size=1270).tolist()
    logits, new = model.logits(prompt), model.generate_ids(prompt, 20, stop_ids=())

    monkeypatch.setattr(staged, "_CHUNK_LENGTHS", (2048,))
    expected = LanguageModel.from_pretrained(folder, "simple").logits(prompt + new)
    np.testing.assert_allclose(logits, expected[: len(prompt)], 0, 1e-4)
    assert new == expected[len(prompt) - 1 : -1].argmax(-1).tolist()


def test_repeated_calls_compile_nothing_and_keep_no_buffers(checkpoint, backend):
    def live_buffers():
        gc.collect()
        return sum(type(item) is gb.Buffer for item in gc.get_objects())

    model = LanguageModel.from_pretrained(checkpoint(), backend)
    model.generate_ids([5, 6, 7], 4, stop_ids=())
    before = live_buffers()
    with mock.patch.object(gb.Backend, "compile", side_effect=AssertionError("compiled again")):
        for length in range(2, 17):
            model.generate_ids([5] * length, 4, stop_ids=())
    assert live_buffers() == before


@pytest.mark.parametrize(
    ("context", "lengths", "slots"),
    [(2048, [1000], 1280), (2048, [1000, 200], 1280), (2048, [500], 640), (1024, [1000], 1024)],
)
def test_a_cache_that_grows_for_a_prompt_has_room_to_spare(checkpoint, context, lengths, slots):
    folder = checkpoint(config={"max_position_embeddings": context})
    session = LanguageModel.from_pretrained(folder, "simple")._decoder.start()
    for length in lengths:
        session.feed([5] * length)
    assert session.cache.slots == slots


def test_a_sliding_layer_keeps_its_window_alone(checkpoint):
    session = LanguageModel.from_pretrained(checkpoint("gemma3"), "simple")._decoder.start()
    session.feed([5] * 200)
    assert [keys.shape[1] for keys in session.cache.buffers[::2]] == [8, 8, 8, 8, 8, 256]
