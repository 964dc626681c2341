"""Each interface at the usual size and ten times that. Neither time nor memory may grow more."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from cost_sweep import write_clips, write_suite
from measured import Cost, asrbench, python, show

GROWTH = 10
CLIPS, ALIGNED_CLIPS, UTTERANCES = 28, 8, 10_000
SYSTEMS = [{"name": name, "adapter": "elastic", "threads": 1} for name in "ab"]
MEASURE = {"rtf": {}, "beam": {}, "batch": {}, "streaming": {"chunk_ms": [500], "paced_audio_s": 3}}
#: The gate's time depends on the noise that it meets, so it gets an undoubted regression.
SLOWER = [SYSTEMS[0], SYSTEMS[1] | {"beam_size": 5}]


def write_transcripts(manifest: Path, count: int) -> tuple[Path, Path]:
    """Distinct sentences of the clips' words, with one word in ten changed."""
    lines = manifest.read_text().splitlines()
    words, rng = [w for line in lines for w in json.loads(line)["text"].split()], random.Random(0)
    said = [rng.choices(words, k=20) for _ in range(count)]
    heard = [[rng.choice(words) if rng.random() < 0.1 else w for w in text] for text in said]
    files = manifest.with_name("ref.tsv"), manifest.with_name("hyp.tsv")
    for file, texts in zip(files, (said, heard), strict=True):
        file.write_text("".join(f"{n}\t{' '.join(text)}\n" for n, text in enumerate(texts)))
    return files


def costs(corpus: Path, folder: Path, scale: int) -> Iterator[tuple[str, Cost]]:
    folder.mkdir()
    clips, few = folder / "clips.jsonl", folder / "few.jsonl"
    write_clips(corpus, clips, slice(CLIPS * scale))
    write_clips(corpus, few, slice(ALIGNED_CLIPS * scale))
    suite = write_suite(folder / "suite.yaml", SYSTEMS, measure=MEASURE)
    first, second = folder / "cli", folder / "api"
    yield "run", asrbench("run", suite, "--out", first)
    api = "import sys, asrbench; asrbench.{}(*sys.argv[1:]).tables"
    yield "asrbench.run", python("-c", api.format("run"), suite, second)
    yield "asrbench.load", python("-c", api.format("load"), first)
    yield "report", asrbench("report", first)
    yield "compare", asrbench("compare", first, second)
    gated = write_suite(folder / "gate.yaml", SLOWER, measure=["rtf"])
    sides = "--baseline", "a", "--candidate", "b", "--out", folder / "gate"
    yield "gate", asrbench("gate", gated, *sides, fine=(1,))
    yield "score", asrbench("score", *write_transcripts(clips, UTTERANCES * scale))
    yield "align", asrbench("align", few, "--out", folder / "aligned.jsonl")


def measure(corpus: Path, folder: Path) -> bool:
    usual, large = (dict(costs(corpus, folder / f"{n}x", n)) for n in (1, GROWTH))
    met = []
    for name, a in usual.items():
        b = large[name]
        figure = (
            f"{a.seconds:.1f} s to {b.seconds:.1f} s, "
            f"{a.peak_bytes / 2**20:.0f} MiB to {b.peak_bytes / 2**20:.0f} MiB"
        )
        linear = b.seconds <= GROWTH * a.seconds and b.peak_bytes <= GROWTH * a.peak_bytes
        met.append(show(name, figure, linear))
    return all(met)
