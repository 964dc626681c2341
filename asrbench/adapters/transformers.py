"""Any speech model in transformers, called as the family that its config names."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, Field

from asrbench.adapters.base import Audio, Decoding, Emit
from asrbench.adapters.local import CardOptions, Keyword, LocalModel, looks_like
from asrbench.errors import InputError
from asrbench.stages import ADAPTER_STAGES
from asrbench.transcript import Transcript

KIND = "a transformers model"


class TransformersOptions(CardOptions):
    dtype: Literal["float32", "float16", "bfloat16", "int8"] = "float32"
    compile: bool = False
    keywords: list[Keyword] = []
    #: Whisper gives them only if asked, since they take time.
    word_times: bool = False
    #: Longer audio is cut into pieces. Each family has a default.
    window_s: float | None = Field(None, ge=1)
    #: The audio around each chunk, where a CTC model or a transducer streams by buffering.
    left_context_ms: int = Field(4000, ge=0)
    right_context_ms: int = Field(960, ge=0)


class Transformers(LocalModel):
    stages = ADAPTER_STAGES
    batches = beams = word_times = True
    mps = True
    requires = ("torch", "transformers")
    extra = "transformers"
    preload = ("asrbench.adapters.pretrained.loading", "asrbench.adapters.pretrained.speedups")
    tested = "Parakeet TDT and CTC; other families on tiny random models"
    Options: ClassVar[type[BaseModel]] = TransformersOptions
    #: The name of the one family that a subclass takes.
    only: ClassVar[str | None] = None

    def load(self) -> None:
        self._on_hub = False
        self.locate(self._download_config)
        config = self.path / "config.json"
        if not (config.is_file() and "model_type" in json.loads(config.read_bytes())):
            raise self._wrong_model()

        import torch

        from asrbench.adapters.pretrained import loading, speedups

        if self.threads:
            torch.set_num_threads(self.threads)
        source = self.settings.model if self._on_hub else str(self.path)
        self.family = family = loading.load(self, source)
        self.model, self.processor = family.model, family.processor
        self.sample_rate, self.notes = family.rate, family.notes
        self.beams, self.word_times = family.beams, family.word_times
        self.languages = tuple(family.languages() or self.stated_languages() or ()) or None
        self._no_gradients = torch.inference_mode
        self._untimed: Callable[[], AbstractContextManager[None]] = nullcontext
        self._speedups = {}
        if self.settings.dtype == "int8":
            self._speedups = {"dtype": "int8", "quantised": speedups.quantise(self.model)}
        if self.settings.compile:
            with self._no_gradients():
                self._untimed = speedups.Compiler(family).untimed
            self._speedups["compiled"] = "the encoder's blocks"

    def prepare(self, decoding: Decoding) -> None:
        self.family.language(decoding)

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> list[Transcript]:
        with self._untimed(), self._no_gradients():
            return self.family.transcribe(audio, decoding)

    def begin_batch(
        self, audio: Sequence[Audio], decoding: Decoding
    ) -> Callable[[], list[Transcript]]:
        if type(self).transcribe is not Transformers.transcribe:  # a subclass's is what counts
            return lambda: self.transcribe(audio, decoding)
        rest = self.family.begin_batch(audio, decoding)

        def finish() -> list[Transcript]:
            with self._untimed(), self._no_gradients():
                return rest()

        return finish

    def stream(self, chunks: Iterator[Audio], emit: Emit, decoding: Decoding) -> Transcript:
        with self._untimed(), self._no_gradients():
            return self.family.stream(chunks, emit, decoding)

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        dtype = {"dtype": str(self.model.dtype).removeprefix("torch.")}
        return super().describe(decoding) | dtype | self._speedups | self.family.describe(decoding)

    def files(self) -> Iterable[Path]:
        """A model from the Hub is pinned by its revision instead."""
        return [] if self._on_hub else [self.path]

    def _download_config(self, name: str) -> Path:
        """Get the config and the model card alone, so that a wrong model costs no download."""
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import EntryNotFoundError, RemoteEntryNotFoundError

        self._on_hub = True
        try:
            config = hf_hub_download(name, "config.json", revision=self.settings.revision)
        except RemoteEntryNotFoundError:
            raise self._wrong_model() from None
        with suppress(EntryNotFoundError):
            hf_hub_download(name, "README.md", revision=self.settings.revision)
        return Path(config).parent

    def _wrong_model(self) -> InputError:
        if not self._on_hub:
            return self.wrong_model(KIND, "This adapter takes a folder with a config.json.")
        from huggingface_hub import list_repo_files

        name = self.settings.model
        files = list_repo_files(name, revision=self.settings.revision)
        return InputError(f"options.model: {name} is not {KIND}.{looks_like(files, KIND)}")
