"""One unit of work for a system, and the order in which systems take their turns."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from asrbench.results.records import Call, Clock, Role, Stream

#: A system's slot ends after this many calls, or once it holds this much audio.
SLOT_CALLS = 8
SLOT_AUDIO_S = 120


class Config(NamedTuple):
    """What a worker must be warmed up for."""

    batch_size: int
    beam_size: int
    chunk_ms: int | None


class Task(NamedTuple):
    """One call of `transcribe` or, with `chunk_ms`, of `stream`. A run does each once."""

    measure: str
    clips: tuple[str, ...]
    beam_size: int
    repeat: int = 0
    chunk_ms: int | None = None
    clock: Clock = "paced"
    silence_s: float = 0
    #: It was done in an earlier sitting, and is done again to tell the machine's slowdown.
    anchor: bool = False

    @classmethod
    def behind(cls, sample: Call | Stream) -> "Task":
        task = cls(sample.measure, tuple(sample.clips), sample.beam_size, sample.repeat)
        if isinstance(sample, Call):
            return task
        return task._replace(
            chunk_ms=sample.chunk_ms, clock=sample.clock, silence_s=sample.silence_s
        )

    @property
    def config(self) -> Config:
        return Config(len(self.clips), self.beam_size, self.chunk_ms)

    @property
    def role(self) -> Role:
        return "anchor" if self.anchor else "timed"


def finished(records: Iterable[object]) -> set[tuple[str, Task]]:
    """The tasks, with their systems, that these records hold a timed sample of."""
    samples = (record for record in records if isinstance(record, Call | Stream))
    return {(sample.system, Task.behind(sample)) for sample in samples if sample.role == "timed"}


def shuffle_key(*parts: object) -> bytes:
    """A sort key that gives a seeded order, in which no item's place depends on the others."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()


def balanced_order(systems: Sequence[str], round_number: int) -> list[str]:
    """Over 2n rounds each system takes each place twice, and leads each other one n times."""
    shift = round_number // 2 % len(systems) if len(systems) > 2 else 0
    order = [*systems[shift:], *systems[:shift]]
    return order[::-1] if round_number % 2 else order


def slots(
    tasks: Mapping[str, Sequence[Task]],
    audio_s: Callable[[Sequence[str]], float],
    seed: int,
    slot_calls: int = SLOT_CALLS,
) -> Iterator[tuple[str, list[Task]]]:
    """Deal the tasks into short slots, so that drift touches all systems and settings alike.

    Systems take the same few clips one after another, and each batch size and chunk size is
    spread evenly over the whole sequence. Beam sizes count as more systems.
    """
    lanes: dict[tuple, dict[tuple, dict[tuple[str, int], Task]]] = defaultdict(dict)
    for system, own in tasks.items():
        for task in own:
            lane = lanes[task.repeat, len(task.clips), task.chunk_ms, task.clock, task.silence_s]
            lane.setdefault(task.clips, {})[system, task.beam_size] = task
    systems = sorted(tasks, key=lambda system: shuffle_key(seed, system))
    rounds = []
    for name, lane in lanes.items():
        repeat, _, chunk_ms, clock, _ = name
        order = sorted(lane, key=lambda clips: shuffle_key(seed, repeat, clips))
        limit = 1 if chunk_ms and clock == "paced" else slot_calls
        groups = list(_groups(order, audio_s, limit))
        for index, group in enumerate(groups):
            place = (repeat, (index + 0.5) / len(groups), shuffle_key(seed, name, index))
            rounds.append((place, index + repeat, [lane[clips] for clips in group]))
    for _, number, items in sorted(rounds, key=lambda entry: entry[0]):
        beams = sorted({beam for item in items for _, beam in item}, reverse=bool(number % 2))
        for system in balanced_order(systems, number):
            slot = [
                item[system, beam] for beam in beams for item in items if (system, beam) in item
            ]
            if slot:
                yield system, slot


def _groups(
    order: list[tuple], audio_s: Callable[[Sequence[str]], float], limit: int
) -> Iterator[list[tuple]]:
    group: list[tuple] = []
    seconds = 0.0
    for clips in order:
        group.append(clips)
        seconds += audio_s(clips)
        if len(group) >= limit or seconds >= SLOT_AUDIO_S:
            yield group
            group, seconds = [], 0.0
    if group:
        yield group
