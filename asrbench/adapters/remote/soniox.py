"""Soniox's asynchronous and real-time APIs."""

import json
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.remote.answers import parse, server_error, text_of, whole_words
from asrbench.adapters.remote.base import TwoModeOptions, merged
from asrbench.adapters.remote.live import UploadAndLive
from asrbench.adapters.remote.session import Link, Session, Update
from asrbench.adapters.remote.upload import Client, PollMs, Request, post_json
from asrbench.adapters.remote.websocket import WebSocket
from asrbench.data.languages import primary_language
from asrbench.transcript import Transcript, Word

#: The tokens that end an utterance: at a pause, and on request.
_ENDPOINTS = ("<end>", "<fin>")


class Soniox(UploadAndLive):
    """Files and live streams to Soniox."""

    class Options(TwoModeOptions):
        file_model: str = "stt-async-v5"
        stream_model: str = "stt-rt-v5"
        #: The longest that it waits after speech to end an utterance, or false for no endpoints.
        endpointing_ms: Literal[False] | Annotated[int, Field(ge=500, le=3000)] = 2000
        poll_ms: PollMs = 100

    default_url = "wss://stt-rt.soniox.com"
    default_file_url = "https://api.soniox.com/v1"
    default_key_env = "SONIOX_API_KEY"
    word_times = True

    def job(self, client: Client, clip: Audio, decoding: Decoding) -> Transcript:
        def create(route: str, request: Request) -> str:
            name = client.ask(request, lambda answer: answer["id"])
            client.leftovers.append(Request(self._route(f"{route}/{name}"), method="DELETE"))
            return name

        file = create("/files", self.form(self._route("/files"), {}, "file", clip))
        fields = {"file_id": file, **self._config(self.settings.file_model, decoding)}
        start = post_json(self._route("/transcriptions"), merged(fields, self.settings.file_params))
        job = f"/transcriptions/{create('/transcriptions', start)}"
        client.poll(Request(self._route(job), method="GET"), _finished)
        result = Request(self._route(f"{job}/transcript"), method="GET")
        return client.ask(result, lambda answer: _transcript(answer["tokens"]))

    def connect(self, decoding: Decoding) -> Link:
        return WebSocket(self, self.endpoint.target("", "/transcribe-websocket", {}))

    def begin(self, link: Link, decoding: Decoding) -> Session:
        config = {
            **self._config(self.settings.stream_model, decoding),
            "audio_format": "pcm_s16le",
            "sample_rate": self.sample_rate,
            "num_channels": 1,
            "enable_endpoint_detection": bool(self.settings.endpointing_ms),
            "max_endpoint_delay_ms": self.settings.endpointing_ms or None,
        }
        link.send(json.dumps(merged(config, self.settings.stream_params)))
        return _Session(link)

    def _route(self, route: str) -> str:
        return self.file_endpoint.target("/v1", route, {})

    def _config(self, model: str, decoding: Decoding) -> dict[str, Any]:
        terms = self.settings.keywords
        return {
            "model": model,
            "language_hints": [primary_language(decoding.language)],
            "context": {"terms": terms} if terms else None,
        }


def _finished(job: dict[str, Any]) -> Literal[True] | None:
    if job["status"] == "error":
        raise server_error(job.get("error_type"))
    return job["status"] == "completed" or None


def _transcript(tokens: Iterable[dict[str, Any]]) -> Transcript:
    """Tokens are pieces of words, with their own spaces."""
    spoken = [token for token in tokens if token["text"] not in _ENDPOINTS]
    timed = [token for token in spoken if token.get("end_ms") is not None]
    pieces = [Word(t["text"], t["start_ms"] / 1000, t["end_ms"] / 1000) for t in timed]
    return Transcript(text_of("".join(token["text"] for token in spoken)), whole_words(pieces))


class _Session(Session):
    """A final token is sent once. The others are replaced by each message."""

    finalize = '{"type":"finalize"}'

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self._settled: list[dict[str, Any]] = []

    def send_end(self) -> None:
        self.link.send("")

    def read(self, message: bytes) -> Update | None:
        answer = parse(message)
        endpoint = False
        for token in answer["tokens"]:
            if token["text"] in _ENDPOINTS:
                self.revise(_transcript(self._settled), final=True)
                self._settled, endpoint = [], True
            elif token.get("is_final"):
                self._settled.append(token)
        unsettled = [token for token in answer["tokens"] if not token.get("is_final")]
        self.revise(_transcript(self._settled + unsettled), final=False)
        if answer.get("finished"):
            self.finish()
        heard_ms = answer.get("total_audio_proc_ms")
        return Update(None if heard_ms is None else heard_ms / 1000, endpoint)
