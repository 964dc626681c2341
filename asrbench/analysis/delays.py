"""The delays of one stream, in seconds."""

from collections.abc import Sequence
from dataclasses import dataclass

from asrbench.results.records import Stream
from asrbench.scoring.timing import split_words, timeline
from asrbench.transcript import Word


@dataclass(frozen=True)
class Delays:
    """Each list is empty where the stream gives no such delay."""

    #: One for each chunk that caused a new token.
    first_token: list[float]
    #: One for each matched word.
    word_first: list[float]
    word_lasting: list[float]
    to_first_word: list[float]
    final: list[float]
    endpoint: list[float]
    timed_words: int
    updates: int
    revisions: int


def delays(stream: Stream, reference: Sequence[Word] | None) -> Delays:
    shown = timeline(stream.emissions)
    caused: dict[int, float] = {}
    for update in shown.updates:
        if update.adds and update.chunk is not None:
            caused.setdefault(update.chunk, update.at - stream.due[update.chunk])
    whole = not stream.stopped
    words = reference if reference and whole else []
    spoken = shown.spoken(words)
    speech_end = max((word.end for word in words), default=stream.audio_s[0])
    return Delays(
        first_token=list(caused.values()),
        word_first=[seen.first - said.end for said, seen in spoken],
        word_lasting=[seen.lasting - said.end for said, seen in spoken],
        to_first_word=[update.at for update in shown.updates[:1]],
        final=[stream.emissions[-1].at - stream.audio_s[0] - stream.silence_s] if whole else [],
        endpoint=[] if shown.endpoint is None or not whole else [shown.endpoint - speech_end],
        timed_words=len(split_words(words)),
        updates=len(shown.updates),
        revisions=sum(update.revises for update in shown.updates),
    )
