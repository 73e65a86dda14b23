import pytest

from graphbuilder.models.generation.text import Text


def pieces(ids, decode, **options):
    text, found = Text(decode, **options), []
    for count, token in enumerate(ids, 1):
        if not text.is_stopped:
            found.append(text.add([token], is_last=count == len(ids)))
    return list(filter(None, found))


def test_streaming_never_splits_a_character(llama):
    text = "aé 日本🙂!"
    ids = llama.encode(text, chat=False)
    assert len(ids) == 1 + len(text.encode())
    assert pieces(ids, llama.decode) == list(text)


def test_a_stream_that_ends_inside_a_character_says_so(llama):
    ids = llama.encode("a🙂", chat=False)[:-1]
    assert pieces(ids, llama.decode) == ["a", "\N{REPLACEMENT CHARACTER}"]


def test_half_a_character_does_not_spoil_the_one_before():
    def decode(ids):
        text = bytes(ids).decode(errors="replace")
        return "\ufffd" * len(ids) if "\ufffd" in text else text

    assert pieces("é🙂".encode()[:3], decode) == ["é", "\ufffd"]


def test_streaming_keeps_spaces_that_a_decoder_strips_from_the_start():
    def decode(ids):
        return "".join([" one", "", " two"][token] for token in ids).removeprefix(" ")

    assert pieces([0, 1, 2, 0], decode) == ["one", " two", " one"]
    assert pieces([2], decode, before=[0, 1]) == [" two"]


@pytest.mark.parametrize(
    ("tokens", "stop", "expected"),
    [
        (["xa", "b", "cd"], ["abc"], ["x"]),
        (["xa", "b", "d"], ["abc"], ["x", "abd"]),
        (["a", "a", "ab", "z"], ["aab"], ["a"]),
        (["x", "ab"], ["abc"], ["x", "ab"]),
        (["one two"], ["two", "ne"], ["o"]),
    ],
)
def test_no_part_of_a_stop_string_is_given(tokens, stop, expected):
    assert pieces(tokens, "".join, stop=stop) == expected
