"""Speechmatics' batch and real-time APIs, version 2."""

import json
from typing import Annotated, Any, Literal

from pydantic import Field

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.remote.answers import parse, server_error, text_of
from asrbench.adapters.remote.base import TwoModeOptions, merged
from asrbench.adapters.remote.live import UploadAndLive
from asrbench.adapters.remote.session import Link, Session, Update
from asrbench.adapters.remote.upload import Client, PollMs, Request
from asrbench.adapters.remote.websocket import WebSocket, expect
from asrbench.data.languages import primary_language
from asrbench.transcript import Transcript, Word

_OWN_NAMES = {"zh": "cmn", "nb": "no", "fil": "tl"}
_STATUSES = {"quota_exceeded": 429, "job_error": 500, "unknown_error": 500}
#: The server holds a request for this many seconds, or until the job is done.
_WAIT = {"wait": 30}


class Speechmatics(UploadAndLive):
    """Files and live streams to Speechmatics."""

    class Options(TwoModeOptions):
        model: str = "enhanced"
        #: The silence that ends an utterance, or false for no endpoints.
        endpointing_ms: Literal[False] | Annotated[int, Field(gt=0, le=2000)] = 500
        poll_ms: PollMs = 100

    default_url = "wss://eu2.rt.speechmatics.com/v2"
    default_file_url = "https://asr.api.speechmatics.com/v2"
    default_key_env = "SPEECHMATICS_API_KEY"
    word_times = True

    def job(self, client: Client, clip: Audio, decoding: Decoding) -> Transcript:
        route = self.file_endpoint.target
        config = merged(self._config(decoding), self.settings.file_params)
        fields = {"config": json.dumps({"type": "transcription", "transcription_config": config})}
        start = self.form(route("/v2", "/jobs", _WAIT), fields, "data_file", clip)

        def started(answer: dict[str, Any]) -> tuple[str, Transcript | None]:
            job = f"/jobs/{answer['id']}"
            client.leftovers.append(Request(route("/v2", job, {"force": True}), method="DELETE"))
            return job, _transcript(answer["json-v2"]) if answer.get("json-v2") else None

        job, transcript = client.ask(start, started)
        if transcript:
            return transcript
        client.poll(Request(route("/v2", job, _WAIT), method="GET"), _finished)
        return client.ask(Request(route("/v2", f"{job}/transcript", {}), method="GET"), _transcript)

    def connect(self, decoding: Decoding) -> Link:
        return WebSocket(self, self.endpoint.target("/v2", "", {}))

    def begin(self, link: Link, decoding: Decoding) -> Session:
        pause = {"end_of_utterance_silence_trigger": self.settings.endpointing_ms / 1000}
        config = self._config(decoding) | {"enable_partials": True, "conversation_config": pause}
        audio = {"type": "raw", "encoding": "pcm_s16le", "sample_rate": self.sample_rate}
        start = {
            "message": "StartRecognition",
            "audio_format": audio,
            "transcription_config": merged(config, self.settings.stream_params),
        }
        link.send(json.dumps(start))
        expect(link, "RecognitionStarted", self.settings.timeout_s, "message", _event)
        return _Session(link)

    def _config(self, decoding: Decoding) -> dict[str, Any]:
        language = primary_language(decoding.language)
        return {
            "language": _OWN_NAMES.get(language, language),
            "model": self.settings.model,
            "additional_vocab": [{"content": word} for word in self.settings.keywords] or None,
        }


def _finished(answer: dict[str, Any]) -> Literal[True] | None:
    job = answer["job"]
    if job["status"] not in ("created", "running", "done"):
        raise server_error(f"the job was {job['status']}: {job.get('errors')}")
    return job["status"] == "done" or None


def _transcript(answer: dict[str, Any]) -> Transcript:
    """A file's answer has no text: only words and punctuation, and what stands between words."""
    gap = answer["metadata"].get("language_pack_info", {}).get("word_delimiter", " ")
    text, words, opened = "", [], False
    for result in answer["results"]:
        content, attaches = result["alternatives"][0]["content"], result.get("attaches_to")
        text += content if opened or attaches in ("previous", "both") else gap + content
        opened = attaches in ("next", "both")
        if result["type"] != "punctuation":
            words.append(Word(text_of(content), result["start_time"], result["end_time"]))
    return Transcript(text_of(answer["metadata"].get("transcript", text)), words)


def _event(message: bytes) -> dict[str, Any]:
    event = parse(message)
    if event["message"] == "Error":
        raise server_error(message, _STATUSES.get(event.get("type", ""), 400))
    return event


class _Session(Session):
    finalize = '{"message":"ForceEndOfUtterance"}'
    _frames = 0

    def send_audio(self, chunk: Audio) -> None:
        self._frames += 1
        super().send_audio(chunk)

    def send_end(self) -> None:
        self.link.send(json.dumps({"message": "EndOfStream", "last_seq_no": self._frames}))

    def read(self, message: bytes) -> Update | None:
        event = _event(message)
        match event["message"]:
            case "AddPartialTranscript":
                self.revise(_transcript(event), final=False)
            case "AddTranscript":
                # It settles the start of the partial text. The rest stays until the next partial.
                shown = self.segments.get(self._finals, Transcript("")).words or ()
                rest = [word for word in shown if word.start >= event["metadata"]["end_time"]]
                self.revise(_transcript(event), final=True)
                self.revise(Transcript(" ".join(word.word for word in rest), rest), final=False)
            case "EndOfUtterance":
                return Update(endpoint=True)
            case "EndOfTranscript":
                self.segments.pop(self._finals, None)
                self.finish()
                return None
            case _:
                return None
        return Update(float(event["metadata"]["end_time"]))
