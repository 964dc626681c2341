"""Models that take whole clips, on sherpa-onnx in this process."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.pieces import at_least, in_windows, long_form, words_of
from asrbench.adapters.sherpa_model import SherpaModel, SherpaOptions
from asrbench.transcript import Transcript

#: Families whose decoder drops audio or text past some length, and a length that they take whole.
#: They loop over a batch.
_WINDOWS_S = {"whisper": 29, "nemo_canary": 30, "cohere_transcribe": 30, "fire_red_asr": 30}
_WINDOWS_S |= {"moonshine": 20, "moonshine_v2": 8, "qwen3_asr": 20, "funasr_nano": 20}
#: Families that take a language's code, and under which arguments.
_PROMPTS = {"whisper": ["language"], "cohere_transcribe": ["language"]}
_PROMPTS |= {"sense_voice": ["language"], "nemo_canary": ["src_lang", "tgt_lang"]}
_TIMED = ("transducer", "nemo_ctc", "zipformer_ctc")
_BATCHED = (*_TIMED, "paraformer", "sense_voice")


class SherpaOnnxOffline(SherpaModel):
    """sherpa-onnx's `OfflineRecognizer`."""

    class Options(SherpaOptions):
        #: Split longer clips at pauses.
        window_s: float | None = Field(None, ge=2)

    recognizer = "OfflineRecognizer"
    # The encoder and the search are one call of the library.
    stages = ("features", "postprocess")
    beams = True
    batches = True
    word_times = True

    def load(self) -> None:
        super().load()
        family = self.settings.family
        self.word_times, self.batches = family in _TIMED, family in _BATCHED
        self._window_s = self.settings.window_s or _WINDOWS_S.get(family)
        self._frame_s = int(self.metadata.get("subsampling_factor", 4)) / 100
        if family == "whisper":
            self._window_s = min(self._window_s or 30, _WINDOWS_S[family])
            multilingual = self.metadata["is_multilingual"] == "1"
            codes = self.metadata["all_language_codes"] if multilingual else "en"
            self.languages = codes.split(",")
        elif family == "sense_voice":
            self.languages = ["zh", "en", "ja", "ko", "yue"]
        self.build(Decoding(language=self.languages[0] if self.languages else "en"))

    def call_arguments(self, decoding: Decoding) -> dict[str, Any]:
        language = self.language(decoding).partition("-")[0]
        prompt = dict.fromkeys(_PROMPTS.get(self.settings.family, ()), language)
        return super().call_arguments(decoding) | prompt

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> list[Transcript]:
        recognizer, rate = self.recognizer_for(decoding), self.sample_rate

        def recognize(clips: list[Audio]) -> list[Transcript]:
            with self.stage("features"):
                streams = [recognizer.create_stream() for _ in clips]
                for stream, clip in zip(streams, clips, strict=True):
                    stream.accept_waveform(rate, at_least(clip, rate // 5))
            recognizer.decode_streams(streams)
            with self.stage("postprocess"):
                return [self._transcript(s.result, c) for s, c in zip(streams, clips, strict=True)]

        return in_windows(recognize, audio, rate, self._window_s)

    def _transcript(self, result: Any, clip: Audio) -> Transcript:
        text = result.text.strip()
        if not self.word_times:
            return Transcript(text)
        starts = result.timestamps
        # Only a TDT model says how long a token lasts.
        lengths = result.durations or [self._frame_s] * len(starts)
        ends = [start + length for start, length in zip(starts, lengths, strict=True)]
        tokens = zip(result.tokens, starts, ends, strict=True)
        return Transcript(text, words_of(tokens, len(clip) / self.sample_rate))

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        return super().describe(decoding) | {"long_form": long_form(self._window_s)}
