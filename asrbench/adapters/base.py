"""The class that connects a recogniser to the harness."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

from asrbench.errors import InputError
from asrbench.transcript import Transcript

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from pydantic import BaseModel

    Audio = NDArray[np.float32]
else:
    Audio = Any


@dataclass(frozen=True)
class Decoding:
    """The settings of one call. `chunk_ms` is None outside streaming."""

    beam_size: int = 1
    chunk_ms: int | None = None
    language: str = "en"


class Emit(Protocol):
    def __call__(self, text: str, *, heard_s: float | None = None, final: bool = False) -> None:
        """Show the whole text so far. The harness stamps the time.

        `heard_s` is the audio position that an asynchronous answer covers, and `final` marks
        an endpoint.
        """


class Adapter:
    """A recogniser. Subclasses define `transcribe`, `stream` or both.

    The class attributes declare what the engine can do; `load` may change them on the
    instance. What is not declared reads "not applicable" in a report.
    """

    sample_rate: int = 16_000
    #: The stages that it marks with `self.stage(name)`.
    stages: Sequence[str] = ()
    #: Set it to False in `load` if `stream` is defined, but this model cannot stream.
    streams: bool = True
    #: It honours `decoding.beam_size`.
    beams: bool = False
    #: It computes a batch at once, rather than looping over it.
    batches: bool = False
    #: Its transcripts carry word times.
    word_times: bool = False
    #: Audio past a chunk's end that it waits for before it answers for that chunk.
    lookahead_ms: float | None = None
    #: It works on a stream in the background, so its streams are always really paced. Calling
    #: `emit` with `heard_s`, or from another thread, says the same.
    asynchronous: bool = False
    #: It runs in a server: streams are always really paced, and memory is not measured.
    remote: bool = False
    #: `prepare`, `stream` and `transcribe` may be called from several threads at once. "batched"
    #: says that the adapter also merges the steps of those threads' streams into one.
    concurrency: Literal["shared", "batched"] | None = None
    #: Sentences that a reader of its figures needs. Reports print them.
    notes: Sequence[str] = ()

    #: A pydantic model that validates `options` into `self.settings`.
    Options: ClassVar[type[BaseModel] | None] = None
    #: The modules that `load` imports, and the extra of asrbench that installs them.
    requires: ClassVar[Sequence[str]] = ()
    extra: ClassVar[str | None] = None
    #: Modules that `load` imports, and that are slow to import but touch no device. Workers are
    #: then forked from a process that has imported them.
    preload: ClassVar[Sequence[str]] = ()
    #: It runs on an Apple GPU through torch, so `device: auto` may choose "mps".
    mps: ClassVar[bool] = False
    #: What its tests run against, in a few words. `asrbench adapters` shows it.
    tested: ClassVar[str] = ""

    def __init__(
        self,
        options: Mapping[str, Any] | None = None,
        device: str = "cpu",
        threads: int | None = None,
        base_dir: Path | None = None,
    ) -> None:
        self.options = dict(options or {})
        self.settings: Any = self.Options.model_validate(self.options) if self.Options else None
        #: "cpu", "mps", "cuda" or "cuda:N". An adapter that runs elsewhere corrects it in `load`.
        self.device = device
        self.threads = threads
        #: The suite's folder, which paths in `options` are relative to.
        self.base_dir = base_dir or Path.cwd()
        #: `with self.stage(name)` marks a stage. The harness replaces this while it times a call.
        self.stage: Callable[[str], AbstractContextManager[object]] = nullcontext

    def load(self) -> None:
        """Load the model. This is reported apart, and never timed as inference."""

    def prepare(self, decoding: Decoding) -> None:
        """Get ready for one call or stream, such as by connecting. It is timed apart."""

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> Iterable[str | Transcript]:
        """Return one result for each mono float32 array, in order."""
        raise NotImplementedError

    def begin_batch(
        self, audio: Sequence[Audio], decoding: Decoding
    ) -> Callable[[], Iterable[str | Transcript]]:
        """Do the host's part of `transcribe`, such as features, and return the rest as a function.

        On a GPU, `throughput` calls it from a second thread while the rest of the last batch runs.
        """
        return lambda: self.transcribe(audio, decoding)

    def stream(self, chunks: Iterator[Audio], emit: Emit, decoding: Decoding) -> str | Transcript:
        """Consume the paced chunks, `emit` the text so far, and return the final text."""
        raise NotImplementedError

    def ping(self) -> None:
        """Make one bare round trip to a remote engine. It is timed apart."""
        raise NotImplementedError

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        """Return the effective settings of such a call, as JSON values, for the report.

        Reports know the keys `dtype`, `model`, `revision` and, for a stream, `lookahead_ms`,
        `context_ms`, `effective_chunk_ms` and `method`. Others are listed as they are.
        """
        return {}

    def files(self) -> Iterable[Path]:
        """Return the local files of the loaded model, so that a change to them is noticed."""
        return ()

    def close(self) -> None:
        """Release what `load` took."""

    def abilities(self) -> dict[str, Any]:
        """What it declares, as the sample log stores it."""
        if self.concurrency not in (None, "shared", "batched"):
            raise InputError('its `concurrency` must be "shared", "batched" or None')
        return {
            "offline": self.defines("transcribe"),
            "streams": self.defines("stream") and bool(self.streams),
            "beams": bool(self.beams),
            "batches": bool(self.batches),
            "word_times": bool(self.word_times),
            "remote": bool(self.remote),
            "lookahead_ms": None if self.lookahead_ms is None else float(self.lookahead_ms),
            "stages": list(self.stages),
            "sample_rate": int(self.sample_rate),
            "concurrency": self.concurrency,
        }

    @classmethod
    def gpu_problem(cls) -> str | None:
        """Why its engine, as installed, cannot use an NVIDIA GPU. `auto` then takes the CPU."""
        return None

    @classmethod
    def defines(cls, method: str) -> bool:
        """Whether a subclass has its own `transcribe`, `stream`, `ping` or the like."""
        return getattr(cls, method) is not getattr(Adapter, method)
