"""NIST's STM, which times segments, and CTM, which times words."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from asrbench.data.markup import has_markup
from asrbench.data.text import Complain, lines, seconds
from asrbench.data.transcripts.passage import Passage, is_spoken, middle
from asrbench.transcript import Word

COMMENT = ";;"
#: The text of a segment that is left out of scoring.
IGNORED = re.compile("ignore[_ ]time[_ ]segment[_ ]in[_ ]scoring", re.I)
_LABELS = re.compile(r"^<[^<>]*>")
# Sentence and silence marks, noise words, and the number of a pronunciation, as in `A(2)`.
_SPHINX_MARKS = re.compile(r"</?s>|<sil>|\+\+\w+\+\+|(?<=\w)\(\d\)", re.I)
_TED_LIUM_NOISE = re.compile(r"\{[A-Z]+\}")
_TRN_LINE = re.compile(r"(.*)\(([^()]+)\)")
_ALTERNATION = {"<ALT_BEGIN>": "{", "<ALT>": "/", "<ALT_END>": "}"}
_CONFIDENCE = re.compile(r"[-+\d.,e]+|<?n/?a>?|nan|none|\*", re.I)


def parse_trn(line: str) -> tuple[str, str] | None:
    """The id and the words of `<s> THE WORDS </s> (id)`. A score may follow the id."""
    if match := _TRN_LINE.fullmatch(line):
        name = re.sub(r"\s+-?\d+$", "", match[2].strip())
        return name, " ".join(_SPHINX_MARKS.sub("", match[1]).split())
    return None


def _fields(path: Path) -> Iterator[tuple[int, list[str]]]:
    return ((n, line.split()) for n, line in lines(path) if not line.startswith((COMMENT, "#")))


def read_stm(path: Path, complain: Complain) -> list[Passage]:
    passages = []
    for line, fields in _fields(path):
        try:
            if len(fields) < 5:
                raise ValueError("expected an STM line: `recording channel speaker start end text`")
            name, channel, speaker = fields[:3]
            span = seconds(fields[3], "start"), seconds(fields[4], "end")
            if span[1] < span[0]:
                raise ValueError(f"the segment ends at {span[1]:g} s, before it starts")
            text = _SPHINX_MARKS.sub("", _LABELS.sub("", " ".join(fields[5:])))
            text = " ".join(_TED_LIUM_NOISE.sub("", text).split())
            passage = Passage(path, line, name, text, channel.upper(), span, speaker)
            passages.append(
                passage._replace(markup=has_markup(text), ignored=bool(IGNORED.search(text)))
            )
        except ValueError as error:
            complain(f"{path}:{line}: {error}")
    return passages


def read_ctm(path: Path, complain: Complain) -> list[Passage]:
    """A passage for each channel of each recording."""
    tracks: dict[tuple[str, str], list[Word]] = defaultdict(list)
    first_lines: dict[tuple[str, str], int] = {}
    for line, fields in _fields(path):
        try:
            if len(fields) < 5 or not all(map(_CONFIDENCE.fullmatch, fields[5:6])):
                raise ValueError("expected a CTM line: `recording channel start duration word`")
            track = fields[0], fields[1].upper()
            first_lines.setdefault(track, line)
            if mark := _ALTERNATION.get(fields[4].upper()):
                tracks[track].append(Word(mark, -1, -1))
            elif fields[4] == "@":
                tracks[track].append(Word("@", -1, -1))
            else:
                start = seconds(fields[2], "start")
                end = round(start + seconds(fields[3], "duration"), 6)
                tracks[track] += [Word(fields[4], start, end)] * is_spoken(fields[4])
        except ValueError as error:
            complain(f"{path}:{line}: {error}")
    passages = []
    for (name, channel), words in tracks.items():
        line, timed = first_lines[name, channel], all(word.start >= 0 for word in words)
        if timed:
            words.sort(key=middle)
        text = " ".join(word.word for word in words)
        try:
            passage = Passage(path, line, name, text, channel, markup=has_markup(text))
            passages.append(passage._replace(words=tuple(words) if timed else None))
        except ValueError as error:
            complain(f"{path}:{line}: {error}")
    return passages
