import json
from pathlib import Path
from unittest import mock

import pytest

import graphbuilder as gb
from graphbuilder.models import LanguageModel
from graphbuilder.models.generation.sampling import Sampler
from graphbuilder.models.loading.tokenizer import Tokenizer
from graphbuilder.models.loading.vocabulary import read_vocabulary

VARIATIONS = json.loads((Path(__file__).parents[1] / "references" / "tokenizers.json").read_bytes())


def load(folder):
    return LanguageModel.from_pretrained(folder, "simple")


def test_prompts_encode_as_in_transformers(llama, reference):
    chat = reference["chat"]
    assert llama.encode(chat["messages"]) == chat["prompt"]
    assert llama.encode(chat["messages"][-1]["content"], chat=False) == chat["plain"]
    assert llama.encode("Hello") == reference["question"]["prompt"]


@pytest.mark.parametrize("named", [False, True])
def test_template_in_the_tokenizer_config(checkpoint, reference, named):
    folder = checkpoint(tokenizer_config={"bos_token": {"content": "<s>"}})
    file, config = folder / "chat_template.jinja", folder / "tokenizer_config.json"
    source = file.read_text()
    file.unlink()
    if named:
        source = [{"name": "tools", "template": ""}, {"name": "default", "template": source}]
    config.write_text(json.dumps(json.loads(config.read_bytes()) | {"chat_template": source}))
    assert load(folder).encode("Hello") == reference["question"]["prompt"]


def test_without_a_template_text_is_continued(checkpoint, reference):
    folder = checkpoint()
    (folder / "chat_template.jinja").unlink()
    model = load(folder)
    assert model.encode("Hello") == reference["question"]["plain"]
    with pytest.raises(gb.ModelError, match="no chat template"):
        model.encode(reference["question"]["messages"])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ messages.__class__.__name__ }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{% if %}", "Expected an expression"),
        ("{{ raise_exception('roles must alternate') }}", "roles must alternate"),
    ],
)
def test_template_failures_and_the_sandbox(checkpoint, source, cause):
    folder = checkpoint()
    (folder / "chat_template.jinja").write_text(source)
    with pytest.raises(gb.ModelError, match=f"chat template failed.*{cause}"):
        load(folder).encode("Hello")


@pytest.mark.parametrize("prompt", [[1, 2], [], None, [{"role": "user"}], "\udcff"])
def test_bad_prompt(llama, prompt):
    with pytest.raises(gb.ArgumentError, match="prompt"):
        llama.generate(prompt)


def test_variations_of_the_files_encode_as_in_transformers(tmp_path):
    for index, case in enumerate(VARIATIONS["cases"]):
        folder = tmp_path / str(index)
        folder.mkdir()
        for name, content in ({"tokenizer.json": VARIATIONS["tokenizer"]} | case["files"]).items():
            (folder / name).write_text(json.dumps(content))
        tokenizer = Tokenizer(read_vocabulary(folder))
        plain = [tokenizer.encode(text, False, {}) for text in VARIATIONS["texts"]]
        assert [*plain, tokenizer.encode("a cat", True, {})] == case["ids"], case["files"]
        assert tokenizer.decode(plain[0]) == case["decoded"], case["files"]


def test_a_continuation_keeps_its_first_space(checkpoint):
    folder = checkpoint()
    (folder / "tokenizer.json").write_text(json.dumps(VARIATIONS["tokenizer"]))
    model, space = load(folder), VARIATIONS["tokenizer"]["model"]["vocab"]["\u2581"]
    with mock.patch.object(Sampler, "__call__", return_value=space):
        assert model.generate("a", 2, chat=False) == "  "


def test_tools_and_other_variables(checkpoint):
    sources = {
        "default": "{{ messages[-1].tool_calls }} {{ mood }} {{ enable_thinking }}",
        "tool_use": "{{ tools | tojson }}",
    }
    folder = checkpoint(tokenizer_config={"chat_template": sources})
    (folder / "chat_template.jinja").unlink()
    model, call = load(folder), [{"role": "assistant", "tool_calls": [7]}]
    assert model.decode(model.encode(call, mood="calm", enable_thinking=False)) == "[7] calm False"
    assert model.decode(model.encode("Hi", tools=[{"name": "add"}])) == '[{"name": "add"}]'
    with pytest.raises(gb.ArgumentError, match=r"'moood'.*template reads .*mood"):
        model.generate("Hi", moood="calm")
    with pytest.raises(gb.ArgumentError, match="JSON schemas"):
        model.generate("Hi", tools=[print])


def test_templates_with_no_default_leave_plain_text_alone(checkpoint, reference):
    folder = checkpoint(tokenizer_config={"chat_template": [{"name": "rag", "template": "x"}]})
    (folder / "chat_template.jinja").unlink()
    assert load(folder).encode("Hello") == reference["question"]["plain"]
    with pytest.raises(gb.ModelError, match=r"\(rag\), but none is the default"):
        load(folder).encode("Hello", chat=True)
