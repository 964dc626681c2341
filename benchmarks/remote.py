"""Whether a delay that a server adds comes back in the report, for every protocol.

Usage: python benchmarks/remote.py

The servers are those of the tests. Each holds every answer for 700 ms, against 200 ms chunks.
Jobs are polled every millisecond, so that what is left is the client's own error.
Then the client's own CPU time for one upload is set against the OpenAI SDK's.
"""

import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import openai

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from asrbench import Decoding
from asrbench.adapters.pcm import audio_file
from tests.remote.servers.base import KEY
from tests.remote.servers.tones import speak
from tests.remote.services import ENVIRONMENT, JOBS, SERVICES, connected, server_for, system_for
from tests.remote.suites import run_suite

DELAY_MS = 700
TOLERANCE_MS = 5
TEXTS = ["alpha bravo", "charlie delta", "echo golf"]


def injected_delays() -> bool:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        systems = []
        for name in SERVICES:
            server = stack.enter_context(server_for(name, delay_s=DELAY_MS / 1000))
            systems.append(system_for(name, server, {"poll_ms": 1} if name in JOBS else {}))
        measure = {"rtf": {"repeats": 1}, "streaming": {"chunk_ms": [200]}}
        results = run_suite(folder, systems, measure, texts=TEXTS, warmup=1)
    readings = [
        (name, "file", 1000 * calls["seconds"].median())
        for name, calls in results.calls.groupby("system")
    ]
    for row in results.report.streaming:
        for what, delays in ("first token", row.first_token_ms), ("word", row.word_delay_ms):
            if delays.n:
                readings.append((row.system, what, delays.median))
    for name, what, ms in sorted(readings):
        print(f"{name:20} {what:12} {ms:6.1f} ms")
    worst = max(abs(ms - DELAY_MS) for _, _, ms in readings)
    met = worst <= TOLERANCE_MS and results.report.status == "complete"
    print(f"worst median error {worst:.1f} ms, target {TOLERANCE_MS}: {'met' if met else 'MISSED'}")
    return met


def client_cost() -> None:
    clip, decoding = speak("alpha bravo " * 25), Decoding()
    with connected("openai") as (adapter, server):
        direct = openai.DefaultHttpxClient(trust_env=False)
        sdk = openai.OpenAI(base_url=server.url, api_key=KEY, max_retries=0, http_client=direct)

        def ours() -> None:
            adapter.prepare(decoding)
            adapter.transcribe([clip], decoding)

        def theirs() -> None:
            file = ("clip.wav", audio_file(clip, 16_000))
            sdk.audio.transcriptions.create(model="m", file=file, language="en")

        spent: dict[object, list[float]] = {ours: [], theirs: []}
        for _ in range(100):
            for call, times in spent.items():
                began = time.thread_time()
                call()
                times.append(1000 * (time.thread_time() - began))
    ours_ms, theirs_ms = map(median, spent.values())
    print(
        f"client CPU to encode and upload 10 s: {ours_ms:.2f} ms, and {theirs_ms:.2f} ms with the "
        f"OpenAI SDK ({theirs_ms / ours_ms:.1f}x)"
    )


if __name__ == "__main__":
    os.environ.update(ENVIRONMENT)
    met = injected_delays()
    client_cost()
    sys.exit(0 if met else 1)
