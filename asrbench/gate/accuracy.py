"""The error counts of both sides on one dataset, gathered over blocks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from asrbench.data.clip import Clip
from asrbench.gate.block import Block
from asrbench.gate.paired import Estimate
from asrbench.gate.questions import Question
from asrbench.gate.sequential import rate_bounds
from asrbench.results.records import Sample
from asrbench.scoring.choice import normalizers
from asrbench.scoring.errors import count_errors
from asrbench.scoring.normalize import leading_metric, normalize


class Tally:
    def __init__(self, question: Question, clips: Mapping[str, Clip], normalizer: str) -> None:
        self._question, self._normalizers = question, normalizers(normalizer, clips.values())
        self._clips = {key: clips[key] for key in question.clips}
        #: `wer`, or `cer` for a script without spaces.
        self.rate = leading_metric(clip.text or "" for clip in self._clips.values())
        self._sizes: dict[str, int] = {}
        self._errors: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self.blocks = 0

    @property
    def heard(self) -> int:
        return len(self._sizes)

    def add(self, block: Block) -> None:
        """Count each clip once: a worker's repeats of it are no new evidence."""
        samples = transcribed(block, self._question)
        texts = {old.clips[0]: (old.texts[0], new.texts[0]) for old, new in samples}
        keys = [key for key in texts if key in self._clips]
        if not keys:
            return
        self.blocks += 1
        refs, *sides = zip(*(self._normalized(key, texts[key]) for key in keys), strict=True)
        errors, size = ("errors", "words") if self.rate == "wer" else ("char_errors", "chars")
        old, new = (count_errors(refs, hyps) for hyps in sides)
        self._sizes.update(zip(keys, old[size].tolist(), strict=True))
        for key, before, after in zip(keys, old[errors], new[errors], strict=True):
            self._errors[key].append((before, after))

    def estimate(self, metrics: int) -> Estimate | None:
        """The change in points, or None while no reference word has been heard."""
        total = sum(self._sizes.values())
        if not total:
            return None
        runs = [self._errors[key] for key in self._sizes]
        extra = [[float(after - before) for before, after in clip] for clip in runs]
        unheard = len(self._clips) - self.heard
        bounds = rate_bounds(extra, [*self._sizes.values()], unheard, self.blocks, metrics)
        baseline = 100 * sum(fmean(before for before, _ in clip) for clip in runs) / total
        return Estimate(bounds, baseline, baseline + bounds.value)

    def _normalized(self, key: str, texts: Sequence[str]) -> list[str]:
        clip = self._clips[key]
        name = self._normalizers[clip.dataset, clip.language]
        return normalize([clip.text or "", *texts], name, clip.language)


def transcribed(block: Block, question: Question) -> Sequence[tuple[Sample, Sample]]:
    """The samples whose text an error rate is about. A stopped baseline has only part of it."""
    if question.streams:
        return [streams for streams in block.streams if not streams[0].stopped]
    return [calls for calls in block.calls if calls[0].measure == "offline"]
