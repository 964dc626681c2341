"""Whether streams fall further and further behind their audio, judged from their answers.

An engine that queues its input never holds up the feed, so only its answers can tell. A lag that
stays as it is, however long, is no backlog.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asrbench import student
from asrbench.results.capacity_records import Answer
from asrbench.results.records import Stream
from asrbench.scoring.timing import timeline
from asrbench.transcript import Word

#: Growth is in seconds of lag for each second of audio. Under the first there is none. An engine
#: keeps up once its growth is bounded by the second. The third is a backlog on clips of any length.
NO_GROWTH, BOUNDED_GROWTH, PLAIN_GROWTH = 0.01, 0.05, 0.1
#: Uneven speech alone can fake this much, where positions are guessed from the text's length.
GUESSED_GROWTH = 0.5
#: A change of lag within one stream that is too small to call a backlog.
SLACK_S = 0.5
#: Neighbouring answers are alike, so a stream counts as the medians of this many stretches.
STRETCHES = 8
CONFIDENCE = 0.99


class Lags(NamedTuple):
    """How far one stream's answers were behind the audio that they cover, in seconds."""

    positions: list[float]
    lags: list[float]
    audio_s: float
    #: From the end of the audio to the final text.
    final_s: float
    #: The positions are each answer's share of the final text.
    guessed: bool = False


class Backlog(NamedTuple):
    #: None if these streams leave it open.
    grows: bool | None
    growth: float | None = None


class _Slope(NamedTuple):
    value: float
    low: float
    high: float


def answer_lags(answers: Sequence[Answer], audio_s: float) -> Lags:
    """From a stream's answers, the last of which is its final text."""
    *partials, last = answers
    guessed = all(answer.heard_s is None for answer in partials)
    positions, lags = list[float](), list[float]()
    for at, heard_s, length in partials:
        position = audio_s * min(length / max(last.length, 1), 1) if guessed else heard_s
        if position and position > (positions[-1] if positions else 0):
            positions.append(position)
            lags.append(at - position)
    return Lags(positions, lags, audio_s, last.at - audio_s, guessed)


def stream_lags(stream: Stream, words: Sequence[Word] | None) -> Lags:
    """By the positions that the engine gave or, failing those, by the reference's word times."""
    answers = [
        Answer(
            e.at,
            stream.due[e.chunk] if stream.asynchronous and e.chunk is not None else None,
            e.keep + len(e.add),
        )
        for e in stream.emissions
    ]
    found = answer_lags(answers, stream.audio_s[0])
    if found.guessed and words:
        spoken = timeline(stream.emissions).spoken(words)
        live = [(said.end, seen.first) for said, seen in spoken if seen.first < answers[-1].at]
        if len(live) > 1:
            ends, lags = [end for end, _ in live], [at - end for end, at in live]
            return found._replace(positions=ends, lags=lags, guessed=False)
    return found


def backlog(streams: Sequence[Lags]) -> Backlog:
    if not streams:
        return Backlog(None)
    answered = [stream for stream in streams if len(stream.positions) > 1]
    longest_s = max(stream.audio_s for stream in streams)
    within = _slope([_stretches(stream) for stream in answered])
    growth = within.value if within else None
    if within and within.low > NO_GROWTH:
        large = within.low > PLAIN_GROWTH or within.value * longest_s > SLACK_S
        if any(stream.guessed for stream in answered):
            large &= within.low > GUESSED_GROWTH or _outlast_their_audio(answered)
        return Backlog(True if large else None, growth)
    # Answers that all come at once, after the audio, have a growth of -1 and show nothing.
    level = within and within.value > -0.5 and _end_as_they_began(answered)
    if within and level and within.high < max(BOUNDED_GROWTH, SLACK_S / longest_s):
        return Backlog(False, growth)
    finals = np.array([(stream.audio_s, stream.final_s) for stream in streams])
    if np.median(finals[:, 1] - np.maximum(SLACK_S, NO_GROWTH * finals[:, 0])) <= 0:
        return Backlog(False, growth)
    across = _slope([finals]) if np.ptp(finals[:, 0]) > SLACK_S else None
    if across and across.high < BOUNDED_GROWTH:
        return Backlog(False, across.value)
    # Up to 1, it may be an engine that is quick enough, and starts when the audio ends.
    return Backlog(True, across.value) if across and across.low > 1 else Backlog(None, growth)


def _stretches(stream: Lags) -> np.ndarray:
    points = np.column_stack([stream.positions, stream.lags])
    parts = np.array_split(points, min(len(points), STRETCHES))
    return np.array([np.median(part, axis=0) for part in parts])


def _slope(groups: Sequence[np.ndarray]) -> _Slope | None:
    """The slope that groups of (x, y) points share, each with its own intercept."""
    centred = [(group - group.mean(axis=0)).T for group in groups]
    spread = sum(x @ x for x, _ in centred)
    freedom = sum(len(group) - 1 for group in groups) - 1
    if freedom < 1 or not spread:
        return None
    slope = sum(x @ y for x, y in centred) / spread
    residuals = [(x, y - slope * x) for x, y in centred]
    within = np.sqrt(sum(r @ r for _, r in residuals) / freedom / spread)
    half = student.reach(within, freedom, 1 - CONFIDENCE)
    if (count := len(groups)) > 2:  # a stall tilts a whole stream
        between = np.sqrt(count / (count - 1) * sum((x @ r) ** 2 for x, r in residuals)) / spread
        half = max(half, student.reach(between, count - 1, 1 - CONFIDENCE))
    return _Slope(float(slope), float(slope - half), float(slope + half))


def _outlast_their_audio(streams: Sequence[Lags]) -> bool:
    """Whether answers span more time than their audio, without the last, which may be a flush."""
    spans = [s.positions[-2] + s.lags[-2] - s.positions[0] - s.lags[0] for s in streams]
    return sum(spans) > (1 + NO_GROWTH) * sum(stream.audio_s for stream in streams)


def _end_as_they_began(streams: Sequence[Lags]) -> bool:
    """Whether the final texts came about as promptly as the answers before them."""
    excess = [
        s.final_s - (s.positions[0] + s.lags[0] if s.guessed else s.lags[-1] + s.audio_s / 2)
        for s in streams
    ]
    return bool(np.median(excess) <= SLACK_S)
