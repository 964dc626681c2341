"""Each system's worst clips, as word diffs."""

from dataclasses import dataclass

import numpy as np

from asrbench.results.samples import Samples
from asrbench.scoring.errors import align_words, characters

PER_SYSTEM = 5
MOST_STEPS = 120
MOST_CHARACTERS = 800


@dataclass
class Diff:
    """One clip's errors."""

    clip: str
    dataset: str
    errors: int
    total: int
    unit: str
    #: As the dataset and the engine gave them.
    reference: str
    output: str
    #: (operation, what was said, what was recognised).
    steps: list[tuple[str, str | None, str | None]]
    steps_left_out: int


def worst_clips(samples: Samples) -> dict[str, list[Diff]]:
    """Offline transcripts at a system's own beam size, or its streamed ones if it has no others."""
    scored = samples.transcripts
    scored = scored[scored["measure"].isin(["offline", "streaming"])]
    by_system = dict(list(scored.groupby("system", observed=True)))
    found, most = {}, max(PER_SYSTEM // len(samples.entries), 2)
    for system in samples.suite.systems:
        if (rows := by_system.get(system.name)) is None:
            continue
        for column, wanted in (("measure", "offline"), ("beam_size", system.beam_size)):
            if (chosen := rows[column] == wanted).any():
                rows = rows[chosen]
        by_character = (rows["leading_metric"] == "cer").to_numpy()
        rows = rows.assign(wrong=np.where(by_character, rows["char_errors"], rows["errors"]))
        rows = rows[rows["wrong"] > 0].sort_values(["wrong", "char_errors"], ascending=False)
        rows = rows.drop_duplicates("clip").groupby("dataset", observed=True).head(most)
        if len(rows):
            found[system.name] = [_diff(samples, row) for row in rows.to_dict("records")]
    return found


def _diff(samples: Samples, row: dict) -> Diff:
    texts, total, unit = [row["ref"], row["hyp"]], row["words"], "word"
    if row["leading_metric"] == "cer":
        texts = [" ".join(characters(text, samples.scorer.by_unit(row["clip"]))) for text in texts]
        total, unit = row["chars"], "character"
    steps = align_words(*texts)
    first = next((n for n, step in enumerate(steps) if step[0] != "equal"), 0)
    start = max(0, min(first - 5, len(steps) - MOST_STEPS))
    shown = [(op, a and a[:80], b and b[:80]) for op, a, b in steps[start : start + MOST_STEPS]]
    plain = samples.references[row["clip"]].text or "", row["text"]
    reference, output = (
        t if len(t) <= MOST_CHARACTERS else f"{t[:MOST_CHARACTERS]}…" for t in plain
    )
    left_out = len(steps) - len(shown)
    return Diff(
        row["clip"],
        row["dataset"],
        int(row["wrong"]),
        int(total),
        unit,
        reference,
        output,
        [*shown],
        left_out,
    )
