"""Renders a conversation with the checkpoint's chat template."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NoReturn

import graphbuilder as gb
from graphbuilder.models.loading.extras import require
from graphbuilder.models.loading.files import exists, read_json, reading

#: A turn of a conversation, such as `{"role": "user", "content": "Hello"}`.
Message = Mapping[str, Any]


class ChatTemplate:
    """A template is code from the model's author, so it runs in jinja2's sandbox."""

    def __init__(self, sources: Mapping[str, str], special_tokens: Mapping[str, str]) -> None:
        """`sources` are by name: "default", "tool_use" for a call with tools, and any others."""
        self._sources, self._special_tokens = sources, special_tokens
        self._compiled: dict[str, Any] = {}

    @cached_property
    def variables(self) -> frozenset[str]:
        """What a caller can give it, beside the messages."""
        find = require("jinja2.meta", "a chat template").find_undeclared_variables
        sandbox, names = _sandbox(), {"add_generation_prompt"}
        with _failures():
            for name in self._sources.keys() & {"default", "tool_use"}:
                names |= find(sandbox.parse(self._sources[name]))
        return frozenset(names - {"messages", *sandbox.globals})

    def render(self, messages: Sequence[Message], variables: Mapping[str, Any]) -> str:
        """The text of the conversation, up to where the model's reply begins."""
        name = "tool_use" if "tools" in variables and "tool_use" in self._sources else "default"
        if name not in self._sources:
            names = ", ".join(self._sources)
            raise gb.ModelError(f"the model has chat templates ({names}), but none is the default")
        usual = {"add_generation_prompt": True, "tools": None, "documents": None}
        values = {**usual, **self._special_tokens, **variables, "messages": messages}
        sandbox = _sandbox()
        with _failures():
            if name not in self._compiled:
                self._compiled[name] = sandbox.from_string(self._sources[name])
            return str(self._compiled[name].render(values))


def read_templates(folder: Path, config: Mapping[str, Any]) -> dict[str, str]:
    """By name. Files of their own win over those in `tokenizer_config.json`."""
    paths = {path.stem: path for path in folder.glob("additional_chat_templates/*.jinja")}
    if exists(default := folder / "chat_template.jinja"):
        paths["default"] = default
    sources: dict[str, Any] = {}
    for name, path in paths.items():
        with reading(path):
            sources[name] = path.read_text("utf-8-sig")
    if not sources:
        legacy = read_json(folder / "chat_template.json", optional=True)
        source = config.get("chat_template") or legacy.get("chat_template")
        with reading(folder / "tokenizer_config.json"):
            if isinstance(source, list):
                source = {entry["name"]: entry["template"] for entry in source}
        sources = source if isinstance(source, dict) else {"default": source}
    return {name: source for name, source in sources.items() if source}


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a template can raise whatever Python's operators can
        raise gb.ModelError(f"the chat template failed: {error}") from error


@cache
def _sandbox() -> Any:
    sandbox = require("jinja2.sandbox", "a chat template").ImmutableSandboxedEnvironment(
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.loopcontrols", _generation_tag()],
    )
    sandbox.filters["tojson"] = _to_json
    sandbox.globals.update(
        raise_exception=_raise, strftime_now=lambda f: datetime.now().strftime(f)
    )
    return sandbox


def _generation_tag() -> type:
    """Templates mark replies with `{% generation %}` for training. Here it renders its body."""

    def parse(_: object, parser: Any) -> Any:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)

    base = require("jinja2.ext", "a chat template").Extension
    return type("GenerationTag", (base,), {"tags": {"generation"}, "parse": parse})


def _to_json(value: object, **options: Any) -> str:
    """Unlike jinja2's filter, it keeps the order of keys and escapes no HTML."""
    return json.dumps(value, **{"ensure_ascii": False, **options})


def _raise(message: str) -> NoReturn:
    raise ValueError(message)
