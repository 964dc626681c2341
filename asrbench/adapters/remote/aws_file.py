"""Amazon Transcribe's batch jobs, which read and write an S3 bucket."""

import json
import uuid
from typing import Annotated, Any, Literal

from pydantic import Field

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.pcm import audio_file
from asrbench.adapters.remote.answers import Headers, server_error, text_of
from asrbench.adapters.remote.aws_base import OWN_NAMES, AwsOptions, Signed, url
from asrbench.adapters.remote.base import merged
from asrbench.adapters.remote.languages import locale
from asrbench.adapters.remote.upload import Client, PollMs, Request, Upload
from asrbench.errors import AsrbenchError
from asrbench.transcript import Transcript, Word


class AwsFile(Signed, Upload):
    """Files to Amazon Transcribe, through a bucket of your own."""

    class Options(AwsOptions):
        schemes = ("https", "http")
        bucket: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.-]+$")]
        #: S3's address, if it is not `base_url`.
        file_url: str | None = None
        poll_ms: PollMs = 250

    default_url = "https://transcribe.{region}.amazonaws.com"
    default_file_url = "https://s3.{region}.amazonaws.com"

    def prepare(self, decoding: Decoding) -> None:
        super().prepare(decoding)
        assert self._client
        self._client.connect(self.endpoint)

    def job(self, client: Client, clip: Audio, decoding: Decoding) -> Transcript:
        bucket, name = self.settings.bucket, f"asrbench-{uuid.uuid4().hex}"
        audio, result = (
            self.file_endpoint.target("", f"/{bucket}/{name}.{kind}", {})
            for kind in ("wav", "json")
        )
        client.send(Request(audio, "audio/wav", audio_file(clip, self.sample_rate), "PUT"))
        client.leftovers.append(Request(audio, method="DELETE"))
        job = {"TranscriptionJobName": name}
        fields = {
            **job,
            "LanguageCode": locale(decoding.language, OWN_NAMES),
            "Media": {"MediaFileUri": f"s3://{bucket}/{name}.wav"},
            "OutputBucketName": bucket,
        }
        client.ask(self._action("Start", merged(fields, self.settings.params)), _finished)
        client.leftovers += [Request(result, method="DELETE"), self._action("Delete", job)]
        client.poll(self._action("Get", job), _finished)
        return client.ask(Request(result, method="GET"), _transcript)

    def headers_for(self, request: Request) -> dict[str, str]:
        auth, endpoint = self.botocore.auth, request.endpoint or self.file_endpoint
        signer, service = (
            (auth.SigV4Auth, "transcribe") if request.endpoint else (auth.S3SigV4Auth, "s3")
        )
        headers, address = super().headers_for(request), url(endpoint, request.target)
        signed = self.botocore.awsrequest.AWSRequest(request.method, address, headers, request.body)
        signer(self.credentials, service, self.settings.region).add_auth(signed)
        return dict(signed.headers)

    def refusal(self, status: int, headers: Headers, body: bytes) -> AsrbenchError:
        limited = b"ThrottlingException" in body or b"LimitExceededException" in body
        return super().refusal(429 if limited else status, headers, body)  # It says 400.

    def _action(self, verb: str, fields: dict[str, Any]) -> Request:
        return Request(
            self.endpoint.target("", "", {}),
            "application/x-amz-json-1.1",
            json.dumps(fields).encode(),
            headers={"X-Amz-Target": f"Transcribe.{verb}TranscriptionJob"},
            endpoint=self.endpoint,
        )


def _finished(answer: dict[str, Any]) -> Literal[True] | None:
    job = answer["TranscriptionJob"]
    if job["TranscriptionJobStatus"] == "FAILED":
        raise server_error(job.get("FailureReason"))
    return job["TranscriptionJobStatus"] == "COMPLETED" or None


def _transcript(answer: dict[str, Any]) -> Transcript:
    words = [
        Word(item["alternatives"][0]["content"], float(item["start_time"]), float(item["end_time"]))
        for item in answer["results"]["items"]
        if item["type"] == "pronunciation"
    ]
    return Transcript(text_of(answer["results"]["transcripts"][0]["transcript"]), words)
