"""Local stand-ins for vosk-server, sherpa-onnx's two servers, and a Wyoming server."""

import json

import numpy as np
from wyoming.asr import Transcript, TranscriptChunk, TranscriptStart, TranscriptStop
from wyoming.audio import AudioChunk, AudioStart
from wyoming.error import Error
from wyoming.event import read_event, write_event
from wyoming.info import AsrModel, AsrProgram, Attribution, Info

from tests.remote.servers.base import Hangup, Peer, Server
from tests.remote.servers.tones import Listener, from_pcm

PAUSE_S = 0.4


class VoskServer(Server):
    scheme = "ws"

    def converse(self, peer, request):
        heard = Listener(8000, PAUSE_S)

        def final():
            words = [{**word._asdict(), "conf": 1.0} for word in heard.words]
            peer.answer({"text": heard.text, **({"result": words} if words else {})})
            heard.next_turn()

        for message in peer:
            if message == '{"eof" : 1}':
                return final()
            if isinstance(message, str):
                if "config" not in message:
                    raise Hangup
                heard = Listener(json.loads(message)["config"].get("sample_rate", 8000), PAUSE_S)
            elif heard.hear(from_pcm(message)).paused:
                final()
            else:
                peer.answer({"partial": heard.text})
        return None


class SherpaServer(Server):
    """The C++ server."""

    scheme = "ws"

    def converse(self, peer, request):
        heard, segment, start = Listener(16_000, PAUSE_S), 0, 0
        for message in peer:
            if message == "Done":
                peer.answer(self.result(heard, segment, start, is_final=True))
                return self.finish(peer)
            if isinstance(message, str) or len(message) % 4:
                raise Hangup
            heard.hear(np.frombuffer(message, np.float32))
            peer.answer(self.result(heard, segment, start, heard.paused))
            if heard.paused:
                segment, start = segment + 1, heard.heard_s
                heard.next_turn()
        return None

    def result(self, heard, segment, start, is_final):
        return {
            "text": heard.text,
            "tokens": [f" {word.word}" for word in heard.words],
            "timestamps": [word.end - start for word in heard.words],
            "segment": segment,
            "start_time": start,
            "is_final": is_final,
        }

    def finish(self, peer):
        peer.tell("Done!")
        list(peer)  # The client closes.


class ParaformerServer(SherpaServer):
    """The C++ server with a model that sets neither `segment` nor `start_time`."""

    def result(self, heard, segment, start, is_final):
        return super().result(heard, segment, start, is_final) | {"segment": 0, "start_time": 0}


class SherpaPythonServer(SherpaServer):
    def result(self, heard, segment, start, is_final):
        return {"text": heard.text, "segment": segment}

    def finish(self, peer):
        pass


class WyomingServer(Server):
    """A streaming server, which reads and writes events with the protocol's own library."""

    scheme = "tcp"
    #: A pause of this length ends the utterance before the client does.
    pause_s = None
    #: A chunk is all the text so far, as since Wyoming 1.11, and not only the new part.
    replaces = True
    describes = True

    def serve(self, sock, address):
        with sock.makefile("rb") as reader, sock.makefile("wb") as writer:
            if not reader.peek(1):
                return
            if b'"describe"' in reader.peek(1) and b"transcribe" not in reader.peek(1):
                if read_event(reader) and self.describes:
                    write_event(self._info(), writer)
                return

            def send(event):
                if isinstance(event, str):
                    sock.sendall(f"{event}\n".encode())
                else:
                    write_event(event, writer)

            fault = self.next_fault()
            peer = Peer(self, fault, lambda: read_event(reader), send)
            try:
                if isinstance(fault, int):
                    peer.tell(Error(text="overloaded", code=str(fault)).event())
                else:
                    self._converse(peer)
                peer.flush()
                sock.shutdown(1)
                reader.read()
            finally:
                peer.flush()

    def _info(self):
        about = {"attribution": Attribution("", ""), "installed": True}
        about |= {"description": None, "version": None}
        models = [AsrModel(name="tones", languages=["en"], **about)]
        external = self.pause_s is None
        return Info(
            [AsrProgram("a", models=models, requires_external_vad=external, **about)]
        ).event()

    def _converse(self, peer):
        heard, shown = None, 0
        for event in peer:
            self.requests.append(event)
            if event.type == "describe":
                peer.tell(self._info())
            elif event.type == "audio-start":
                heard = Listener(AudioStart.from_event(event).rate, self.pause_s)
                peer.tell(TranscriptStart().event())
            elif event.type == "audio-chunk":
                chunk = AudioChunk.from_event(event)
                assert (chunk.rate, chunk.width, chunk.channels) == (heard.rate, 2, 1)
                for word in heard.hear(from_pcm(chunk.audio)).words[shown:]:
                    peer.answer(
                        TranscriptChunk(
                            text=heard.text if self.replaces else f" {word.word}"
                        ).event()
                    )
                    shown += 1
            if event.type == "audio-stop" or (heard and heard.paused):
                peer.answer(Transcript(text=heard.text).event())
                peer.tell(TranscriptStop().event())
                return
