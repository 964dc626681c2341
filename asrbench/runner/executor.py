"""Where a job's measurements are made: on this machine's bench, or over a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

from asrbench.results.log import SampleLog
from asrbench.results.records import Abilities, Call, Engine, Stream
from asrbench.runner.anchors import Anchors
from asrbench.runner.deadline import Deadline
from asrbench.runner.job import Job
from asrbench.runner.process import Printed
from asrbench.runner.progress import Progress
from asrbench.runner.tasks import Task, finished
from asrbench.suite.model import System

#: By system name.
Tasks = Mapping[str, Sequence[Task]]
Plan = Callable[[Job, System, Abilities], list[Task]]
#: Whether a system's task has become pointless. It may be pickled, and asked on another machine.
Skip = Callable[[SampleLog, str, Task], bool]
#: Is given the `Bench` and a system's name once the system has done its tasks. It may be pickled.
After = Callable[[Any, str], None]


class Executor(ABC):
    """A place that runs a job's tasks, and logs their samples. Leaving it ends every worker."""

    #: What each system that has loaded is.
    engines: dict[str, Engine]
    printed: Printed

    def __init__(
        self,
        job: Job,
        log: SampleLog,
        progress: Progress | None = None,
        deadline: Deadline | None = None,
    ) -> None:
        self.job, self.log = job, log
        self.progress = progress or Progress()
        self.deadline = deadline or Deadline()
        #: The tasks, with their systems, that have a sample.
        self.done = finished([*log.all(Call), *log.all(Stream)])
        self._anchors = Anchors(job, log)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.retire()

    def planned(self, plan: Plan) -> dict[str, list[Task]]:
        """A measurement's tasks for each system that has loaded."""
        return {
            name: plan(self.job, self.job.launches[name].system, engine.abilities)
            for name, engine in self.engines.items()
        }

    def anchored(self, tasks: Tasks, skip: Skip | None = None) -> Tasks:
        """The tasks, and those that pair them with the samples of an earlier sitting."""

        def pending(name: str, task: Task) -> bool:
            return (name, task) not in self.done and not (skip and skip(self.log, name, task))

        return self._anchors.added_to(tasks, self.engines, pending)

    @abstractmethod
    def load(self) -> None:
        """Load every system, so that any bad set-up is refused before anything is timed."""

    @abstractmethod
    def interleave(
        self, tasks: Tasks, label: str, *, skip: Skip | None = None, after: After | None = None
    ) -> None:
        """Do the tasks that the log lacks, with systems in turns. `skip` is asked before each."""

    @abstractmethod
    def on_one_bench(self, collect: Callable[[Any], None], label: str) -> None:
        """Make a measurement that cannot be divided: `collect` gets one machine's `Bench`."""

    @abstractmethod
    def retire(self, names: Iterable[str] | None = None) -> None:
        """End these systems' workers, or all. Their next tasks get fresh ones."""
