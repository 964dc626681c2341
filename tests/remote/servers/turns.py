"""Local stand-ins for Deepgram's Flux, ElevenLabs and vLLM's realtime server."""

import base64
import json

from tests.remote.servers.base import KEY, Hangup, Server, rule
from tests.remote.servers.hosted import hear_file
from tests.remote.servers.tones import Listener, from_pcm


class FluxServer(Server):
    scheme = "ws"
    base_path = "/v2"
    authorization = f"Token {KEY}"

    def admit(self, request):
        rule(request.path == "/v2/listen", 404, "no such route")
        rule(request.param("model", "").startswith("flux"), 400, "not a Flux model")
        rule(not {"language", "interim_results", "endpointing"} & set(request.query), 400, "v1")
        hinted = request.param("language_hint")
        rule(not hinted or request.param("model") == "flux-general-multi", 400, "no hints")

    def converse(self, peer, request):
        pause_s = int(request.param("eot_timeout_ms", 5000)) / 1000
        heard, turn = Listener(int(request.param("sample_rate")), pause_s), 0
        peer.tell({"type": "Connected", "request_id": "r", "sequence_id": 0})
        for message in peer:
            forced = isinstance(message, str) and json.loads(message)["type"] == "ForceEndTurn"
            if isinstance(message, str) and not forced:
                rule(json.loads(message)["type"] == "CloseStream", 1008, "bad message")
                raise Hangup  # It hangs up, with no last word and no close code.
            self.forced += forced
            ended = forced or heard.hear(from_pcm(message)).paused
            peer.answer(
                {
                    "type": "TurnInfo",
                    "request_id": "r",
                    "sequence_id": heard.samples,
                    "event": "EndOfTurn" if ended else "Update",
                    "turn_index": turn,
                    "audio_window_start": 0,
                    "audio_window_end": heard.heard_s,
                    "transcript": heard.text,
                    "words": [{**word._asdict(), "confidence": 1} for word in heard.words],
                    "end_of_turn_confidence": float(heard.paused),
                }
            )
            if ended:
                turn += 1
                heard.next_turn()


class ElevenLabsServer(Server):
    base_path = "/v1"
    key_header, authorization = "xi-api-key", KEY
    full = False

    def upload(self, request):
        rule(request.path == "/v1/speech-to-text", 404, "no such route")
        heard = hear_file(request.file("file"))
        rule(request.form["model_id"] == ["scribe_v2"], 400, "not a model for files")
        events = "" if request.form["tag_audio_events"] == ["false"] else " (beeping)"
        language = {"language_code": "eng", "language_probability": 1}
        return {"text": heard.text + events, "words": self._words(heard), **language}

    def admit(self, request):
        rule(request.path == "/v1/speech-to-text/realtime", 404, "no such route")
        rule(request.param("model_id") == "scribe_v2_realtime", 400, "not a model for streams")
        rule(request.param("audio_format") == "pcm_16000", 400, "another format")

    def converse(self, peer, request):
        if self.full:
            return peer.tell({"message_type": "rate_limited", "error": "slow down"})
        vad = request.param("commit_strategy") == "vad"
        pause_s = float(request.param("vad_silence_threshold_secs", 1.5)) if vad else None
        heard, committed_s = Listener(16_000, pause_s), 0

        def commit():
            nonlocal committed_s
            peer.answer({"message_type": "committed_transcript", "text": heard.text})
            if request.param("include_timestamps") == "true":
                timed = {"text": heard.text, "words": self._words(heard)}
                peer.answer({"message_type": "committed_transcript_with_timestamps", **timed})
            committed_s = heard.heard_s
            heard.next_turn()

        peer.tell({"message_type": "session_started", "session_id": "s", "config": {}})
        for message in peer:
            event = json.loads(message)
            rule(event["message_type"] == "input_audio_chunk", 1008, "bad message")
            heard.hear(from_pcm(base64.b64decode(event["audio_base_64"])))
            if heard.paused or heard.heard_s - committed_s >= 36:
                commit()
            elif heard.words and not event["commit"]:
                peer.answer({"message_type": "partial_transcript", "text": heard.text})
            if event["commit"] and heard.heard_s - committed_s < 0.3 - 1e-9:
                peer.after_answers({"message_type": "commit_throttled", "error": "too little"})
            elif event["commit"]:
                commit()
        return None

    def _words(self, heard):
        return [
            {"text": text, "start": start, "end": word.end, "type": kind, "logprob": 0}
            for word in heard.words
            for text, start, kind in [(word.word, word.start, "word"), (" ", word.end, "spacing")]
        ]


class VllmServer(Server):
    scheme = "ws"
    base_path = "/v1"
    authorization = f"Bearer {KEY}"

    def admit(self, request):
        rule(request.path == "/v1/realtime", 404, "no such route")

    def converse(self, peer, request):
        heard, shown, model, decoding = Listener(16_000), "", None, False
        peer.tell({"type": "session.created", "id": "s"})
        for message in peer:
            event = json.loads(message)
            if event["type"] == "session.update":
                model = event["model"]
            elif not model:
                peer.tell({"type": "error", "error": "no model", "code": "model_not_validated"})
            elif event["type"] == "input_audio_buffer.append":
                heard.hear(from_pcm(base64.b64decode(event["audio"])))
                if decoding and (new := heard.text.removeprefix(shown)):
                    peer.answer({"type": "transcription.delta", "delta": new})
                    shown = heard.text
            elif not event.get("final"):
                decoding = True
            elif decoding:
                peer.answer({"type": "transcription.done", "text": heard.text})
