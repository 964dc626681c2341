"""Checks that transcript files belong together, and says who spoke."""

import re
from pathlib import Path

from asrbench.data.text import composed, keyed_lines, lines
from asrbench.errors import InputError
from asrbench.scoring.transcripts import Utterance, read_transcripts

Transcripts = dict[str, Utterance]


def read_references(path: Path, format: str | None) -> Transcripts:
    references = read_transcripts(path, format)
    if not references:
        raise InputError(f"{path}: holds no transcripts")
    # Read as Kaldi text, plain sentences would lose their first words and still get a score.
    firsts = [name.rstrip(",.?!") for name in references]
    if (
        format is None
        and path.suffix.lower() == ".txt"
        and all(name.replace("'", "").isalpha() for name in firsts)
        and max(map(len, firsts)) > 1
        and "\t" not in next(lines(path))[1]
    ):
        raise InputError(
            f"{path}: is {firsts[0]!r} an id or the first word? Add --format kaldi if the lines "
            "start with ids, or --format lines to pair the files line by line"
        )
    return references


def read_hypotheses(path: Path, format: str | None, references: Transcripts) -> Transcripts:
    hypotheses = read_transcripts(path, format, hypotheses=True)
    if format == "lines" and len(hypotheses) != len(references):
        raise InputError(
            f"{path}: has {len(hypotheses):,} lines where the references have {len(references):,}"
        )
    if hypotheses and hypotheses.keys().isdisjoint(references):
        raise InputError(
            f"{path}: none of its ids is in the references. It starts with "
            f"{next(iter(hypotheses))!r}, and they start with {next(iter(references))!r}"
        )
    return hypotheses


def with_speakers_from_file(references: Transcripts, utt2spk: Path) -> Transcripts:
    problems: list[str] = []
    listed = keyed_lines(utt2spk, problems.append)
    if problems:
        raise InputError(*problems)
    speakers = {composed(name): speaker for name, (_, speaker) in listed.items()}
    return _with_speakers(references, speakers, f"{utt2spk} has")


def with_speakers_from_ids(references: Transcripts, pattern: str) -> Transcripts:
    try:
        search = re.compile(pattern).search
    except re.error as error:
        raise InputError(f"{pattern!r} is not a regular expression: {error}") from None
    speakers = {name: m[m.lastindex or 0] for name in references if (m := search(name))}
    return _with_speakers(references, speakers, f"the pattern {pattern!r} finds")


def _with_speakers(references: Transcripts, speakers: dict[str, str], source: str) -> Transcripts:
    if unknown := [name for name in references if not speakers.get(name)]:
        raise InputError(f"{source} no speaker for {len(unknown):,} ids, such as {unknown[0]!r}")
    return {name: entry._replace(speaker=speakers[name]) for name, entry in references.items()}
