"""Local stand-ins for the hosted services, each enforcing its documented rules."""

import base64
import io
import json
import time

import soundfile

from tests.remote.servers.base import KEY, Refuse, Server, rule
from tests.remote.servers.tones import Listener, from_pcm


def hear_file(data):
    try:
        samples, rate = soundfile.read(io.BytesIO(data))
    except soundfile.LibsndfileError:
        raise Refuse(400, "not an audio file") from None
    return Listener(rate).hear(samples)


class OpenAIServer(Server):
    base_path = "/v1"
    authorization = f"Bearer {KEY}"

    def upload(self, request):
        rule(request.path == "/v1/audio/transcriptions", 404, "no such route")
        rule(len(request.body) <= 25 * 2**20, 413, "at most 25 MB")
        audio, form = request.file("file"), request.form
        rule(form["model"], 400, "model is required")
        rule(all(len(code) == 2 for code in form["language"]), 400, "language is ISO 639-1")
        rule(not (form["language"] and form["languages[]"]), 400, "language or languages")
        rule("timestamp_granularities" not in form, 400, "a list's name ends in []")
        heard = hear_file(audio)
        if not form["timestamp_granularities[]"]:
            return {"text": heard.text}
        rule(form["response_format"] == ["verbose_json"], 400, "word times need verbose_json")
        words = [word._asdict() for word in heard.words]
        return {"text": heard.text, "duration": heard.heard_s, "language": "en", "words": words}


class DeepgramServer(Server):
    base_path = "/v1"
    authorization = f"Token {KEY}"

    def upload(self, request):
        rule(request.path == "/v1/listen", 404, "no such route")
        rule(request.param("model"), 400, "no model")
        heard = hear_file(request.body)
        return {"metadata": {"request_id": "r"}, "results": {"channels": [self._channel(heard)]}}

    def admit(self, request):
        rule(request.path == "/v1/listen", 404, "no such route")
        rule(request.param("encoding") == "linear16", 400, "raw audio needs an encoding")
        rule(request.param("sample_rate") and request.param("model"), 400, "no rate or model")

    def converse(self, peer, request):
        pause = request.param("endpointing", "10")
        pause_s = None if pause == "false" else int(pause) / 1000
        heard = Listener(int(request.param("sample_rate")), pause_s)
        start = 0

        def result(is_final, speech_final=False, **more):
            peer.answer(
                {
                    "type": "Results",
                    "channel_index": [0, 1],
                    "start": start,
                    "duration": heard.heard_s - start,
                    "is_final": is_final,
                    "speech_final": speech_final,
                    "channel": self._channel(heard),
                    **more,
                }
            )

        for message in peer:
            if isinstance(message, str):
                kind = json.loads(message)["type"]
                rule(kind in ("CloseStream", "KeepAlive", "Finalize"), 1008, "DATA-0000")
                if kind == "Finalize" and heard.words:
                    self.forced += 1
                    result(is_final=True, from_finalize=True)
                    start = heard.heard_s
                    heard.next_turn()
                if kind == "CloseStream":
                    result(is_final=True, speech_final=True)
                    return peer.tell({"type": "Metadata", "duration": heard.heard_s})
                continue
            rule(message and len(message) % 2 == 0, 1008, "DATA-0000")
            if not heard.samples:
                peer.tell({"type": "SpeechStarted", "channel": [0, 1], "timestamp": 0})
            heard.hear(from_pcm(message))
            # A span becomes final without a pause too, so a transcript comes in pieces.
            if heard.paused or (len(heard.words) >= 3 and heard.samples % 3200 == 0):
                result(is_final=True, speech_final=heard.paused)
                start = heard.heard_s
                heard.next_turn()
            elif request.param("interim_results") == "true":
                result(is_final=False)
        return None

    def _channel(self, heard):
        words = [{**word._asdict(), "confidence": 1.0} for word in heard.words]
        return {"alternatives": [{"transcript": heard.text, "confidence": 1.0, "words": words}]}


class AssemblyAIServer(Server):
    scheme = "ws"
    base_path = "/v3"
    authorization = KEY
    full = False

    def admit(self, request):
        rule(request.path == "/v3/ws", 404, "no such route")
        rule(
            request.param("sample_rate") and request.param("speech_model"), 400, "no rate or model"
        )

    def converse(self, peer, request):
        rule(not self.full, 3009, "Too many sessions")
        pause_s = int(request.param("min_turn_silence", 400)) / 1000
        heard = Listener(int(request.param("sample_rate")), pause_s)
        order, began = 0, time.perf_counter()

        def turn(ended, formatted=False):
            settled = heard.words if ended else heard.words[:-1]
            text = " ".join(word.word for word in settled)
            words = [
                {
                    "text": word.word,
                    "start": round(word.start * 1000),
                    "end": round(word.end * 1000),
                    "confidence": 1.0,
                    "word_is_final": word in settled,
                }
                for word in heard.words
            ]
            peer.answer(
                {
                    "type": "Turn",
                    "turn_order": order,
                    "transcript": f"{text.capitalize()}." if formatted else text,
                    "end_of_turn": ended,
                    "turn_is_formatted": formatted,
                    "end_of_turn_confidence": float(ended),
                    "words": words,
                }
            )
            if ended and not formatted and request.param("format_turns") == "true":
                turn(ended, formatted=True)

        peer.tell({"type": "Begin", "id": "s", "expires_at": 2_000_000_000})
        for message in peer:
            if isinstance(message, str):
                kind = json.loads(message)["type"]
                rule(kind in ("Terminate", "ForceEndpoint"), 3006, "bad message")
                if heard.words:
                    turn(ended=True)
                if kind == "ForceEndpoint":
                    self.forced += 1
                    order += 1
                    heard.next_turn()
                    continue
                return peer.tell({"type": "Termination", "audio_duration_seconds": 1})
            samples = from_pcm(message)
            rule(0.05 <= len(samples) / heard.rate <= 1, 3007, "frames are 50-1000 ms")
            rule(heard.heard_s <= time.perf_counter() - began, 3007, "faster than real time")
            if heard.hear(samples).words:
                turn(heard.paused)
            if heard.paused:
                order += 1
                heard.next_turn()
        return None


class RealtimeServer(Server):
    scheme = "ws"
    base_path = "/v1"
    authorization = f"Bearer {KEY}"
    RESULT = "conversation.item.input_audio_transcription."

    def admit(self, request):
        rule(request.path == "/v1/realtime", 404, "no such route")
        rule(request.query == {"intent": ["transcription"]}, 400, "a conversation session")
        rule("OpenAI-Beta" not in request.headers, 400, "the beta is over")

    def converse(self, peer, request):
        heard, item, shown, committed_s = None, 0, 0, 0
        peer.tell({"type": "session.created", "session": {}})
        for message in peer:
            rule(isinstance(message, str), 1008, "events are text")
            event = json.loads(message)
            kind = event["type"].removeprefix("input_audio_buffer.")
            if kind == "session.update":
                heard = self._configure(peer, event["session"])
                continue
            rule(heard, 1008, "audio before session.update")
            if kind == "clear":
                peer.tell({"type": "input_audio_buffer.cleared"})
            elif kind == "append":
                heard.hear(from_pcm(base64.b64decode(event["audio"], validate=True)))
                for word in heard.words[shown:]:
                    delta = f" {word.word}" if shown else word.word
                    peer.answer(
                        {"type": f"{self.RESULT}delta", "item_id": f"i{item}", "delta": delta}
                    )
                    shown += 1
            if kind == "commit" and heard.heard_s - committed_s < 0.1 - 1e-9:
                peer.tell(self._error("input_audio_buffer_commit_empty"))
            elif kind == "commit" or heard.paused:
                ids = {"item_id": f"i{item}", "previous_item_id": f"i{item - 1}" if item else None}
                peer.tell({"type": "input_audio_buffer.committed", **ids})
                peer.answer({"type": f"{self.RESULT}completed", "transcript": heard.text, **ids})
                item, shown, committed_s = item + 1, 0, heard.heard_s
                heard.next_turn()

    def _configure(self, peer, session):
        self.settings.append(session)
        audio = session["audio"]["input"]
        rule(session["type"] == "transcription", 1008, "not a transcription session")
        rule(audio["format"] == {"type": "audio/pcm", "rate": 24_000}, 1008, "PCM is 24 kHz")
        model, detection = audio["transcription"]["model"], audio.get("turn_detection")
        if model == "gpt-live-transcribe" and (detection or "language" in audio["transcription"]):
            return peer.tell(self._error("invalid_value"))
        peer.tell({"type": "session.updated", "session": session})
        return Listener(24_000, detection and detection.get("silence_duration_ms", 500) / 1000)

    def _error(self, code):
        return {"type": "error", "error": {"type": "invalid_request_error", "code": code}}
