"""Each system's worst clips, as word diffs."""

from dataclasses import dataclass

from asrbench.results.samples import Samples
from asrbench.scoring.errors import align_words
from asrbench.scoring.normalize import leading_metric

PER_SYSTEM = 5
MOST_STEPS = 120


@dataclass
class Diff:
    clip: str
    errors: int
    total: int
    unit: str
    #: (operation, what was said, what was recognised).
    steps: list[tuple[str, str | None, str | None]]
    steps_left_out: int


def worst_clips(samples: Samples) -> dict[str, list[Diff]]:
    """Offline transcripts at a system's own beam size, or its streamed ones if it has no others."""
    scored = samples.transcripts
    scored = scored[scored["measure"].isin(["offline", "streaming"]) & scored["errors"].notna()]
    by_system = dict(list(scored.groupby("system", observed=True)))
    found = {}
    for system in samples.suite.systems:
        if (rows := by_system.get(system.name)) is None:
            continue
        for column, wanted in (("measure", "offline"), ("beam_size", system.beam_size)):
            if (chosen := rows[column] == wanted).any():
                rows = rows[chosen]
        rows = rows[rows["errors"] > 0].sort_values(["errors", "char_errors"], ascending=False)
        rows = rows.drop_duplicates("clip").head(PER_SYSTEM)
        if len(rows):
            found[system.name] = [_diff(row) for row in rows.to_dict("records")]
    return found


def _diff(row: dict) -> Diff:
    texts, errors, total, unit = (row["ref"], row["hyp"]), row["errors"], row["words"], "word"
    if leading_metric([row["ref"]]) == "cer":
        texts = (" ".join(row["ref"]), " ".join(row["hyp"]))
        errors, total, unit = row["char_errors"], row["chars"], "character"
    steps = align_words(*texts)
    first = next((n for n, step in enumerate(steps) if step[0] != "equal"), 0)
    start = max(0, min(first - 5, len(steps) - MOST_STEPS))
    shown = [(op, a and a[:80], b and b[:80]) for op, a, b in steps[start : start + MOST_STEPS]]
    return Diff(row["clip"], int(errors), int(total), unit, [*shown], len(steps) - len(shown))
