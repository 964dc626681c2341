"""Engines of each kind, which hear tones and take a known time to finalise."""

import time

from asrbench import Adapter
from tests.remote.servers.tones import Listener


class Files(Adapter):
    def transcribe(self, audio, decoding):
        time.sleep(self.options["cost_s"])
        return [Listener(16_000).hear(clip).text for clip in audio]


class Streams(Adapter):
    def stream(self, chunks, emit, decoding):
        heard = Listener(16_000)
        for chunk in chunks:
            time.sleep(self.options.get("chunk_cost_s", 0))
            emit(heard.hear(chunk).text)
        time.sleep(self.options["cost_s"])
        return heard.text


class Endpoints(Adapter):
    """It ends a turn itself after `pause_s`."""

    def stream(self, chunks, emit, decoding):
        heard, ended = Listener(16_000, self.options["pause_s"]), 0
        for chunk in chunks:
            if heard.hear(chunk).paused and len(heard.words) > ended:
                ended = len(heard.words)
                time.sleep(self.options["cost_s"])
                emit(heard.text, final=True)
        if len(heard.words) > ended:
            time.sleep(self.options["cost_s"])
        return heard.text


class Imitates(Files, Streams):
    def describe(self, decoding):
        return {"method": "not a streaming model: it starts again at each chunk"}

    def stream(self, chunks, emit, decoding):
        return super().stream(chunks, emit, decoding) + " streamed"
