"""Having a worker do one task, and making a sample of its answer."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from asrbench.data.derived import materialise
from asrbench.errors import AsrbenchError
from asrbench.results.records import Call, Role, Stream
from asrbench.results.turn_records import wait_of
from asrbench.runner.deadline import Deadline
from asrbench.runner.job import Job
from asrbench.runner.novelty import Novelty, Seeds
from asrbench.runner.process import Worker, WorkerError
from asrbench.runner.tasks import Task
from asrbench.runner.utterances import Utterances
from asrbench.suite.measures import StreamingSpec

#: For a service that says how long to wait.
MAX_TRIES, MAX_WAIT_S = 5, 120
#: For one that does not. A rate limit is commonly counted by the minute.
RATE_LIMIT_WAITS_S: tuple[float, ...] = (0.5, 1, 2, 4, 8, 16, 16, 16, 16)
FAULT_WAITS_S = (0.5, 1)

#: Discarded calls and streams are cut to this many seconds, for datasets of long files.
WARMUP_CALL_S = 60
WARMUP_STREAM_S = 10


class Caller:
    """Sends a task to a worker, with its audio, its timeout and any retries."""

    def __init__(self, job: Job, scratch: Path, novelty: Novelty, deadline: Deadline) -> None:
        self._deadline = deadline
        self._job, self._scratch, self.novelty = job, scratch, novelty
        self.utterances = Utterances(job, scratch)
        #: Systems whose rate limit outlasted the waits, and that have not answered since.
        self._refusing: set[str] = set()

    def sources(self, keys: tuple[str, ...]) -> list[dict[str, Any]]:
        """Where a worker finds these clips, as plain files."""
        try:
            return [asdict(materialise(self._job.clips[key].source, self._scratch)) for key in keys]
        except AsrbenchError as error:
            raise WorkerError("error", str(error)) from None

    def call(self, name: str, worker: Worker, task: Task, role: Role = "timed") -> Call | Stream:
        """Make exactly one call, on audio that is new to the engine."""
        return self._call(name, worker, task, self.novelty.seeds(name, task, role), role)

    def overlapped(
        self, name: str, worker: Worker, task: Task, following: Task | None
    ) -> Call | Stream:
        """Make a timed call, during which the worker gets ready for the one that will follow."""
        ahead = None
        with suppress(WorkerError):  # its own call will report that
            if following:
                ahead = self.sources(following.clips), self.novelty.seeds(name, following, "timed")
        seeds = self.novelty.seeds(name, task, "timed")
        return self._call(name, worker, task, seeds, "timed", following=ahead)

    def checked(self, name: str, worker: Worker, task: Task, role: Role) -> Sequence[Call | Stream]:
        """Make a call on new audio, and the `check` call that it may need."""
        if task.chunk_ms:
            return [self.call(name, worker, task, role)]
        ask: Any = partial(self._call, name, worker, task)
        return self.novelty.transcribe(name, task, role, ask)

    def _call(
        self, name: str, worker: Worker, task: Task, seeds: Seeds, role: Role, **pipelined: Any
    ) -> Call | Stream:
        job = self._job
        system = job.launches[name].system
        arguments: dict[str, Any] = {
            "sources": self.sources(task.clips),
            "beam_size": task.beam_size,
            "language": job.clips[task.clips[0]].language,
            "crop_s": None if role in ("timed", "check", "anchor") else crop_s(task),
            "seeds": seeds,
        }
        audio_s = job.audio_s(task.clips) + task.silence_s
        timeout_s = system.timeout_s or job.suite.timeout_s or 120 + 20 * audio_s
        fields = {"system": name, "worker": worker.number, "role": role, **task._asdict()}
        fields["dither"] = seeds if any(seeds) else None
        if task.chunk_ms is None:
            operation = "pipeline" if pipelined else "call"
            answer = self._ask(name, worker, operation, timeout_s, arguments | pipelined)
            return msgspec.convert({**fields, **answer, "at": time.time()}, Call)
        streaming = job.suite.measures(system).streaming or StreamingSpec()
        arguments.update(
            chunk_ms=task.chunk_ms,
            paced=task.clock == "paced",
            silence_s=task.silence_s,
            max_backlog_s=streaming.max_backlog_s,
        )
        operation = "stream" if wait_of(task.measure) is None else "turns"
        if operation == "turns":
            arguments |= self.utterances.request(system, task)
        answer = self._ask(name, worker, operation, timeout_s + audio_s, arguments)
        return msgspec.convert({**fields, **answer, "at": time.time()}, Stream)

    def _ask(
        self, name: str, worker: Worker, operation: str, timeout_s: float, arguments: dict[str, Any]
    ) -> dict[str, Any]:
        """Wait out a service's requests to come back later. The worker times each try alone."""
        retries = 0
        while True:
            try:
                answer = worker.ask(operation, timeout_s, **arguments)
            except WorkerError as error:
                error.retries = retries
                if error.cause != "retry":
                    raise
                self._deadline.sleep(self._wait_s(name, error))
                retries += 1
            else:
                self._refusing.discard(name)
                return {**answer, "retries": retries}

    def _wait_s(self, name: str, error: WorkerError) -> float:
        """How long to wait before the next try. If there is to be none, raise the error."""
        if error.after_s is None:
            patient = error.limited and name not in self._refusing
            waits = RATE_LIMIT_WAITS_S if patient else FAULT_WAITS_S
        else:
            waits = (max(error.after_s, 0),) * (MAX_TRIES - 1)
        if error.retries >= len(waits):
            why = f"{error.retries + 1} tries"
        elif waits[error.retries] > MAX_WAIT_S:
            why = f"asked to wait {error.after_s:g} s"
        else:
            return waits[error.retries]
        if error.limited:
            self._refusing.add(name)
        error.cause, error.args = "error", (f"{error} ({why})",)
        raise error


def crop_s(task: Task) -> float:
    """The most of each clip that a discarded call gets."""
    return WARMUP_STREAM_S if task.chunk_ms else WARMUP_CALL_S
