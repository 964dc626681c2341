"""A folder of audio, adapters and a suite, for tests that run real workers."""

import json
import textwrap

import numpy as np
import soundfile
import yaml

from asrbench.api import Results
from asrbench.measure.sweep import sweep
from asrbench.results.log import SampleLog
from asrbench.results.samples import Samples
from asrbench.runner.bench import Bench
from asrbench.runner.job import Job
from asrbench.runner.provenance import new_log

WORDS = ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel", "india"]

PRELUDE = f"""
import os, sys, time
from pathlib import Path
from asrbench import Adapter, Retry, Transcript, Word
WORDS = {WORDS!r}
HERE = Path(__file__).parent

def number(audio):
    '''Which clip this is: each holds one constant value.'''
    return round(float(audio[len(audio) // 2]) * 256) - 1

def say(audio):
    return WORDS[number(audio) % len(WORDS)]

def once(name):
    '''True the first time, in any worker.'''
    if (HERE / name).exists():
        return False
    (HERE / name).touch()
    return True

class Right(Adapter):
    def transcribe(self, audio, decoding):
        return [say(clip) for clip in audio]
"""

#: Time passes in the worker only when something sleeps.
FAKE_CLOCK = """
NOW = [float(int(time.perf_counter()) + 1)]
time.perf_counter = lambda: NOW[0]
time.sleep = lambda seconds: NOW.__setitem__(0, NOW[0] + seconds)
"""


class World:
    def __init__(self, folder):
        self.folder = folder
        self.out = folder / "out"
        self.suite_path = folder / "suite.yaml"

    def clips(self, durations, rate=16_000, **columns):
        """Clip i says WORDS[i]. Each keyword is a list with a value for each clip."""
        rows = []
        for i, seconds in enumerate(durations):
            samples = np.full(round(seconds * rate), (i + 1) / 256)
            soundfile.write(self.folder / f"{i}.wav", samples, rate)
            row = {"id": f"c{i}", "audio_filepath": f"{i}.wav", "text": WORDS[i % len(WORDS)]}
            rows.append(row | {name: values[i] for name, values in columns.items()})
        (self.folder / "data.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    def adapters(self, source="", fake_clock=False):
        clock = FAKE_CLOCK if fake_clock else ""
        (self.folder / "engines.py").write_text(PRELUDE + clock + textwrap.dedent(source))

    def suite(self, systems, measure, **keys):
        """A system is a class's name in the adapters' file, or (that name, more keys)."""
        entries = [(s, {}) if isinstance(s, str) else s for s in systems]
        suite = {
            "datasets": [{"name": "d", "path": "data.jsonl"}],
            "systems": [{"name": n, "adapter": f"./engines.py:{n}", **more} for n, more in entries],
            "measure": measure,
            **keys,
        }
        self.suite_path.write_text(yaml.safe_dump(suite))
        return self.suite_path

    def run(self, systems, measure, **keys):
        """Measure, and return the figures as read back from disk. No report files are made."""
        job = Job.read(self.suite(systems, measure, **keys))
        self.out.mkdir()
        sweep(Bench(job, new_log(job)), self.out)
        return Results(self.out, Samples(SampleLog.read(self.out)))

    def lines(self, kind):
        lines = map(json.loads, (self.out / "samples.jsonl").read_text().splitlines())
        return [line for line in lines if line["kind"] == kind]
