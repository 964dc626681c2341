"""The base of adapters that load a model's files into this process."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, StringConstraints

from asrbench.adapters.base import Adapter, Decoding
from asrbench.data.languages import engine_language
from asrbench.errors import InputError

Keyword = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

#: Files that show whose model a folder holds: a pattern, the kind of model, and its adapter.
_KINDS = (
    ("hyperparams.yaml", "a SpeechBrain model", "speechbrain"),
    ("*.nemo", "a NeMo model", "nemo"),
    ("ggml*.bin", "a ggml model", "whisper-cpp"),
    ("model.bin", "a CTranslate2 model", "faster-whisper"),
    ("*tokens.txt", "a sherpa-onnx model", "sherpa-onnx-offline or sherpa-onnx-streaming"),
    ("*.onnx", "an ONNX model", "onnx-asr"),
    ("config.json", "a transformers model", "transformers"),
)


def looks_like(names: Iterable[str], wanted: str) -> str:
    """A sentence, after a space, that names the adapter for a model with these files, or ""."""
    files = list(map(Path, names))
    for pattern, kind, adapter in _KINDS:
        if kind != wanted and any(file.match(pattern) for file in files):
            return f" It looks like {kind}, for the adapter {adapter}."
    return ""


def known_language(model: str, decoding: Decoding, codes: Sequence[str], advice: str = "") -> str:
    """The code among a model's own for a call's language. One that it lacks is refused."""
    if code := engine_language(decoding.language, codes):
        return code
    known = f", only {', '.join(codes)}" if len(codes) <= 30 else ""
    raise InputError(f"{model} does not know the language {decoding.language}{known}{advice}")


class ModelOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    #: A path, or a name on the Hugging Face Hub.
    model: str
    revision: str | None = None


class CardOptions(ModelOptions):
    """The options of a model whose weights may not say which languages it knows."""

    #: The languages that it knows, in place of those on its model card.
    languages: list[str] | None = None


class LocalModel(Adapter):
    """An engine whose model is a file or folder, here or on the Hub."""

    #: The model's file or folder, once `locate` has run.
    path: Path
    #: The model's own codes of the languages that it knows, if it says.
    languages: Sequence[str] | None = None
    _advice = ""

    def locate(self, download: Callable[[str], str | Path]) -> None:
        """Set `path` to what `options.model` names, downloading it if it is no path."""
        name = self.settings.model
        self.path = self.base_dir / Path(name).expanduser()
        if self.path.exists():
            return
        missing = f"options.model: there is no folder or file {self.path}"
        if name.startswith((".", "/", "~")):
            raise InputError(missing)
        try:
            self.path = Path(download(name))
        except (OSError, ValueError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise InputError(f"{missing}, and {name} could not be downloaded: {reason}") from None

    def snapshot(self, name: str, *patterns: str) -> str:
        """Download those files of a Hub repository, with its model card and its config."""
        from huggingface_hub import snapshot_download

        wanted = [*patterns, "README.md", "config.json"]
        return snapshot_download(name, revision=self.settings.revision, allow_patterns=wanted)

    def wrong_model(self, wanted: str, advice: str = "") -> InputError:
        """The error for a model of another kind, which names the adapter for it."""
        files = self.path.iterdir() if self.path.is_dir() else [self.path]
        other = looks_like((file.name for file in files), wanted)
        problem = f"options.model: {self.settings.model} is not {wanted}.{other}"
        return InputError(f"{problem} {advice}".strip())

    def stated_languages(self) -> Sequence[str] | None:
        """The languages in `options.languages`, or else on the model's card."""
        card = (self.path if self.path.is_dir() else self.path.parent) / "README.md"
        if self.settings.languages or not card.is_file():
            return self.settings.languages
        import yaml

        # The card's data is its first YAML document. The base loader keeps Norwegian's `no`.
        documents = yaml.load_all(card.read_text("utf-8", "replace"), yaml.BaseLoader)
        try:
            stated = next(documents)["language"]
        except (StopIteration, KeyError, TypeError, yaml.YAMLError):
            return None
        codes = [stated] if isinstance(stated, str) else stated
        if not stated or "multilingual" in codes:
            return None
        self._advice = ". If its model card is wrong, set options.languages."
        return codes

    def language(self, decoding: Decoding) -> str:
        """The model's own code for a call's language. One that it does not know is refused."""
        if self.languages is None:
            return decoding.language
        return known_language(self.settings.model, decoding, self.languages, self._advice)

    def mark(self, stage: str, owner: object, method: str) -> None:
        """Count every call of a library's method as a stage."""
        call = getattr(owner, method)
        lazy = inspect.isgeneratorfunction(call)

        def marked(*args: Any, **kwargs: Any) -> Any:
            with self.stage(stage):
                result = call(*args, **kwargs)
                return list(result) if lazy else result

        vars(owner)[method] = marked

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        self.language(decoding)
        commits = [p.name for p in (self.path, *self.path.parents) if p.parent.name == "snapshots"]
        settings = {"model": self.settings.model, "revision": commits[0] if commits else None}
        keywords = getattr(self.settings, "keywords", None)
        return settings | ({"keywords": keywords} if keywords else {})

    def files(self) -> Iterable[Path]:
        if self.path.is_dir():
            return sorted(path for path in self.path.iterdir() if path.is_file())
        return [self.path]
