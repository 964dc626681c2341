"""The lines of `samples.jsonl` that `load` and `throughput` write. Add fields with defaults."""

from typing import Literal, NamedTuple

from msgspec import Struct

from asrbench.results.record import Record

Traffic = Literal["streams", "requests"]
Serving = Literal["shared", "batched", "workers"]


def fleet_measure(workers: int) -> str:
    """The `measure` of a throughput pass's samples."""
    return f"throughput with {workers} worker{'s' * (workers != 1)}"


class Answer(NamedTuple):
    """One answer to a stream."""

    #: From the start of the audio.
    at: float
    #: The audio position that it covers, if the engine gives one.
    heard_s: float | None
    #: Of the text so far, in characters.
    length: int


class Visit(Struct, omit_defaults=True, gc=False):
    """One request or stream under load."""

    error: str | None = None
    #: The error was a request to come back later.
    limited: bool = False
    setup_s: float | None = None
    #: How long after its scheduled time the client took up the request, or each chunk.
    late: list[float] = []
    #: For each chunk that brought new text, the time from when it was due.
    answers: list[float] = []
    #: From a request's scheduled time, or the end of a whole utterance, to the final text.
    final_s: float | None = None
    #: When a request was answered, from the start of the level.
    ended_s: float = 0
    #: How much of its delay a local engine's worker spent on it, and not on those before it.
    service_s: float | None = None
    #: How much of the timed window a stream was playing for.
    playing_s: float = 0
    #: When it was due to start, from the start of the level.
    began_s: float | None = None
    #: Its clip's place in the level's `clips`, and how much of that clip was played.
    clip: int | None = None
    audio_s: float | None = None
    #: All of a stream's answers, with the final text last.
    course: list[Answer] = []


class Level(Record, kw_only=True):
    """One level of the load sweep."""

    system: str
    traffic: Traffic
    #: Streams at once, or requests per second.
    amount: float
    clips: list[str]
    visits: list[Visit]
    #: How late an idle thread of the client woke, and the cores' worth of time that it used.
    client_lag: list[float]
    client_cpu: float | None
    #: Null in older runs, whose levels lasted the suite's `duration_s` or 20 s, and whose streams
    #: were cut to half of that.
    duration_s: float | None = None
    #: A short playing that only steers the search, and makes no row.
    trial: bool = False
    #: How much of it was played, if it was given up because too many calls were late.
    played_s: float | None = None
    #: Set where each call was a turn, which this much silence ended.
    silence_ms: int | None = None
    #: Turns were given whole, as files.
    whole_turns: bool = False
    #: The share of a call's time that is in its turns.
    sent_share: float | None = None
    #: These four are set for a local engine.
    serving: Serving | None = None
    workers: int | None = None
    peak_rss_bytes: int | None = None
    peak_gpu_bytes: int | None = None
    #: Why it could not be played in the machine's memory.
    out_of_memory: str | None = None


class Fleet(Record, kw_only=True):
    """A throughput pass has ended. Its calls are the `Call` lines before it."""

    system: str
    #: For each worker, its time from files to text.
    busy_s: list[float]
    elapsed_s: float
    #: The clips that it finished, and the number that it did not.
    clips: list[str]
    failed: int
    retries: int
    #: Each finished clip's share of its call's time. Older passes lack it, and let workers idle.
    clip_s: list[float] = []
    #: The workers' time that went on failed calls and on waiting out rate limits.
    lost_s: float = 0
    failed_clips: list[str] = []
    #: The host got each batch ready while the device worked on the one before.
    overlapped: bool = False
    #: The GPU's mean power over the pass, and after it with the model still loaded.
    watts: float | None = None
    idle_watts: float | None = None
