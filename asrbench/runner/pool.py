"""The live workers of a job: one per system at most, and only one of them runnable."""

import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from asrbench.adapters.discovery import locate
from asrbench.errors import AsrbenchError, InputError
from asrbench.results.log import SampleLog
from asrbench.results.records import Alone, Engine, Failure, Imported, Loaded
from asrbench.runner import hardware
from asrbench.runner.deadline import Deadline
from asrbench.runner.job import Job
from asrbench.runner.neighbours import CpuMeter
from asrbench.runner.process import PACKAGE_DIR, Printed, Worker, WorkerError
from asrbench.runner.progress import Progress
from asrbench.runner.provenance import masked_digests
from asrbench.runner.templates import Templates
from asrbench.runner.worker.identity import digest

#: Systems share memory only while this share of it stays free for their calls.
FREE_SHARE = 0.1


class Pool:
    """Starts, suspends and ends workers, and logs what each turned out to be."""

    def __init__(self, job: Job, log: SampleLog, deadline: Deadline) -> None:
        self.job, self.log, self._deadline = job, log, deadline
        #: What each system that has loaded is.
        self.engines: dict[str, Engine] = {}
        #: Systems that could not be loaded, or loaded again.
        self.lost: set[str] = set()
        self.workers: dict[str, Worker] = {}
        #: Whether only one system may be in memory.
        self.alone = False
        self.printed = Printed()
        self.templates = Templates(job.suite.load_timeout_s, self.printed, deadline)
        self.meter = CpuMeter(log)
        self._spawned_at: dict[str, float] = {}
        self._running: str | None = None
        self._started = max((loaded.worker for loaded in log.all(Loaded)), default=0)

    def load_all(self, together: bool, progress: Progress) -> None:
        """Load every system, so that any bad set-up is refused before anything is timed.

        `together` loads them at the same time, which is quicker but spoils their load times.
        """
        if self.job.suite.schedule == "blocks":
            self.go_alone("the suite sets `schedule: blocks`")
        on_gpu = sum(launch.system.device != "cpu" for launch in self.job.launches.values())
        if on_gpu > 1 and self.log.run.host.gpus and hardware.has_exclusive_gpu():
            self.go_alone("the GPU's compute mode admits one process at a time")
        names = [name for name in self.job.launches if name not in self.workers]
        problems: dict[str, list[str]] = defaultdict(list)
        starting = names if together and not self.alone else []
        for name in starting:
            self._spawn(name, at_once=True)
        for name in names:
            progress.turn(name)
            try:
                if name in starting and name in self.workers:
                    self._finish_loading(name)
                else:
                    self._load_or_make_room(name)
            except WorkerError as error:
                if error.cause == "setup":
                    for line in str(error).splitlines():
                        problems[line].append(name)
                self.lose(name, error)
        if problems:
            raise InputError(
                *(
                    f"system{'s' * (len(names) > 1)} {', '.join(names)}: {line}"
                    for line, names in problems.items()
                )
            )
        for name in starting:
            self._suspend(name)

    def take(self, name: str, independent: bool = True) -> tuple[Worker, bool]:
        """Make a system's worker the runnable one, and say whether another had that place.

        A new one that need not be `independent` may share its hash seed with an earlier one.
        """
        handed_over = self._running not in (None, name)
        if self._running and handed_over:
            self._suspend(self._running)
        if self.alone:
            self.retire(other for other in self.workers if other != name)
        if name in self.workers and not self.workers[name].alive:
            if self.workers[name].death().cause == "out of memory":
                self.go_alone(f"{name} was killed for lack of memory while it waited")
            self.retire([name])
        if name not in self.workers:
            self._finish_loading(name, self._spawn(name, independent))
        elif self._running != name:
            self.workers[name].resume()
        self._running = name
        return self.workers[name], handed_over

    def retire(self, names: Iterable[str] | None = None) -> None:
        """End these workers, or all. The next turn of each gets a fresh one."""
        with ExitStack() as each:
            for name in list(self.workers if names is None else names):
                each.callback(self._close, name)
                self.meter.pause()

    def note_imports(self, name: str, worker: Worker) -> None:
        """Log the code that a worker has loaded lazily, unless an earlier one loaded other code."""
        if not worker.imported:
            return
        base_dir, files = self.job.launches[name].base_dir, {}
        while worker.imported:
            file, found = worker.imported.popitem()
            files[file.removeprefix(f"{base_dir}/")] = found
        own = (record for record in self.log.all(Imported) if record.system == name)
        known = {file: found for record in own for file, found in record.files.items()}
        _refuse_changed(name, known, files)
        if new := {file: files[file] for file in sorted(files.keys() - known.keys())}:
            self.log.append(Imported(system=name, files=new))

    def has_neighbours(self, name: str) -> bool:
        return not self.alone and any(other != name for other in self.workers)

    def go_alone(self, reason: str) -> None:
        if not self.alone and len(self.job.launches) > 1:
            self.alone = True
            self.templates.close()
            self.log.append(Alone(reason=reason))

    def lose(self, name: str, error: WorkerError) -> None:
        """Give up a system that cannot be loaded."""
        self.lost.add(name)
        self.log.append(
            Failure(system=name, measure="loading", cause=error.cause, message=str(error))
        )

    def _close(self, name: str) -> None:
        if self._running == name:
            self._running = None
        if name in self.workers:
            self.printed.add(name, self.workers.pop(name).close())

    def _suspend(self, name: str) -> None:
        # An idle remote client has no spinning threads, and must answer its server's pings.
        if name in self.workers and not self.engines[name].abilities.remote:
            self.workers[name].suspend()

    def _load_or_make_room(self, name: str) -> None:
        neighbours = self.has_neighbours(name)
        try:
            self.take(name)
        except WorkerError as error:
            if error.cause != "out of memory" or not neighbours:
                raise
            self.retire()
            self.take(name)
            self.go_alone(f"{name} did not fit in memory beside the other systems")
        total, free = hardware.memory()
        if neighbours and free < FREE_SHARE * total:
            self.go_alone("together the systems leave too little memory free")

    def _spawn(self, name: str, independent: bool = True, at_once: bool = False) -> float:
        """Ask a new worker to load, and return the seconds of importing that came before.

        `at_once` waits for nothing.
        """
        launch = self.job.launches[name]
        system, adapter = launch.system, launch.system.adapter
        with suppress(InputError):  # its own interpreter may know a plugin that this one lacks
            adapter = locate(adapter, launch.base_dir)
        self._started += 1
        self._spawned_at[name] = time.monotonic()
        if self.alone:
            self.templates.close()
        # The worker of another release, which a gate may run, may know of no templates.
        if at_once or self.alone or launch.package_dir != PACKAGE_DIR:
            worker, import_s = Worker(launch, self._started, self._deadline), 0.0
        else:
            worker, import_s = self.templates.start(launch, self._started, adapter, independent)
        self.workers[name] = worker
        worker.send(
            "load",
            adapter=adapter,
            options=system.options,
            wanted_device=system.device,
            gpu_present=bool(self.log.run.host.gpus),
            threads=system.threads,
            base_dir=str(launch.base_dir),
            boundary=list(self.job.suite.stages),
        )
        return import_s

    def _finish_loading(self, name: str, import_s: float = 0.0) -> None:
        worker = self.workers[name]
        try:
            loaded = worker.receive(self.job.suite.load_timeout_s)
            if name not in self.engines:
                self._identify(name, worker)
            else:
                _refuse_changed(name, self.engines[name].code, worker.ask("code"))
        except WorkerError:
            self.retire([name])
            raise
        loaded["seconds"] += import_s
        loaded["waited_s"] = time.monotonic() - self._spawned_at[name]
        self.log.append(Loaded(system=name, worker=worker.number, **loaded))

    def _identify(self, name: str, worker: Worker) -> None:
        system = self.job.launches[name].system
        first, *others = sorted({clip.language for clip in self.job.clips_of(system).values()})
        found = worker.ask("identify", beam_size=system.beam_size, language=first)
        for language in others:  # so that one that the model lacks is refused here, and once
            worker.ask("describe", beam_size=system.beam_size, chunk_ms=None, language=language)
        found["masked"] = masked_digests(system.options, self.log.run.started)
        found["weights"] = _hash_files(Path(file) for file in found.pop("files"))
        engine = msgspec.convert({"system": name, **found}, Engine)
        if system.beam_size > 1 and not (engine.abilities.beams or engine.abilities.remote):
            raise WorkerError("setup", "its adapter has no beam search; remove `beam_size`")
        self.engines[name] = engine
        self.log.append(engine)


def _refuse_changed(name: str, before: dict[str, str], now: dict[str, str]) -> None:
    if changed := [module for module, found in now.items() if before.get(module, found) != found]:
        raise AsrbenchError(
            f"the code of {name} changed during the run ({', '.join(changed)}). "
            "Put it back, or start again."
        )


def _hash_files(paths: Iterable[Path]) -> dict[str, str]:
    hashes: dict[str, str] = {}
    for path in paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file() and file.suffix != ".pyc" and (found := digest(file)):
                name = file.relative_to(path.parent).as_posix()
                hashes[name if name not in hashes else f"{name} ({len(hashes)})"] = found
    return hashes
