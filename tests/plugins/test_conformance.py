"""The conformance check catches each fault, and every built-in adapter passes it."""

import sys
import time
from importlib.util import find_spec
from pathlib import Path

import pytest
import soundfile

import asrbench
from asrbench import Adapter, Transcript, Word
from asrbench.adapters.discovery import find
from asrbench.testing import NotConforming, check_adapter
from tests.remote.servers.tones import Listener, speak
from tests.remote.services import ENVIRONMENT, SERVICES, options_for, server_for

TONES = [speak("alpha"), speak("bravo")]


class Sound(Adapter):
    def transcribe(self, audio, decoding):
        return [self.read(clip) for clip in audio]

    def stream(self, chunks, emit, decoding):
        heard = Listener(self.sample_rate)
        for chunk in chunks:
            emit(heard.hear(chunk).text, heard_s=heard.heard_s)
        return heard.text

    def read(self, clip):
        return Listener(self.sample_rate).hear(clip).text


def remembering(self, clip):
    before, self.last = getattr(self, "last", ""), Sound.read(self, clip)
    return f"{before} {self.last}"


def leaky_stream(self, chunks, emit, decoding):
    self.heard = getattr(self, "heard", Listener(self.sample_rate))
    for chunk in chunks:
        self.heard.hear(chunk)
    return self.heard.text


def in_milliseconds(self, chunks, emit, decoding):
    return Sound.stream(
        self, chunks, lambda text, heard_s: emit(text, heard_s=1000 * heard_s), decoding
    )


def scaling(self, clip):
    clip *= 2
    return Sound.read(self, clip)


def backwards(self, audio, decoding):
    return Sound.transcribe(self, audio[::-1], decoding)


def one_listener(self, chunks, emit, decoding):
    self.heard = Listener(self.sample_rate)
    for chunk in chunks:
        time.sleep(0.01)
        self.heard.hear(chunk)
    return self.heard.text


def one_buffer(self, audio, decoding):
    self.held = audio
    return lambda: self.transcribe(self.held, decoding)


FAULTS = [
    ("declares concurrency, but stream", {"stream": one_listener, "concurrency": "shared"}),
    ("`concurrency` must be", {"concurrency": True}),
    ("through begin_batch", {"begin_batch": one_buffer}),
    ("transcribe depends on earlier clips", {"read": remembering}),
    ("stream depends on earlier clips", {"stream": leaky_stream}),
    ("its place in a batch", {"transcribe": backwards}),
    ("its place in a batch", {"transcribe": backwards, "batches": True}),
    ("1 results for 2", {"transcribe": lambda s, audio, d: [s.read(audio[0])]}),
    ("must return a list", {"transcribe": lambda s, audio, d: "a"}),
    ("must be a str or Transcript", {"read": lambda s, clip: None}),
    ("no text for any clip", {"read": lambda s, clip: ""}),
    ("changed its input", {"read": scaling}),
    ("silence raised IndexError", {"read": lambda s, clip: Sound.read(s, clip).split()[0]}),
    ("declares word_times", {"word_times": True}),
    ("must be seconds", {"read": lambda s, clip: Transcript("a", [Word("a", 0, 200)])}),
    (r"declares stages \['forward'\], but marks \[\]", {"stages": ("forward",)}),
    ("stages may name only", {"stages": ("encoder",)}),
    ("before the last chunk", {"stream": lambda s, chunks, emit, d: "a"}),
    ("heard_s is past", {"stream": in_milliseconds}),
    ("JSON values", {"describe": lambda s, d: {"model": object()}}),
    ("neither", {"transcribe": Adapter.transcribe, "stream": Adapter.stream}),
]


def test_a_sound_adapter_passes():
    check_adapter(type("Shared", (Sound,), {"concurrency": "shared"}), audio=TONES)


@pytest.mark.parametrize(("problem", "changes"), FAULTS)
def test_a_fault_is_named(problem, changes):
    with pytest.raises(NotConforming, match=problem):
        check_adapter(type("Faulty", (Sound,), changes), audio=TONES)


@pytest.mark.parametrize("name", [name for name in SERVICES if "/" not in name])
def test_a_remote_adapter_conforms(name, monkeypatch):
    for variable, value in ENVIRONMENT.items():
        monkeypatch.setenv(variable, value)
    with server_for(name) as server:
        check_adapter(name, options_for(name, server), audio=TONES)


def test_command_conforms():
    checksum = "import sys, zlib; print(zlib.crc32(open(sys.argv[1], 'rb').read()))"
    check_adapter("command", {"command": [sys.executable, "-S", "-c", checksum]}, audio=TONES)


@pytest.mark.parametrize("name", ["pocketsphinx", "elastic", "ctc", "whisper"])
def test_a_local_engine_conforms(name):
    """faster-whisper is checked beside the real servers, which share its converted model."""
    if not all(map(find_spec, find(name, Path.cwd()).requires)):
        pytest.skip(f"{name} is not installed")
    folder = Path(asrbench.__file__).parent / "demo" / "audio"
    files = [folder / "demo-0002.flac", folder / "demo-0008.flac"]
    speech = [soundfile.read(file, start=2400, frames=9600, dtype="float32")[0] for file in files]
    check_adapter(name, audio=speech)
