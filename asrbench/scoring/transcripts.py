"""Reads files of utterances: TSV, CSV, Kaldi text, TRN, JSON Lines, or plain lines."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from asrbench.data.columns import USUAL_NAMES, assign_roles
from asrbench.data.markup import has_markup
from asrbench.data.problems import Problems
from asrbench.data.records import as_text, default_id, parse_channel, parse_entities, uses_markup
from asrbench.data.table import Table, find_table, unquoted
from asrbench.data.text import Complain, composed, json_records, lines, raw_lines, seconds
from asrbench.data.transcripts.files import suffix_of
from asrbench.data.transcripts.nist import COMMENT, parse_trn
from asrbench.errors import InputError

FORMATS = ("tsv", "csv", "kaldi", "trn", "jsonl", "lines")
_HYPOTHESIS_NAMES = "pred_text hypothesis hyp prediction predicted_text " + USUAL_NAMES["text"]


class Utterance(NamedTuple):
    line: int
    text: str
    speaker: str | None = None
    language: str | None = None
    entities: tuple[str, ...] = ()
    markup: bool = False
    """Its text has NIST's alternations and optional words."""


Transcripts = dict[str, Utterance]
Entries = Iterator[tuple[str, Utterance]]


def read_transcripts(
    path: Path, format: str | None = None, *, hypotheses: bool = False
) -> Transcripts:
    """Utterances by id. Raises one InputError with every problem in the file."""
    problems = Problems()
    found: Transcripts = {}
    for name, utterance in _entries(path, format, hypotheses, problems.add):
        if (first := found.setdefault(composed(name), utterance)) is not utterance:
            hint = ". If the lines have no ids, add --format lines" if name.isalpha() else ""
            problems.add(
                f"{path}:{utterance.line}: the id {name!r} is also on line {first.line}{hint}"
            )
    if problems:
        raise problems.error()
    return found


def _entries(path: Path, format: str | None, hypotheses: bool, complain: Complain) -> Entries:
    if format == "lines":
        return ((str(n), Utterance(n, text.strip())) for n, text in enumerate(raw_lines(path), 1))
    usual = USUAL_NAMES | {"text": _HYPOTHESIS_NAMES} if hypotheses else USUAL_NAMES

    def score(header: list[str]) -> int:
        roles = assign_roles(header, usual, {})
        return len(roles) if "text" in roles and roles.keys() & {"id", "audio"} else 0

    if format == "jsonl" or (format is None and _is_json(path)):
        return _from_records(path, json_records(path, complain), usual, hypotheses, complain)
    if format in (None, "tsv", "csv") and (table := find_table(path, score)):
        return _from_records(path, table.records(complain), usual, hypotheses, complain)
    numbered = [(n, text) for n, text in enumerate(raw_lines(path), 1) if text.strip()]
    uncommented = [(n, text) for n, text in numbered if not text.lstrip().startswith(COMMENT)]
    format = format or _format_of(path, [text for _, text in uncommented])
    if format == "trn":
        return _from_trn(path, uncommented, hypotheses, complain)
    if format == "csv":
        delimiter = next((c for _, text in numbered for c in text if c in ",;"), ",")
        records = Table(path, delimiter, ["id", "text"], 0).records(complain)
        return _from_records(path, records, usual, hypotheses, complain)
    if format == "tsv" and _text_comes_first([text for _, text in numbered[:1000]]):
        raise InputError(f"{path}: which column is the id? Add a header that names id and text")
    return _from_lines(path, numbered, format, complain)


def _text_comes_first(texts: list[str]) -> bool:
    pairs = [cells for text in texts if len(cells := text.strip().split("\t")) == 2]
    spaced = [sum(" " in cell.strip() for cell in column) for column in zip(*pairs, strict=True)]
    return bool(pairs) and spaced[1] == 0 and 2 * spaced[0] > len(pairs)


def _is_json(path: Path) -> bool:
    start = next(lines(path), (0, ""))[1].replace(" ", "")
    return ".json" in path.name.lower() or start == "[" or start.startswith(('{"', "[{"))


def _format_of(path: Path, texts: list[str]) -> str:
    suffix = suffix_of(path)
    if suffix in ("trn", "transcription"):
        return "trn"
    if suffix in ("csv", "tsv"):
        return suffix
    # Most, not all: one line that lost its id must be an error, not a change of format.
    ids = {parsed[0] for text in texts[:1000] if (parsed := parse_trn(text.strip()))}
    if 2 * len(ids) > len(texts[:1000]):
        return "trn"
    return "tsv" if 2 * sum("\t" in text for text in texts) > len(texts) else "kaldi"


def _from_trn(
    path: Path, numbered: list[tuple[int, str]], hypotheses: bool, complain: Complain
) -> Entries:
    for line, raw in numbered:
        name, text = parse_trn(raw.lstrip("\ufeff").strip()) or ("", "")
        try:
            if not name:
                raise ValueError("no id in brackets at the end")
            yield name, Utterance(line, text, markup=not hypotheses and has_markup(text))
        except ValueError as error:
            complain(f"{path}:{line}: {error}")


def _from_lines(
    path: Path, numbered: list[tuple[int, str]], format: str, complain: Complain
) -> Entries:
    for line, raw in numbered:
        typed = raw.lstrip("\ufeff").rstrip()
        if format == "kaldi":
            cells = typed.split(None, 1)
        else:
            cells = [unquoted(cell.strip()) for cell in typed.split("\t")]
        if not cells or not cells[0]:
            complain(f"{path}:{line}: no id")
        elif len(cells) > 2:
            complain(f"{path}:{line}: {len(cells)} columns. Add a header that names id and text")
        elif len(cells) == 1 and " " in cells[0] and "\t" not in raw:
            complain(f"{path}:{line}: expected an id, a tab and the text")
        else:
            yield cells[0], Utterance(line, "".join(cells[1:]))


def _from_records(
    path: Path,
    records: Iterable[tuple[int, dict[str, Any]]],
    usual: dict[str, str],
    hypotheses: bool,
    complain: Complain,
) -> Entries:
    layouts: dict[tuple[str, ...], dict[str, str]] = {}
    text_column = None
    for line, record in records:
        if (names := tuple(record)) not in layouts:
            layouts[names] = assign_roles(names, usual, {})
        roles = layouts[names]
        cell = {role: v for role, name in roles.items() if (v := record[name]) not in (None, "")}
        text_column = text_column or roles.get("text")
        try:
            # A row that lacks `pred_text` must not be scored on the reference in its `text`.
            if roles.get("text", text_column) != text_column and hypotheses:
                raise ValueError(f"the text is in {roles['text']!r} here, {text_column!r} above")
            if "text" not in roles or (record[roles["text"]] is None and not hypotheses):
                raise ValueError(f"no text. The fields are: {', '.join(names)}")
            text, speaker, language = (
                as_text(cell.get(role, ""), role) for role in ("text", "speaker", "language")
            )
            entities = () if hypotheses else parse_entities(cell.get("entities", []))
            markup = not hypotheses and uses_markup(cell, text)
            yield (
                _id(cell),
                Utterance(line, text, speaker or None, language or None, entities, markup),
            )
        except ValueError as error:
            complain(f"{path}:{line}: {error}")


def _id(cell: dict[str, Any]) -> str:
    if "id" in cell:
        return as_text(cell["id"], "id")
    if "audio" not in cell:
        raise ValueError("no id and no audio_filepath to match it by")
    offset = seconds(cell["offset"], "offset") if "offset" in cell else None
    duration = seconds(cell["duration"], "duration") if "duration" in cell else None
    channel = parse_channel(cell["channel"]) if "channel" in cell else None
    return default_id(as_text(cell["audio"], "the audio path"), offset, duration, channel)
