"""The WER of clips that are played as one long stream, against their WER one by one."""

import argparse
from itertools import accumulate
from pathlib import Path

import numpy as np
import torch

from asrbench.adapters.elastic import find_checkpoint
from asrbench.data.dataset import load_dataset
from asrbench.data.spec import DatasetSpec
from asrbench.elastic import checkpoint
from asrbench.elastic.config import RATE
from asrbench.elastic.recognizer import Stream, transcribe
from asrbench.elastic.training.corpus import samples_of
from asrbench.scoring.errors import count_errors
from asrbench.scoring.normalize import normalize

CHUNK_MS = 320


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="Its first clips are played in order")
    parser.add_argument("--checkpoint", default="parakeet")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    model, _ = checkpoint.load(find_checkpoint(arguments.checkpoint, Path.cwd()))
    clips = load_dataset(DatasetSpec(name="clips", path=arguments.dataset), Path.cwd()).clips
    starts = accumulate((clip.duration_s for clip in clips), initial=0.0)
    clips = [c for c, start in zip(clips, starts, strict=False) if start < 60 * arguments.minutes]
    audio = [samples_of(clip) for clip in clips]

    stream, whole, size = Stream(model, CHUNK_MS), np.concatenate(audio), CHUNK_MS * RATE // 1000
    for start in range(0, len(whole), size):
        stream.feed(whole[start : start + size])
    texts = {
        "as one stream": stream.finish().text,
        "clip by clip": " ".join(transcribe(model, [clip], CHUNK_MS)[0].text for clip in audio),
    }
    reference = normalize([" ".join(clip.text or "" for clip in clips)], "english", "en")
    print(f"{len(clips)} clips, {len(whole) / RATE / 60:.1f} minutes")
    for way, text in texts.items():
        counts = count_errors(reference, normalize([text], "english", "en"))
        errors, words = counts["errors"].sum(), counts["words"].sum()
        print(f"{way}: {errors} errors in {words} words, {100 * errors / words:.2f}%")


if __name__ == "__main__":
    main()
