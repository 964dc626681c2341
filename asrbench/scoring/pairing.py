"""Reads references with their hypotheses, checks that they belong together, and says who spoke."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from asrbench.data.columns import USUAL_NAMES, assign_roles
from asrbench.data.problems import Problems
from asrbench.data.reading import AUDIO_SUFFIXES, walk
from asrbench.data.text import composed, keyed_lines, lines
from asrbench.data.transcripts import files
from asrbench.data.transcripts.nist import parse_trn
from asrbench.data.transcripts.passage import Passage
from asrbench.errors import InputError
from asrbench.scoring import transcripts
from asrbench.scoring.recordings import paired
from asrbench.scoring.transcripts import Transcripts, read_transcripts

FORMATS = (*transcripts.FORMATS, *files.READERS)
# What tools put after a recording's name: `a.wav.txt`, `a.en.vtt`, `a.aligned.nlp`.
_LABEL = re.compile(
    rf"(?:{'|'.join(map(re.escape, AUDIO_SUFFIXES))}|\.aligned|\.[a-z]{{2}}(?:-\w+)?)$"
)


def read_sides(
    reference: Path, systems: Sequence[Path], format: str | None = None
) -> list[Transcripts]:
    """The references, then each system's hypotheses under the references' ids.

    Each path is a file of utterances, the transcript of recordings, or a folder of transcripts.
    """
    if format not in (None, *FORMATS):
        raise InputError(f"there is no format {format!r}. Choose from: {', '.join(FORMATS)}")
    paths = [reference, *systems]
    sides = [_recordings(path, format) for path in paths]
    if all(side is None for side in sides):
        references = read_references(reference, format)
        return [references, *(read_hypotheses(path, format, references) for path in systems)]
    others = next((side for side in sides if side), [])
    said, *heard = (
        _as_recordings(path, format, others, hypotheses=index > 0) if side is None else side
        for index, (path, side) in enumerate(zip(paths, sides, strict=True))
    )
    if not said:
        raise InputError(f"{reference}: holds no transcripts")
    named_by_file = not reference.is_dir() and said[0].line is None
    heard = [_renamed(*pair, said, named_by_file) for pair in zip(systems, heard, strict=True)]
    return paired(said, heard)


def _recordings(path: Path, format: str | None) -> list[Passage] | None:
    """The passages of a folder, or of a file in a format for recordings. Otherwise None."""
    problems, passages = Problems(), []
    if path.is_dir():
        suffixes = [format] if format in files.READERS else [*files.READERS, *files.PLAIN]
        found = files.one_for_each_name(walk(path), suffixes)
        if not found:
            raise InputError(f"{path}: holds no .{', .'.join(suffixes)} files")
        for name, file in found.items():
            if file.name.endswith(".trans.txt"):  # LibriSpeech
                passages += _utterances(file, "kaldi", hypotheses=False)
                continue
            own = composed(name.relative_to(path).as_posix())
            read = files.read_passages(file, problems.add)
            passages += [p if p.line else p._replace(recording=own) for p in read]
    elif format in transcripts.FORMATS:
        if (found_format := files.format_of(path)) in (files.suffix_of(path), "srt", "vtt", "nlp"):
            raise InputError(f"{path}: is {found_format}, not {format}. Leave out --format")
        return None
    elif files.format_of(path) or (format and files.suffix_of(path) not in files.PLAIN):
        passages = files.read_passages(path, problems.add, format)
    else:
        return None
    firsts: dict[tuple[str, str | None], Passage] = {}
    for passage in passages:
        first = firsts.setdefault((passage.recording, passage.channel), passage)
        if first.file != passage.file:
            problems.add(f"{passage.file}: {passage.recording!r} is also in {first.file}")
    if problems:
        raise problems.error()
    return passages


def _as_recordings(
    path: Path, format: str | None, others: list[Passage], *, hypotheses: bool
) -> list[Passage]:
    """A file with a line for each recording, or else the plain text of the only one."""
    format = format if format in transcripts.FORMATS else None
    is_text = not format and files.suffix_of(path) in (*files.PLAIN, "")
    if (
        is_text
        and len({passage.recording for passage in others}) == 1
        and not _has_ids(path, others[0])
    ):
        return [files.plain_passage(path)]
    return _utterances(path, format, hypotheses=hypotheses)


def _has_ids(path: Path, other: Passage) -> bool:
    """Whether a text file names a recording, rather than starting with a word like its name."""
    texts, name = [text for _, text in lines(path)], other.recording
    if any(text.startswith(('{"', "[{")) or "\t" in text for text in texts[:1]):
        return True
    if _matches([parsed[0] for text in texts if (parsed := parse_trn(text))], [name]):
        return True
    if other.text.casefold().startswith(name.casefold()) or (name.isalpha() and len(texts) > 1):
        return False
    return bool(_matches({text.split()[0] for text in texts}, [name]))


def _utterances(path: Path, format: str | None, *, hypotheses: bool) -> list[Passage]:
    return [
        Passage(
            path,
            u.line,
            name,
            u.text,
            speaker=u.speaker,
            entities=u.entities,
            markup=u.markup,
            language=u.language,
        )
        for name, u in read_transcripts(path, format, hypotheses=hypotheses).items()
    ]


def _renamed(
    path: Path, heard: list[Passage], said: list[Passage], named_by_file: bool
) -> list[Passage]:
    """A system's passages, under the references' names for the recordings."""
    own, theirs = ({passage.recording: None for passage in side} for side in (heard, said))
    if len(own) == len(theirs) == 1 and (named_by_file or not (heard[0].line or path.is_dir())):
        names = dict(zip(own, theirs, strict=True))  # `ref.srt` goes with `hyp.txt`
    else:
        names = _checked_matches(path, own, theirs)
    return [p._replace(recording=names.get(p.recording, p.recording)) for p in heard]


def _matches(ids: Collection[str], known: Collection[str]) -> dict[str, str]:
    """Each id's namesake among `known`, whatever its case, and with or without a label."""
    found = {name: name for name in ids if name in known}
    if strays := [name for name in ids if name not in known]:
        alike: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, names in enumerate((strays, (name for name in known if name not in found))):
            for name in names:
                alike[_LABEL.sub("", name.casefold())][side].append(name)
        found |= {own[0]: other[0] for own, other in alike.values() if len(own) == len(other) == 1}
    return found


def _checked_matches(path: Path, ids: Collection[str], known: Collection[str]) -> dict[str, str]:
    names = _matches(ids, known)
    if ids and not names:
        raise InputError(
            f"{path}: none of its ids is in the references. It starts with "
            f"{next(iter(ids))!r}, and they start with {next(iter(known))!r}"
        )
    return names


def read_references(path: Path, format: str | None) -> Transcripts:
    references = read_transcripts(path, format)
    if not references:
        raise InputError(f"{path}: holds no transcripts")
    first, utterance = next(iter(references.items()))
    if (
        format != "kaldi"
        and assign_roles([first], {"id": USUAL_NAMES["id"]}, {})
        and " " not in utterance.text
    ):
        raise InputError(
            f"{path}:{utterance.line}: this looks like a header, but {utterance.text!r} is not a "
            "usual name for the references. Call their column `text`"
        )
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
    names = _checked_matches(path, hypotheses, references)
    return {names.get(name, name): utterance for name, utterance in hypotheses.items()}


def with_speakers_from_file(references: Transcripts, utt2spk: Path) -> Transcripts:
    problems = Problems()
    listed = keyed_lines(utt2spk, problems.add)
    if problems:
        raise problems.error()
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
