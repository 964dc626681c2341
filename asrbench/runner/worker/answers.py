"""Checking what an adapter returns, and making it plain data."""

import math
from collections.abc import Mapping
from typing import Any

from asrbench.errors import AsrbenchError
from asrbench.transcript import Transcript

PlainWords = list[tuple[str, float, float]]


def finish(answer: object) -> tuple[str, list[Any] | None]:
    """Complete a lazy answer. This belongs inside the timer."""
    if isinstance(answer, str):
        return answer, None
    if isinstance(answer, Transcript) and isinstance(answer.text, str):
        return answer.text, None if answer.words is None else list(answer.words)
    kind = type(answer.text if isinstance(answer, Transcript) else answer).__name__
    raise AsrbenchError(f"the adapter returned {kind} where a str or a Transcript belongs")


def finish_batch(returned: Any, count: int) -> list[tuple[str, list[Any] | None]]:
    """Complete what `transcribe` returned for so many clips."""
    if returned is None or isinstance(returned, str | Transcript):
        raise AsrbenchError("transcribe must return a list, with one result for each clip")
    answers = [finish(answer) for answer in returned]
    if len(answers) != count:
        raise AsrbenchError(f"transcribe returned {len(answers)} results for {count} clips")
    return answers


def plain(answers: list[tuple[str, list[Any] | None]]) -> dict[str, Any]:
    words = [None if found is None else [_word(word) for word in found] for _, found in answers]
    return {
        "texts": [plain_text(text) for text, _ in answers],
        "words": words if any(found is not None for found in words) else None,
    }


def plain_text(text: str) -> str:
    """A true str, without the lone surrogates that JSON cannot hold."""
    return text.encode(errors="replace").decode()


def _word(word: Any) -> tuple[str, float, float]:
    if isinstance(word, Mapping):
        word = word["word"], word["start"], word["end"]
    elif hasattr(word, "word"):
        word = word.word, word.start, word.end
    text, start, end = word
    if not math.isfinite(start + end):
        raise AsrbenchError(f"the adapter gave the word {text!r} the times {start} and {end}")
    return plain_text(text), float(start), float(end)
