"""Error rates of a whole set of existing transcripts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from asrbench.scoring.counting import COUNTS
from asrbench.scoring.errors import COUNTED, Edit, align, by_kind, characters, commonest, tally
from asrbench.scoring.intervals import (
    few_speakers,
    interval_basis,
    paired_difference,
    rate_interval,
)
from asrbench.scoring.scorer import Scorer
from asrbench.scoring.stretches import by_stretch
from asrbench.scoring.transcripts import Utterance

Transcripts = Mapping[str, Utterance]
_SHARES = {
    "entity_recall": ("entities_found", "entities"),
    "number_recall": ("numbers_found", "numbers"),
    "hallucination_rate": ("invented", "no_speech"),
}


class _Clip(NamedTuple):
    text: str
    language: str
    entities: tuple[str, ...]
    markup: bool
    dataset: str = ""
    entry: str = ""
    duration_s: float = 0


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
    few_speakers: int | None
    """The number of speakers, if the interval holds only for them."""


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
    entity_recall: float | None
    entities: int
    entities_found: int
    keyword_false_alarms: int
    number_recall: float | None
    numbers: int
    numbers_found: int
    hallucination_rate: float | None
    no_speech: int
    invented: int
    invented_words: int
    repetitions: int
    dropped_stretches: int
    interval_basis: str
    missing: list[str]
    """Ids with no hypothesis. Their words count as deletions."""
    unscored: list[str]
    """Ids with no reference."""
    worst: list[Worst]
    confusions: list[Confusion]
    baseline: Difference | None


class Scoring:
    """A set of references, against which systems are scored."""

    def __init__(
        self,
        references: Transcripts,
        normalizer: str = "auto",
        language: str = "en",
        keywords: Sequence[str] = (),
    ) -> None:
        self.references = references
        self.ids = sorted(references)  # so that the order of lines cannot move an interval
        clips = {
            name: _Clip(u.text, u.language or language, u.entities, u.markup)
            for name, u in references.items()
        }
        self._scorer = Scorer(clips, {"": normalizer}, {"": keywords}, base_dir=Path.cwd())
        self.metric = self._scorer.leading[""]

    def count(self, hypotheses: Transcripts) -> pd.DataFrame:
        """`Scorer.count` for each reference, with its `clip` and `speaker`."""
        texts = (hypotheses[name].text if name in hypotheses else "" for name in self.ids)
        counts = self._scorer.count(self.ids, texts, char_kinds=True)
        speakers = [self.references[name].speaker for name in self.ids]
        return counts.assign(clip=self.ids, speaker=pd.Series(speakers, dtype=object))

    def score(
        self,
        hypotheses: Transcripts,
        counts: pd.DataFrame,
        baseline: pd.DataFrame | None = None,
        top: int = 5,
    ) -> Score:
        """The figures of `counts`, which are those of `hypotheses`."""
        figures: dict[str, Any] = {name: int(counts[name].sum()) for name in COUNTS}
        edits = tally(counts["edits"])
        deleted, inserted = map(sum, zip(*counts["char_kinds"], strict=True))
        figures |= by_kind(edits) | {"char_deletions": deleted, "char_insertions": inserted}
        figures["char_substitutions"] = figures["char_errors"] - deleted - inserted
        for name, (part, whole) in (COUNTED | _SHARES).items():
            figures[name] = 100 * figures[part] / figures[whole] if figures[whole] else None
        rows = by_stretch(counts)
        groups = rows["speaker"] if rows is counts and rows["speaker"].any() else None
        for name, (part, whole) in COUNTED.items():
            figures[f"{name}_interval"] = rate_interval(rows[part], rows[whole], groups)
        basis = interval_basis(len(rows), groups)
        if rows is not counts:
            these = "this recording" if len(counts) == 1 else "these recordings"
            basis = f"resampling {len(rows):,} stretches, so they hold for {these} only"
        wrong, total = COUNTED[self.metric]
        worst = counts[counts[wrong] > 0].nlargest(top, wrong)[["clip", wrong, total, "ref", "hyp"]]
        if self.metric == "cer":  # a "word" may be a whole sentence
            edits = tally(map(_character_edits, counts["ref"], counts["hyp"]))
        difference = None
        if baseline is not None and figures[total]:
            difference = _difference(baseline, counts, self.metric, groups)
        return Score(
            utterances=len(counts),
            normalizer=", ".join(sorted(set(self._scorer.normalizers.values()))),
            leading_metric=self.metric,
            interval_basis=basis,
            missing=[name for name in self.ids if name not in hypotheses],
            unscored=[name for name in hypotheses if name not in self.references],
            worst=[Worst(*row) for row in worst.itertuples(index=False)],
            confusions=[Confusion(*found) for found in commonest(edits, top)],
            baseline=difference,
            **figures,
        )


def _character_edits(ref: str, hyp: str) -> list[Edit]:
    return [error[1:] for error in align(characters(ref, True), characters(hyp, True)).errors]


def _difference(
    before: pd.DataFrame, after: pd.DataFrame, metric: str, groups: pd.Series | None
) -> Difference:
    wrong, total = COUNTED[metric]
    old, new = by_stretch(before), by_stretch(after)
    change, low, high = paired_difference(old[wrong], new[wrong], new[total], groups)
    interval = None if low is None or high is None else (low, high)
    rate = float(100 * before[wrong].sum() / before[total].sum())
    return Difference(rate, change, interval, few_speakers(groups))
