"""The WebSocket protocol of vosk-server."""

import json
from collections import deque

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.remote.answers import parse, text_of, timed_words
from asrbench.adapters.remote.live import LiveServer
from asrbench.adapters.remote.session import Link, Session, Update
from asrbench.adapters.remote.websocket import WebSocket
from asrbench.transcript import Transcript


class Vosk(LiveServer):
    """Files and live streams to vosk-server."""

    default_url = "ws://127.0.0.1:2700"
    word_times = True

    def connect(self, decoding: Decoding) -> Link:
        return WebSocket(self, self.endpoint.target("", "", {}))

    def begin(self, link: Link, decoding: Decoding) -> Session:
        config = {"sample_rate": self.sample_rate, "words": True, "max_alternatives": 0}
        link.send(json.dumps({"config": config}))
        return _Session(link, self.sample_rate)


class _Session(Session):
    """Each frame gets exactly one reply, which tells the audio that a reply covers."""

    def __init__(self, link: Link, rate: int) -> None:
        super().__init__(link)
        self._rate = rate
        self._samples = 0
        self._finals = 0
        self._unanswered: deque[int] = deque()

    def send_audio(self, chunk: Audio) -> None:
        self._samples += len(chunk)
        self._unanswered.append(self._samples)
        super().send_audio(chunk)

    def send_end(self) -> None:
        self.link.send('{"eof" : 1}')  # The server compares the text, spaces and all.

    def read(self, message: bytes) -> Update:
        answer = parse(message)
        is_last = not self._unanswered
        if is_last and not self.ending:
            raise ValueError("a reply to nothing")
        heard_s = (self._samples if is_last else self._unanswered.popleft()) / self._rate
        if "partial" in answer and not is_last:
            self.segments[self._finals] = Transcript(text_of(answer["partial"]))
            return Update(heard_s)
        text = text_of(answer["text"])
        self.segments[self._finals] = Transcript(text, timed_words(answer.get("result", ())))
        self._finals += 1
        self.done = is_last
        return Update(heard_s, endpoint=bool(text))
