"""Finds a model's files, in a folder or on the Hugging Face hub."""

from __future__ import annotations

import errno
import glob
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import graphbuilder as gb
from graphbuilder.core.files import as_path, model_file_error
from graphbuilder.models.loading.extras import require

#: Everything that is read from a model's folder, apart from the weights.
METADATA = [
    "config.json",
    "generation_config.json",
    "model.safetensors.index.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    "additional_chat_templates/*.jinja",
]
#: The usual names of a decoder's export, which win over its variants, such as quantised ones.
_EXPORTS = [
    "model.onnx",
    "onnx/model.onnx",
    "decoder_model_merged.onnx",
    "onnx/decoder_model_merged.onnx",
]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Reports a failure to read or parse a file as a `ModelError` that names it."""
    try:
        yield
    except gb.GraphBuilderError:
        raise
    except FileNotFoundError as error:
        raise model_file_error(error, f"{path} is missing") from None
    except OSError as error:
        raise model_file_error(error, f"cannot read {path}: {error.strerror}") from error
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise gb.ModelError(f"{path} is cut short or damaged: {error}") from error


def exists(path: Path) -> bool:
    """`path.exists()`, which fails for a name that is too long or a folder that is closed."""
    with reading(path):
        return path.exists()


def absent(message: str) -> Exception:
    """The error for a file or folder that does not exist."""
    return model_file_error(OSError(errno.ENOENT, message), message)


def read_json(path: Path, *, optional: bool = False) -> dict[str, Any]:
    """The object in a JSON file. An optional file that is absent reads as empty."""
    if optional and not exists(path):
        return {}
    with reading(path):
        content = json.loads(path.read_bytes())
    if not isinstance(content, dict):
        raise gb.ModelError(f"{path} must hold a JSON object, not a {type(content).__name__}")
    return content


class ModelFiles:
    """A model's folder. From the hub, metadata is fetched at once and weights on request."""

    def __init__(self, name_or_folder: str | os.PathLike[str], revision: str | None = None) -> None:
        if revision is not None and not (isinstance(revision, str) and revision):
            raise gb.ArgumentError(f"revision must be a branch, tag or commit, not {revision!r}")
        self.folder = Path(os.path.expanduser(as_path(name_or_folder)))
        self._repository: str | None = None
        self._export: Path | None = None
        #: The parts of a GGUF file, if the model is one.
        self.gguf: list[Path] = []
        if exists(self.folder):
            if revision:
                raise gb.ArgumentError(f"revision is for the hub, but {self.folder} is local")
            self._find_locally(self.folder)
        elif isinstance(name_or_folder, str) and not name_or_folder.startswith((".", "/", "~")):
            self._find_on_hub(name_or_folder, revision)
        else:
            kind = "the file" if self.folder.suffix in (".onnx", ".gguf") else "the folder"
            raise absent(f"{kind} {self.folder} does not exist")

    def _find_locally(self, path: Path) -> None:
        if path.is_dir():
            if not any(any(path.glob(x)) for x in ("model.safetensors*", "*.onnx", "onnx/*.onnx")):
                names = _only_gguf(str(path), [each.name for each in path.glob("*.gguf")])
                self.gguf = [path / name for name in names]
        elif path.suffix == ".gguf":
            self.gguf = [path.with_name(name) for name in _parts(path.name)]
        elif path.suffix == ".onnx":
            self._export, self.folder = path, path.absolute().parent
            if self.folder.name == "onnx" and not exists(self.folder / "config.json"):
                self.folder = self.folder.parent
        else:
            raise gb.ModelError(
                f"{path} is a file; give the folder that holds config.json, "
                "or a .gguf or .onnx file"
            )

    def _find_on_hub(self, name: str, revision: str | None) -> None:
        if name.endswith(".gguf"):
            if name.count("/") < 2:
                raise absent(f"the file {name} does not exist; on the hub, it is OWNER/REPO/FILE")
            owner, repository, file = name.split("/", 2)
            name, parts = f"{owner}/{repository}", _parts(file)
        else:
            self._repository, self.folder = name, _download(name, METADATA, revision)
            if any(self.folder.glob("model.safetensors*")):
                return
            with _hub(name) as hub:
                has_config = exists(self.folder / "config.json")
                if has_config and hub.file_exists(name, "model.safetensors", revision=revision):
                    return
                parts = _only_gguf(name, hub.list_repo_files(name, revision=revision))
        if parts:
            self.folder = _download(name, list(map(glob.escape, parts)), revision)
            self.gguf = [self.folder / part for part in parts]

    def fetch(self, names: list[str]) -> list[Path]:
        """The paths of these files, downloaded first if they are on the hub and not yet here."""
        paths = [self.folder / name for name in names]
        if self._repository and not all(map(exists, paths)):
            # A snapshot's folder is named after its commit, so all files are of one revision.
            _download(self._repository, names, revision=self.folder.name)
        return paths

    def find_export(self) -> Path | None:
        """The ONNX file that was named, or a local folder's if it has no safetensors."""
        if self._export:
            return self._export
        if self._repository or any(self.folder.glob("model.safetensors*")):
            return None
        for name in _EXPORTS:
            if exists(self.folder / name):
                return self.folder / name
        found = sorted([*self.folder.glob("*.onnx"), *self.folder.glob("onnx/*.onnx")])
        if len(found) > 1:
            names = ", ".join(path.relative_to(self.folder).as_posix() for path in found)
            raise gb.ModelError(
                f"{self.folder} holds several ONNX files ({names}); give the path of one"
            )
        return found[0] if found else None


def _parts(name: str) -> list[str]:
    """The names of all the parts of a GGUF file, from that of any."""
    split = re.fullmatch(r"(.*)-\d{5}-of-(\d{5})\.gguf", name)
    count = int(split[2]) if split else 0
    if not split or not count:
        return [name]
    return [f"{split[1]}-{index:05}-of-{count:05}.gguf" for index in range(1, count + 1)]


def _only_gguf(place: str, names: Iterable[str]) -> list[str]:
    """The parts of the one GGUF model among these files, if there is any."""
    models = sorted({_parts(n)[0] for n in names if n.endswith(".gguf") and "mmproj" not in n})
    if len(models) > 1:
        listed = ", ".join(models)
        raise gb.ModelError(f"{place} holds several GGUF files ({listed}); give {place}/FILE")
    return _parts(models[0]) if models else []


def _download(repository: str, names: list[str], revision: str | None = None) -> Path:
    with _hub(repository) as hub:
        return Path(hub.snapshot_download(repository, revision=revision, allow_patterns=names))


@contextmanager
def _hub(repository: str) -> Iterator[Any]:
    """The hub's client, whose failures become ours."""
    purpose = f"{repository!r} is not a folder, and loading it from the hub"
    hub, errors = require("huggingface_hub", purpose), require("huggingface_hub.errors", purpose)
    try:
        yield hub
    except gb.GraphBuilderError:
        raise
    except errors.GatedRepoError as error:
        raise gb.ModelError(
            f"{repository} is gated: accept its terms at https://huggingface.co/{repository}, "
            "then set HF_TOKEN or run `hf auth login`"
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise gb.ModelError(
            f"{repository!r} is neither a folder nor a model on the Hugging Face hub; "
            "check the spelling, or set HF_TOKEN if the model is private"
        ) from error
    except Exception as error:  # the hub's HTTP client, and so its errors, vary with its version
        raise gb.ModelError(f"cannot download {repository} from the hub: {error}") from error
