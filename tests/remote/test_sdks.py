"""The vendors' own SDKs can talk to the local servers that the adapters are tested against."""

import asyncio
import base64
import os
import time

import pytest

from asrbench.adapters.pcm import audio_file, pcm16
from tests.remote.servers.base import KEY
from tests.remote.servers.tones import speak
from tests.remote.services import server_for

TEXT = "alpha bravo"
WAV = audio_file(speak(TEXT), 16_000)
FRAMES = [pcm16(speak(word)) for word in TEXT.split()]


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def test_openai():
    import openai

    with server_for("openai", faults=[429]) as server:
        client = openai.OpenAI(base_url=server.url, api_key=KEY, max_retries=0)
        request = {"model": "whisper-1", "file": ("clip.wav", WAV), "language": "en"}
        with pytest.raises(openai.RateLimitError):
            client.audio.transcriptions.create(**request)
        result = client.audio.transcriptions.create(
            **request, response_format="verbose_json", timestamp_granularities=["word"]
        )
    assert (result.text, result.words[1].end) == (TEXT, 0.4)


def test_openai_realtime():
    import openai

    audio = {
        "format": {"type": "audio/pcm", "rate": 24_000},
        "transcription": {"model": "gpt-live-transcribe", "languages": ["en"]},
        "turn_detection": None,
    }
    with server_for("openai-realtime") as server:
        client = openai.OpenAI(
            base_url=server.url.replace("ws:", "http:"), websocket_base_url=server.url, api_key=KEY
        )
        with client.realtime.connect(extra_query={"intent": "transcription"}) as connection:
            connection.session.update(session={"type": "transcription", "audio": {"input": audio}})
            encoded = base64.b64encode(pcm16(speak(TEXT, 24_000))).decode()
            connection.input_audio_buffer.append(audio=encoded)
            connection.input_audio_buffer.commit()
            completed = next(event for event in connection if event.type.endswith("completed"))
    assert completed.transcript == TEXT


def test_deepgram():
    from deepgram import DeepgramClient, DeepgramClientEnvironment

    with server_for("deepgram") as server:
        http, ws = (f"{scheme}://127.0.0.1:{server.port}" for scheme in ("http", "ws"))
        hosts = DeepgramClientEnvironment(base=http, production=ws, agent=ws, agent_rest=http)
        listen = DeepgramClient(api_key=KEY, environment=hosts).listen.v1
        file = listen.media.transcribe_file(request=WAV, model="nova-3")
        with listen.connect(model="nova-3", encoding="linear16", sample_rate=16_000) as socket:
            for frame in FRAMES:
                socket.send_media(frame)
            socket.send_close_stream()
            messages = list(socket)
    assert file.results.channels[0].alternatives[0].transcript == TEXT
    assert [message.type for message in messages] == ["SpeechStarted", "Results", "Metadata"]
    assert messages[1].channel.alternatives[0].transcript == TEXT


@pytest.mark.parametrize(
    ("frames", "violations"), [(FRAMES, []), ([FRAMES[0][:640]], ["frames are 50-1000 ms"])]
)
def test_assemblyai(frames, violations):
    from assemblyai.streaming import v3

    turns = []
    with server_for("assemblyai") as server:
        options = v3.StreamingClientOptions(api_key=KEY, api_host=f"ws://127.0.0.1:{server.port}")
        client = v3.StreamingClient(options)
        client.on(v3.StreamingEvents.Turn, lambda _, turn: turns.append(turn.transcript))
        client.connect(
            v3.StreamingParameters(sample_rate=16_000, speech_model="universal-streaming-english")
        )
        for frame in frames:
            time.sleep(0.25)
            client.stream(frame)
        time.sleep(0.1)
        client.disconnect(terminate=True)
    assert server.violations == violations
    assert turns[-1:] == ([] if violations else [TEXT])


def test_wyoming():
    from wyoming.audio import AudioChunk, AudioStart, AudioStop
    from wyoming.client import AsyncClient

    async def talk(url):
        async with AsyncClient.from_uri(url) as client:
            chunks = [AudioChunk(16_000, 2, 1, frame) for frame in FRAMES]
            for message in [AudioStart(16_000, 2, 1), *chunks, AudioStop()]:
                await client.write_event(message.event())
            while (event := await client.read_event()).type != "transcript":
                pass
            return event.data["text"]

    with server_for("wyoming") as server:
        assert asyncio.run(talk(server.url)) == TEXT
