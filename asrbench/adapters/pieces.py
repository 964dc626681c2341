"""Cut audio into the pieces that an engine takes, and join the pieces that it gives."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from asrbench.adapters.base import Audio
from asrbench.transcript import Transcript, Word


def at_least(clip: Audio, samples: int) -> Audio:
    """The clip, with silence added if it is too short for an engine to take."""
    return np.pad(clip, (0, samples - len(clip))) if len(clip) < samples else clip


def windows(clip: Audio, rate: int, longest_s: float) -> Iterator[Audio]:
    """Split a clip into windows, each ending in the quietest 200 ms of its last third."""
    longest, pause = int(longest_s * rate), rate // 5
    while len(clip) > longest:
        # A last window of a moment's length would have a model make words up.
        end = min(longest, len(clip) - longest // 6)
        start = end - longest // 3
        energy = np.cumsum(np.square(clip[start:end], dtype=np.float64))
        cut = start + int(np.argmin(energy[pause:] - energy[:-pause])) + pause // 2
        yield clip[:cut]
        clip = clip[cut:]
    yield clip


def in_windows(
    transcribe: Callable[[list[Audio]], Sequence[Transcript]],
    audio: Sequence[Audio],
    rate: int,
    longest_s: float | None,
) -> list[Transcript]:
    """Transcribe clips with an engine that takes `longest_s` at most, in batches no larger."""
    if longest_s is None:
        return list(transcribe(list(audio)))
    split = [list(windows(clip, rate, longest_s)) for clip in audio]
    waiting = (window for parts in split for window in parts)
    batches = iter(lambda: list(islice(waiting, len(audio))), [])
    results = (result for batch in batches for result in transcribe(batch))
    return [_joined([(next(results), len(part) / rate) for part in parts]) for parts in split]


def _joined(parts: list[tuple[Transcript, float]]) -> Transcript:
    words, at = [], 0.0
    for part, seconds in parts:
        words += [Word(word, at + start, at + end) for word, start, end in part.words or ()]
        at += seconds
    text = " ".join(part.text for part, _ in parts if part.text)
    return Transcript(text, None if parts[0][0].words is None else words)


def long_form(longest_s: float | None) -> str:
    """What `in_windows` does with a long clip, for a report."""
    return f"split at pauses into windows of {longest_s:g} s at most" if longest_s else "whole"


def words_of(tokens: Iterable[tuple[str, float, float]], duration_s: float) -> list[Word]:
    """Join timed tokens into words. A token that starts with a space starts a word."""
    words: list[Word] = []
    fresh = True
    for token, start, end in tokens:
        fresh |= token.startswith(" ")
        start, end = min(float(start), duration_s), min(float(end), duration_s)
        if not (text := token.strip()):
            continue
        if fresh:
            words.append(Word(text, start, end))
        else:
            # A full stop is often written long after the word has ended.
            spoken = any(map(str.isalnum, text))
            last = words[-1]
            words[-1] = Word(last.word + text, last.start, end if spoken else last.end)
        fresh = False
    return words


def steps(chunks: Iterable[Audio], size: int) -> Iterator[Audio]:
    """Re-cut a stream into steps of one size. Silence fills the last."""
    held = np.zeros(0, np.float32)
    for chunk in chunks:
        held = np.concatenate([held, chunk])
        while len(held) >= size:
            yield held[:size]
            held = held[size:]
    if len(held):
        yield at_least(held, size)
