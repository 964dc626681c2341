"""Whole gates in this process, on a simulated bench and clock, so that hundreds take seconds."""

from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from asrbench.data.bands import DEFAULT_EDGES, band_of
from asrbench.data.clip import Clip, Source
from asrbench.data.dataset import Dataset
from asrbench.gate import block, plan, questions, trial
from asrbench.gate.matchups import Matchup
from asrbench.gate.verdict import verdict_of
from asrbench.metrics import METRICS
from asrbench.results.records import Abilities, Call, Failure, Host, Loaded, StageTimes
from asrbench.runner.job import Job
from asrbench.runner.process import Launch
from asrbench.runner.progress import Progress
from asrbench.runner.provenance import new_log
from asrbench.suite.model import Suite

VOCABULARY = [
    "apple",
    "river",
    "stone",
    "cloud",
    "green",
    "table",
    "horse",
    "window",
    "paper",
    "garden",
    "music",
]
HOST = Host("simulated", 1, 1, "none")
GATED = ("rtf", "wer", "hallucination_rate", "entity_recall", "audio_s_per_s")


def corpus(durations, dataset="d", **fields):
    """Two words a second. A field is a function of a clip's number."""
    return [
        Clip(
            **{
                "id": f"c{i}",
                "text": " ".join(VOCABULARY[(i + k) % 11] for k in range(max(int(2 * d), 1))),
            }
            | {name: value(i) for name, value in fields.items()},
            dataset=dataset,
            source=Source(f"{i}.wav"),
            duration_s=float(d),
        )
        for i, d in enumerate(durations)
    ]


@dataclass
class Engine:
    """`cost` and `text` are given the call: its clip, `i`, `d`, `batch`, `beam` and `calls`."""

    cost: object = lambda call: 0.01 * call.d
    text: object = lambda call: call.clip.text
    fails: object = lambda call: None
    load_s: float = 0.5
    #: What a call that is not timed takes, by its seconds of audio.
    discarded_s: object = None


def garbling(wrong):
    """An engine's `text`, with every word wrong in some calls."""
    return lambda call: "zzz " * len(call.clip.text.split()) if wrong(call) else call.clip.text


@dataclass
class Machine:
    """Workers differ by `luck` and calls by `jitter`. Hiccups come by the call, on either side."""

    luck: float = 0
    jitter: float = 0
    hiccups: float = 0
    hiccup_s: float = 0.3
    now: float = 0
    said: list = field(default_factory=list)


def simulate(clips, old=None, new=None, machine=None, seed=0, limit_s=300, **settings):
    engines, machine = {"old": old or Engine(), "new": new or Engine()}, machine or Machine()
    rng, warm_bands = np.random.default_rng(seed), set()
    can = Abilities(True, False, True, True, False, False, None, [], 16_000)

    class Bench:
        alone, lost = False, ()

        def __init__(self, job, log):
            self.job, self.log = job, log
            self.engines = dict.fromkeys(engines, SimpleNamespace(abilities=can))

        def __enter__(self):
            return self

        def __exit__(self, *error):
            pass

        retire = __exit__

        def load(self, together):
            machine.now += max(engine.load_s for engine in engines.values())
            self.luck = {name: rng.lognormal(0, machine.luck) for name in engines}
            self.calls = dict.fromkeys(engines, 0)
            for name, engine in engines.items():
                sizes = {"rss_bytes": 1, "peak_rss_bytes": 1}
                self.log.append(Loaded(system=name, worker=1, seconds=engine.load_s, **sizes))

        def interleave(self, tasks, label, slot, skip=lambda *_: False):
            shortest = min(tasks["old"], key=lambda task: self.job.audio_s(task.clips))
            for both in zip(*tasks.values(), strict=True):
                for name, task in zip(tasks, both, strict=True):
                    if not skip(self.log, name, task):
                        self.log.append(self.call(name, task))
                        machine.now += self.discarded_s(name, task, shortest)

        def discarded_s(self, name, task, shortest):
            """Three calls in a new worker, two for a system's new band, one for every other."""
            if not (seconds := engines[name].discarded_s):
                return 0
            audio_s = self.job.audio_s(task.clips)
            band = name, band_of(audio_s, DEFAULT_EDGES)
            for_band = 2 * seconds(audio_s) * (band not in warm_bands)
            warm_bands.add(band)
            short_calls = 0.5 + 3 * (self.calls[name] == 1)
            return short_calls * seconds(self.job.audio_s(shortest.clips)) + for_band

        def call(self, name, task):
            engine, clips = engines[name], [self.job.clips[key] for key in task.clips]
            self.calls[name] += 1
            how = {"batch": len(clips), "beam": task.beam_size, "calls": self.calls[name]}
            calls = [
                SimpleNamespace(clip=c, i=int(c.id[1:]), d=c.duration_s, rng=rng, **how)
                for c in clips
            ]
            about = {"system": name, "measure": task.measure, "clips": [*task.clips]}
            if cause := engine.fails(calls[0]):
                return Failure(**about, cause=cause, message=cause, batch_size=len(clips))
            seconds = sum(map(engine.cost, calls)) * self.luck[name]
            seconds *= rng.lognormal(0, machine.jitter)
            if rng.random() < machine.hiccups:
                seconds += machine.hiccup_s * rng.uniform(0.2, 1)
            machine.now += seconds
            return Call(
                **about,
                worker=1,
                repeat=task.repeat,
                beam_size=task.beam_size,
                at=0,
                audio_s=[clip.duration_s for clip in clips],
                texts=[*map(engine.text, calls)],
                seconds=seconds,
                stages=StageTimes(forward=seconds),
            )

    class Listener(Progress):
        def phase(self, label, steps):
            machine.said.append(label)

    suite = Suite.model_validate(
        {
            "name": "simulated",
            "seed": seed,
            "normalizer": "none",
            "datasets": [{"name": "d", "path": "d.jsonl"}],
            "systems": [{"name": name, "adapter": "fake"} for name in engines],
            "measure": ["rtf"],
        }
        | settings
    )
    launches = {system.name: Launch(system, Path()) for system in suite.systems}
    job = Job(suite, Path(), [Dataset("d", clips)], launches)
    clock = SimpleNamespace(monotonic=lambda: machine.now)
    with (
        patch.multiple(
            trial, Bench=Bench, time=clock, sides=SimpleNamespace(inspect=lambda *_: {})
        ),
        patch.multiple(plan, time=clock, REPEAT_SHARE=0.5, REPEAT_S=0.2, CHEAP_CALLS=100),
        patch.object(block, "time", clock),
        patch.object(questions, "METRICS", {name: METRICS[name] for name in GATED}),
        patch.object(Dataset, "fingerprint", lambda _: ""),
    ):
        log = new_log(job, HOST)
        gate = trial.Trial(job, Matchup(*launches.values()), log, Listener())
        gate.run(limit_s, 1)
        checks = gate.checks
    return SimpleNamespace(
        verdict=verdict_of(checks, [failure.message for failure in block.faults(log)]),
        checks={check.label: check for check in (*checks, *gate.not_gated())},
        regressed={check.label for check in checks if check.status == "regression"},
        seconds=machine.now,
        more_s=gate.more_s,
        blocks=gate.blocks,
        log=log,
    )
