"""The rows of the `load` and `throughput` measurements."""

from typing import Literal

from pydantic import Field

from asrbench.results.capacity_records import Serving, Traffic
from asrbench.results.rows import Row, Scored, Spread

DelayOf = Literal["answer", "final text", "turn", "request"]


class LoadRow(Row):
    traffic: Traffic
    level: float
    """Streams at once, or file requests per second."""
    chunk_ms: int | None = None
    silence_ms: int | None = None
    """The silence that ended a turn, where each stream was a call of turns."""
    delay_of: DelayOf | None = None
    """An answer is timed from when the chunk that it covers was due. Where answers have no audio
    position, the final text is timed from the end of the audio. A turn is timed from the end of
    its silence, and a request from its scheduled arrival."""
    delay_ms: Spread = Spread()
    calls: int = 0
    errors: int = 0
    rate_limited: int = 0
    """The errors that were a request to come back later. Under load, nothing is retried."""
    error_messages: dict[str, int] = Field(default_factory=dict)
    achieved: float | None = None
    """The mean number of streams that were playing, or requests answered per second."""
    setup_ms: Spread = Spread()
    send_lateness_ms: Spread = Spread()
    """How long after its scheduled time the client took up a chunk or a request."""
    client_limited: bool = False
    """The client could not keep its schedule, so the delays overstate the server's."""
    meets_budget: bool | None = None
    """Null is undecided. `reasons` gives the cause of that, or of a miss."""
    stable: bool | None = None
    """Whether its queue stays level. If not, the delays grow for as long as the load lasts."""
    p95_bounds_ms: tuple[float, float | None] | None = None
    """One-sided 95% bounds on the steady state's p95. Too few calls give no upper one."""
    duration_s: float | None = None
    serving: Serving | None = None
    """How a local engine took the calls: on one `shared` model, `batched` across streams, or in
    `workers` that each take one at a time."""
    workers: int | None = None
    peak_rss_bytes: int | None = None
    """Of all the workers together, with the pages that they share counted once."""
    peak_gpu_bytes: int | None = None
    """How far the whole device's use had grown, by the end of the level."""
    out_of_memory: bool = False
    searched: bool = False
    """`streams: auto` chose this level, and may have meant it to miss."""


class LoadLimitRow(Row):
    traffic: Traffic
    p95_budget_ms: float
    most: float | None = None
    """The highest level that meets the budget, with no miss below it."""
    missed_at: float | None = None
    """The lowest level that misses it."""
    searched: bool = False
    """`streams: auto` chose the levels."""
    calls_per_machine: int | None = None
    """The live calls that were playing at `most`."""
    cost_per_call_hour: float | None = None
    """On a machine that is that full, in the currency of the system's `price`."""
    verdict: str


class ThroughputRow(Row, Scored):
    batch_size: int
    beam_size: int
    workers: int
    audio_s: float | None = None
    compute_s: float | None = None
    """Each worker's share of the time from files to text, with failed calls and rate limits."""
    audio_hours_per_compute_hour: float | None = None
    """With every worker busy, and for the whole dataset where `limit` drew from it."""
    cost_per_audio_hour: float | None = None
    """In the currency of the system's `price`."""
    overlapped: bool = False
    """The host got each batch ready while the GPU worked on the one before."""
    joules_per_audio_hour: float | None = None
    """All that the GPU drew, by NVML's energy counter. The host's share is not in it."""
    idle_watts: float | None = None
    """What the GPU drew with the model loaded, and no work."""
    retries: int = 0
