"""How far the voice detector's end of speech is from the last word's end, on real clips.

Usage: python benchmarks/speech_end.py [data/LibriSpeech/test-clean] [data/word-times]

The first folder's word times are machine alignments made here. The second holds audio with
TextGrids, which is cut into utterances at its pauses. No figure depends on the machine's load.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from asrbench.align.automatic import word_times
from asrbench.data.audio import decode
from asrbench.data.clip import Clip, Degradation, Source
from asrbench.data.dataset import load_dataset
from asrbench.data.derived import materialise
from asrbench.data.spec import DatasetSpec
from asrbench.data.speech import detect, detector, joined

PAUSE_S = 0.4

#: An utterance, and when its last word ends.
Timed = tuple[Source, float]


def load(path: str, limit: int | None = None) -> list[Clip]:
    return load_dataset(DatasetSpec(name="clips", path=path, limit=limit), Path.cwd()).clips


def utterances(clip: Clip) -> Iterator[Timed]:
    spans = joined(((word.start, word.end) for word in clip.words or ()), PAUSE_S)
    began = 0.0
    for (_, end), (following, _) in pairwise([*spans, (clip.duration_s, 0)]):
        cut = max(following - 0.1, end)
        yield replace(clip.source, offset_s=began, duration_s=cut - began), end - began
        began = cut


def measure(label: str, timed: list[Timed], scratch: Path) -> None:
    for how, line in (None, "as recorded"), (Degradation(0, phone=True), "by phone"):
        late_ms = []
        for source, end_s in timed:
            if spans := detect(*decode(materialise(replace(source, degradation=how), scratch))):
                late_ms.append(1000 * (spans[-1][1] - end_s))
        low, median, high = np.percentile(late_ms, [5, 50, 95])
        print(
            f"{label}, {line}: speech found in {len(late_ms)} of {len(timed)}; the detector is "
            f"later by a median of {median:+.0f} ms, p5 to p95 {low:+.0f} to {high:+.0f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", default="data/LibriSpeech/test-clean")
    parser.add_argument("timed", nargs="?", default="data/word-times")
    parser.add_argument("--limit", type=int, default=60)
    given = parser.parse_args()
    print(detector())
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        measure("TextGrids", [u for clip in load(given.timed) for u in utterances(clip)], scratch)
        aligned = ((c.source, word_times(c, scratch)) for c in load(given.corpus, given.limit))
        measure("Aligned", [(source, words[-1].end) for source, words in aligned if words], scratch)
