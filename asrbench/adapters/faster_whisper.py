"""Whisper on CTranslate2, through faster-whisper."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from asrbench.adapters.base import Adapter, Audio, Decoding
from asrbench.data.languages import primary_language
from asrbench.errors import InputError
from asrbench.transcript import Transcript, Word

_WINDOW_S = 30
# The library's defaults retry at random temperatures, which no two runs would agree on.
_SEARCH = {"temperature": 0.0, "condition_on_previous_text": False, "vad_filter": False}


class FasterWhisper(Adapter):
    """Whisper on CTranslate2."""

    class Options(BaseModel):
        model_config = ConfigDict(extra="forbid")
        #: A converted model's folder, its Hugging Face id, or a size such as "small".
        model: str = "tiny"
        revision: str | None = None
        compute_type: str = "default"
        word_times: bool = False

    requires = ("faster_whisper", "ctranslate2")
    extra = "faster-whisper"
    beams = True
    batches = True

    def load(self) -> None:
        from faster_whisper import BatchedInferencePipeline, WhisperModel

        kind, _, index = self.device.partition(":")
        self._folder = self._find_model()
        try:
            self._model = WhisperModel(
                str(self._folder),
                device=kind,
                device_index=int(index or 0),
                compute_type=self.settings.compute_type,
                cpu_threads=self.threads or 0,
            )
        except ValueError as error:
            raise InputError(f"faster-whisper on {self.device}: {error}") from None
        self._pipeline = BatchedInferencePipeline(self._model)
        self.word_times = self.settings.word_times
        self.batches = not self.word_times

    def _find_model(self) -> Path:
        from faster_whisper import download_model

        name = self.settings.model
        folder = self.base_dir / Path(name).expanduser()
        if not folder.is_dir():
            if name.startswith((".", "/", "~")):
                raise InputError(f"model: there is no folder {folder}")
            folder = Path(download_model(name, revision=self.settings.revision))
        if not (folder / "model.bin").is_file():
            raise InputError(
                f"model: {name} is not a CTranslate2 model. Convert it: ct2-transformers-converter "
                f"--model {name} --output_dir DIR --copy_files tokenizer.json "
                "preprocessor_config.json"
            )
        return folder

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> list[Transcript]:
        language = primary_language(decoding.language)
        if language not in self._model.supported_languages:
            raise InputError(f"{self.settings.model} does not know the language {language}")
        search = {"language": language, "beam_size": decoding.beam_size, **_SEARCH}
        window = _WINDOW_S * self.sample_rate
        short = [i for i, clip in enumerate(audio) if self.batches and 0 < len(clip) <= window]
        batched = dict(zip(short, self._batch([audio[i] for i in short], search), strict=True))
        return [batched.get(i) or self._sequential(clip, search) for i, clip in enumerate(audio)]

    def _batch(self, clips: list[Audio], search: dict[str, Any]) -> list[Transcript]:
        """The pipeline batches the spans of one recording, so each clip gets a window of one."""
        if not clips:
            return []
        rate = self.sample_rate
        window = _WINDOW_S * rate
        recording = np.zeros((len(clips), window), np.float32)
        spans = []
        for i, clip in enumerate(clips):
            recording[i, : len(clip)] = clip
            # The extra half sample survives the library rounding seconds down to samples.
            spans.append({"start": i * _WINDOW_S, "end": (i * window + len(clip) + 0.5) / rate})
        segments, _ = self._pipeline.transcribe(
            recording.ravel(), clip_timestamps=spans, batch_size=len(clips), **search
        )
        texts = [""] * len(clips)
        for segment in segments:
            texts[segment.seek // (_WINDOW_S * self._model.frames_per_second)] += segment.text
        return [Transcript(text.strip()) for text in texts]

    def _sequential(self, clip: Audio, search: dict[str, Any]) -> Transcript:
        lazy, _ = self._model.transcribe(clip, word_timestamps=self.word_times, **search)
        segments = list(lazy)
        text = "".join(segment.text for segment in segments).strip()
        if not self.word_times:
            return Transcript(text)
        words = [word for segment in segments for word in segment.words]
        return Transcript(text, [Word(w.word.strip(), float(w.start), float(w.end)) for w in words])

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        from_hub = self._folder.parent.name == "snapshots"
        return {
            "model": self.settings.model,
            "revision": self._folder.name if from_hub else None,
            "dtype": self._model.model.compute_type,
            "word_times": self.word_times,
            **_SEARCH,
        }

    def files(self) -> Iterable[Path]:
        return sorted(path for path in self._folder.iterdir() if path.is_file())
