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
    tested = "a loopback server that follows its source"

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
        self._unanswered: deque[int] = deque()

    def send_audio(self, chunk: Audio) -> None:
        self._unanswered.append(self.samples)
        super().send_audio(chunk)

    def send_end(self) -> None:
        self.link.send('{"eof" : 1}')  # The server compares the text, spaces and all.

    def read(self, message: bytes) -> Update:
        is_last = not self._unanswered
        # The GPU server's last reply is empty when it has no more words.
        answer = {"text": ""} if is_last and not message else parse(message)
        if is_last and not self.ending:
            raise ValueError("a reply to nothing")
        heard_s = (self.samples if is_last else self._unanswered.popleft()) / self._rate
        if "partial" in answer and not is_last:
            self.revise(Transcript(text_of(answer["partial"])), final=False)
            return Update(heard_s)
        text = text_of(answer["text"])
        self.revise(Transcript(text, timed_words(answer.get("result", ()))), final=True)
        self.done = is_last
        return Update(heard_s, endpoint=bool(text))
