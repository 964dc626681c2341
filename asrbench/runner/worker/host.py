"""The operations that a worker offers, around one loaded adapter."""

import importlib
import json
import os
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from asrbench.adapters.base import Adapter, Decoding
from asrbench.adapters.discovery import find, require
from asrbench.adapters.remote.secrets import redact, remember_keys
from asrbench.data.audio import decode, resample
from asrbench.data.clip import Source
from asrbench.errors import InputError
from asrbench.mismatch import explaining_torchaudio
from asrbench.runner.worker import contention, device, fork, identity, memory, traffic
from asrbench.runner.worker.dither import dithered
from asrbench.runner.worker.options import construct
from asrbench.runner.worker.pacer import Pacer
from asrbench.runner.worker.pipeline import Batch, Pipeline
from asrbench.runner.worker.timer import time_call
from asrbench.runner.worker.turns import play
from asrbench.stages import ADAPTER_STAGES

PINGS = 5


class Operations:
    """A worker's loaded adapter. Each public method is a request that the parent can make."""

    adapter: Adapter
    boundary: list[str]

    def __init__(self, fd: int) -> None:
        """`fd` is the socket that requests come on."""
        self._fd = fd
        self._kind: type[Adapter] | None = None
        self.imports = identity.Imports()
        self._uncontended = False
        self._children_s = 0.0

    def preload(self, adapter: str, base_dir: str) -> dict[str, Any]:
        """Import an adapter and the modules that it lists, and say whether to fork from here."""
        files, started = fork.open_files(), time.perf_counter()
        with explaining_torchaudio():
            modules = _preloads(self._find(adapter, base_dir))
            for module in modules:
                importlib.import_module(module)
        seconds = time.perf_counter() - started
        return {"seconds": seconds, "forks": bool(modules) and fork.is_safe(files)}

    def fork(self, tag: str) -> int:
        """Both processes answer, each on its own socket: a template with its fork's id."""
        return fork.fork(self._fd, tag)

    def reap(self, pid: int) -> int:
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def load(
        self,
        adapter: str,
        options: dict[str, Any],
        wanted_device: str,
        gpu_present: bool,
        threads: int | None,
        base_dir: str,
        boundary: list[str],
    ) -> dict[str, Any]:
        started = time.perf_counter()
        remember_keys(options)
        self.boundary = boundary
        with explaining_torchaudio():
            kind = self._find(adapter, base_dir)
            chosen = device.choose(wanted_device, kind, gpu_present)
            self.adapter = construct(kind, options, chosen, threads, Path(base_dir))
            self.adapter.load()
        device.synchronizer()()
        seconds = time.perf_counter() - started
        self._check_boundary()
        self.imports.begin(type(self.adapter))
        self._children_s = memory.children_cpu_s()
        loaded = memory.read()
        memory.reset_peaks()
        return {
            "seconds": seconds,
            "rss_bytes": loaded["rss_bytes"],
            "peak_rss_bytes": loaded["peak_rss_bytes"],
            "round_trip_s": self._ping(),
        }

    def identify(self, beam_size: int, language: str) -> dict[str, Any]:
        adapter = self.adapter
        return {
            "abilities": Adapter.abilities(adapter),
            "device": str(adapter.device),
            "gpu": device.gpu_name(),
            "threads": device.threads(adapter),
            "notes": redact(
                [adapter.notes] if isinstance(adapter.notes, str) else [*adapter.notes]
            ),
            "settings": self.describe(beam_size, None, language),
            "versions": identity.versions(),
            "code": self.code(),
            "files": [str(path) for path in identity.model_files(adapter)],
        }

    def origins(self) -> dict[str, Any]:
        """The file of every imported module, and the model's files."""
        files = [str(path) for path in identity.model_files(self.adapter)]
        return {"modules": identity.module_files(), "files": files}

    def code(self) -> dict[str, str]:
        return identity.code(type(self.adapter))

    def describe(self, beam_size: int, chunk_ms: int | None, language: str) -> dict[str, Any]:
        settings = self.adapter.describe(Decoding(beam_size, chunk_ms, language))
        return redact(json.loads(json.dumps(settings, default=str), parse_constant=str))

    def call(
        self,
        sources: list[dict[str, Any]],
        beam_size: int,
        language: str,
        crop_s: float | None,
        seeds: list[int],
    ) -> dict[str, Any]:
        files = [Source(**source) for source in sources]
        if "audio_decode" in self.boundary:
            # Otherwise the first system to read a file would pay for the disk, and the first
            # file of a format for its codec's start-up.
            for file in files:
                decode(file)
        decoding = Decoding(beam_size, None, language)
        setup_s = self._prepare(decoding)
        before = contention.usage()
        timed = time_call(self.adapter, files, decoding, self.boundary, crop_s, seeds)
        queued_s = contention.queued_since(before, sum(timed["stages"].values()))
        return {**timed, "setup_s": setup_s, "queued_s": queued_s}

    def pipeline(
        self,
        sources: list[dict[str, Any]],
        beam_size: int,
        language: str,
        crop_s: None,
        seeds: list[int],
        following: tuple[list[dict[str, Any]], list[int]] | None,
    ) -> dict[str, Any]:
        """A call during which the host gets the `following` sources, with their seeds, ready."""
        decoding = Decoding(beam_size, None, language)
        setup_s = self._prepare(decoding)
        ahead = Batch(*following) if following else None
        return {**self._pipeline.call(Batch(sources, seeds), ahead, decoding), "setup_s": setup_s}

    @cached_property
    def _pipeline(self) -> Pipeline:
        return Pipeline(self.adapter)

    def stream(
        self,
        sources: list[dict[str, Any]],
        beam_size: int,
        language: str,
        crop_s: float | None,
        seeds: list[int],
        chunk_ms: int,
        paced: bool,
        silence_s: float,
        max_backlog_s: float,
    ) -> dict[str, Any]:
        samples, rate = decode(Source(**sources[0]))
        if crop_s:
            samples = samples[: round(crop_s * rate)]
        target = self.adapter.sample_rate
        silence = np.zeros(round(silence_s * target), np.float32)
        audio = np.concatenate([resample(samples, rate, target), silence])
        audio = dithered(audio, self.adapter, chunk_ms, seeds[0])
        decoding = Decoding(beam_size, chunk_ms, language)
        clock = contention.UncontendedClock() if self._uncontended else None
        pacer = Pacer(
            self.adapter, audio, chunk_ms, paced, max_backlog_s, clock, silence_s=silence_s
        )
        setup_s = self._prepare(decoding)
        return {**pacer.run(decoding), "audio_s": [len(samples) / rate], "setup_s": setup_s}

    def turns(self, **request: Any) -> dict[str, Any]:
        return play(self.adapter, self._prepare, **request)

    def ignore_contention(self) -> None:
        """From now on, leave out of streams the waits for a CPU that other programs held."""
        self._uncontended = True

    def cue(self, **plan: Any) -> None:
        """Get ready for a level of load, which `play` then starts in every worker at once."""
        self._player = traffic.Player(self.adapter, **plan)

    def play(self, starts_at: float) -> dict[str, Any]:
        return self._player.play(starts_at)

    def memory(self) -> dict[str, int | None]:
        """Memory now, and at its peak since loading."""
        return memory.read()

    def has_run_programs(self) -> bool:
        """Whether a child process has ended since loading."""
        return memory.children_cpu_s() > self._children_s

    def close(self) -> None:
        if hasattr(self, "adapter"):
            self.adapter.close()

    def _find(self, adapter: str, base_dir: str) -> type[Adapter]:
        self._kind = self._kind or find(adapter, Path(base_dir))
        require(self._kind)
        return self._kind

    def _prepare(self, decoding: Decoding) -> float | None:
        if not self.adapter.defines("prepare"):
            return None
        started = time.perf_counter()
        self.adapter.prepare(decoding)
        return time.perf_counter() - started

    def _ping(self) -> list[float]:
        """Time bare round trips, without the first, which may connect. Calls report outages."""
        times = []
        for _ in range(PINGS + 1 if self.adapter.defines("ping") else 0):
            started = time.perf_counter()
            try:
                self.adapter.ping()
            except Exception:
                break
            times.append(time.perf_counter() - started)
        return times[1:]

    def _check_boundary(self) -> None:
        declared = self.adapter.stages
        if isinstance(declared, str) or not set(declared) <= set(ADAPTER_STAGES):
            raise InputError(f"its `stages` must be a tuple drawn from {', '.join(ADAPTER_STAGES)}")
        unmarked = [s for s in ADAPTER_STAGES if s not in self.boundary and s not in declared]
        if unmarked and self.adapter.defines("transcribe"):
            raise InputError(
                f"the boundary leaves out {' and '.join(unmarked)}, which its adapter does not "
                "declare in `stages`. Use the boundary array-to-text or file-to-text."
            )


def _preloads(kind: type[Adapter]) -> Sequence[str]:
    """A subclass with its own `load` inherits none: it may set something up before they run."""
    nearest = next(base for base in kind.__mro__ if vars(base).keys() & {"load", "preload"})
    return vars(nearest).get("preload", ())
