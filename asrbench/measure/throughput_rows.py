"""Audio hours per compute hour, and what an audio hour costs."""

from collections.abc import Iterator

from asrbench.analysis.figures import no_offline, scored
from asrbench.measure.throughput import beam_of, last_pass
from asrbench.results.capacity import ThroughputRow
from asrbench.results.capacity_records import Fleet, fleet_measure
from asrbench.results.conditions import conditions
from asrbench.results.coverage import weights
from asrbench.results.samples import Samples
from asrbench.runner.gpu import SHORTEST_S
from asrbench.stages import STAGES
from asrbench.suite.model import Price, System

RATE = "audio_hours_per_compute_hour"
#: A pass gives no rate if its failed clips hold more than this share of the audio.
MOST_FAILED = 0.01


def rows(samples: Samples, system: System) -> Iterator[ThroughputRow]:
    spec = samples.suite.measures(system).throughput
    if not spec:
        return
    engine = samples.engines.get(system.name)
    beam_size = beam_of(spec, system, engine.abilities if engine else None)
    for workers in spec.workers:
        done = last_pass(samples.log, system.name, workers)
        clips = done.clips if done else []
        transcripts = samples.transcripts_of(system.name, fleet_measure(workers), beam_size)
        transcripts = transcripts[transcripts["clip"].isin(clips)].drop_duplicates("clip")
        transcripts = transcripts.assign(weight=weights(samples, transcripts["clip"]))
        at = conditions(samples, system, clips, batch_size=spec.batch_size, beam_size=beam_size)
        # A fleet pays for every stage, whatever the suite's boundary.
        at.boundary, at.stages = "file-to-text", list(STAGES)
        reasons: dict[str, str] = {}
        figures = scored(transcripts, reasons)
        row = ThroughputRow(
            system=system.name,
            conditions=at,
            reasons=reasons,
            batch_size=spec.batch_size,
            beam_size=beam_size,
            workers=workers,
            **figures,
        )
        if done:
            row.failed, row.retries, row.overlapped = done.failed, done.retries, done.overlapped
        if done and clips:
            _fill(row, done, samples)
            if engine and engine.on_gpu:
                _fill_energy(row, done)
        else:
            row.reasons["row"] = no_offline(samples, system, fleet_measure(workers))
        row.cost_per_audio_hour = cost(system.price or Price(), row.audio_hours_per_compute_hour)
        if row.cost_per_audio_hour is None and "row" not in row.reasons:
            why = row.reasons.get(RATE) if system.price else None
            row.reasons["cost_per_audio_hour"] = why or "the system has no `price`"
        yield row


def _fill(row: ThroughputRow, done: Fleet, samples: Samples) -> None:
    finished = [samples.references[key] for key in done.clips]
    row.audio_s = sum(clip.duration_s for clip in finished)
    if not done.clip_s:
        row.compute_s = done.elapsed_s if done.retries else max(done.busy_s)
        row.audio_hours_per_compute_hour = row.audio_s / row.compute_s
        return
    row.compute_s = (sum(done.clip_s) + done.lost_s) / row.workers
    failed = [samples.references[key] for key in done.failed_clips]
    tried = [*done.clips, *done.failed_clips]
    weight = dict(zip(tried, weights(samples, tried).tolist(), strict=True))
    audio_s, failed_s = (
        sum(weight[c.key] * c.duration_s for c in own) for own in (finished, failed)
    )
    if (share := failed_s / (audio_s + failed_s)) > MOST_FAILED:
        row.reasons[RATE] = (
            f"the clips that failed hold {share:.0%} of the audio, and may be the slow ones"
        )
    elif row.compute_s:
        spent_s = sum(weight[key] * s for key, s in zip(done.clips, done.clip_s, strict=True))
        lost_s = done.lost_s * (audio_s / row.audio_s)
        row.audio_hours_per_compute_hour = row.workers * audio_s / (spent_s + lost_s)


def _fill_energy(row: ThroughputRow, done: Fleet) -> None:
    """At the row's own rate, so without the idle gaps between a worker's calls."""
    row.idle_watts, rate = done.idle_watts, row.audio_hours_per_compute_hour
    if not (rate and done.watts and done.idle_watts):
        why = f"it takes a GPU with an energy counter, and a pass of {SHORTEST_S:g} s"
        row.reasons["joules_per_audio_hour"] = row.reasons.get(RATE, why)
        return
    gaps = max(done.elapsed_s / (max(done.busy_s) + done.lost_s) - 1, 0)
    busy_watts = done.watts + gaps * max(done.watts - done.idle_watts, 0)
    row.joules_per_audio_hour = 3600 * busy_watts / rate


def cost(price: Price, audio_hours_per_hour: float | None) -> float | None:
    """The cost of an audio hour. A system with both prices pays both."""
    if price.per_machine_hour is None:
        return price.per_audio_hour
    if audio_hours_per_hour is None:
        return None
    return price.per_machine_hour / audio_hours_per_hour + (price.per_audio_hour or 0)
