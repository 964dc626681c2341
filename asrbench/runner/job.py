"""A suite with its data loaded: everything that is known before a model is."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from asrbench.adapters.remote.secrets import remember_keys
from asrbench.data.clip import Clip
from asrbench.data.dataset import Dataset, load_dataset
from asrbench.data.reading import PACKAGED
from asrbench.data.speech import detector
from asrbench.errors import InputError, suggest
from asrbench.runner.process import Launch
from asrbench.scoring import own
from asrbench.scoring.choice import asked
from asrbench.suite.model import Suite, System
from asrbench.suite.reader import read_suite

DEMO_MANIFEST = PACKAGED["asrbench:demo"]

BUILT_IN_SLICES = ("dataset", "band", "language")


@dataclass
class Job:
    """A suite, its loaded datasets, and how to start each system's workers."""

    suite: Suite
    base_dir: Path
    datasets: list[Dataset]
    #: By system name.
    launches: dict[str, Launch]

    @classmethod
    def read(cls, suite_path: Path, only: Collection[str] = (), *, verify: bool = True) -> "Job":
        """`only` names the systems to keep."""
        return cls.of(read_suite(suite_path, only), suite_path.absolute().parent, verify=verify)

    @classmethod
    def of(cls, suite: Suite, base_dir: Path, *, verify: bool = True) -> "Job":
        """Load a suite's datasets. `verify` also decodes all their audio."""
        remember_keys([system.options for system in suite.systems])
        for name in filter(own.is_own, {*asked(suite).values()}):
            own.load(name, base_dir)
        datasets, problems = [], list[str]()
        for spec in suite.datasets:
            try:
                datasets.append(
                    load_dataset(
                        spec,
                        base_dir,
                        language=suite.language,
                        bands=suite.band_edges,
                        seed=suite.seed,
                        verify=verify,
                    )
                )
            except InputError as error:
                problems += error.problems
        if problems := problems or _unknown_slices(suite.slices, datasets):
            raise InputError(*dict.fromkeys(problems))
        launches = {system.name: Launch(system, base_dir) for system in suite.systems}
        job = cls(suite, base_dir, datasets, launches)
        for system in suite.systems:
            if suite.measures(system).turns and not all(
                clip.words for clip in job.clips_of(system).values()
            ):
                detector()
        return job

    @cached_property
    def clips(self) -> dict[str, Clip]:
        """Every clip, by its key."""
        return {f"{data.name}/{clip.id}": clip for data in self.datasets for clip in data.clips}

    def clips_of(self, system: System) -> dict[str, Clip]:
        names = set(self.suite.dataset_names(system))
        return {key: clip for key, clip in self.clips.items() if clip.entry in names}

    def longest(self, keys: Iterable[str]) -> str:
        return max(keys, key=lambda key: self.clips[key].duration_s)

    def audio_s(self, keys: Iterable[str]) -> float:
        return sum(self.clips[key].duration_s for key in keys)


def _unknown_slices(slices: list[str], datasets: list[Dataset]) -> list[str]:
    if not slices:
        return []
    known = {*BUILT_IN_SLICES, *(name for d in datasets for c in d.clips for name in c.columns)}
    return [
        f"slices: no dataset has a column {name!r}. {suggest(name, sorted(known))}"
        for name in slices
        if name not in known
    ]
