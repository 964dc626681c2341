"""Whisper on CTranslate2, through faster-whisper."""

import ctypes
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.keywords import whisper_prompt
from asrbench.adapters.local import Keyword, LocalModel, ModelOptions
from asrbench.errors import InputError
from asrbench.transcript import Transcript, Word

# CTranslate2 opens it by this name, and not until the first call.
_CUBLAS = "cublas64_12.dll" if sys.platform == "win32" else "libcublas.so.12"
_WINDOW_S = 30
# The library's defaults retry at random temperatures, which no two runs would agree on.
_SEARCH = {"temperature": 0.0, "condition_on_previous_text": False, "vad_filter": False}


class FasterWhisper(LocalModel):
    """Whisper on CTranslate2."""

    class Options(ModelOptions):
        #: A converted model's folder, its Hugging Face id, or a size such as "small".
        model: str = "tiny"
        compute_type: str = "default"
        word_times: bool = False
        keywords: list[Keyword] = []

    requires = ("faster_whisper", "ctranslate2")
    extra = "faster-whisper"
    beams = True
    batches = True
    tested = "the library, with whisper-tiny converted"

    @classmethod
    def gpu_problem(cls) -> str | None:
        import ctranslate2

        if not ctranslate2.get_cuda_device_count():
            return "CTranslate2 finds no GPU that it can use"
        try:
            ctypes.CDLL(_CUBLAS)
        except OSError:
            return (
                f"CTranslate2 needs {_CUBLAS}. Install nvidia-cublas-cu12, and put its lib "
                "folder on LD_LIBRARY_PATH"
            )
        return None

    def load(self) -> None:
        from faster_whisper import BatchedInferencePipeline, WhisperModel, download_model

        kind, _, index = self.device.partition(":")
        self.locate(lambda name: download_model(name, revision=self.settings.revision))
        if not (self.path / "model.bin").is_file():
            raise self.wrong_model(
                "a CTranslate2 model",
                f"To convert it: ct2-transformers-converter --model {self.settings.model} "
                "--output_dir DIR --copy_files tokenizer.json preprocessor_config.json",
            )
        try:
            self._model = WhisperModel(
                str(self.path),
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
        tokenizer = self._model.hf_tokenizer
        # The library lists Cantonese for every multilingual model, though few have its token.
        known = self._model.supported_languages
        self.languages = [code for code in known if tokenizer.token_to_id(f"<|{code}|>")] or known
        self._search: dict[str, Any] = dict(_SEARCH)
        if self.settings.keywords:
            self._search["hotwords"] = whisper_prompt(
                self.settings.keywords,
                lambda text: len(tokenizer.encode(text, add_special_tokens=False)),
            )

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> list[Transcript]:
        search = self._search | {
            "language": self.language(decoding),
            "beam_size": decoding.beam_size,
        }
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
        return super().describe(decoding) | {
            "dtype": self._model.model.compute_type,
            "word_times": self.word_times,
            **_SEARCH,
        }
