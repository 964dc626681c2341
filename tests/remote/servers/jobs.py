"""Local stand-ins for the services that take a file as a job: AssemblyAI, Speechmatics, Soniox."""

import itertools
import json
import time

from tests.remote.servers.base import KEY, Server, rule, sleep_until
from tests.remote.servers.hosted import hear_file
from tests.remote.servers.tones import Listener, from_pcm

CREATED = "2027-01-01T00:00:00Z"


class JobServer(Server):
    """A job is ready `delay_s` after its audio came. `stored` is what has not been deleted."""

    holds_answers = False
    authorization = f"Bearer {KEY}"
    full = rejects = False

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.stored = {}
        self._names = map(str, itertools.count())

    def screen(self, request, fault):
        request.arrived = time.perf_counter()
        super().screen(request, fault)

    def store(self, request, audio, name=None):
        name = name or next(self._names)
        self.stored[name] = (request.arrived + self.delay_s, hear_file(audio))
        return name

    def find(self, name):
        """Return whether a job is ready, and what it heard."""
        rule(name in self.stored, 404, "no such job")
        ready_at, heard = self.stored[name]
        return time.perf_counter() >= ready_at, heard

    def route(self, request):
        return [request.method, *request.path.split("/")[1:]]


class AssemblyAIFileServer(JobServer):
    base_path = "/v2"
    authorization = KEY

    def upload(self, request):
        match self.route(request):
            case ["POST", "v2", "upload"]:
                return {"upload_url": f"{self.url}/{self.store(request, request.body)}"}
            case ["POST", "v2", "transcript"]:
                job = json.loads(request.body)
                rule(job.get("speech_models"), 400, "speech_models is required")
                return {**job, "id": job["audio_url"].rpartition("/")[2], "status": "queued"}
            case [method, "v2", "transcript", name]:
                ready, heard = self.find(name)
                job = {"id": name, "audio_url": "", "status": "processing", "error": None}
                if method == "DELETE":
                    del self.stored[name]
                if self.rejects:
                    return job | {"status": "error", "error": "bad audio", "text": ""}
                words = [
                    {
                        "text": text,
                        "start": round(1000 * start),
                        "end": round(1000 * end),
                        "confidence": 1,
                    }
                    for text, start, end in heard.words
                ]
                done = {"status": "completed", "text": heard.text, "words": words}
                return job | done if ready else job
        return rule(False, 404, "no such route")


class SpeechmaticsServer(JobServer):
    base_path = "/v2"
    #: It holds a request that asks it to wait.
    waits = True

    def upload(self, request):
        match self.route(request):
            case ["POST", "v2", "jobs"]:
                name = self.store(request, request.file("data_file"))
                config = json.loads(request.form["config"][0])
                rule(config["type"] == "transcription", 400, "no type")
                rule("enable_partials" not in config["transcription_config"], 400, "for streams")
                if self.rejects or not (self.waits and request.param("wait")):
                    return {"id": name}
                sleep_until(self.stored[name][0])
                return {"id": name, "status": "done", "json-v2": self._result(name)}
            case ["GET", "v2", "jobs", name]:
                status = "rejected" if self.rejects else "done" if self.find(name)[0] else "running"
                return {
                    "job": {
                        "id": name,
                        "status": status,
                        "errors": [{"message": "bad audio"}] * self.rejects,
                    }
                }
            case ["GET", "v2", "jobs", name, "transcript"]:
                rule(self.find(name)[0], 404, "not ready")
                return self._result(name)
            case ["DELETE", "v2", "jobs", name]:
                return {"deleted": bool(self.stored.pop(name))}
        return rule(False, 404, "no such route")

    def admit(self, request):
        rule(request.path == "/v2", 404, "no such route")

    def converse(self, peer, request):
        messages = iter(peer)
        start = json.loads(next(messages))
        self.settings.append(start)
        if self.full:
            return peer.tell({"message": "Error", "type": "quota_exceeded", "reason": "full"})
        audio, config = start["audio_format"], start["transcription_config"]
        rule((audio["type"], audio["encoding"]) == ("raw", "pcm_s16le"), 1003, "another format")
        pause_s = config.get("conversation_config", {}).get("end_of_utterance_silence_trigger")
        heard, settled = Listener(audio["sample_rate"], pause_s or None), 0

        def add(kind, words, end_s):
            text = "".join(f"{word.word} " for word in words)
            metadata = {"start_time": 0, "end_time": end_s, "transcript": text}
            peer.answer({"message": kind, "metadata": metadata, "results": self._results(words)})

        peer.tell({"message": "RecognitionStarted", "id": "s"})
        frames = 0
        for message in messages:
            if isinstance(message, str):
                end = json.loads(message)
                if end["message"] == "ForceEndOfUtterance":
                    self.forced += 1
                    add("AddTranscript", heard.words[settled:], heard.heard_s)
                    peer.answer({"message": "EndOfUtterance", "metadata": {}})
                    heard.next_turn()
                    settled = 0
                    continue
                # The SDK sends the number of the last frame that was acknowledged.
                counted = end["last_seq_no"] == frames or request.param("sm-sdk")
                rule(end["message"] == "EndOfStream" and counted, 1003, "bad end")
                add("AddTranscript", heard.words[settled:], heard.heard_s)
                return peer.tell({"message": "EndOfTranscript"})
            frames += 1
            peer.tell({"message": "AudioAdded", "seq_no": frames})
            heard.hear(from_pcm(message))
            if config.get("enable_partials"):
                add("AddPartialTranscript", heard.words[settled:], heard.heard_s)
            # Final text trails the partial text by two words, until a pause.
            if words := heard.words[settled : None if heard.paused else -2]:
                add("AddTranscript", words, words[-1].end)
                settled += len(words)
            if heard.paused:
                peer.answer({"message": "EndOfUtterance", "metadata": {"end_time": heard.heard_s}})
                heard.next_turn()
                settled = 0
        return None

    def _result(self, name):
        return {
            "format": "2.9",
            "job": {"id": name, "created_at": CREATED, "data_name": "clip.wav"},
            "metadata": {"created_at": CREATED, "type": "transcription"},
            "results": self._results(self.find(name)[1].words),
        }

    def _results(self, words):
        return [
            {
                "type": "word",
                "start_time": start,
                "end_time": end,
                "alternatives": [{"content": text, "confidence": 1, "language": "en"}],
            }
            for text, start, end in words
        ]


class SonioxServer(JobServer):
    def upload(self, request):
        match self.route(request):
            case ["POST", "v1", "files"]:
                name = self.store(request, request.file("file"))
                return {"id": name, "filename": "clip.wav", "size": 1, "created_at": CREATED}
            case ["POST", "v1", "transcriptions"]:
                job = json.loads(request.body)
                rule("async" in job["model"], 400, "not a model for files")
                self.stored[name := f"job{job['file_id']}"] = self.stored[job["file_id"]]
                return self._job(name, "queued")
            case ["GET", "v1", "transcriptions", name]:
                if self.rejects:
                    return self._job(name, "error") | {"error_message": "bad audio"}
                return self._job(name, "completed" if self.find(name)[0] else "processing")
            case ["GET", "v1", "transcriptions", name, "transcript"]:
                ready, heard = self.find(name)
                rule(ready, 409, "not ready")
                return {"id": name, "text": heard.text, "tokens": self._tokens(heard.words, True)}
            case ["DELETE", "v1", _, name]:
                return {"deleted": bool(self.stored.pop(name))}
        return rule(False, 404, "no such route")

    def admit(self, request):
        rule(request.path == "/transcribe-websocket", 404, "no such route")

    def converse(self, peer, request):
        messages = iter(peer)
        config = json.loads(next(messages))
        self.settings.append(config)
        if self.full:
            return peer.tell({"tokens": [], "error_code": 429, "error_message": "slow down"})
        rule("-rt-" in config["model"] and config["audio_format"] == "pcm_s16le", 1008, "config")
        pause_s = config.get("enable_endpoint_detection") and config["max_endpoint_delay_ms"] / 1000
        heard, settled = Listener(config["sample_rate"], pause_s or None), 0
        for message in messages:
            forced = message == '{"type":"finalize"}'
            self.forced += forced
            message = "" if forced else message
            rule(message == "" or (isinstance(message, bytes) and message), 1008, "bad message")
            heard.hear(from_pcm(message or b""))
            words = heard.words[settled : None if heard.paused or not message else -1]
            settled += len(words)
            tokens = self._tokens(words, True) + self._tokens(heard.words[settled:], False)
            if heard.paused or forced:
                tokens.append({"text": "<fin>" if forced else "<end>", "is_final": True})
                heard.next_turn()
                settled = 0
            peer.answer({"tokens": tokens, "total_audio_proc_ms": round(1000 * heard.heard_s)})
            if not (message or forced):
                return peer.tell({"tokens": [], "finished": True})
        return None

    def _job(self, name, status):
        features = {"enable_speaker_diarization": False, "enable_language_identification": False}
        job = {"id": name, "status": status, "created_at": CREATED, "model": "m", "filename": "f"}
        return job | features

    def _tokens(self, words, final):
        """Each word is two pieces."""
        return [
            {
                "text": piece,
                "start_ms": round(1000 * at),
                "end_ms": round(1000 * end),
                "is_final": final,
            }
            for text, start, end in words
            for piece, at in [(f" {text[:2]}", start), (text[2:], end)]
        ]
