"""Each pair of systems on the clips that both finished: in error rate, and in each band's time."""

from collections.abc import Iterator
from itertools import combinations

from asrbench.analysis.evidence import Offline, by_dataset
from asrbench.analysis.judgement import judge
from asrbench.metrics import METRICS
from asrbench.results.report import Difference
from asrbench.results.rows import BandEdges
from asrbench.results.samples import Samples


def rows(samples: Samples) -> Iterator[Difference]:
    for dataset, clips in by_dataset(samples).items():
        bands = [(samples.bands[int(str(n))], own) for n, own in clips.groupby("band")]
        for band, part in (None, clips), *bands:
            sides = [Offline(samples, s, part, s.beam_size) for s in samples.suite.systems]
            for a, b in combinations(sides, 2):
                yield from _row(a, b, dataset, band)


def _row(a: Offline, b: Offline, dataset: str, band: BandEdges | None) -> Iterator[Difference]:
    if result := judge(METRICS["rtf" if band else "wer"], a, b):
        found = result.found

        def shown(change: float) -> float:
            return 1 + change / 100 if band else change

        yield Difference(
            metric="rtf" if band else a.clips["leading_metric"].iloc[0],
            a=a.system.name,
            b=b.system.name,
            dataset=dataset,
            band_s=band,
            clips=found.clips,
            workers=found.workers,
            value=shown(found.change),
            interval=found.interval and (shown(found.interval[0]), shown(found.interval[1])),
            better={"better": b.system.name, "worse": a.system.name}.get(result.verdict),
        )
