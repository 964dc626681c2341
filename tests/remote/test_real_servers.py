"""Real speech through faster-whisper and two third-party servers, all with whisper-tiny."""

import json
import socket
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import yaml

import asrbench
from asrbench.adapters.base import Decoding
from asrbench.adapters.faster_whisper import FasterWhisper
from asrbench.data.audio import decode
from asrbench.data.dataset import load_dataset
from asrbench.data.spec import DatasetSpec
from asrbench.errors import InputError
from asrbench.scoring.normalize import normalize
from asrbench.testing import check_adapter
from scripts import servers

pytestmark = pytest.mark.skipif(
    not all(map(find_spec, ["faster_whisper", "transformers"])), reason="needs every extra"
)

DEMO = Path(asrbench.__file__).parent / "demo"


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    if servers.CONVERTED.exists():
        return servers.CONVERTED
    return servers.convert(tmp_path_factory.mktemp("models") / "whisper-tiny-ct2")


@pytest.fixture(scope="module")
def clips():
    """Two synthetic clips that whisper-tiny gets right."""
    found = load_dataset(DatasetSpec(name="demo", path="manifest.jsonl"), DEMO).clips
    return [clip for clip in found if clip.id in ("demo-0002", "demo-0008")]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def run(folder, clips, system, measure):
    lines = [{"audio_filepath": clip.source.path, "text": clip.text} for clip in clips]
    (folder / "clips.jsonl").write_text("\n".join(map(json.dumps, lines)))
    datasets = [{"name": "clips", "path": "clips.jsonl"}]
    suite = {"warmup": 0, "datasets": datasets, "systems": [system], "measure": measure}
    (folder / "suite.yaml").write_text(yaml.safe_dump(suite))
    return asrbench.run(folder / "suite.yaml", folder / "out").report


def test_transformers_serve(tmp_path, clips):
    port = free_port()
    options = {"base_url": f"http://127.0.0.1:{port}/v1", "model": servers.MODEL}
    with servers.transformers_serve(port, threads=1):
        system = {"name": "served", "adapter": "openai", "options": options}
        report = run(tmp_path, clips, system, ["accuracy"])
    assert (report.status, report.accuracy[0].clips, report.accuracy[0].wer) == ("complete", 2, 0)


def test_wyoming_faster_whisper(tmp_path, clips, converted):
    port = free_port()
    system = {"name": "served", "adapter": "wyoming", "options": {"url": f"tcp://127.0.0.1:{port}"}}
    measure = {"accuracy": {}, "streaming": {"chunk_ms": [200], "paced_audio_s": 3}}
    with servers.wyoming_faster_whisper(converted, port, threads=1):
        report = run(tmp_path, clips, system, measure)
    assert (report.status, report.accuracy[0].clips, report.accuracy[0].wer) == ("complete", 2, 0)
    [live] = report.streaming
    assert (live.wer, live.first_token_ms.n, live.final_delay_ms.n) == (0, 0, 1)


def load(model, **options):
    engine = FasterWhisper({"model": str(model), "compute_type": "int8", **options}, threads=1)
    engine.load()
    return engine


def test_faster_whisper_conforms(clips, converted):
    audio = [decode(clip.source)[0] for clip in clips]
    options = {"model": str(converted), "compute_type": "int8"}
    check_adapter("faster-whisper", options, audio=audio, threads=1)


def test_faster_whisper_reads_a_long_clip_to_its_end_beside_a_batch(clips, converted):
    first, second = (decode(clip.source)[0] for clip in clips)
    long = np.concatenate([first, np.zeros(16_000 * 28, np.float32), second])
    engine = load(converted)
    results = engine.transcribe([second, long, first], Decoding(language="en-GB"))
    texts = normalize([result.text for result in results], "english", "en")
    said = normalize([clip.text for clip in clips], "english", "en")
    assert [texts[2], texts[0]] == said
    assert texts[1].split()[-1] == said[1].split()[-1]
    assert engine.describe(Decoding())["dtype"] == "int8_float32"


def test_faster_whisper_gives_word_times(clips, converted):
    engine = load(converted, word_times=True)
    [result] = engine.transcribe([decode(clips[0].source)[0]], Decoding())
    ends = [word.end for word in clips[0].words]
    assert [word.end for word in result.words] == pytest.approx(ends, abs=0.3)


def test_faster_whisper_says_what_is_wrong(converted, tmp_path):
    with pytest.raises(InputError, match="ct2-transformers-converter"):
        load(tmp_path)
    with pytest.raises(InputError, match="no folder"):
        load("./missing")
    with pytest.raises(InputError, match="int7"):
        load(converted, compute_type="int7")
