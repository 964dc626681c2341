"""Parakeet, Canary, GigaAM, Whisper and others on ONNX Runtime, through onnx-asr."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import Field

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.local import CardOptions, LocalModel
from asrbench.adapters.pieces import at_least, in_windows, long_form, words_of
from asrbench.data.languages import engine_language
from asrbench.errors import InputError
from asrbench.stages import ADAPTER_STAGES
from asrbench.transcript import Transcript

_CUDA = "CUDAExecutionProvider"
_LANGUAGE_TOKEN = re.compile(r"<\|([a-z]{2}|haw|yue)\|>")
# Whisper's features stop there, and Canary was trained on little more.
_WINDOW_S = 30
_ENGLISH_ONLY_WHISPER = 51_864
#: The library's method for each stage.
_METHODS = ("_preprocessor", "_encode", "_decoding", "_decode_tokens")


class OnnxAsr(LocalModel):
    """A model on ONNX Runtime. onnx-asr decodes greedily, and does not stream."""

    class Options(CardOptions):
        #: One of onnx-asr's names, a name on the Hub, or a folder.
        model: str = "nemo-parakeet-tdt-0.6b-v3"
        #: Such as "nemo-conformer-tdt", for a model whose config.json has no `model_type`.
        model_type: str | None = None
        #: The files to take, such as "int8" for model.int8.onnx.
        quantization: str | None = None
        #: Split longer clips at pauses.
        window_s: float | None = Field(None, ge=2)

    requires = ("onnx_asr", "onnxruntime")
    extra = "onnx-asr"
    stages: Sequence[str] = ADAPTER_STAGES
    batches = True
    word_times = True
    tested = "the library, with small made-up models"

    @classmethod
    def gpu_problem(cls) -> str | None:
        import onnxruntime

        built = _CUDA in onnxruntime.get_available_providers()
        return None if built else "onnxruntime is a build for the CPU. Install onnxruntime-gpu"

    def load(self) -> None:
        import onnx_asr
        import onnxruntime
        from onnx_asr.loader import create_asr_resolver
        from onnx_asr.utils import ModelLoadingError

        self.locate(self._download)
        if not any(self.path.glob("**/*.onnx")):
            raise self.wrong_model("an ONNX model")
        kind, quantization = self._kind(), self.settings.quantization
        session = onnxruntime.SessionOptions()
        session.intra_op_num_threads = self.threads or 0
        gpu = (_CUDA, {"device_id": int(self.device.partition(":")[2] or 0)})
        providers: Any = ["CPUExecutionProvider" if self.device == "cpu" else gpu]
        try:
            found = create_asr_resolver(kind, self.path).resolve_model(quantization=quantization)
            model = onnx_asr.load_model(
                kind,
                self.path,
                quantization=quantization,
                sess_options=session,
                providers=providers,
            )
        except ModelLoadingError as error:
            raise InputError(f"options.model: {error}") from None
        self._files = sorted(found.values())
        self._model: Any = model.with_timestamps()
        self._inspect(model.asr)

    def _download(self, name: str) -> str:
        from onnx_asr.loader import create_asr_resolver
        from onnx_asr.resolver import model_repos

        repository = model_repos.get(name, name)
        self.path = Path(self.snapshot(repository))
        resolver = create_asr_resolver(self._kind(), self.path)
        files = resolver.model_type._get_model_files(self.settings.quantization).values()
        # Large weights lie beside their graph, in NAME.onnx.data or NAME.onnx_data.
        return self.snapshot(repository, *(f"*{file.removeprefix('**/')}*" for file in files))

    def _kind(self) -> str:
        """The name by which onnx-asr chooses its code for the model."""
        from onnx_asr.loader import AsrNames, AsrTypeNames

        known, types = get_args(AsrNames), get_args(AsrTypeNames)
        kind = self.settings.model_type or self.settings.model
        config = self.path / "config.json"
        if kind not in known and not self.settings.model_type and config.is_file():
            kind = json.loads(config.read_bytes()).get("model_type")
        if kind in (*known, *types):
            return kind
        advice = f"If it is, set options.model_type to one of: {', '.join(types)}."
        raise self.wrong_model("a model for onnx-asr", advice)

    def _inspect(self, asr: Any) -> None:
        """Learn what this kind of model can do, and mark its stages."""
        import onnxruntime

        sessions = [s for s in vars(asr).values() if isinstance(s, onnxruntime.InferenceSession)]
        if self.device != "cpu" and _CUDA not in sessions[0].get_providers():
            raise InputError("ONNX Runtime could not start CUDA. Mend that, or set `device: cpu`.")
        self.sample_rate = asr._get_sample_rate()
        # Only the encoder-decoders, Whisper and Canary, have a prompt. They give no times.
        prompted = hasattr(asr, "_transcribe_input")
        self.word_times = not prompted
        self._window_s = self.settings.window_s or (_WINDOW_S if prompted else None)
        self.languages = self.stated_languages()
        if prompted:
            codes = [match[1] for match in map(_LANGUAGE_TOKEN.fullmatch, asr._tokens) if match]
            if asr.config.get("vocab_size") == _ENGLISH_ONLY_WHISPER:
                codes = ["en"]
            stated = self.languages or codes
            self.languages = [code for code in codes if engine_language(code, stated)]
        else:
            self._frame_s = asr.window_step * asr._subsampling_factor
        for stage, method in zip(ADAPTER_STAGES, _METHODS, strict=True):
            # This export's one graph holds both the encoder and the search.
            if stage != "forward" or type(asr).__name__ != "WhisperOrt":
                self.mark(stage, asr, method)
            else:
                self.stages = [name for name in ADAPTER_STAGES if name != stage]

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> list[Transcript]:
        rate, language = self.sample_rate, self.language(decoding)

        def recognize(clips: list[Audio]) -> list[Transcript]:
            padded = [at_least(clip, rate // 10) for clip in clips]
            results = self._model.recognize(padded, sample_rate=rate, language=language)
            with self.stage("postprocess"):
                return [self._transcript(*pair) for pair in zip(results, clips, strict=True)]

        return in_windows(recognize, audio, rate, self._window_s)

    def _transcript(self, result: Any, clip: Audio) -> Transcript:
        if not self.word_times:
            return Transcript(result.text)
        ends = [start + self._frame_s for start in result.timestamps]
        tokens = zip(result.tokens, result.timestamps, ends, strict=True)
        return Transcript(result.text, words_of(tokens, len(clip) / self.sample_rate))

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        return super().describe(decoding) | {
            "dtype": self.settings.quantization or "as exported",
            "model_type": self._kind(),
            "search": "greedy",
            "long_form": long_form(self._window_s),
        }

    def files(self) -> list[Path]:
        return [part for file in self._files for part in sorted(file.parent.glob(f"{file.name}*"))]
