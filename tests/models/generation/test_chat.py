"""Each turn must equal a fresh call on the same messages, while reading little."""

import io
import os
import pty
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

import graphbuilder as gb
from graphbuilder.cli import main
from graphbuilder.models import LanguageModel
from graphbuilder.models.decoders.stage import Stage
from graphbuilder.models.decoders.staged import StagedDecoder
from graphbuilder.models.generation.answer import Answer

TESTS = Path(__file__).parents[2]
TEMPLATES = {
    "appends": "{% for m in messages %}{{ m.content }}|{% endfor %}",
    "rewrites": "{% for m in messages %}"
    "{{ m.content[-2:] if m.role == 'assistant' else m.content }}"
    "|{% endfor %}{{ '<think>' if add_generation_prompt }}",
    "restarts": "{{ messages | length }}{% for m in messages %}{{ m.content }}{% endfor %}",
}
QUESTIONS = ["A first question, which is longer than any window. " * 2, "And?", "Why so?", "Yes"]
#: Sampling shows small errors in the logits. The checkpoints' bytes seldom make characters.
OPTIONS = {"temperature": 1, "seed": 1, "stop_ids": ()}


@pytest.fixture
def folder(checkpoint):
    def make(name, template="rewrites"):
        folder = checkpoint(name)
        shutil.copy(TESTS / "models" / "checkpoints" / "llama" / "tokenizer.json", folder)
        (folder / "chat_template.jinja").write_text(TEMPLATES[template])
        return folder

    return make


def check_turn(model, chat, text):
    """Gives the tokens that the turn read before it decoded."""
    fresh = model.stream(
        [*chat.messages, {"role": "user", "content": text}], 9, logprobs=0, **OPTIONS
    )
    expected, stream = "".join(fresh), chat.stream(text, 9, logprobs=0, **OPTIONS)
    advance = mock.patch.object(
        StagedDecoder, "advance", autospec=True, side_effect=StagedDecoder.advance
    )
    with advance as calls:
        assert "".join(stream) == expected
    assert stream.logprobs == [pytest.approx(each, abs=1e-4) for each in fresh.logprobs]
    assert chat.messages[-1] == {"role": "assistant", "content": expected}
    return sum(call.args[4] for call in calls.call_args_list if len(call.args[2]) > 1)


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("name", ["llama", "gemma2", "lfm2", "phi3"])
def test_turns_equal_fresh_calls(folder, name, template):
    model = LanguageModel.from_pretrained(folder(name, template), "simple")
    chat = model.chat("Hi.")
    first, *later = (check_turn(model, chat, text) for text in QUESTIONS)
    assert [message["role"] for message in chat.messages[:3]] == ["system", "user", "assistant"]
    assert first > 100
    if template != "restarts":  # phi3 reads all again as it passes its short length
        assert max(later[-1:] if name == "phi3" else later) < 45


@pytest.mark.parametrize("name", ["llama", "gemma2", "lfm2", "phi3"])
def test_the_history_may_be_cut(folder, name, backend):
    model = LanguageModel.from_pretrained(folder(name), backend)
    chat = model.chat()
    for text in QUESTIONS:
        check_turn(model, chat, text)
    del chat.messages[2:]
    check_turn(model, chat, "No")


def test_an_onnx_export(folder):
    place = folder("gemma3")
    (place / "model.safetensors").unlink()
    shutil.copy(TESTS / "onnx" / "fixtures" / "gemma3-dynamo.onnx", place / "model.onnx")
    model = LanguageModel.from_pretrained(place, "simple")
    chat = model.chat()
    for text in QUESTIONS[1:]:
        check_turn(model, chat, text)


@pytest.mark.parametrize("calls", [1, 4, 9])
def test_an_interrupt_leaves_the_chat_usable(folder, calls):
    model = LanguageModel.from_pretrained(folder("lfm2"), "simple")
    chat, run, count = model.chat(), Stage.__call__, iter(range(calls))

    def interrupted(*arguments):
        result = run(*arguments)
        if next(count, None) is None:
            raise KeyboardInterrupt
        return result

    check_turn(model, chat, "One")
    with mock.patch.object(Stage, "__call__", interrupted), pytest.raises(KeyboardInterrupt):
        chat.send("Two", 50, **OPTIONS)
    check_turn(model, chat, "Three")


def test_a_stream_that_is_left_ends_at_the_next_turn(folder):
    model = LanguageModel.from_pretrained(folder("gemma2"), "simple")
    chat = model.chat()
    stream = chat.stream("One", 50, **OPTIONS)
    beginning = next(stream)
    check_turn(model, chat, "Two")
    assert (chat.messages[1]["content"], list(stream)) == (beginning, [])


def test_the_history_is_answered_again_under_the_chat_s_options(llama):
    first = llama.generate_ids(llama.encode("Hi"), 1)
    chat = llama.chat(stop_ids=iter(first))
    chat.send("Hi", 5)
    chat.messages.pop()
    stream = chat.stream([], 5)
    assert (list(stream), stream.ids, len(chat.messages)) == ([], first, 2)


def test_a_refused_turn_loses_nothing(llama):
    chat = llama.chat(temperature=1, seed=3)
    assert chat.send("Hi", 4) == llama.generate("Hi", 4, temperature=1, seed=3)
    before = list(chat.messages)
    with pytest.raises(gb.ModelError, match="context holds 256"):
        chat.send("x" * 300)
    assert chat.messages == before


def test_the_command_goes_on_after_ctrl_c(folder, monkeypatch, capsys):
    place, extend = folder("llama"), Answer.extend
    monkeypatch.setattr("sys.stdin", io.StringIO("One\n\nTwo\n"))

    def pressing(answer, logits):
        extend(answer, logits)
        if len(answer.prompt) < 12 and len(answer.ids) == 2:
            signal.raise_signal(signal.SIGINT)
        return "x"

    monkeypatch.setattr(Answer, "extend", pressing)
    assert main(["chat", str(place), "--backend", "simple", "--max-new-tokens", "5"]) == 0
    assert capsys.readouterr().out == "xx\nxxxxx\n"


def test_the_command_edits_lines_in_a_terminal(folder):
    place, (ours, its) = folder("llama"), pty.openpty()
    command = [sys.executable, "-m", "graphbuilder", "chat", place, "--backend", "simple"]
    process = subprocess.Popen([*command, "--max-new-tokens", "9"], stdin=its, stdout=its)
    os.close(its)

    def until_the_prompt():
        shown = b""
        while not shown.endswith(b"> "):
            shown += os.read(ours, 4096)
        return shown.decode()

    until_the_prompt()
    os.write(ours, b"ello\x01H\n")  # Ctrl-A goes to the start of the line
    answer = LanguageModel.from_pretrained(place, "simple").generate("Hello", 9)
    assert answer and answer.replace("\n", "\r\n") in until_the_prompt()
    os.write(ours, b"\x04")
    assert process.wait() == 0
    os.close(ours)
