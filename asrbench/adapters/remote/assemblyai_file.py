"""AssemblyAI's API for recorded audio, version 2."""

from typing import Any

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.pcm import audio_file
from asrbench.adapters.remote.answers import text_of, timed_words
from asrbench.adapters.remote.base import Keywords, RemoteOptions, merged
from asrbench.adapters.remote.upload import Client, PollMs, Request, Upload, post_json
from asrbench.data.languages import primary_language
from asrbench.transcript import Transcript


class AssemblyAIFile(Upload):
    """Files to AssemblyAI, as jobs."""

    class Options(RemoteOptions):
        schemes = ("https", "http")
        model: str = "universal-3-5-pro"
        poll_ms: PollMs = 100
        keywords: Keywords = []
        params: dict[str, Any] = {}

    default_url = "https://api.assemblyai.com/v2"
    default_key_env = "ASSEMBLYAI_API_KEY"
    key_prefix = ""
    word_times = True

    def job(self, client: Client, clip: Audio, decoding: Decoding) -> Transcript:
        settings = self.settings
        audio = audio_file(clip, self.sample_rate)
        upload = Request(self._route("/upload"), "application/octet-stream", audio)
        fields = {
            "audio_url": client.ask(upload, lambda answer: answer["upload_url"]),
            "speech_models": [settings.model],
            "language_code": primary_language(decoding.language),
            "keyterms_prompt": settings.keywords or None,
        }
        start = post_json(self._route("/transcript"), merged(fields, settings.params))
        job = self._route(f"/transcript/{client.ask(start, lambda answer: answer['id'])}")
        client.leftovers.append(Request(job, method="DELETE"))
        return client.poll(Request(job, method="GET"), _finished)

    def _route(self, route: str) -> str:
        return self.endpoint.target("/v2", route, {})


def _finished(job: dict[str, Any]) -> Transcript | None:
    if job["status"] in ("queued", "processing"):
        return None
    return Transcript(text_of(job["text"]), timed_words(job["words"] or (), "text", 1000))
