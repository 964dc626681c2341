"""Having a worker do one task, and making a sample of its answer."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from asrbench.data.audio import materialise
from asrbench.errors import AsrbenchError
from asrbench.results.records import Call, Role, Stream
from asrbench.runner.job import Job
from asrbench.runner.process import Worker, WorkerError
from asrbench.runner.tasks import Task
from asrbench.suite.measures import StreamingSpec

MAX_TRIES = 5
MAX_WAIT_S = 120

#: Discarded calls and streams are cut to this many seconds, for datasets of long files.
WARMUP_CALL_S = 60
WARMUP_STREAM_S = 10


class Caller:
    def __init__(self, job: Job, scratch: Path) -> None:
        self._job, self._scratch = job, scratch

    def sources(self, keys: tuple[str, ...]) -> list[dict[str, Any]]:
        """Where a worker finds these clips, as plain files."""
        try:
            return [asdict(materialise(self._job.clips[key].source, self._scratch)) for key in keys]
        except AsrbenchError as error:
            raise WorkerError("error", str(error)) from None

    def call(self, name: str, worker: Worker, task: Task, role: Role = "timed") -> Call | Stream:
        job = self._job
        system = job.launches[name].system
        arguments: dict[str, Any] = {
            "sources": self.sources(task.clips),
            "beam_size": task.beam_size,
            "language": job.clips[task.clips[0]].language,
            "crop_s": None if role == "timed" else crop_s(task),
        }
        audio_s = job.audio_s(task.clips) + task.silence_s
        timeout_s = system.timeout_s or job.suite.timeout_s or 120 + 20 * audio_s
        fields = {"system": name, "worker": worker.number, "role": role, **task._asdict()}
        if task.chunk_ms is None:
            answer = _ask_patiently(worker, "call", timeout_s, arguments)
            return msgspec.convert({**fields, **answer, "at": time.time()}, Call)
        streaming = job.suite.measures(system).streaming or StreamingSpec()
        arguments.update(
            chunk_ms=task.chunk_ms,
            paced=task.clock == "paced",
            silence_s=task.silence_s,
            max_backlog_s=streaming.max_backlog_s,
        )
        answer = _ask_patiently(worker, "stream", timeout_s + audio_s, arguments)
        return msgspec.convert({**fields, **answer, "at": time.time()}, Stream)


def crop_s(task: Task) -> float:
    """The most of each clip that a discarded call gets."""
    return WARMUP_STREAM_S if task.chunk_ms else WARMUP_CALL_S


def _ask_patiently(
    worker: Worker, operation: str, timeout_s: float, arguments: dict[str, Any]
) -> dict[str, Any]:
    """Wait out a service's requests to come back later. The worker times each try alone."""
    retries = 0
    while True:
        try:
            return {**worker.ask(operation, timeout_s, **arguments), "retries": retries}
        except WorkerError as error:
            error.retries = retries
            if error.cause != "retry":
                raise
            wait_s = 0.5 * 2**retries if error.after_s is None else max(error.after_s, 0)
            if retries + 1 == MAX_TRIES or wait_s > MAX_WAIT_S:
                why = f"asked to wait {wait_s:g} s" if wait_s > MAX_WAIT_S else f"{MAX_TRIES} tries"
                error.cause, error.args = "error", (f"{error} ({why})",)
                raise
        time.sleep(wait_s)
        retries += 1
