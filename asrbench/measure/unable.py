"""What a suite asks of an adapter that it cannot do."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec

from asrbench.adapters.discovery import built_in
from asrbench.data.speech import detector
from asrbench.measure.load import obstacle
from asrbench.measure.turns import lack
from asrbench.results.records import Abilities
from asrbench.runner.job import Job
from asrbench.suite.measures import Measures


class Unable(NamedTuple):
    system: str
    #: The key of `measure` that asks for it.
    key: str
    why: str
    #: No other system is served by that key, so it can only be a mistake.
    in_vain: bool


def declared(job: Job) -> dict[str, Abilities]:
    """The most that each built-in adapter can do. A plugin is not imported, so it is not known."""
    found = {}
    for system in job.suite.systems:
        if not system.python and (kind := built_in(system.adapter, job.base_dir)):
            found[system.name] = msgspec.convert(kind(system.options).abilities(), Abilities)
    return found


def unable(job: Job, abilities: Mapping[str, Abilities]) -> Iterator[Unable]:
    suite = job.suite
    lacks = {n: dict(_lacks(suite.measures(suite.system(n)), can)) for n, can in abilities.items()}
    sharing = [system.name for system in suite.systems if not system.measure]
    for name, own in lacks.items():
        for key, why in own.items():
            in_vain = name not in sharing or all(key in lacks.get(other, ()) for other in sharing)
            yield Unable(name, key, why, in_vain)


def require_detector(job: Job, abilities: Mapping[str, Abilities]) -> None:
    """Refuse calls as turns if nothing could find where they end."""
    for system in job.suite.systems:
        spec, can = job.suite.measures(system).load, abilities.get(system.name)
        if spec and spec.asks_for_calls and not (can and lack(spec, can)):
            turns = spec.silence_ms or spec.mode == "file" or (can and not can.streams)
            if turns and not all(clip.words for clip in job.clips_of(system).values()):
                detector()


def _lacks(measures: Measures, can: Abilities) -> Iterator[tuple[str, str]]:
    if spec := measures.load:
        if spec.asks_for_calls and (why := obstacle("streams", can, spec)):
            yield "load.mode", why
        named = spec.requests_per_s and "requests_per_s" in spec.model_fields_set
        if named and (why := obstacle("requests", can)):
            yield "load.requests_per_s", why
    if measures.turns and (why := lack(measures.turns, can)):
        yield "turns.mode", f"the adapter {why}"
    if measures.throughput and not can.offline:
        yield "throughput", "the adapter only streams"
