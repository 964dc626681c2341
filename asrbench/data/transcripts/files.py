"""Tells a transcript's format from its content, and hands it to that format's reader."""

import re
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

from asrbench.data.text import Complain, composed, lines
from asrbench.data.transcripts import nist, rev, subtitles
from asrbench.data.transcripts.passage import Passage
from asrbench.errors import InputError

#: Of several transcripts with one name, the first of these is read.
READERS: dict[str, Callable[[Path, Complain], list[Passage]]] = {
    "stm": nist.read_stm,
    "nlp": rev.read,
    "ctm": nist.read_ctm,
    "vtt": subtitles.read,
    "srt": subtitles.read,
}
PLAIN = ("txt", "lab")
_SNIFFED_LINES = 50
_NUMBER = r"\d+(?:\.\d+)?"
_NIST_LINES = {
    "ctm": re.compile(
        rf"\S+\s+\w\s+({_NUMBER}\s+{_NUMBER})\s+\S+(?:\s+(?:-?{_NUMBER}|NA)(?:\s+[a-z].*)?)?"
    ),
    "stm": re.compile(rf"\S+\s+\w\s+\S+\s+({_NUMBER}\s+{_NUMBER})(?:\s.*)?"),
}
# The first lines of formats that hold speech among much else, and that are not read here.
_FOREIGN = {
    "SubStation subtitles": r"\[Script Info\]",
    "XML or HTML": r"(?i)<(?:\?xml|tt\b|sami\b|html\b|!doctype)",
    "a Praat TextGrid": r'File type = "ooText',
    "RTF": r"\{\\rtf",
    "RTTM": r"(?:SPEAKER|SPKR-INFO|LEXEME) \S+ \d+ ",
    "SubViewer subtitles": r"\d+:\d\d:\d\d\.\d+,\d+:\d\d:\d\d",
    "a recogniser's log, with times": r"\[[\d:.,]+s? *--?> *[\d:.,]+s?\]",
}


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix.lstrip(".")


def name_of(path: Path) -> str:
    """A file's name without its format's suffix."""
    return composed(Path(re.sub(r"(?i)\.gz$", "", path.name)).stem)


def format_of(path: Path) -> str | None:
    """One of READERS, or None for other text. Raises InputError for a format with no reader."""
    start = [text for _, text in islice(lines(path), _SNIFFED_LINES)]
    first, suffix = "".join(start[:1]), suffix_of(path)
    if first.startswith("WEBVTT"):
        return "vtt"
    if any(map(subtitles.TIMING.fullmatch, start)):
        return "srt"
    if rev.HEADER.match(first):
        return "nlp"
    for what, opening in _FOREIGN.items():
        if re.match(opening, first):
            raise InputError(f"{path}: is {what}. Save it as SRT, WebVTT, STM, CTM or plain text")
    if suffix in READERS:
        return suffix
    body = [text for text in start if not text.startswith(nist.COMMENT)]
    for name, pattern in _NIST_LINES.items():
        times = [match[1] for text in body if (match := pattern.fullmatch(text))]
        # Kaldi's `u1 5 0 2 7` has neither decimal times nor the same id twice.
        repeats = len({text.split()[0] for text in body}) < len(body)
        if body and len(times) == len(body) and (repeats or all("." in pair for pair in times)):
            return name
    return None


def read_passages(path: Path, complain: Complain, format: str | None = None) -> list[Passage]:
    """A transcript file's passages. One in none of the formats is the plain text of a recording."""
    if not (format := format_of(path) or format):
        return [plain_passage(path)]
    passages = READERS[format](path, complain)
    return [
        passage._replace(recording=composed(passage.recording) if passage.line else name_of(path))
        for passage in passages
    ]


def plain_passage(path: Path) -> Passage:
    return Passage(path, None, name_of(path), " ".join(line for _, line in lines(path)))


def one_for_each_name(files: Iterable[Path], suffixes: Iterable[str]) -> dict[Path, Path]:
    """By path without suffix, the file whose suffix comes first in `suffixes`."""
    ranks = {suffix: rank for rank, suffix in enumerate(suffixes)}
    known = [file for file in files if suffix_of(file) in ranks]
    known.sort(key=lambda file: -ranks[suffix_of(file)])
    return dict(sorted({file.with_name(name_of(file)): file for file in known}.items()))
