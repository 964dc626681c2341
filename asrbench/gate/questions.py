"""Which metrics a gate asks about, and which of them the two sides can answer."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from asrbench.analysis.budgets import place
from asrbench.data.bands import band_label, band_of, bands
from asrbench.data.clip import Clip
from asrbench.gate.verdict import Check, Status
from asrbench.results.records import Engine
from asrbench.suite.gating import GATE_METRICS
from asrbench.suite.measures import BatchSpec, StreamingSpec
from asrbench.suite.model import Suite, System

DELAYS = ("first_token_ms", "word_delay_ms", "final_delay_ms")
RATES = ("wer", "streamed_wer")
MEMORY = ("peak_rss_bytes", "peak_cuda_bytes")


class Pair(NamedTuple):
    """The names of a baseline and its candidate."""

    baseline: str
    candidate: str


@dataclass(frozen=True)
class Question:
    """Is this system worse at this metric, in this place?"""

    system: str
    metric: str
    where: str = ""
    #: The clips that it is about.
    clips: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @property
    def family(self) -> str:
        return self.metric.removesuffix(".p95")

    @property
    def streams(self) -> bool:
        return self.family in (*DELAYS, "streamed_wer")

    def check(self, status: Status, **found: Any) -> Check:
        fields = {"system": self.system, "metric": self.metric, "where": self.where}
        unit = GATE_METRICS[self.metric].unit
        return Check.model_validate({"status": status, "unit": unit, **fields, **found})


def chunk_ms(suite: Suite, system: System) -> int:
    return suite.gate.chunk_ms or min(
        (suite.measures(system).streaming or StreamingSpec()).chunk_ms
    )


def batch_size(suite: Suite, system: System) -> int:
    return suite.gate.batch_size or max((suite.measures(system).batch or BatchSpec()).sizes)


def questions(suite: Suite, system: System, clips: Mapping[str, Clip]) -> Iterator[Question]:
    in_band: list[list[str]] = [[] for _ in bands(suite.band_edges)]
    scored: dict[str, list[str]] = {clip.dataset: [] for clip in clips.values()}
    for key, clip in clips.items():
        in_band[band_of(clip.duration_s, suite.band_edges)].append(key)
        if clip.text is not None:
            scored[clip.dataset].append(key)
    chunks = f"{chunk_ms(suite, system)} ms"
    places: dict[str, Mapping[str, Any]] = {
        "rtf": dict(zip(map(band_label, bands(suite.band_edges)), in_band, strict=True)),
        "wer": scored,
        "streamed_wer": scored,
        "audio_s_per_s": {place({"batch_size": batch_size(suite, system)}): clips},
        **{delay: {chunks: clips} for delay in DELAYS},
        **{memory: {"": clips} for memory in MEMORY},
    }
    for metric in suite.gate.gated:
        for where, keys in places[metric.removesuffix(".p95")].items():
            question = Question(system.name, metric, where, tuple(keys))
            wanted = suite.measures(system).streaming or metric in suite.gate.metrics
            if wanted or not question.streams:
                yield question


def unanswerable(question: Question, baseline: Engine, candidate: Engine) -> Check | None:
    """The result of a question that needs no measuring, because a side cannot answer it."""
    if not question.clips:
        reason = "no clips in the band" if question.family == "rtf" else "no reference transcripts"
        return question.check("skipped", reason=reason)
    return one_sided(question, _lack(question, baseline), _lack(question, candidate))


def one_sided(question: Question, baseline: str | None, candidate: str | None) -> Check | None:
    """The result where a side lacks a metric. The arguments say why each does, if it does."""
    if baseline and candidate:
        return question.check("skipped", reason=f"each side {candidate}")
    if baseline or candidate:
        side = "baseline" if baseline else "candidate"
        return question.check("missing", reason=f"only the {side} {baseline or candidate}")
    return None


def _lack(question: Question, engine: Engine) -> str | None:
    can = engine.abilities
    if question.metric in MEMORY and can.remote:
        return "runs in a server"
    if question.metric in MEMORY:
        return None
    if question.streams:
        return None if can.streams else "lacks `stream`"
    return None if can.offline else "lacks `transcribe`"
