"""The lines of `samples.jsonl`. Users store these: add fields with defaults, and change none.

A clip is named by its key, `dataset/id`. Times are seconds.
"""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict

from asrbench.results.capacity_records import Fleet, Level
from asrbench.results.record import Record
from asrbench.results.turn_records import Aligned, Utterance
from asrbench.transcript import Word

FORMAT_VERSION = 1

#: `handover` is the first call after another system's turn. A `check` repeats a timed call, to
#: tell whether its dither or a service's cache changed it. An `anchor` repeats one of an earlier
#: sitting, to tell how the machine's speed has changed. Only `timed` calls make figures.
Role = Literal["timed", "warmup", "handover", "check", "anchor"]
Clock = Literal["paced", "replay"]
Cause = Literal["error", "crash", "timeout", "out of memory", "setup"]


class Host(Struct, frozen=True):
    """The hardware that a run may use."""

    cpu: str
    cores: float
    memory_bytes: int
    os: str
    gpus: tuple[str, ...] = ()
    driver: str | None = None


class Run(Record, kw_only=True):
    """The first line."""

    format_version: int
    asrbench_version: str
    started: str
    name: str
    #: The keys that the user gave, without credentials.
    suite: dict[str, Any]
    host: Host
    #: Dataset name to the fingerprint of its audio and references.
    datasets: dict[str, str]
    warnings: list[str] = []
    #: Dataset name to the number of clips that `limit` drew from, where it left any out.
    drawn_from: dict[str, int] = {}
    #: Dataset name to the phrases to look for in every clip.
    keywords: dict[str, list[str]] = {}
    #: Which meaning the normaliser `auto` had.
    auto_version: int = 1
    #: What `warmup` was, if the suite left it out.
    default_warmup: int | str = 3


class Revised(Record, kw_only=True):
    """The run was resumed with this suite, which replaces the one before."""

    suite: dict[str, Any]


class Reference(Record, kw_only=True):
    """A clip, as its dataset describes it."""

    key: str
    dataset: str
    id: str
    duration_s: float
    text: str | None
    language: str
    words: list[Word] | None = None
    columns: dict[str, str] = {}
    weight: float = 1.0
    copy_of: tuple[str, str] | None = None
    entities: tuple[str, ...] = ()
    markup: bool = False

    @property
    def entry(self) -> str:
        """The suite's dataset that it came from. A degraded copy has a `dataset` of its own."""
        return self.copy_of[0] if self.copy_of else self.dataset


class Start(Record, kw_only=True):
    """A sitting began: the run's first, or a resumed one. Earlier failures are tried again."""

    time_limit_s: float | None = None


class Covered(Struct):
    """How much of one step a time limit left room for."""

    step: str
    system: str | None
    done: int
    planned: int


class End(Record, kw_only=True):
    """Everything that the suite asks for has been tried, or all that there was time for."""

    out_of_time: bool = False
    covered: list[Covered] = []
    #: Starting up took so much of the time limit that the run was let go past it.
    late: bool = False


class Abilities(Struct):
    offline: bool
    streams: bool
    beams: bool
    batches: bool
    word_times: bool
    remote: bool
    lookahead_ms: float | None
    stages: list[str]
    sample_rate: int
    concurrency: Literal["shared", "batched"] | None = None


class Engine(Record, kw_only=True):
    """What a system turned out to be, once loaded."""

    system: str
    abilities: Abilities
    device: str
    gpu: str | None
    threads: int | None
    notes: list[str]
    #: The adapter's own description of an offline call.
    settings: dict[str, Any]
    #: Library name to version.
    versions: dict[str, str]
    #: Module name to the hash of its source.
    code: dict[str, str]
    #: File name to the hash of its bytes.
    weights: dict[str, str]
    #: Option name to a few bits of a slow hash of it, for those that are stored masked.
    masked: dict[str, str] = {}

    @property
    def on_gpu(self) -> bool:
        return self.gpu is not None or self.device.startswith("cuda")


class Loaded(Record, kw_only=True):
    """A fresh worker is ready."""

    system: str
    worker: int
    seconds: float
    rss_bytes: int
    peak_rss_bytes: int
    round_trip_s: list[float] = []
    #: Where it ran, on a cluster.
    node: str | None = None
    #: Its hardware, if it made transcripts only: on other hardware, or beside other work.
    untimed_on: str | None = None
    #: How long the run waited for it, from starting its process.
    waited_s: float | None = None


class Settings(Record, kw_only=True):
    """The adapter's description of its calls at one beam size and chunk size."""

    system: str
    beam_size: int
    chunk_ms: int | None
    values: dict[str, Any]


class Sample(Record, kw_only=True):
    system: str
    worker: int
    #: `offline` (shared by accuracy, rtf and beam), `batch`, `streaming` and so on.
    measure: str
    role: Role = "timed"
    repeat: int
    beam_size: int
    clips: list[str]
    #: Unix time at which it ended.
    at: float
    #: One entry for each clip: the length of the decoded audio, and the raw result.
    audio_s: list[float]
    texts: list[str]
    words: list[list[Word] | None] | None = None
    retries: int = 0
    setup_s: float | None = None
    #: For each clip, the seed of the dither in the audio that its text came from. 0 is none.
    dither: list[int] | None = None


class StageTimes(Struct, omit_defaults=True, gc=False):
    """Time per stage, inside the boundary or not. `unmarked` is adapter time under no mark."""

    audio_decode: float | None = None
    resample: float | None = None
    features: float | None = None
    forward: float | None = None
    search: float | None = None
    postprocess: float | None = None
    unmarked: float | None = None

    def spent(self) -> dict[str, float]:
        return {name: seconds for name, seconds in asdict(self).items() if seconds is not None}

    @property
    def total(self) -> float:
        return sum(self.spent().values())


class Call(Sample, kw_only=True):
    """One timed call of `transcribe`."""

    #: Time inside the boundary.
    seconds: float
    stages: StageTimes
    #: How much of all stages was spent waiting for a CPU that other programs held, if known.
    queued_s: float | None = None


class Emission(Struct, array_like=True, gc=False):
    """A change of the shown text: the first `keep` characters stay, and `add` follows them."""

    at: float
    keep: int
    add: str
    #: The chunk that caused it, if that is known.
    chunk: int | None
    final: bool


class Stream(Sample, kw_only=True):
    """One clip fed in chunks. Times count from the start of its audio."""

    chunk_ms: int
    clock: Clock
    #: Silence that was played after the clip.
    silence_s: float = 0
    #: When each chunk that was fed was due, and how long after that the adapter took it.
    due: list[float]
    late: list[float]
    #: The last one is the returned text, unless the stream was stopped.
    emissions: list[Emission]
    #: Time that the adapter spent not waiting for audio.
    busy_s: float
    asynchronous: bool = False
    #: It fell too far behind, and was stopped before the clip's end.
    stopped: bool = False
    #: Set where it was played for `turns`.
    utterance: Utterance | None = None


class Memory(Record, kw_only=True):
    """A worker's memory at one batch size. The figures are null if it did not fit."""

    system: str
    batch_size: int
    fits: bool
    loaded_rss_bytes: int | None = None
    peak_rss_bytes: int | None = None
    peak_cuda_bytes: int | None = None
    peak_nvml_bytes: int | None = None
    nvml_method: str | None = None
    #: The pass over every clip that it was read after. None if it had a worker of its own.
    repeat: int | None = None


class Failure(Record, kw_only=True):
    system: str
    measure: str
    cause: Cause
    message: str
    clips: list[str] = []
    role: Role = "timed"
    beam_size: int | None = None
    chunk_ms: int | None = None
    batch_size: int = 1
    retries: int = 0

    @property
    def is_ceiling(self) -> bool:
        """Running out of memory on the batch curve is a result, not a fault."""
        return self.measure == "batch" and self.cause == "out of memory"

    @property
    def is_loss(self) -> bool:
        """Whether something that the suite asks for went unmeasured."""
        return self.role == "timed" and not self.is_ceiling


class Alone(Record, kw_only=True):
    """From here on, systems take whole blocks in turn, one in memory at a time."""

    reason: str


class Absent(Record, kw_only=True):
    """A node of the cluster was not used, or was lost."""

    node: str
    #: What happened, to follow the node's name.
    reason: str


class CpuUse(Record, kw_only=True):
    """How many of the run's cores were in use, on average, over a stretch of timed calls."""

    #: Unix time at which it ended.
    at: float
    seconds: float
    #: How much of that was spent in timed calls.
    timed_s: float
    cores: float
    own_cores: float
    other_cores: float


class Imported(Record, kw_only=True):
    """Code that a system's worker loaded after it was ready."""

    system: str
    #: Path, from the suite's folder if it is inside that, to the hash of its bytes.
    files: dict[str, str]


class Normalized(Record, kw_only=True):
    """What the user's own normaliser made of some texts, so that the run opens without it."""

    normalizer: str
    #: Raw text to normalised text.
    texts: dict[str, str]


AnyRecord = (
    Run
    | Revised
    | Reference
    | Start
    | End
    | Engine
    | Loaded
    | Settings
    | Call
    | Stream
    | Memory
    | Failure
    | Alone
    | Absent
    | Level
    | Fleet
    | CpuUse
    | Imported
    | Normalized
    | Aligned
)
