"""How many clips `align` handles, and how near its word ends are to another aligner's.

Usage: python benchmarks/align_accuracy.py [data/LibriSpeech] [data/word-times]

The second folder holds audio with TextGrids. Everything is measured twice: on the audio as it
is, and on 8 kHz mu-law copies. No figure here depends on the machine's load.
"""

import argparse
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from pocketsphinx import Decoder

from asrbench.align.clips import align_clips
from asrbench.data.audio import decode, resample
from asrbench.data.clip import Clip, Source
from asrbench.data.dataset import load_dataset
from asrbench.data.spec import DatasetSpec

TARGET_SHARE, TARGET_MS = 0.98, 20


def load(path: str) -> list[Clip]:
    return load_dataset(DatasetSpec(name="clips", path=path), Path.cwd()).clips


def by_telephone(clip: Clip, folder: str) -> Clip:
    path = f"{folder}/{clip.id.replace('/', '-')}.wav"
    samples = resample(*decode(clip.source), 8000).clip(-1, 1)
    soundfile.write(path, samples, 8000, subtype="ULAW")
    return replace(clip, source=Source(path))


def with_wrong_transcripts(clips: list[Clip]) -> list[Clip]:
    """Every fifth clip, with the text of the next longest: the hardest kind to notice."""
    ordered = sorted(clips, key=lambda clip: clip.duration_s)
    return [replace(a, text=b.text) for a, b in zip(ordered[::5], ordered[1::5], strict=False)]


def measure(label: str, corpus: list[Clip], timed: list[Clip], jobs: int) -> bool:
    known = Decoder(lm=None, loglevel="FATAL").lookup_word
    outcomes = list(align_clips(corpus, jobs))
    aligned = [failure is None for _, failure in outcomes]
    unknown = [not all(map(known, clip.text.lower().split())) for clip in corpus]
    refused = [
        failure is not None for _, failure in align_clips(with_wrong_transcripts(corpus), jobs)
    ]
    as_timed = [replace(clip, text=" ".join(word.word for word in clip.words)) for clip in timed]
    late_ms = [
        np.inf if failure else round(1000 * (ours.end - theirs.end), 3)
        for clip, (result, failure) in zip(timed, align_clips(as_timed), strict=True)
        for ours, theirs in zip(result.words, clip.words, strict=True)
    ]
    median, p90 = np.percentile(np.abs(late_ms), [50, 90])
    verdicts = [
        "met" if ok else "MISSED" for ok in (np.mean(aligned) >= TARGET_SHARE, median <= TARGET_MS)
    ]
    print(label)
    print(f"  aligned {sum(aligned)} of {len(aligned)}; target {TARGET_SHARE:.0%}: {verdicts[0]}")
    print(f"  with unknown words: {np.compress(unknown, aligned).sum()} of {sum(unknown)}")
    print(f"  failed: {', '.join(clip.id for clip, failure in outcomes if failure) or 'none'}")
    print(f"  wrong transcripts refused: {sum(refused)} of {len(refused)}")
    print(f"  {len(late_ms)} ends: median {median:.0f} ms off; target {TARGET_MS}: {verdicts[1]}")
    print(f"  p90 {p90:.0f} ms; signed median {np.median(late_ms):+.0f} ms")
    return "MISSED" not in verdicts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", default="data/LibriSpeech")
    parser.add_argument("timed", nargs="?", default="data/word-times")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    sets = load(args.corpus), load(args.timed)
    met = measure("As recorded", *sets, args.jobs)
    with tempfile.TemporaryDirectory() as folder:
        copies = ([by_telephone(clip, folder) for clip in clips] for clips in sets)
        met &= measure("8 kHz mu-law", *copies, args.jobs)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
