"""Test the chunked Conformer paper's claims on a run of suites/parakeet-claims.yaml or
suites/elastic.yaml, or compare the systems in a run of suites/voice-search.yaml.

The table is also written to RUN/claims.md.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from elastic_step import race
from scipy import stats

import asrbench
from asrbench.adapters.elastic import find_checkpoint
from asrbench.elastic import checkpoint
from asrbench.elastic.streaming import Stepper
from asrbench.scoring.intervals import paired_difference

#: A system and its chunk width, which is None for offline decoding.
Setting = tuple[str, int | None]
#: Each is a claim that the second setting's WER, minus the first's, is at most so many points.
#: The paper gives no margin for "level" or "equal", so they get its 0.05.
CLAIMS = {
    "Within 0.05 of the dedicated model at 320 ms": (
        ("dedicated-320", 320),
        ("elastic-short", 320),
        0.05,
    ),
    "Level with the dedicated model at 160 ms": (
        ("dedicated-160", 160),
        ("elastic-short", 160),
        0.05,
    ),
    "Equal to the topline at 1.2 s": (("full-context", None), ("elastic-short", 1200), 0.05),
    "The convolution is worth 0.3 at 160 ms": (
        ("plain-convolution", 160),
        ("elastic-short", 160),
        -0.3,
    ),
}
CHANGES = {
    "Non-streaming to streaming": (("unconstrained", None), ("unconstrained", 240)),
    "Adding the constraint, streaming": (("unconstrained", 240), ("constrained", 240)),
    "Adding the constraint, non-streaming": (("unconstrained", None), ("constrained", None)),
}
CACHE_MS = 2
METHOD = (
    "A change is the second WER minus the first, in points, with a paired 95% interval that "
    "resamples speakers. Each model was trained once, so no interval covers the training seed."
)


def verdict(low: float, high: float, most: float) -> str:
    return "holds" if high <= most else "fails" if low > most else "not settled"


def is_streamed(transcripts: pd.DataFrame) -> bool:
    """The small models' run streams. In the Parakeets', each width is a system of its own."""
    return "streaming" in set(transcripts.measure)


def compare(transcripts: pd.DataFrame, first: Setting, second: Setting) -> Iterator[tuple]:
    """For each dataset: its name, the cells that show the change, and the interval."""

    def clips(system: str, chunk_ms: int | None) -> pd.DataFrame:
        rows = transcripts[transcripts.system == system]
        if not is_streamed(transcripts):
            named = (system, f"{system} offline_chunk_ms={chunk_ms}")
            rows = transcripts[transcripts.system.isin(named)]
        elif chunk_ms is None:
            rows = rows[rows.measure == "offline"]
        else:
            rows = rows[(rows.chunk_ms == chunk_ms) & (rows.clock == "replay")]
        if rows.empty:
            raise SystemExit(f"the run has no {system} at {chunk_ms or 'full context'}")
        return rows

    pairs = clips(*first).merge(clips(*second), on=["dataset", "clip"], validate="1:1")
    for dataset, rows in pairs.groupby("dataset"):
        change, low, high = paired_difference(
            rows.errors_x, rows.errors_y, rows.words_x, rows.speaker_x
        )
        rates = (
            100 * errors.sum() / rows.words_x.sum() for errors in (rows.errors_x, rows.errors_y)
        )
        cells = [dataset, " to ".join(f"{rate:.2f}%" for rate in rates)]
        yield [*cells, f"{change:+.2f} ({low:+.2f} to {high:+.2f})"], low, high


@torch.inference_mode()
def cache_row(name: str) -> list[str]:
    """What the look-ahead adds to a 320 ms step, on one thread of this machine."""
    torch.set_num_threads(1)
    model, _ = checkpoint.load(find_checkpoint(name, Path.cwd()))
    own = 320 // model.config.frame_ms
    x = torch.randn(own + model.config.right_frames, model.shape.dim)
    bare, ahead = Stepper(model), Stepper(model)
    without, cached = race(lambda: bare.step(x[:own], own), lambda: ahead.step(x, own))
    low, high = stats.ttest_rel(cached, without).confidence_interval()
    return [
        f"The cache adds under {CACHE_MS} ms a chunk",
        "one 320 ms step",
        f"{without.mean():.2f} ms to {cached.mean():.2f} ms",
        f"{np.mean(cached - without):+.2f} ms ({low:+.2f} to {high:+.2f})",
        f"at most {CACHE_MS:+} ms",
        verdict(low, high, CACHE_MS),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    run = parser.parse_args().run
    transcripts = asrbench.load(run).transcripts
    if "constrained" in set(transcripts.system):
        note, rows = METHOD, [["Step", "Data", "WER", "Change"]]
        for name, settings in CHANGES.items():
            rows += [[name, *cells] for cells, _, _ in compare(transcripts, *settings)]
    else:
        note = f"The baseline comes first, and `elastic-short` second. {METHOD}"
        rows = [["Claim", "Data", "WER", "Change", "Claimed change", "Verdict"]]
        for name, (first, second, most) in CLAIMS.items():
            for cells, low, high in compare(transcripts, first, second):
                rows.append([name, *cells, f"at most {most:+}", verdict(low, high, most)])
        rows.append(cache_row("elastic" if is_streamed(transcripts) else "parakeet"))
    rows.insert(1, ["---"] * len(rows[0]))
    text = f"# Paired comparisons\n\n{note}\n\n" + "".join(f"| {' | '.join(r)} |\n" for r in rows)
    (run / "claims.md").write_text(text, encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
