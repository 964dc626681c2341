"""Google Cloud Speech-to-Text, version 2."""

from typing import Any, Literal

from asrbench.adapters.base import Decoding
from asrbench.adapters.remote.base import Keywords, Label, RemoteOptions, merged
from asrbench.adapters.remote.languages import locale
from asrbench.adapters.remote.rpc import Rpc
from asrbench.adapters.remote.secrets import remember
from asrbench.errors import InputError
from asrbench.transcript import Word

_OWN_NAMES = {"zh-CN": "cmn-Hans-CN", "zh-TW": "cmn-Hant-TW", "yue-HK": "yue-Hant-HK"}
_OWN_NAMES |= {"nb-NO": "no-NO", "he-IL": "iw-IL"}


class Google(Rpc):
    """Files of up to a minute, and live streams of up to five, to Google."""

    class Options(RemoteOptions):
        schemes = ("https", "http")
        project: str
        region: Label = "us"
        model: str = "chirp_3"
        #: How soon a pause ends an utterance. Left out, it is the model's own.
        endpointing: Literal["standard", "short", "supershort"] | None = None
        #: Not every model has them, and some only for files.
        word_times: bool = False
        keywords: Keywords = []
        params: dict[str, Any] = {}

    default_url = "https://{region}-speech.googleapis.com"
    default_key_env = "GOOGLE_APPLICATION_CREDENTIALS"
    requires = ("grpc", "proto", "google.cloud", "google.cloud.speech_v2")
    extra = "google"
    word_times = False
    service = "google.cloud.speech.v2.Speech"
    audio_field = "audio"
    _account: Any = None

    def load(self) -> None:
        from google.cloud.speech_v2.types import cloud_speech

        self.messages, self.word_times = cloud_speech, self.settings.word_times
        super().load()

    def use_key(self, key: str) -> None:
        """The key is an access token, or a service account's file, which signs its own tokens.

        Google's own search for credentials is not used: it asks the machine's metadata address.
        """
        from google.auth import jwt

        if not (key.endswith(".json") or key.startswith(("/", "./"))):
            self.headers["x-goog-user-project"] = self.settings.project
            return super().use_key(key)
        try:
            audience = "https://speech.googleapis.com/"
            self._account = jwt.Credentials.from_service_account_file(key, audience=audience)
        except (OSError, ValueError) as error:
            raise InputError(
                f"{self.key_variable} is no service account's key file ({type(error).__name__}). "
                "It may also hold the output of `gcloud auth print-access-token`"
            ) from None
        return None

    def prepare(self, decoding: Decoding) -> None:
        if self._account and not self._account.valid:
            self._account.refresh(None)
            remember(token := self._account.token.decode())
            super().use_key(token)
        super().prepare(decoding)

    def metadata(self) -> dict[str, str]:
        return super().metadata() | {"x-goog-request-params": f"recognizer={self._recognizer}"}

    def file_request(self, audio: bytes, decoding: Decoding) -> dict[str, Any]:
        return {"recognizer": self._recognizer, "config": self._config(decoding), "content": audio}

    def first_request(self, decoding: Decoding) -> dict[str, Any]:
        features: dict[str, Any] = {"interim_results": True}
        if level := self.settings.endpointing:
            features["endpointing_sensitivity"] = f"ENDPOINTING_SENSITIVITY_{level.upper()}"
        config = {"config": self._config(decoding), "streaming_features": features}
        return {"recognizer": self._recognizer, "streaming_config": config}

    def word(self, info: Any) -> Word:
        return Word(info.word, _seconds(info.start_offset), _seconds(info.end_offset))

    def heard_s(self, result: Any) -> float:
        return _seconds(result.result_end_offset)

    @property
    def _recognizer(self) -> str:
        return f"projects/{self.settings.project}/locations/{self.settings.region}/recognizers/_"

    def _config(self, decoding: Decoding) -> dict[str, Any]:
        settings = self.settings
        audio = {"encoding": "LINEAR16", "sample_rate_hertz": self.sample_rate}
        phrases = [{"value": phrase} for phrase in settings.keywords]
        adaptation = {"phrase_sets": [{"inline_phrase_set": {"phrases": phrases}}]}
        config = {
            "explicit_decoding_config": audio | {"audio_channel_count": 1},
            "model": settings.model,
            "language_codes": [locale(decoding.language, _OWN_NAMES)],
            "features": {"enable_word_time_offsets": settings.word_times},
            "adaptation": adaptation if phrases else None,
        }
        return merged(config, settings.params)


def _seconds(duration: Any) -> float:
    return duration.ToMicroseconds() / 1e6
