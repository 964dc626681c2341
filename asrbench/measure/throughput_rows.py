"""Audio hours per compute hour, and what an audio hour costs."""

from collections.abc import Iterator

from asrbench.analysis.figures import error_interval, no_offline, scored
from asrbench.measure.throughput import beam_of, label, last_pass
from asrbench.results.capacity import ThroughputRow
from asrbench.results.conditions import conditions
from asrbench.results.samples import Samples
from asrbench.stages import STAGES
from asrbench.suite.model import Price, System


def rows(samples: Samples, system: System) -> Iterator[ThroughputRow]:
    spec = samples.suite.measures(system).throughput
    if not spec:
        return
    engine = samples.engines.get(system.name)
    beam_size = beam_of(spec, system, engine.abilities if engine else None)
    for workers in spec.workers:
        done = last_pass(samples.log, system.name, workers)
        clips = done.clips if done else []
        transcripts = samples.transcripts_of(system.name, label(workers), beam_size)
        transcripts = transcripts[transcripts["clip"].isin(clips)]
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
            row.failed, row.retries = done.failed, done.retries
        if done and clips:
            audio_s = sum(samples.references[key].duration_s for key in clips)
            # While one worker waits out a limit the others run faster, so the waits must count.
            compute_s = done.elapsed_s if row.retries else max(done.busy_s)
            row.audio_s, row.compute_s = audio_s, compute_s
            row.audio_hours_per_compute_hour = audio_s / compute_s
            row.wer_interval = error_interval(transcripts)
        else:
            row.reasons["row"] = no_offline(samples, system, label(workers))
        row.cost_per_audio_hour = cost(system.price or Price(), row.audio_hours_per_compute_hour)
        if row.cost_per_audio_hour is None and "row" not in row.reasons:
            row.reasons["cost_per_audio_hour"] = "the system has no `price`"
        yield row


def cost(price: Price, audio_hours_per_hour: float | None) -> float | None:
    """The cost of an audio hour. A system with both prices pays both."""
    if price.per_machine_hour is None:
        return price.per_audio_hour
    if audio_hours_per_hour is None:
        return None
    return price.per_machine_hour / audio_hours_per_hour + (price.per_audio_hour or 0)
