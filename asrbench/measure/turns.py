"""Speech end to final text, behind each wait and behind an engine's own endpointing."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from asrbench.analysis import figures
from asrbench.analysis.turns import marks_endpoint, played, summary, turn_conditions
from asrbench.data.clip import Clip
from asrbench.measure.streaming import paced_clips
from asrbench.results.log import SampleLog
from asrbench.results.records import Abilities, Stream
from asrbench.results.rows import NOT_APPLICABLE
from asrbench.results.samples import Samples
from asrbench.results.turn_records import Wait, turn_measure, wait_of
from asrbench.results.turns import TurnRow
from asrbench.runner import ration
from asrbench.runner.executor import Executor
from asrbench.runner.job import Job
from asrbench.runner.tasks import Task
from asrbench.suite.capacity import LoadSpec
from asrbench.suite.model import Suite, System
from asrbench.suite.turns import TurnsSpec

#: An engine that marks no endpoint in this many utterances is taken to have no endpointing.
ENDPOINT_TRIES = 3


def waits(spec: TurnsSpec, can: Abilities | None) -> list[Wait]:
    own: list[Wait] = ["own"] if can and can.streams and spec.mode != "file" else []
    return [*spec.silence_ms, *own]


def after_speech_s(spec: TurnsSpec, wait: Wait) -> float:
    return spec.max_wait_s if wait == "own" else wait / 1000


def lack(spec: TurnsSpec | LoadSpec, can: Abilities) -> str | None:
    """The method that `mode` needs, if the adapter has none."""
    missing = {"stream": not can.streams, "file": not can.offline}.get(spec.mode)
    return f"lacks `{spec.mode.replace('file', 'transcribe')}`" if missing else None


def clips_to_play(suite: Suite, spec: TurnsSpec, clips: Mapping[str, Clip]) -> list[str]:
    """The same for every system that is given a dataset."""
    by_dataset: dict[str, dict[str, Clip]] = defaultdict(dict)
    for key, clip in clips.items():
        by_dataset[clip.dataset][key] = clip
    copies = Counter(next(iter(own.values())).entry for own in by_dataset.values())
    chosen = []
    for own in by_dataset.values():
        share = len(suite.datasets) * copies[next(iter(own.values())).entry]
        chosen += paced_clips(own, spec.paced_audio_s / share, suite.seed)
    return chosen


def plan(job: Job, system: System, abilities: Abilities) -> list[Task]:
    spec = job.suite.measures(system).turns
    if not spec or lack(spec, abilities):
        return []
    keys = clips_to_play(job.suite, spec, job.clips_of(system))
    return [
        Task(
            turn_measure(wait),
            (key,),
            system.beam_size,
            chunk_ms=spec.chunk_ms,
            silence_s=after_speech_s(spec, wait),
        )
        for wait in waits(spec, abilities)
        for key in keys
    ]


def collect(executor: Executor) -> None:
    tasks = executor.planned(plan)
    for name, own in tasks.items():
        streaming = executor.job.suite.measures(executor.job.launches[name].system).streaming
        # A worker that streamed at this chunk size counts as warm, though not for whole turns.
        if own and streaming and own[0].chunk_ms in streaming.chunk_ms:
            executor.retire([name])
    for is_own, label in (False, "turns"), (True, "turns that the engine ends"):
        chosen = {
            name: [task for task in own if (wait_of(task.measure) == "own") == is_own]
            for name, own in tasks.items()
        }
        ration.interleave(executor, chosen, label, skip=_pointless)


def _pointless(log: SampleLog, name: str, task: Task) -> bool:
    own = [s for s in log.all(Stream) if s.utterance and (s.system, s.role) == (name, "timed")]
    if any(stream.stopped for stream in own):
        return True
    if wait_of(task.measure) != "own":
        return False
    tries = [s for s in own if s.measure == task.measure and s.texts[0].strip()]
    return any(s.utterance and not s.utterance.streamed for s in own) or (
        len(tries) >= ENDPOINT_TRIES and not any(map(marks_endpoint, tries))
    )


def rows(samples: Samples, system: System) -> Iterator[TurnRow]:
    spec, engine = samples.suite.measures(system).turns, samples.engines.get(system.name)
    if not spec:
        return
    can = engine.abilities if engine else None
    by_wait = {wait: played(samples, system.name, wait) for wait in waits(spec, can)}
    every = [stream for streams in by_wait.values() for stream in streams]
    stopped = any(stream.stopped for stream in every)
    whole = spec.mode == "file" or any(s.utterance and not s.utterance.streamed for s in every)
    for dataset in samples.datasets_of(system):
        for wait, streams in by_wait.items():
            measure = turn_measure(wait)
            own = [s for s in streams if samples.references[s.clips[0]].dataset == dataset]
            failed = figures.failed_clips(samples, system, measure, spec.chunk_ms)
            reasons: figures.Reasons = {}
            fields: dict[str, Any] = {}
            if can and (why := lack(spec, can)):
                reasons["row"] = f"{NOT_APPLICABLE}: the adapter {why}"
            elif wait == "own" and (whole or (streams and not any(map(marks_endpoint, streams)))):
                why = f"it marked no endpoint within {spec.max_wait_s:g} s of speech"
                reasons["row"] = f"{NOT_APPLICABLE}: {'it is given whole turns' if whole else why}"
            elif stopped:
                reasons["row"], fields = "not measured: it cannot keep up", {"keeps_up": False}
            elif own:
                fields = _measured(samples, own, wait, reasons)
                fields |= {"mode": "file" if whole else "stream"}
            else:
                reasons["row"] = figures.unmeasured(samples, system, measure)
            chunk_ms = None if whole else spec.chunk_ms
            keys = [stream.clips[0] for stream in own if "row" not in reasons]
            yield TurnRow(
                system=system.name,
                dataset=dataset,
                silence_ms=wait,
                chunk_ms=chunk_ms,
                conditions=turn_conditions(samples, system, keys, chunk_ms),
                failed=sum(samples.references[key].dataset == dataset for key in failed),
                reasons=reasons,
                **fields,
            )


def _measured(
    samples: Samples, streams: list[Stream], wait: Wait, reasons: figures.Reasons
) -> dict[str, Any]:
    first, heard = streams[0], [stream.utterance for stream in streams if stream.utterance]
    transcripts = samples.transcripts_of(first.system, first.measure, first.beam_size)
    transcripts = transcripts[transcripts["clip"].isin({stream.clips[0] for stream in streams})]
    if not (fields := summary(samples, streams, wait)):
        reasons["final_ms"] = reasons["cut_off"] = "no speech was found in these clips"
    return fields | {
        **figures.scored(transcripts, reasons),
        "no_speech": sum(utterance.end_s is None for utterance in heard),
        "speech_end": " and ".join(sorted({utterance.found_by for utterance in heard})),
        "retries": sum(stream.retries for stream in streams),
    }
