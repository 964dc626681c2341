"""The vendors' own SDKs can talk to the local servers that the adapters are tested against."""

import asyncio
import base64
import io
import json
import os
import socket
import threading
import time

import pytest

from asrbench.adapters.pcm import audio_file, pcm16
from tests.remote.servers.base import KEY
from tests.remote.servers.clouds import ACCESS_ID
from tests.remote.servers.tones import speak
from tests.remote.services import server_for

TEXT = "alpha bravo"
WAV = audio_file(speak(TEXT), 16_000)
FRAMES = [pcm16(speak(word)) for word in TEXT.split()]


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """Each SDK is given its server and made-up credentials. This holds Python's sockets to that."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    def guard(owner, name, host_of):
        real = getattr(owner, name)

        def guarded(*args, **kwargs):
            assert host_of(*args) == "127.0.0.1"
            return real(*args, **kwargs)

        monkeypatch.setattr(owner, name, guarded)

    guard(socket, "getaddrinfo", lambda host, *_: host)
    guard(socket.socket, "connect", lambda _, address: address[0])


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


def test_deepgram_flux():
    from deepgram import DeepgramClient, DeepgramClientEnvironment

    with server_for("deepgram-flux") as server:
        http, ws = (f"{scheme}://127.0.0.1:{server.port}" for scheme in ("http", "ws"))
        hosts = DeepgramClientEnvironment(base=http, production=ws, agent=ws, agent_rest=http)
        listen = DeepgramClient(api_key=KEY, environment=hosts).listen.v2
        with listen.connect(model="flux-general-en", encoding="linear16", sample_rate=16_000) as ws:
            for frame in FRAMES:
                ws.send_media(frame)
            ws.send_close_stream()
            last = [ws.recv() for _ in range(3)][-1]
    assert (last.transcript, last.audio_window_end, last.words[1].start) == (TEXT, 0.4, 0.2)


def test_assemblyai_file():
    import assemblyai

    with server_for("assemblyai-file") as server:
        url = server.url.removesuffix("/v2")
        settings = assemblyai.Settings(api_key=KEY, base_url=url, polling_interval=0.01)
        config = assemblyai.TranscriptionConfig(speech_models=["universal-3-5-pro"])
        transcriber = assemblyai.Transcriber(client=assemblyai.Client(settings=settings))
        result = transcriber.transcribe(io.BytesIO(WAV), config)
    assert (result.text, result.words[1].end) == (TEXT, 400)


def test_elevenlabs():
    from elevenlabs import AudioFormat, ElevenLabs

    async def talk(client):
        audio = {"audio_format": AudioFormat.PCM_16000, "sample_rate": 16_000}
        options = {"model_id": "scribe_v2_realtime", "include_timestamps": True, **audio}
        connection, answers = await client.realtime.connect(options), asyncio.Queue()
        connection.on("committed_transcript_with_timestamps", answers.put_nowait)
        for frame in FRAMES:
            await connection.send({"audio_base_64": base64.b64encode(frame).decode()})
        await connection.commit()
        answer = await asyncio.wait_for(answers.get(), 30)
        await connection.close()
        return answer["text"]

    with server_for("elevenlabs") as server:
        client = ElevenLabs(api_key=KEY, base_url=server.url.removesuffix("/v1")).speech_to_text
        file = client.convert(model_id="scribe_v2", file=("a.wav", WAV), tag_audio_events=False)
        assert (file.text, file.words[2].end) == (TEXT, 0.4)
        assert asyncio.run(talk(client)) == TEXT


@pytest.mark.parametrize("wait", [None, 5])
def test_speechmatics_batch(wait, tmp_path):
    from speechmatics import batch

    async def talk(url):
        async with batch.AsyncClient(api_key=KEY, url=url) as client:
            return await client.transcribe(str(tmp_path / "clip.wav"), wait=wait)

    (tmp_path / "clip.wav").write_bytes(WAV)
    with server_for("speechmatics") as server:
        assert asyncio.run(talk(server.url)).transcript_text == TEXT
    assert len(server.requests) == (1 if wait else 3)


def test_speechmatics_realtime():
    from speechmatics import rt

    async def talk(url):
        finals = []
        async with rt.AsyncClient(api_key=KEY, url=url) as client:
            client.on(rt.ServerMessageType.ADD_TRANSCRIPT, finals.append)
            audio = rt.AudioFormat(encoding=rt.AudioEncoding.PCM_S16LE, sample_rate=16_000)
            await client.transcribe(io.BytesIO(b"".join(FRAMES)), audio_format=audio)
        return [rt.TranscriptResult.from_message(final).metadata.transcript for final in finals]

    with server_for("speechmatics") as server:
        assert asyncio.run(talk(server.url.replace("http", "ws"))) == [f"{TEXT} "]
    assert not server.violations


def test_soniox():
    from soniox import SonioxClient
    from soniox.types import RealtimeSTTConfig

    config = RealtimeSTTConfig(
        model="stt-rt-v5", audio_format="pcm_s16le", sample_rate=16_000, num_channels=1
    )
    with server_for("soniox") as server:
        live = f"ws://127.0.0.1:{server.port}/transcribe-websocket"
        client = SonioxClient(api_key=KEY, api_base_url=f"{server.url}/v1", websocket_base_url=live)
        job = client.stt.create(file_id=client.files.upload(WAV, filename="clip.wav").id)
        assert client.stt.get(job.id).status == "completed"
        assert client.stt.get_transcript(job.id).text == TEXT
        with client.realtime.stt.connect(config=config) as session:
            for frame in FRAMES:
                session.send_byte_chunk(frame)
            session.finish()
            tokens = [token for event in session.receive_events() for token in event.tokens]
    assert "".join(token.text for token in tokens if token.is_final) == f" {TEXT}"


def test_azure_fast_transcription():
    from azure.ai.transcription import TranscriptionClient, models
    from azure.core.credentials import AzureKeyCredential

    options = models.TranscriptionOptions(locales=["en-US"])
    with server_for("azure") as server:
        client = TranscriptionClient(server.url, AzureKeyCredential(KEY), retry_total=0)
        result = client.transcribe(
            models.TranscriptionContent(definition=options, audio=("a.wav", WAV))
        )
    assert result.combined_phrases[0].text == TEXT
    assert result.phrases[0].words[1].offset_milliseconds == 200


def test_azure_speech():
    from azure.cognitiveservices import speech

    results, over = [], threading.Event()
    with server_for("azure") as server:
        config = speech.SpeechConfig(subscription=KEY, host=f"ws://127.0.0.1:{server.port}")
        config.set_property_by_name("SPEECH-TelemetryDataEnabled", "false")
        config.speech_recognition_language = "en-US"
        audio = speech.audio.PushAudioInputStream()
        recognizer = speech.SpeechRecognizer(config, speech.audio.AudioConfig(stream=audio))
        recognizer.recognized.connect(lambda event: results.append(event.result))
        recognizer.session_stopped.connect(lambda _: over.set())
        audio.write(b"".join(FRAMES))
        audio.close()
        recognizer.start_continuous_recognition()
        assert over.wait(30)
        recognizer.stop_continuous_recognition()
    assert [(result.text, result.duration) for result in results] == [(TEXT, 4_000_000)]


def test_aws_jobs(monkeypatch):
    from botocore.config import Config
    from botocore.session import Session

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE":
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    session = Session()
    session.set_credentials(ACCESS_ID, KEY)
    with server_for("aws-file") as server:
        s3, transcribe = (
            session.create_client(
                name, "test-1", endpoint_url=server.url, config=Config(retries={"max_attempts": 0})
            )
            for name in ("s3", "transcribe")
        )
        s3.put_object(Bucket="clips", Key="a.wav", Body=WAV)
        transcribe.start_transcription_job(
            TranscriptionJobName="a",
            LanguageCode="en-US",
            Media={"MediaFileUri": "s3://clips/a.wav"},
            OutputBucketName="clips",
        )
        job = transcribe.get_transcription_job(TranscriptionJobName="a")["TranscriptionJob"]
        result = json.load(s3.get_object(Bucket="clips", Key="a.json")["Body"])
    assert job["TranscriptionJobStatus"] == "COMPLETED"
    assert result["results"]["transcripts"] == [{"transcript": TEXT}]


def test_google():
    import grpc
    from google.cloud.speech_v2 import SpeechClient
    from google.cloud.speech_v2.services.speech.transports import SpeechGrpcTransport

    audio = {"encoding": "LINEAR16", "sample_rate_hertz": 16_000, "audio_channel_count": 1}
    config = {"explicit_decoding_config": audio, "language_codes": ["en-US"]}
    metadata = [("authorization", f"Bearer {KEY}")]
    with (
        server_for("google") as server,
        grpc.insecure_channel(f"127.0.0.1:{server.port}") as channel,
    ):
        # Given a channel, the SDK looks for no credentials.
        client = SpeechClient(transport=SpeechGrpcTransport(channel=channel))
        file = client.recognize({"config": config, "content": b"".join(FRAMES)}, metadata=metadata)
        requests = [{"streaming_config": {"config": config}}, *({"audio": f} for f in FRAMES)]
        *_, last = client.streaming_recognize(iter(requests), metadata=metadata)
    assert file.results[0].alternatives[0].transcript == TEXT
    assert (last.results[0].is_final, last.results[0].alternatives[0].transcript) == (True, TEXT)


def test_riva():
    riva = pytest.importorskip("riva.client")

    config = riva.RecognitionConfig(
        encoding=riva.AudioEncoding.LINEAR_PCM, sample_rate_hertz=16_000, language_code="en-US"
    )
    with server_for("riva") as server:
        key = [["authorization", f"Bearer {KEY}"]]
        service = riva.ASRService(riva.Auth(uri=f"127.0.0.1:{server.port}", metadata_args=key))
        file = service.offline_recognize(b"".join(FRAMES), config)
        streaming = riva.StreamingRecognitionConfig(config=config, interim_results=True)
        *_, last = service.streaming_response_generator(FRAMES, streaming)
    assert file.results[0].alternatives[0].words[1].end_time == 400
    assert (last.results[0].is_final, last.results[0].alternatives[0].transcript) == (True, TEXT)
    # The server shares the adapter's copy of the protocol, so that is held to NVIDIA's too.
    theirs = riva.proto.riva_asr_pb2
    for name, message in vars(server.messages).items():
        for field in (
            message.pb().DESCRIPTOR.fields if hasattr(theirs, name) and name[0] != "_" else ()
        ):
            original = getattr(theirs, name).DESCRIPTOR.fields_by_name[field.name]
            assert field.number == original.number
            assert field.type == original.type or original.enum_type
