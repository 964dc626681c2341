"""Where a run would send audio, and how much."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from asrbench.adapters.discovery import built_in
from asrbench.results.records import Abilities
from asrbench.runner.job import Job
from asrbench.suite.model import System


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
        if kind and kind.remote:
            adapter: Any = kind(system.options)
            abilities = msgspec.convert(adapter.abilities(), Abilities)
            yield upload(job, system, abilities, ", ".join(adapter.addresses), adapter.key_variable)


def upload(
    job: Job, system: System, abilities: Abilities, host: str, key: str | None = None
) -> Upload:
    # Imported late: they bring in what a check of local systems has no use for.
    from asrbench.measure.catalogue import MEASUREMENTS
    from asrbench.measure.workload import workload

    audio_s = workload(job, system, abilities).audio_s
    audio_s += sum(own.audio_sent_s(job, system, abilities) for own in MEASUREMENTS)
    price = system.price and system.price.per_audio_hour
    return Upload(
        system=system.name,
        host=host,
        audio_s=audio_s,
        cost=price * audio_s / 3600 if price else None,
        missing_key=key if key and not os.environ.get(key) else None,
    )
