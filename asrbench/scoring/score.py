"""Error rates of a whole set of existing transcripts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from asrbench.scoring.errors import (
    COLUMNS,
    by_kind,
    character_edits,
    commonest,
    count_errors,
    tally,
)
from asrbench.scoring.intervals import interval_basis, paired_difference, rate_interval
from asrbench.scoring.normalize import leading_metric, normalize, resolve
from asrbench.scoring.transcripts import Utterance

Transcripts = Mapping[str, Utterance]
_COUNTED = {"wer": ("errors", "words"), "cer": ("char_errors", "chars")}


@dataclass(frozen=True)
class Worst:
    id: str
    errors: int
    total: int
    reference: str
    hypothesis: str


@dataclass(frozen=True)
class Confusion:
    reference: str | None
    hypothesis: str | None
    count: int


@dataclass(frozen=True)
class Difference:
    """The hypotheses' leading rate minus the baseline's, in points."""

    baseline_rate: float
    difference: float
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class Score:
    utterances: int
    normalizer: str
    leading_metric: str
    wer: float | None
    wer_interval: tuple[float, float] | None
    errors: int
    words: int
    substitutions: int
    deletions: int
    insertions: int
    cer: float | None
    cer_interval: tuple[float, float] | None
    char_errors: int
    chars: int
    char_substitutions: int
    char_deletions: int
    char_insertions: int
    interval_basis: str
    missing: list[str]
    """Ids with no hypothesis. Their words count as deletions."""
    unscored: list[str]
    """Ids with no reference."""
    worst: list[Worst]
    confusions: list[Confusion]
    baseline: Difference | None


def score_transcripts(
    references: Transcripts,
    hypotheses: Transcripts,
    baseline: Transcripts | None = None,
    *,
    normalizer: str = "auto",
    language: str = "en",
    top: int = 5,
) -> Score:
    ids = sorted(references)  # so that the order of lines cannot move an interval
    speakers = [references[name].speaker for name in ids]
    groups = speakers if any(speakers) else None
    sides = [references, hypotheses, *([] if baseline is None else [baseline])]
    (refs, hyps, *others), used = _normalized(ids, sides, normalizer, language)
    counts = count_errors(refs, hyps)
    metric = leading_metric(refs)
    wrong, total = _COUNTED[metric]
    figures = {str(column): int(value) for column, value in counts[COLUMNS].sum().items()}
    edits = tally(counts["edits"])
    figures |= by_kind(edits)
    figures |= {
        f"char_{kind}": n for kind, n in by_kind(tally(character_edits(refs, hyps))).items()
    }
    rates = {}
    for name, (errors, size) in _COUNTED.items():
        rates[name] = 100 * figures[errors] / figures[size] if figures[size] else None
        rates[f"{name}_interval"] = rate_interval(counts[errors], counts[size], groups)  # type: ignore[assignment]
    worst = counts[counts[wrong] > 0].nlargest(top, wrong)
    if metric == "cer":  # a "word" is then a whole sentence, so confusions are of characters
        edits = tally(
            character_edits(*([t.replace(" ", "") for t in side] for side in (refs, hyps)))
        )
    difference = None
    if others and figures[total]:
        difference = _difference(count_errors(refs, others[0]), counts, metric, groups)
    return Score(
        utterances=len(ids),
        normalizer=used,
        leading_metric=metric,
        interval_basis=interval_basis(len(ids), groups),
        missing=[name for name in ids if name not in hypotheses],
        unscored=[name for name in hypotheses if name not in references],
        worst=[
            Worst(ids[i], int(errors), int(size), refs[i], hyps[i])
            for i, errors, size in worst[[wrong, total]].itertuples()
        ],
        confusions=[Confusion(*found) for found in commonest(edits, top)],
        baseline=difference,
        **figures,  # type: ignore[arg-type]
        **rates,  # type: ignore[arg-type]
    )


def _normalized(
    ids: list[str], sides: Sequence[Transcripts], normalizer: str, language: str
) -> tuple[list[list[str]], str]:
    """Each side's texts in the order of `ids`, and the normalisers that their languages took."""
    by_language = defaultdict(list)
    for index, name in enumerate(ids):
        by_language[sides[0][name].language or language].append(index)
    texts = [[side[name].text if name in side else "" for name in ids] for side in sides]
    used = set()
    for tag, indices in by_language.items():
        used.add(chosen := resolve(normalizer, tag, (texts[0][index] for index in indices)))
        done = iter(normalize([side[index] for side in texts for index in indices], chosen, tag))
        for side in texts:
            for index in indices:
                side[index] = next(done)
    return texts, ", ".join(sorted(used))


def _difference(
    before: pd.DataFrame, after: pd.DataFrame, metric: str, groups: list[str | None] | None
) -> Difference:
    wrong, total = _COUNTED[metric]
    change, low, high = paired_difference(before[wrong], after[wrong], after[total], groups)
    interval = None if low is None or high is None else (low, high)
    return Difference(float(100 * before[wrong].sum() / before[total].sum()), change, interval)
