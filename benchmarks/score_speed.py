"""`asrbench score` against a plain script of Whisper's English normaliser and jiwer.

Usage: python benchmarks/score_speed.py [data/scoring] [--utterances N]

The folder holds real references and hypotheses, `*.ref.tsv` and `*.hyp.tsv`. Each utterance here
joins the first half of one real pair to the second half of another, so all are distinct and the
errors are real ones. Hypotheses get a capital and a full stop, as Whisper's have, so none equals
its reference before normalising. Both sides run as fresh processes, imports included.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from asrbench.scoring.errors import align_words
from asrbench.scoring.transcripts import read_transcripts

TARGET = 5.0
PLAIN_SCRIPT = r"""
import json, sys, jiwer
from whisper_normalizer.english import EnglishTextNormalizer

normalize = EnglishTextNormalizer()
for extra in ("kinda", "sorta", "dunno", "cause"):  # not in OpenAI's rules
    normalize.replacers.pop(rf"\b{extra}\b", None)
refs, hyps = (dict(line.rstrip("\n").split("\t") for line in open(f)) for f in sys.argv[1:])
out = jiwer.process_words([normalize(t) for t in refs.values()], [normalize(hyps[i]) for i in refs])
counts = {kind: getattr(out, kind) for kind in ("substitutions", "deletions", "insertions")}
print(json.dumps(counts | {"words": out.hits + out.substitutions + out.deletions}))
"""


def write_corpus(source: Path, size: int, ref_file: Path, hyp_file: Path) -> None:
    aligned = []
    for file in sorted(source.glob("*.ref.tsv")):
        hyps = read_transcripts(file.with_name(file.name.replace(".ref.", ".hyp.")))
        aligned += [align_words(u.text, hyps[i].text) for i, u in read_transcripts(file).items()]
    if not aligned:
        sys.exit(f"{source} holds no *.ref.tsv")
    rng, pairs = random.Random(0), {}
    while len(pairs) < size:
        first, second = rng.sample(aligned, 2)
        steps = first[: len(first) // 2] + second[len(second) // 2 :]
        ref, hyp = (" ".join(step[side] for step in steps if step[side]) for side in (1, 2))
        pairs[ref] = hyp.capitalize() + "."
    for file, texts in ((ref_file, pairs.keys()), (hyp_file, pairs.values())):
        file.write_text("".join(f"{n % 500}-{n}\t{text}\n" for n, text in enumerate(texts)))


def timed(*arguments: object) -> tuple[float, float, dict]:
    """Seconds by the clock, seconds of CPU on all cores, and the JSON that was printed."""
    start, before = time.perf_counter(), os.times()
    output = subprocess.check_output([sys.executable, *map(str, arguments)])
    cpu_s = sum(os.times()[2:4]) - sum(before[2:4])
    return time.perf_counter() - start, cpu_s, json.loads(output)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", type=Path, default=Path("data/scoring"))
    parser.add_argument("--utterances", type=int, default=100_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "ref.tsv"), Path(folder, "hyp.tsv")
        write_corpus(args.source, args.utterances, *files)
        plain_s, plain_cpu_s, plain = timed("-c", PLAIN_SCRIPT, *files)
        score = "-m", "asrbench", "score", *files, "--json", "--speaker-pattern=^[^-]+"
        ours_s, ours_cpu_s, ours = timed(*score)
        english_s, english_cpu_s, english = timed(*score, "--normalizer=english")
    same = all(english[kind] == count for kind, count in plain.items())
    met = same and plain_s / ours_s >= TARGET
    print(f"{args.utterances:,} utterances, {ours['words']:,} words, WER {ours['wer']:.2f}%")
    for name, wall_s, cpu_s in (
        ("plain script (WER only)", plain_s, plain_cpu_s),
        ("asrbench score", ours_s, ours_cpu_s),
        ("asrbench score --normalizer english", english_s, english_cpu_s),
    ):
        print(f"{name:36} {wall_s:6.1f} s, {cpu_s:6.1f} s of CPU")
    print(f"english's counts {'equal the script' if same else f'differ from {plain}'}")
    print(f"{plain_s / ours_s:.1f}x; target {TARGET:g}x: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
