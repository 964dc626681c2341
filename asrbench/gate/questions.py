"""What a gate asks: each metric of the catalogue, in each place where the suite measures it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from asrbench.analysis.budgets import place
from asrbench.data.bands import band_of, bands
from asrbench.data.clip import Clip
from asrbench.gate.verdict import Check, Status
from asrbench.measure.batch import batch_clips
from asrbench.measure.load import levels, obstacle
from asrbench.measure.turns import after_speech_s, clips_to_play, lack, waits
from asrbench.metrics import METRICS, Metric
from asrbench.results.records import Abilities, Clock
from asrbench.results.turn_records import turn_measure
from asrbench.runner.tasks import shuffle_key
from asrbench.suite.capacity import LoadSpec, ThroughputSpec
from asrbench.suite.measures import BatchSpec, BeamSpec, Measures, RtfSpec, StreamingSpec
from asrbench.suite.model import Suite, System
from asrbench.suite.turns import TurnsSpec

#: The delays that need real waits. They get them at the smallest chunk size, on short clips.
PACED = ("first_token_ms", "endpoint_delay_ms")
#: The silence after each clip, if `gate.metrics` names an endpoint and the suite has none.
ENDPOINT_SILENCE_S = 2
#: A level of load lasts this long in each block, unless the suite says how long.
LOAD_S = 5
#: A fleet is given this many batches for each worker, and at least this many clips.
FLEET_BATCHES, FLEET_CLIPS = 8, 30

_SPECS = {
    "batch": BatchSpec,
    "streaming": StreamingSpec,
    "turns": TurnsSpec,
    "beam": BeamSpec,
    "load": LoadSpec,
    "throughput": ThroughputSpec,
}


class Pair(NamedTuple):
    """The names of a baseline and its candidate."""

    baseline: str
    candidate: str


class Setting(NamedTuple):
    """A way of running both sides. Questions with the same setting share their samples."""

    measure: str
    batch_size: int = 1
    #: 0 is each side's own.
    beam_size: int = 0
    chunk_ms: int = 0
    clock: Clock = "paced"
    silence_s: float = 0
    #: The kind of load, and its level or a fleet's number of workers.
    traffic: str = ""
    level: float = 0


class Place(NamedTuple):
    """A row of a report's table: its selectors, how it is measured, and on which clips."""

    selection: Mapping[str, Any]
    setting: Setting
    clips: Sequence[str]


@dataclass(frozen=True, eq=False)
class Question:
    """Whether a system has got worse at one metric, in one place."""

    system: str
    metric: Metric
    table: str
    where: str
    selection: Mapping[str, Any]
    setting: Setting
    clips: Sequence[str] = field(repr=False)
    #: If not, the change is only listed.
    gated: bool = True

    def check(self, status: Status, **found: Any) -> Check:
        fields = {"system": self.system, "metric": self.metric.name, "where": self.where}
        return Check.model_validate({"status": status, "unit": self.metric.unit, **fields, **found})


def stem(metric: Metric) -> str:
    """A metric's name without `.median` or `.p95`."""
    return metric.name.partition(".")[0]


def percentile(metric: Metric) -> float | None:
    """The point of a distribution that a metric is, if it is no mean or total."""
    point = metric.name.partition(".")[2].replace("median", "p50")
    return float(point.removeprefix("p")) if point else None


def gate_measures(suite: Suite, system: System) -> Measures:
    """What the gate measures: the suite's choice, a pass over the clips, and any metric named."""
    gate, specs = suite.gate, dict(suite.measures(system))
    specs["rtf"] = specs["rtf"] or RtfSpec()
    for metric in (METRICS[name] for name, on in gate.metrics.items() if on):
        table = metric.tables[0]
        if table in _SPECS and metric.kind != "memory":
            specs[table] = specs[table] or _SPECS[table]()
        if stem(metric) == "endpoint_delay_ms" and not specs[table].trailing_silence_s:
            specs[table] = specs[table].model_copy(
                update={"trailing_silence_s": ENDPOINT_SILENCE_S}
            )
    for table, key, size in (
        ("batch", "sizes", gate.batch_size),
        ("streaming", "chunk_ms", gate.chunk_ms),
    ):
        if size and specs[table]:
            specs[table] = specs[table].model_copy(update={key: [size]})
    if (load := specs["load"]) and not load.duration_s:
        duration_s = max(LOAD_S, 1 / min(load.requests_per_s, default=1))
        specs["load"] = load.model_copy(update={"duration_s": duration_s})
    return Measures.model_construct(**specs)


def questions(
    suite: Suite, system: System, clips: Mapping[str, Clip], sides: Sequence[Abilities]
) -> Iterator[Question]:
    places = _Places(suite, system, clips, sides)
    gated = suite.gate.gated
    for metric in METRICS.values():
        for table in _tables(metric):
            for selection, setting, keys in places.of(metric, table):
                where = places.words(table, selection)
                on = metric.name in gated
                yield Question(system.name, metric, table, where, selection, setting, keys, on)


def _tables(metric: Metric) -> list[str]:
    """Bands and slices are only parts of a dataset, so an error rate is not gated in each."""
    if not metric.counts:
        return [*metric.tables]
    if metric.gated and metric.tables == ("accuracy",):
        return ["accuracy", "streaming", "beam"]
    named_apart = ("streaming", "turns") if metric.name == "wer" else ()  # such as `streamed_wer`
    return [t for t in metric.tables if t not in ("rtf", "slices", *named_apart)]


class _Places:
    """The rows that a report of this system would have, table by table."""

    def __init__(
        self, suite: Suite, system: System, clips: Mapping[str, Clip], sides: Sequence[Abilities]
    ) -> None:
        self._suite, self._system, self._clips, self._sides = suite, system, clips, sides
        self._measures = suite.measures(system)
        self._datasets: dict[str, list[str]] = defaultdict(list)
        for key, clip in clips.items():
            self._datasets[clip.dataset].append(key)

    def of(self, metric: Metric, table: str) -> Iterator[Place]:
        if table in ("accuracy", "rtf") or getattr(self._measures, table, None):
            yield from getattr(self, f"_{table}")(metric)
        elif metric.kind == "memory":
            yield Place({}, Setting("memory"), [*self._clips])

    def words(self, table: str, selection: Mapping[str, Any]) -> str:
        shown = {key: value for key, value in selection.items() if key != "slice"}
        if table != "accuracy" and len(self._datasets) == 1:
            shown.pop("dataset", None)
        return place(shown).replace(" ms chunks", " ms")

    def _accuracy(self, metric: Metric) -> Iterator[Place]:
        for dataset, keys in self._datasets.items():
            yield Place({"dataset": dataset}, Setting("offline"), keys)

    def _rtf(self, metric: Metric) -> Iterator[Place]:
        edges = self._suite.band_edges
        for dataset, keys in self._datasets.items():
            for number, band in enumerate(bands(edges)):
                own = [k for k in keys if band_of(self._clips[k].duration_s, edges) == number]
                yield Place({"dataset": dataset, "band_s": band}, Setting("offline"), own)

    def _beam(self, metric: Metric) -> Iterator[Place]:
        assert self._measures.beam
        for size in self._measures.beam.sizes:
            if size != self._system.beam_size and any(side.beams for side in self._sides):
                for dataset, keys in self._datasets.items():
                    row = {"dataset": dataset, "beam_size": size, "slice": f"dataset={dataset}"}
                    yield Place(row, Setting("offline", beam_size=size), keys)

    def _batch(self, metric: Metric) -> Iterator[Place]:
        """Batch 1 is the pass over every clip. An engine that only loops is tried at one more."""
        assert self._measures.batch
        keys = batch_clips(self._clips, self._measures.batch)
        sizes = [size for size in self._measures.batch.sizes if size > 1] or [1]
        if metric.kind == "memory":
            yield Place({}, Setting("memory"), [*self._clips])
        for size in sizes if any(side.batches for side in self._sides) else [min(sizes)]:
            if metric.kind != "memory" or size > 1:
                setting = Setting("memory" if metric.kind == "memory" else "batch", size)
                yield Place({"batch_size": size}, setting, keys if size <= len(keys) else [])

    def _streaming(self, metric: Metric) -> Iterator[Place]:
        spec = self._measures.streaming
        assert spec
        silence_s = spec.trailing_silence_s if stem(metric) == "endpoint_delay_ms" else 0
        if stem(metric) == "endpoint_delay_ms" and not silence_s:
            return
        remote = any(side.remote for side in self._sides)
        for size in spec.chunk_ms:
            paced = remote or (stem(metric) in PACED and size == min(spec.chunk_ms))
            clock: Clock = "paced" if paced else "replay"
            setting = Setting("streaming", chunk_ms=size, clock=clock, silence_s=silence_s)
            if stem(metric) in PACED:
                yield Place({"chunk_ms": size}, setting, [*self._clips])
            else:
                for dataset, keys in self._datasets.items():
                    yield Place({"dataset": dataset, "chunk_ms": size}, setting, keys)

    def _turns(self, metric: Metric) -> Iterator[Place]:
        spec = self._measures.turns
        assert spec
        if any(lack(spec, side) for side in self._sides):
            return
        played = set(clips_to_play(self._suite, spec, self._clips))
        for wait in max((waits(spec, side) for side in self._sides), key=len):
            if wait == "own" and metric.counts:  # only a row tells whether it has endpointing
                continue
            silence_s = after_speech_s(spec, wait)
            setting = Setting(turn_measure(wait), chunk_ms=spec.chunk_ms, silence_s=silence_s)
            for dataset, keys in self._datasets.items():
                own = [key for key in keys if key in played]
                yield Place({"dataset": dataset, "silence_ms": wait}, setting, own)

    def _throughput(self, metric: Metric) -> Iterator[Place]:
        spec = self._measures.throughput
        assert spec
        count = max(FLEET_BATCHES * max(spec.workers) * spec.batch_size, FLEET_CLIPS)
        keys = sorted(self._clips, key=lambda key: shuffle_key(self._suite.seed, key))[:count]
        for workers in spec.workers:
            yield Place({"workers": workers}, Setting("throughput", level=workers), keys)

    def _load(self, metric: Metric) -> Iterator[Place]:
        assert self._measures.load
        for traffic, level in levels(self._measures.load):
            setting = Setting("load", traffic=traffic, level=level)
            yield Place({"traffic": traffic, "level": level}, setting, [*self._clips])


def unanswerable(
    question: Question, measures: Measures, baseline: Abilities, candidate: Abilities
) -> Check | None:
    """The result of a question that needs no measuring, because a side cannot answer it."""
    lacks = _lack(question, measures, baseline), _lack(question, measures, candidate)
    if not question.clips and not all(lacks):
        reason = "no clips in the band" if question.table == "rtf" else "too few clips"
        return question.check("skipped", reason=reason)
    return one_sided(question, *lacks)


def one_sided(question: Question, baseline: str | None, candidate: str | None) -> Check | None:
    """The result where a side lacks a metric. The arguments say why each does, if it does."""
    if baseline and candidate:
        return question.check("skipped", reason=f"each side {candidate}")
    if baseline or candidate:
        side = "baseline" if baseline else "candidate"
        return question.check("missing", reason=f"only the {side} {baseline or candidate}")
    return None


def _lack(question: Question, measures: Measures, can: Abilities) -> str | None:
    setting = question.setting
    if setting.measure == "memory" and can.remote:
        return "runs in a server"
    if setting == Setting("memory") or question.table == "turns":
        return None
    if setting.measure == "streaming":
        return None if can.streams else "lacks `stream`"
    if setting.traffic == "streams":
        return obstacle("streams", can, measures.load) and "takes no concurrent streams"
    if setting.beam_size and not can.beams:
        return "takes no beam size"
    return None if can.offline else "lacks `transcribe`"
