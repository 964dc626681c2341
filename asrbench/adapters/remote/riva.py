"""NVIDIA Riva, and the speech NIMs that speak its gRPC protocol."""

from typing import Any

from pydantic import PositiveInt

from asrbench.adapters.base import Decoding
from asrbench.adapters.remote.base import Keywords, Label, RemoteOptions, merged
from asrbench.adapters.remote.languages import locale
from asrbench.adapters.remote.rpc import Rpc
from asrbench.transcript import Word

_LINEAR_PCM = 1


class Riva(Rpc):
    """Files and live streams to a Riva server. Each needs a model of its own kind deployed."""

    class Options(RemoteOptions):
        schemes = ("https", "http")
        #: Left out, the server picks one by the language.
        model: str | None = None
        #: Names the model on NVIDIA's hosted service.
        function_id: Label | None = None
        #: The silence that ends an utterance. Left out, it is the server's own.
        endpointing_ms: PositiveInt | None = None
        keywords: Keywords = []
        #: How much the keywords are favoured. NVIDIA advises 20 to 100.
        boost: float = 20
        params: dict[str, Any] = {}

    default_url = "http://127.0.0.1:50051"
    requires = ("grpc", "proto")
    extra = "riva"
    service = "nvidia.riva.asr.RivaSpeechRecognition"
    audio_field = "audio_content"

    def load(self) -> None:
        from asrbench.adapters.remote import riva_messages

        self.messages = riva_messages
        if self.settings.function_id:
            self.headers["function-id"] = self.settings.function_id
        super().load()

    def file_request(self, audio: bytes, decoding: Decoding) -> dict[str, Any]:
        return {"config": self._config(decoding), "audio": audio}

    def first_request(self, decoding: Decoding) -> dict[str, Any]:
        pause_ms = self.settings.endpointing_ms
        config = self._config(decoding, {"stop_history": pause_ms} if pause_ms else None)
        return {"streaming_config": {"config": config, "interim_results": True}}

    def word(self, info: Any) -> Word:
        return Word(info.word, info.start_time / 1000, info.end_time / 1000)

    def heard_s(self, result: Any) -> float:
        return result.audio_processed

    def _config(self, decoding: Decoding, pause: dict[str, int] | None = None) -> dict[str, Any]:
        settings = self.settings
        context = {"phrases": settings.keywords, "boost": settings.boost}
        config = {
            "encoding": _LINEAR_PCM,
            "sample_rate_hertz": self.sample_rate,
            "audio_channel_count": 1,
            "language_code": locale(decoding.language),
            "model": settings.model,
            "max_alternatives": 1,
            "enable_word_time_offsets": True,
            "speech_contexts": [context] if settings.keywords else None,
            "endpointing_config": pause,
        }
        return merged(config, settings.params)
