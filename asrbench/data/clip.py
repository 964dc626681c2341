"""A clip, and where its audio is."""

from dataclasses import dataclass, field

from asrbench.transcript import Word


@dataclass(frozen=True, slots=True)
class Degradation:
    """What is done to one clip to make a degraded copy of it."""

    seed: int
    reverb: float | str | None = None
    """A reverberation time in seconds, or the file of an impulse response."""
    noise: str | None = None
    """A file. None is white noise."""
    snr_db: float | None = None
    codec: str | None = None
    kbps: int = 0
    phone: bool = False


@dataclass(frozen=True, slots=True)
class Source:
    """Where a clip's audio is. Every field of a plain one is safe to send as JSON."""

    path: str
    """An audio file; or the Parquet file that embeds it; or the folder that `command` runs in."""
    offset_s: float = 0.0
    duration_s: float | None = None
    """None reads to the end."""
    channel: int | None = None
    """None averages the channels."""
    command: str | None = None
    embedded: str | None = None
    """The place in a Parquet file, as `row group:row:column`."""
    degradation: Degradation | None = None

    @property
    def is_plain(self) -> bool:
        """Whether `decode` can read this without `materialise`."""
        return self.command is None and self.embedded is None and self.degradation is None

    @property
    def recording(self) -> tuple[str, str | None, str | None]:
        """Equal for all the segments, channels and degraded copies of one recording."""
        return self.path, self.command, self.embedded


@dataclass(frozen=True, slots=True)
class Clip:
    id: str
    dataset: str
    source: Source
    duration_s: float
    """Measured from the audio, whatever the manifest says."""
    text: str | None = None
    """None where there is no reference. An empty string is a reference with no words."""
    language: str = "en"
    words: tuple[Word, ...] | None = None
    columns: dict[str, str] = field(default_factory=dict, hash=False)
    weight: float = 1.0
    """Under `limit`, the seconds of the whole dataset that each second of it stands for."""
    copy_of: tuple[str, str] | None = None
    """For a degraded copy, the dataset and id of its source clip."""
    entities: tuple[str, ...] = ()
    """The phrases that must be right."""
    markup: bool = False
    """Its text has NIST's alternations and optional words."""

    @property
    def entry(self) -> str:
        """The suite's dataset that it came from. A copy has a `dataset` of its own."""
        return self.copy_of[0] if self.copy_of else self.dataset
