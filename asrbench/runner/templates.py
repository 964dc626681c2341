"""Sparing workers the import of their engine's libraries, which is most of what starting costs."""

from dataclasses import dataclass, field

import psutil

from asrbench.runner import hardware
from asrbench.runner.deadline import Deadline
from asrbench.runner.process import Launch, Printed, Worker

#: A template is kept only if it holds less than this share of the memory that is free.
MAX_MEMORY_SHARE = 0.1


@dataclass
class Template:
    """A process that has imported an adapter and its libraries, and forks workers."""

    process: Worker
    #: What the imports took.
    import_s: float
    #: The systems that have had a worker from it.
    served: list[str] = field(default_factory=list)
    forks: list[Worker] = field(default_factory=list)


class Templates:
    """Starts worker processes: by forking a template where the adapter allows, or else afresh.

    Forks share a hash seed and an address layout, both of which move a program's speed. So a
    template gives each system one independent worker, and the next comes from a new template.
    """

    def __init__(self, timeout_s: float, printed: Printed, deadline: Deadline) -> None:
        self._timeout_s, self._printed, self._deadline = timeout_s, printed, deadline
        self._newest: dict[object, Template] = {}
        self._replaced: list[Template] = []

    def start(
        self, launch: Launch, number: int, adapter: str, independent: bool
    ) -> tuple[Worker, float]:
        """A worker with no model yet, and the seconds that its imports have taken.

        An `independent` one is a new reading of the spread between its system's workers.
        """
        name, key = launch.system.name, _kind(launch, adapter)
        template = self._newest.get(key)
        if template and (not template.process.alive or (independent and name in template.served)):
            self._replaced.append(self._newest.pop(key))
        self._close_unused()
        if key not in self._newest:
            process = Worker(launch, number, self._deadline)
            try:
                request = {"adapter": adapter, "base_dir": str(launch.base_dir)}
                found = process.ask("preload", self._timeout_s, **request)
            except BaseException:
                self._printed.add(name, process.close())
                raise
            if not (found["forks"] and _has_room(process)):
                return process, found["seconds"]
            process.deadline = Deadline()  # it must still report how its forks ended
            self._newest[key] = Template(process, found["seconds"])
        template = self._newest[key]
        template.served.append(name)
        template.forks.append(Worker(launch, number, self._deadline, template.process))
        return template.forks[-1], template.import_s

    def close(self) -> None:
        """End every template that has no worker left, and fork from none of the others."""
        self._replaced += self._newest.values()
        self._newest.clear()
        self._close_unused()

    def _close_unused(self) -> None:
        """A template's end would kill its forks."""
        for template in [t for t in self._replaced if not any(f.alive for f in t.forks)]:
            self._replaced.remove(template)
            self._printed.add(template.served[0], template.process.close())


def _kind(launch: Launch, adapter: str) -> object:
    """All that a process's imports can depend on. Options and the device come after them."""
    environment = launch.system.threads, *sorted(launch.environment.items())
    return launch.python, adapter, launch.base_dir, launch.import_paths, environment


def _has_room(process: Worker) -> bool:
    memory = psutil.Process(process.pid).memory_info()
    return memory.rss - memory.shared < MAX_MEMORY_SHARE * hardware.memory()[1]
