"""Each remote adapter with its local server, and the ways in which tests call them."""

import time
from contextlib import closing, contextmanager
from typing import NamedTuple

from asrbench.adapters.base import Decoding
from asrbench.adapters.remote.assemblyai import AssemblyAI
from asrbench.adapters.remote.assemblyai_file import AssemblyAIFile
from asrbench.adapters.remote.aws import Aws
from asrbench.adapters.remote.aws_file import AwsFile
from asrbench.adapters.remote.azure import Azure
from asrbench.adapters.remote.deepgram import Deepgram
from asrbench.adapters.remote.deepgram_flux import DeepgramFlux
from asrbench.adapters.remote.elevenlabs import ElevenLabs
from asrbench.adapters.remote.google import Google
from asrbench.adapters.remote.openai import OpenAI
from asrbench.adapters.remote.openai_realtime import OpenAIRealtime
from asrbench.adapters.remote.riva import Riva
from asrbench.adapters.remote.sherpa_onnx import SherpaOnnx
from asrbench.adapters.remote.soniox import Soniox
from asrbench.adapters.remote.speechmatics import Speechmatics
from asrbench.adapters.remote.vllm_realtime import VllmRealtime
from asrbench.adapters.remote.vosk import Vosk
from asrbench.adapters.remote.wyoming import Wyoming
from tests.remote.servers import clouds, hosted, jobs, rpc, self_hosted, turns
from tests.remote.servers.base import KEY
from tests.remote.servers.tones import speak

KEY_VARIABLE = "ASRBENCH_TEST_CREDENTIAL"
KEYED = {"api_key_env": KEY_VARIABLE}
#: Made-up credentials, which stand in for any real ones in the environment.
ENVIRONMENT = {
    KEY_VARIABLE: KEY,
    "AWS_ACCESS_KEY_ID": clouds.ACCESS_ID,
    "AWS_SESSION_TOKEN": "a+token/=",
}
REGION = {**KEYED, "region": "test-1"}

SERVICES = {
    "openai": (OpenAI, hosted.OpenAIServer, {**KEYED, "model": "gpt-transcribe"}),
    "deepgram": (Deepgram, hosted.DeepgramServer, KEYED),
    "assemblyai": (AssemblyAI, hosted.AssemblyAIServer, KEYED),
    "openai-realtime": (OpenAIRealtime, hosted.RealtimeServer, KEYED),
    "deepgram-flux": (DeepgramFlux, turns.FluxServer, KEYED),
    "elevenlabs": (ElevenLabs, turns.ElevenLabsServer, KEYED),
    "assemblyai-file": (AssemblyAIFile, jobs.AssemblyAIFileServer, KEYED),
    "speechmatics": (Speechmatics, jobs.SpeechmaticsServer, KEYED),
    "soniox": (Soniox, jobs.SonioxServer, KEYED),
    "azure": (Azure, clouds.AzureServer, REGION),
    "aws": (Aws, clouds.AwsServer, REGION),
    "aws-file": (AwsFile, clouds.AwsFileServer, {**REGION, "bucket": "clips"}),
    "google": (Google, rpc.GoogleServer, {**KEYED, "project": "p", "word_times": True}),
    "riva": (Riva, rpc.RivaServer, KEYED),
    "vllm-realtime": (VllmRealtime, turns.VllmServer, {**KEYED, "model": "voxtral"}),
    "vosk": (Vosk, self_hosted.VoskServer, {}),
    "sherpa-onnx": (SherpaOnnx, self_hosted.SherpaServer, {}),
    "sherpa-onnx/python": (SherpaOnnx, self_hosted.SherpaPythonServer, {}),
    "wyoming": (Wyoming, self_hosted.WyomingServer, {}),
}
FILE = [name for name, (adapter, _, _) in SERVICES.items() if adapter.defines("transcribe")]
JOBS = [name for name in FILE if issubclass(SERVICES[name][1], jobs.JobServer)]
GRPC = ["google", "riva"]
LIVE = [name for name, (adapter, _, _) in SERVICES.items() if adapter.defines("stream")]
CALLS = [(name, "file") for name in FILE] + [(name, "live") for name in LIVE]


def server_for(name, **settings):
    return SERVICES[name][1](**settings)


def options_for(name, server, **options):
    return {"base_url": server.url, **SERVICES[name][2], **options}


def system_for(service, server, options=(), **fields):
    """A suite's entry for a local server."""
    options = options_for(service, server, **dict(options))
    return {"name": service, "adapter": service.split("/")[0], "options": options, **fields}


@contextmanager
def connected(name, server=None, **options):
    """Yield a loaded adapter and its running server."""
    with server or server_for(name) as running:
        adapter = SERVICES[name][0](options_for(name, running, **options))
        adapter.load()
        with closing(adapter):
            yield adapter, running


def transcribe(adapter, text, language="en"):
    decoding = Decoding(language=language)
    adapter.prepare(decoding)
    [result] = adapter.transcribe([speak(text, adapter.sample_rate)], decoding)
    return result


class Emitted(NamedTuple):
    text: str
    heard_s: float | None
    final: bool
    at: float


def stream(adapter, text, chunk_ms=200, paced=False, samples=None, language="en"):
    """Return a stream's result and what it emitted, with times from its start."""
    decoding = Decoding(chunk_ms=chunk_ms, language=language)
    audio = speak(text, adapter.sample_rate)[:samples]
    step = adapter.sample_rate * chunk_ms // 1000
    emitted = []

    def chunks():
        for start in range(0, len(audio), step):
            if paced:
                due = began + min(start + step, len(audio)) / adapter.sample_rate
                time.sleep(max(0, due - time.perf_counter()))
            yield audio[start : start + step]
        if paced:
            time.sleep(0.1)  # Let the last answer come in before the stream is closed.

    def emit(text, *, heard_s=None, final=False):
        emitted.append(Emitted(text, heard_s, final, time.perf_counter() - began))

    adapter.prepare(decoding)
    began = time.perf_counter()
    return adapter.stream(chunks(), emit, decoding), emitted


def call(adapter, mode, text="alpha bravo charlie", paced=False, language="en"):
    if mode == "file":
        return transcribe(adapter, text, language)
    return stream(adapter, text, paced=paced, language=language)[0]
