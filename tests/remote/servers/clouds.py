"""Local stand-ins for Azure AI Speech and Amazon Transcribe."""

import hmac
import json
import struct
import zlib
from hashlib import sha256
from urllib.parse import quote

from botocore.eventstream import EventStreamBuffer

from tests.remote.servers.base import KEY, Server, rule
from tests.remote.servers.hosted import hear_file
from tests.remote.servers.jobs import JobServer
from tests.remote.servers.tones import Listener, from_pcm

ACCESS_ID = "AKIDMADEUPFORTESTS"


class AzureServer(Server):
    key_header, authorization = "Ocp-Apim-Subscription-Key", KEY
    full = False

    def upload(self, request):
        rule(request.path == "/speechtotext/transcriptions:transcribe", 404, "no such route")
        rule(request.param("api-version"), 400, "no version")
        heard = hear_file(request.file("audio"))
        rule("-" in json.loads(request.form["definition"][0])["locales"][0], 400, "not a locale")
        words = [
            {
                "text": text,
                "offsetMilliseconds": round(1000 * start),
                "durationMilliseconds": round(1000 * (end - start)),
            }
            for text, start, end in heard.words
        ]
        phrases = [{"text": heard.text, "words": words}] if words else []
        return {"combinedPhrases": [{"text": heard.text}], "phrases": phrases}

    def admit(self, request):
        rule(request.path == "/speech/recognition/conversation/cognitiveservices/v1", 404, "route")
        rule("-" in request.param("language") and request.headers["X-ConnectionId"], 400, "locale")

    def converse(self, peer, request):
        heard, pause_s, headers = None, 0.5, {}

        def say(send, path, **body):
            head = f"X-RequestId:{headers['X-RequestId']}\r\nContent-Type:application/json"
            send(f"{head}\r\nPath:{path}\r\n\r\n{json.dumps(body)}")

        def span(start, end):
            return {"Offset": round(start * 1e7), "Duration": round((end - start) * 1e7)}

        def phrase():
            words = [{"Word": text, **span(start, end)} for text, start, end in heard.words]
            best = {"Display": heard.text, "Lexical": heard.text, "Confidence": 1, "Words": words}
            said = {"NBest": [best], "DisplayText": heard.text} if words else {}
            status = "Success" if words else "EndOfDictation"
            times = span(heard.words[0].start, heard.words[-1].end) if words else span(0, 0)
            say(peer.answer, "speech.phrase", RecognitionStatus=status, **times, **said)
            heard.next_turn()

        for message in peer:
            if isinstance(message, str):
                head, _, body = message.partition("\r\n\r\n")
            else:
                end = 2 + int.from_bytes(message[:2])
                head, body = message[2:end].decode(), message[end:]
            headers = dict(line.split(":", 1) for line in head.splitlines())
            rule(headers["X-Timestamp"].endswith("Z"), 1007, "no time stamp")
            if headers["Path"] == "speech.context":
                self.settings.append(context := json.loads(body))
                mode = context["phraseDetection"].get("CONVERSATION", {}).get("segmentation", {})
                pause_s = mode.get("segmentationSilenceTimeoutMs", 500) / 1000
            if headers["Path"] != "audio":
                continue
            if self.full:
                return say(peer.tell, "speech.phrase", RecognitionStatus="TooManyRequests")
            if not heard:
                rule(body[:4] == b"RIFF" and len(body) == 44, 1007, "audio starts with a header")
                heard = Listener(int.from_bytes(body[24:28], "little"), pause_s)
                say(peer.tell, "turn.start", context={"serviceTag": "s"})
            elif not body:
                phrase()
                say(peer.tell, "speech.endDetected", Offset=round(heard.heard_s * 1e7))
                say(peer.tell, "turn.end")
            elif heard.hear(from_pcm(body)).paused:
                phrase()
            elif heard.words:
                times = span(heard.words[0].start, heard.heard_s)
                say(peer.answer, "speech.hypothesis", Text=heard.text, **times)
        return None


def check_signature(request, credential, signed_headers, date, signature):
    """Signature Version 4, written from its specification rather than with botocore."""
    name, scope = credential.split("/", 1)
    pairs = sorted((k, v[0]) for k, v in request.query.items() if k != "X-Amz-Signature")
    canonical = [
        request.method,
        request.path,
        "&".join(f"{key}={quote(value, safe='')}" for key, value in pairs),
        "".join(f"{header}:{request.headers[header]}\n" for header in signed_headers.split(";")),
        signed_headers,
        request.headers.get("X-Amz-Content-SHA256") or sha256(request.body).hexdigest(),
    ]
    digest = sha256("\n".join(canonical).encode()).hexdigest()
    key = f"AWS4{KEY}".encode()
    for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{date}\n{scope}\n{digest}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    rule(
        (name, signature) == (ACCESS_ID, key.hex()), 403, f"a wrong signature for {request.target}"
    )
    return scope.split("/")[2]


def event(headers, body):
    head = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in headers.items()
    )
    frame = struct.pack(">II", 16 + len(head) + len(body), len(head))
    for part in (b"", head + body):
        frame += part + zlib.crc32(frame + part).to_bytes(4)
    return frame


class AwsServer(Server):
    scheme = "ws"
    full = False

    def check_key(self, request):
        names = ["Credential", "SignedHeaders", "Date", "Signature"]
        service = check_signature(request, *(request.param(f"X-Amz-{name}") for name in names))
        rule(service == "transcribe" and int(request.param("X-Amz-Expires")) <= 300, 403, "scope")

    def admit(self, request):
        rule(request.path == "/stream-transcription-websocket", 404, "no such route")
        rule("-" in request.param("language-code"), 400, "not a locale")

    def converse(self, peer, request):
        if self.full:
            kind = {":message-type": "exception", ":exception-type": "LimitExceededException"}
            return peer.tell(event(kind, b'{"Message": "slow down"}'))
        heard, turn = Listener(int(request.param("sample-rate")), 0.4), 0
        for message in peer:
            buffer = EventStreamBuffer()
            buffer.add_data(message)
            [audio] = buffer
            rule(audio.headers[":event-type"] == "AudioEvent", 1008, "not audio")
            rule(len(audio.payload) <= 2 * heard.rate, 1008, "over a second")
            heard.hear(from_pcm(audio.payload))
            items = [
                {"Type": "pronunciation", "Content": text, "StartTime": start, "EndTime": end}
                for text, start, end in heard.words
            ]
            result = {
                "ResultId": f"r{turn}",
                "IsPartial": bool(audio.payload) and not heard.paused,
                "EndTime": heard.heard_s,
                "Alternatives": [{"Transcript": heard.text, "Items": items}],
            }
            body = json.dumps({"Transcript": {"Results": [result] if items else []}}).encode()
            peer.answer(event({":message-type": "event", ":event-type": "TranscriptEvent"}, body))
            if not audio.payload:
                break
            if heard.paused:
                turn += 1
                heard.next_turn()
        return None


class AwsFileServer(JobServer):
    """Transcribe's batch API at `/`, and S3 below it."""

    def fault_for(self, request):
        return self.next_fault() if "Start" in request.headers.get("X-Amz-Target", "") else None

    def check_key(self, request):
        fields = request.headers["Authorization"].split(" ", 1)[1].split(", ")
        credential, headers, signature = (field.split("=")[1] for field in fields)
        date = request.headers["X-Amz-Date"]
        service = check_signature(request, credential, headers, date, signature)
        rule(service == ("transcribe" if request.path == "/" else "s3"), 403, "scope")

    def upload(self, request):
        if request.method == "PUT":
            self.store(request, request.body, request.path)
            return None
        if request.method == "DELETE":
            self.stored.pop(request.path, None)
            return None
        if request.method == "GET":
            ready, heard = self.find(request.path)
            rule(ready, 404, "no such key")
            items = [
                {
                    "type": "pronunciation",
                    "start_time": str(start),
                    "end_time": str(end),
                    "alternatives": [{"content": text}],
                }
                for text, start, end in heard.words
            ]
            items.append({"type": "punctuation", "alternatives": [{"content": "."}]})
            return {"results": {"transcripts": [{"transcript": heard.text}], "items": items}}
        job = json.loads(request.body)
        name = job["TranscriptionJobName"]
        match request.headers["X-Amz-Target"]:
            case "Transcribe.StartTranscriptionJob":
                rule("-" in job["LanguageCode"], 400, "not a locale")
                self.settings.append(job)
                audio = self.stored[job["Media"]["MediaFileUri"].removeprefix("s3:/")]
                self.stored[name] = self.stored[f"/{job['OutputBucketName']}/{name}.json"] = audio
                status = "IN_PROGRESS"
            case "Transcribe.GetTranscriptionJob":
                ready = "COMPLETED" if self.find(name)[0] else "IN_PROGRESS"
                status = "FAILED" if self.rejects else ready
            case "Transcribe.DeleteTranscriptionJob":
                return {"deleted": bool(self.stored.pop(name))}
        reason = {"FailureReason": "bad audio"} if self.rejects else {}
        return {"TranscriptionJob": {"TranscriptionJobStatus": status, **reason}}
