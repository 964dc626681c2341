"""SRT and WebVTT. Cue times are for display, so a file is one passage."""

import html
import re
from collections.abc import Iterator
from itertools import pairwise, starmap
from pathlib import Path
from typing import NamedTuple

from asrbench.data.text import Complain, raw_lines, seconds
from asrbench.data.transcripts.passage import Passage

_TIME = r"((?:\d+:)?\d\d?:\d\d(?:[.,]\d+)?)"
TIMING = re.compile(rf"{_TIME}\s*-->\s*{_TIME}(?:\s.*)?")
_TIMING_ATTEMPT = re.compile(r"\d+:\d.*(?:->|[-\u2013\u2014]\s*>)")
_NO_CUE = re.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)(?:\s|$)")
# Ruby readings, tags, the times of words, and SubStation's overrides such as {\an8}.
_TAGS = re.compile(r"<rt\b.*?(?:</rt>|(?=</ruby>))|</?[a-z][^<>]*>|<[\d:.]+>|\{\\[^{}]*\}", re.I)
_SOUNDS = re.compile(r"\[[^\[\]]*\]|[♪♫]")
# The dash or arrows of a new speaker, and a name in capitals.
_SPEAKER = re.compile(
    r"^\s*(?:(?:[-\u2013\u2014](?!\d)|>>+)\s*)?(?:[A-Z][A-Z.' ]+(?: \d+|_\d+)?:(?=\s|$))?"
)
_ASIDE = re.compile(r"\([^()]*\)")
# Cues that roll follow one another at once.
_ROLLING_GAP_S = 0.1


class _Cue(NamedTuple):
    start: float
    end: float
    lines: list[str]


def read(path: Path, complain: Complain) -> list[Passage]:
    cues = sorted(_cues(path, complain), key=lambda cue: cue.start)
    spoken = [cue._replace(lines=_spoken(cue.lines)) for cue in cues]
    text = " ".join(_unrolled([cue for cue in spoken if cue.lines]))
    return [Passage(path, None, "", text)]


def _cues(path: Path, complain: Complain) -> Iterator[_Cue]:
    lines = [line.lstrip("\ufeff").rstrip("\n") for line in raw_lines(path)]
    timings = [TIMING.fullmatch(line.strip()) for line in lines]
    is_vtt = next(filter(str.strip, lines), "").startswith("WEBVTT")
    cue, in_cue, in_note = None, False, False
    for index, (raw, timing) in enumerate(zip(lines, timings, strict=True)):
        line, before_timing = raw.strip(), any(timings[index + 1 : index + 2])
        if timing:
            times = (seconds(time, "time", decimal_comma=True) for time in timing.groups())
            cue, in_cue, in_note = _Cue(next(times), next(times), []), True, False
            yield cue
        elif not line:
            if not raw or (cue and cue.lines):  # YouTube starts a cue with a line of one space
                in_cue = in_note = False
        elif in_note or (is_vtt and not in_cue and _NO_CUE.match(line)):
            in_note = True
        elif before_timing and (line.isdecimal() or (is_vtt and not in_cue)):
            continue  # the cue's number or name
        elif _TIMING_ATTEMPT.match(line):
            complain(f"{path}:{index + 1}: expected times such as 00:00:01,000 --> 00:00:02,500")
            return
        elif cue is None or (not in_cue and (is_vtt or line.isdecimal())):
            complain(f"{path}:{index + 1}: {line[:40]!r} is in no cue: a line of times must follow")
            return
        else:
            cue.lines.append(line)


def _spoken(lines: list[str]) -> list[str]:
    """A cue's lines without formatting, speakers' names and descriptions of sounds."""
    text = _SOUNDS.sub(
        " ", html.unescape(_TAGS.sub("", re.sub(r"<br ?/?>|\\N", "\n", "\n".join(lines))))
    )
    bare = (" ".join(_SPEAKER.sub("", line).split()) for line in text.split("\n"))
    return [line for line in bare if any(map(str.isalnum, line)) and not _ASIDE.fullmatch(line)]


def _unrolled(cues: list[_Cue]) -> Iterator[str]:
    """Each line once. A rolling caption starts with the last lines of the one before it."""
    repeats = [0, *starmap(_repeated, pairwise(cues))]
    moved_up = sum(
        count > 0 and before.lines != cue.lines
        for count, (before, cue) in zip(repeats[1:], pairwise(cues), strict=True)
    )
    # In captions that do not roll, a line that comes twice was said twice.
    rolls = moved_up > 0 and 2 * moved_up >= len(cues) - 1
    for count, cue in zip(repeats, cues, strict=False):
        yield from cue.lines[count if rolls else 0 :]


def _repeated(before: _Cue, cue: _Cue) -> int:
    if cue.start - before.end > _ROLLING_GAP_S:
        return 0
    return max(
        (n for n in range(1, len(cue.lines) + 1) if before.lines[-n:] == cue.lines[:n]), default=0
    )
