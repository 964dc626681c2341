"""The full sweep of the elastic model and whisper-tiny, by asrbench and by `sweep_plain.py`."""

import json
import random
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import soundfile
from measured import asrbench, python, show

from asrbench import load
from asrbench.analysis.delays import delays
from asrbench.results.log import SampleLog
from asrbench.results.records import Call, Loaded, Stream

RATIO, BUSY_SHARE, STARTUP_SHARE, ESTIMATE_FACTOR = 2, 0.95, 0.15, 1.5
#: The first clips of the seeded order are for tuning, and give no figure.
TUNING_CLIPS = 8
#: Identical code, timed one run after another on a shared machine, often differs by half of this.
NOISE = 0.10
SYSTEMS = [
    {"name": "elastic", "adapter": "elastic"},
    {"name": "whisper-tiny", "adapter": "whisper"},
]
UNITS = {"s": 1, "min": 60, "h": 3600}

#: The default measurements, with the script's steps for each.
STEPS = {
    "rtf": ["bands"],
    "batch": ["batch", "memory"],
    "streaming": ["streaming"],
    "beam": ["beams"],
}


@dataclass(frozen=True)
class Scope:
    """The corpus, and the part of the default sweep to run."""

    corpus: Path
    systems: list[str]
    measures: list[str]

    def part(self, clips: int) -> slice:
        return slice(TUNING_CLIPS, TUNING_CLIPS + clips)

    def write_suite(self, folder: Path) -> Path:
        systems = [system for system in SYSTEMS if system["name"] in self.systems]
        return write_suite(folder / "suite.yaml", systems, measure=self.measures)


def write_clips(corpus: Path, manifest: Path, part: slice, exactly: bool = False) -> float:
    """Write a part of one seeded order of the corpus's clips, and return its length."""
    texts = {
        name: text
        for file in corpus.rglob("*.trans.txt")
        for name, _, text in (line.partition(" ") for line in file.read_text().splitlines())
    }
    files = sorted(corpus.absolute().rglob("*.flac"))
    if exactly and len(files) < part.stop:
        sys.exit(f"{corpus} has {len(files)} clips, and this takes {part.stop}")
    rows = [
        {
            "id": file.stem,
            "audio_filepath": str(file),
            "duration": soundfile.info(file).duration,
            "text": texts[file.stem],
        }
        for file in random.Random(0).sample(files, min(part.stop, len(files)))[part]
    ]
    manifest.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return sum(row["duration"] for row in rows)


def write_suite(path: Path, systems: list[dict], **keys: object) -> Path:
    datasets = [{"name": "clips", "path": "clips.jsonl"}]
    path.write_text(json.dumps({"datasets": datasets, "systems": systems, **keys}))
    return path


def seconds_by_measurement(log: SampleLog, began: float) -> Counter[str]:
    """Each sample is charged with the time since the one before: loading and warm-up count."""
    spent: Counter[str] = Counter()
    for sample in sorted([*log.all(Call), *log.all(Stream)], key=lambda sample: sample.at):
        offline = "bands" if sample.beam_size == 1 else "beams"
        spent[offline if sample.measure == "offline" else sample.measure] += sample.at - began
        began = sample.at
    return spent


def busy_share(log: SampleLog, wall_s: float) -> float:
    """Time in calls and warm-up, as a share of the wall time outside loading and paced waits."""
    streams = log.all(Stream)
    busy_s = sum(c.stages.total for c in log.all(Call)) + sum(s.busy_s for s in streams)
    waits_s = sum(s.emissions[-1].at - s.busy_s for s in streams if s.clock == "paced")
    return busy_s / (wall_s - waits_s - sum(loaded.waited_s for loaded in log.all(Loaded)))


def medians(folder: Path, plain: dict) -> Iterator[tuple[str, float, float]]:
    results = load(folder)
    for row in results.report.rtf:
        if row.n:
            theirs = plain[row.system]["bands"]["rtf"][f"{row.band_s[0]:g}"]
            yield (
                f"{row.system}, RTF of {row.clips} clips over {row.band_s[0]:g} s",
                row.median,
                theirs,
            )
    for row in results.report.batch:
        if row.n:
            theirs = plain[row.system]["batch"][str(row.batch_size)]
            yield f"{row.system}, audio s/s at batch {row.batch_size}", row.audio_s_per_s, theirs
    for row in results.report.beam:
        if row.slice == "all":
            theirs = plain[row.system]["beams"][str(row.beam_size)]
            yield f"{row.system}, RTF at beam {row.beam_size}", row.rtf, theirs["rtf"]
            yield f"{row.system}, WER at beam {row.beam_size}", row.wer, theirs["wer"]
    for row in results.report.streaming:
        if row.keeps_up:  # otherwise the delay grows for as long as the stream lasts
            key = row.system, row.chunk_ms, "paced"
            paced = [s for s in results.samples.streams if (s.system, s.chunk_ms, s.clock) == key]
            by_clip = plain[row.system]["streaming"][str(row.chunk_ms)]
            theirs = [ms for s in paced for ms in by_clip[s.clips[0].removeprefix("clips/")]]
            ours = [1000 * seconds for s in paced for seconds in delays(s, None).first_token]
            label = f"{row.system}, first token in ms at {row.chunk_ms} ms, on the same clips"
            yield label, median(ours), median(theirs)


def measure(scope: Scope, folder: Path, clips: int) -> bool:
    audio_s = write_clips(scope.corpus, folder / "clips.jsonl", scope.part(clips), exactly=True)
    print(f"{clips} clips, {audio_s:.0f} s of audio", flush=True)
    suite = scope.write_suite(folder)
    probe = asrbench("check", suite, "--probe")
    number, unit = re.findall(r"need about ([\d.]+) (\w+)", probe.output)[0]
    ours = asrbench("run", suite, "--out", folder / "run")
    estimate_s = float(number) * UNITS[unit]
    factor = max(estimate_s / ours.seconds, ours.seconds / estimate_s)
    figure = (
        f"{estimate_s:.0f} s for a run of {ours.seconds:.0f} s, probed in {probe.seconds:.0f} s"
    )
    met = [show(f"estimate (within {ESTIMATE_FACTOR}x)", figure, factor <= ESTIMATE_FACTOR)]
    spent = seconds_by_measurement(SampleLog.read(folder / "run"), ours.began)
    script = Path(__file__).with_name("sweep_plain.py")
    steps = [step for name in STEPS if name in scope.measures for step in STEPS[name]]
    theirs = python(script, folder / "clips.jsonl", folder / "plain.json", *scope.systems, *steps)
    plain = json.loads((folder / "plain.json").read_text())
    for name, seconds in plain["seconds"].items():
        if name in spent:  # or it had nothing to do that another had not done
            figure = f"{spent[name]:.1f} s against {seconds:.1f} s, {spent[name] / seconds:.2f}x"
            met.append(show(f"{name} (no slower than the script)", figure, spent[name] <= seconds))
    ratio = theirs.seconds / ours.seconds
    figure = f"{theirs.seconds:.0f} s / {ours.seconds:.0f} s = {ratio:.2f}x"
    if clips >= 40 and len(scope.measures) == len(STEPS):
        met.append(show(f"plain script / asrbench (at least {RATIO}x)", figure, ratio >= RATIO))
    else:  # the gain is from streams that are not paced
        print(f"       plain script / asrbench: {figure}")
    for label, own, other in medians(folder / "run", plain):
        figure = f"{own:.4g} against {other:.4g}, {own / other - 1:+.1%}"
        met.append(show(f"{label} (within {NOISE:.0%})", figure, abs(own / other - 1) <= NOISE))
    return all(met)


def startup_s(log: SampleLog) -> tuple[float, float]:
    """The time in loading, and in warm-up. A call that memory is read from is a measurement."""
    calls = (c for c in log.all(Call) if c.role in ("warmup", "handover") and c.measure != "memory")
    streams = (stream for stream in log.all(Stream) if stream.role == "warmup")
    warmup_s = sum(call.stages.total for call in calls) + sum(s.busy_s for s in streams)
    return sum(loaded.waited_s for loaded in log.all(Loaded)), warmup_s


def whisper_startup(scope: Scope, folder: Path, clips: int) -> bool:
    """Where the time of a run of whisper-tiny alone goes."""
    write_clips(scope.corpus, folder / "clips.jsonl", scope.part(clips), exactly=True)
    suite = write_suite(folder / "suite.yaml", SYSTEMS[1:], measure=scope.measures)
    wall_s = asrbench("run", suite, "--out", folder / "run").seconds
    log = SampleLog.read(folder / "run")
    (load_s, warmup_s), busy = startup_s(log), busy_share(log, wall_s)
    share = (load_s + warmup_s) / wall_s
    figure = f"({load_s:.0f} s + {warmup_s:.0f} s) / {wall_s:.0f} s = {share:.1%}"
    met = show(f"loading and warm-up (at most {STARTUP_SHARE:.0%})", figure, share <= STARTUP_SHARE)
    label = f"time in calls and warm-up, outside loading and waits ({BUSY_SHARE:.0%})"
    return show(label, f"{busy:.1%}", busy >= BUSY_SHARE) and met
