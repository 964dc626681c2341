"""Where a run would send audio, and how much."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from asrbench.adapters.discovery import built_in
from asrbench.results.records import Abilities
from asrbench.runner.job import Job


@dataclass(frozen=True)
class Upload:
    system: str
    host: str
    #: With warm-up and repeats, without retries.
    audio_s: float
    cost: float | None
    #: The environment variable that should hold a key, and does not.
    missing_key: str | None


def uploads(job: Job) -> Iterator[Upload]:
    """One for each built-in remote system. A plugin is not imported, so it is not known."""
    for system in job.suite.systems:
        kind = built_in(system.adapter, job.base_dir) if not system.python else None
        if kind is None or not kind.remote:
            continue
        # Imported late: they bring in what a check of local systems has no use for.
        from asrbench.adapters.remote.base import Remote
        from asrbench.measure import load, throughput
        from asrbench.measure.workload import workload

        adapter = kind(system.options)
        assert isinstance(adapter, Remote)
        abilities = msgspec.convert(adapter.abilities(), Abilities)
        audio_s = workload(job, system, abilities).audio_s
        audio_s += sum(m.audio_sent_s(job, system, abilities) for m in (load, throughput))
        price, key = system.price and system.price.per_audio_hour, adapter.key_variable
        yield Upload(
            system=system.name,
            host=adapter.endpoint.address,
            audio_s=audio_s,
            cost=price * audio_s / 3600 if price else None,
            missing_key=key if key and not os.environ.get(key) else None,
        )
