"""The word times that a run makes for itself."""

import json
import shutil
from statistics import median

from typer.testing import CliRunner

import asrbench
from asrbench.align import clips
from asrbench.align.aligner import sounds_like_speech
from asrbench.cli import app
from asrbench.data.audio import decode
from asrbench.data.clip import Source
from asrbench.runner.job import DEMO_MANIFEST, Job
from tests.remote.servers.tones import speak
from tests.report.logs import printed

SAYS = """
class Says(Adapter):
    def stream(self, chunks, emit, decoding):
        for _ in chunks:
            pass
        return self.options["text"]
"""


def test_a_run_aligns_what_it_can_once_and_says_so(world, monkeypatch):
    entry = json.loads(DEMO_MANIFEST.read_text().splitlines()[0])
    shutil.copy(DEMO_MANIFEST.parent / entry["audio_filepath"], world.folder / "0.flac")
    world.clips([1, 1])
    said = {"audio_filepath": "0.flac", "text": entry["text"]}
    others = [said | {"id": "german", "language": "de"}, said | {"id": "cyrillic", "text": "да"}]
    with (world.folder / "data.jsonl").open("a") as manifest:
        manifest.writelines(json.dumps(own) + "\n" for own in [said | {"id": "speech"}, *others])
    world.adapters(SAYS, fake_clock=True)
    path = world.suite(
        [("Says", {"options": {"text": entry["text"]}})],
        {"streaming": {"chunk_ms": [500]}},
        budgets=[{"metric": "word_delay_ms", "max": "9 s"}],
    )
    assert "`run` will align 4 by machine" in CliRunner().invoke(app, ["check", str(path)]).output
    first = asrbench.run(path, world.out)
    timed = {key: own.words for key, own in first.samples.references.items() if own.words}
    assert list(timed) == ["d/speech"] and first.exit_code == 0
    pairs = zip(timed["d/speech"], entry["words"], strict=True)
    assert median(abs(ours.end - true["end"]) for ours, true in pairs) < 0.1
    report = first.report
    assert report.datasets["d"] == Job.read(path).datasets[0].fingerprint()
    assert report.streaming[0].machine_aligned and report.live_headline[0].word_delay_p95_ms
    assert "machine-aligned" in report.budgets[0].where
    for text in (
        printed(report),
        *((world.out / f"report.{end}").read_text() for end in ("md", "html")),
    ):
        assert "count from a machine alignment" in " ".join(text.split())

    monkeypatch.setattr(clips, "align_clips", None)
    for again in asrbench.run(path, world.out, resume=True), asrbench.run(path, world.folder / "2"):
        assert again.samples.references["d/speech"].words == timed["d/speech"]
    compared = CliRunner().invoke(app, ["compare", str(world.out), str(again.folder), "--json"])
    assert "machine-aligned" in compared.output


def test_tones_and_steady_noise_are_not_speech():
    assert not sounds_like_speech(speak("alpha _ bravo _ _ golf"), 16_000)
    for name in "noise-hiss", "hum-mains-50", "tone-dial":
        path = DEMO_MANIFEST.parent / "no-speech" / "audio" / f"{name}.flac"
        assert not sounds_like_speech(*decode(Source(str(path))))
