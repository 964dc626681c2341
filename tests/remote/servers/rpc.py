"""Local gRPC stand-ins for Google Speech v2 and Riva."""

import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

import grpc

from tests.remote.servers.base import GARBAGE, KEY, Hangup, Peer, Refuse, rule, sleep_until
from tests.remote.servers.tones import Listener, from_pcm

CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
    500: grpc.StatusCode.INTERNAL,
}


class RpcServer:
    """It takes `delay_s` and `faults` as the other servers do."""

    scheme = "http"
    authorization = f"Bearer {KEY}"

    def __init__(self, delay_s=0.0, faults=()):
        self.delay_s, self.faults = delay_s, list(faults)
        self.requests, self.settings, self.violations = [], [], []
        self.stopping = threading.Event()
        self.messages = self.import_messages()
        calls = {
            "Recognize": grpc.unary_unary_rpc_method_handler(self._recognize),
            "StreamingRecognize": grpc.stream_stream_rpc_method_handler(self._stream),
        }
        handlers = [grpc.method_handlers_generic_handler(self.service, calls)]
        self._server = grpc.server(ThreadPoolExecutor(8), handlers)
        self.port = self._server.add_insecure_port("127.0.0.1:0")
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *error):
        self.stopping.set()
        self._server.stop(None).wait()

    def _screen(self, context):
        fault = self.faults.pop(0) if self.faults else None
        self.metadata = dict(context.invocation_metadata())
        if self.authorization not in (None, given := self.metadata.get("authorization")):
            context.abort(CODES[401], f"a wrong key: {given}")
        if isinstance(fault, int):
            context.abort(CODES[fault], "try later")
        return fault

    def _recognize(self, raw, context):
        due, fault = time.perf_counter() + self.delay_s, self._screen(context)
        if fault == "hang":
            self.stopping.wait()
        if fault in ("drop", "close"):
            context.cancel()
        request = self.messages.RecognizeRequest.deserialize(raw)
        self.settings.append(request)
        heard = self.listener(request.config).hear(from_pcm(getattr(request, self.file_field)))
        results = [{"alternatives": [self.best(heard.words)]}] if heard.words else []
        answer = self.messages.RecognizeResponse.serialize({"results": results})
        sleep_until(due)
        return GARBAGE[fault].encode() if fault in GARBAGE else answer

    def _stream(self, requests, context):
        fault, answers = self._screen(context), queue.SimpleQueue()
        peer = Peer(self, fault, lambda: next(requests, None), answers.put)

        def talk():
            try:
                with suppress(grpc.RpcError):
                    self._converse(peer)
            except Refuse as refusal:
                self.violations.append(str(refusal))
                context.set_code(CODES[400])
            except Hangup:
                if fault != "close":
                    context.cancel()
            peer.flush()
            answers.put(None)

        threading.Thread(target=talk, daemon=True).start()
        for answer in iter(answers.get, None):
            yield answer.encode() if isinstance(answer, str) else answer

    def _converse(self, peer):
        requests = map(self.messages.StreamingRecognizeRequest.deserialize, peer)
        if (first := next(requests, None)) is None:
            return
        self.settings.append(first)
        heard = self.listener(first.streaming_config.config)

        def answer(final):
            # Interim text comes as a steady part and an unsteady one.
            parts = [heard.words] if final else [heard.words[:-1], heard.words[-1:]]
            results = [
                {"alternatives": [self.best(words)], "is_final": final, **self.position(heard)}
                for words in parts
                if words
            ]
            peer.answer(self.messages.StreamingRecognizeResponse.serialize({"results": results}))

        for request in requests:
            audio = getattr(request, self.stream_field)
            rule(0 < len(audio) <= 15_360, 400, "audio is at most 15 KB")
            answer(heard.hear(from_pcm(audio)).paused)
            if heard.paused:
                heard.next_turn()
        answer(final=True)

    def best(self, words):
        return {"transcript": " ".join(w.word for w in words), "words": [*map(self.word, words)]}


class GoogleServer(RpcServer):
    service = "google.cloud.speech.v2.Speech"
    file_field, stream_field = "content", "audio"

    def import_messages(self):
        from google.cloud.speech_v2.types import cloud_speech

        return cloud_speech

    def listener(self, config):
        audio = config.explicit_decoding_config
        rule(audio.encoding.name == "LINEAR16" and "-" in config.language_codes[0], 400, "config")
        return Listener(audio.sample_rate_hertz, 0.4)

    def word(self, word):
        start, end = timedelta(seconds=word.start), timedelta(seconds=word.end)
        return {"word": word.word, "start_offset": start, "end_offset": end}

    def position(self, heard):
        return {"result_end_offset": timedelta(seconds=heard.heard_s)}


class RivaServer(RpcServer):
    service = "nvidia.riva.asr.RivaSpeechRecognition"
    file_field, stream_field = "audio", "audio_content"

    def import_messages(self):
        from asrbench.adapters.remote import riva_messages

        return riva_messages

    def listener(self, config):
        rule(config.encoding == 1 and "-" in config.language_code, 400, "config")
        return Listener(
            config.sample_rate_hertz, (config.endpointing_config.stop_history or 800) / 1000
        )

    def word(self, word):
        start, end = round(1000 * word.start), round(1000 * word.end)
        return {"word": word.word, "start_time": start, "end_time": end}

    def position(self, heard):
        return {"audio_processed": heard.heard_s}
