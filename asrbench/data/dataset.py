"""From a suite's dataset entry to checked clips."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from asrbench.collector import collector_paused
from asrbench.data import named
from asrbench.data.bands import DEFAULT_EDGES
from asrbench.data.clip import Clip
from asrbench.data.copies import with_copies
from asrbench.data.fingerprint import fingerprint
from asrbench.data.formats.detect import read_rows
from asrbench.data.inspection import inspect, warn_of_wrong_durations
from asrbench.data.languages import is_language, language_tag, plainly_not_english, primary_language
from asrbench.data.reading import PACKAGED, Reading, Row
from asrbench.data.selection import matching, sample
from asrbench.data.spec import DatasetSpec
from asrbench.data.text import phrases
from asrbench.data.transcripts.nist import IGNORED
from asrbench.data.word_times import attach_word_times
from asrbench.errors import InputError

NO_TRANSCRIPTS = "no transcripts, so it measures speed only"
_NOT_IDS = ". If a column only looks like an id, say `columns: {id: null}`"


@dataclass(frozen=True)
class Dataset:
    name: str
    clips: list[Clip]
    warnings: list[str] = field(default_factory=list)
    #: The number of clips that `limit` drew from, if it left any out.
    drawn_from: int | None = None
    #: The phrases to look for in every clip.
    keywords: list[str] = field(default_factory=list)

    def fingerprint(self) -> str:
        """A digest of the audio and the references. It reads every audio file."""
        return fingerprint(self.clips)


def load_dataset(
    spec: DatasetSpec,
    base_dir: Path,
    *,
    language: str = "en",
    bands: Sequence[float] = DEFAULT_EDGES,
    seed: int = 0,
    verify: bool = False,
) -> Dataset:
    """Read a dataset, raising one InputError with every problem in it.

    Durations come from the audio's headers. `verify` also decodes the audio of the clips kept.
    """
    spec = named.fetched(spec)
    reading = Reading(spec, base_dir)
    with collector_paused():
        rows = _distinct_rows(reading)
        _settle_languages(rows, reading, language)
        rows, drawn_from = _measured_sample(matching(rows, reading), reading, bands, seed, verify)
        keywords = _keywords(reading)
        attach_word_times(rows, reading)
        clips = [_clip(row, spec) for row in rows]
        kept = with_copies(clips, reading, seed)
        if not rows and not reading.problems:
            reading.complain(f"{reading.resolve(spec.path)}: holds no clips")
        if reading.problems:
            raise reading.problems.error()
        warn_of_wrong_durations(rows, reading)
        _warn_of_missing_references(rows, reading)
        if plainly_not_english(c.text or "" for c in clips if primary_language(c.language) == "en"):
            reading.warnings.append(
                f"dataset {spec.name}: its transcripts do not look English, yet engines will be "
                "told that it is. Give it a `language`"
            )
        return Dataset(spec.name, kept, reading.warnings, drawn_from, keywords)


def _distinct_rows(reading: Reading) -> list[Row]:
    rows: dict[str, Row] = {}
    channel = reading.spec.channel
    try:
        for row in read_rows(reading):
            if row.text and IGNORED.fullmatch(row.text):
                continue
            if (first := rows.setdefault(row.id, row)) is not row:
                reading.complain(
                    f"{row.place}: the id {row.id!r} is repeated from {first.place}"
                    + (_NOT_IDS if row.source != first.source else "")
                )
            if isinstance(channel, int) and row.source.channel is None:
                row.source = replace(row.source, channel=channel)
    except InputError as error:
        raise InputError(*reading.problems.error().problems, *error.problems) from None
    return list(rows.values())


def _settle_languages(rows: list[Row], reading: Reading, default: str) -> None:
    """Give every row a tag. The dataset's own `language` wins, unless the rows differ in theirs."""
    stated = reading.spec.language
    named = {row.language for row in rows}
    unusable = {name for name in named if name and not is_language(name)}
    overruled = named if stated and len(named) == 1 else unusable
    for row in rows:
        if row.language in unusable and not stated:
            reading.complain(
                f"{row.place}: {row.language!r} is not a language's code or name. "
                "Give the dataset a `language`, such as `language: en`"
            )
        own = None if row.language in overruled else row.language
        tag = language_tag(own or stated or default)
        if row.language:
            row.columns["language"] = tag
        row.language = tag


def _measured_sample(
    rows: list[Row], reading: Reading, bands: Sequence[float], seed: int, verify: bool
) -> tuple[list[Row], int | None]:
    """The rows kept, and the number that `limit` drew them from if it left any out."""
    limit, longest = reading.spec.limit, reading.spec.max_duration_s
    drawn_from = None
    if longest is not None or (limit is not None and limit < len(rows)):
        # Running every command of a large corpus to keep a few clips would take hours.
        if all(row.source.command and (row.source.duration_s or row.stated_s) for row in rows):
            for row in rows:
                row.duration_s = row.source.duration_s or row.stated_s or 0.0
        else:
            rows = inspect(rows, reading, verify=False)
        if longest is not None and rows:
            rows = [row for row in rows if row.duration_s <= longest]
            if not rows:
                reading.complain(f"dataset {reading.spec.name}: every clip is over {longest:g} s")
        if limit is not None and limit < len(rows):
            drawn_from = len(rows)
        rows = sample(rows, limit, bands, seed)
    return inspect(rows, reading, verify=verify), drawn_from


def _keywords(reading: Reading) -> list[str]:
    keywords = reading.spec.keywords
    return (
        phrases(reading.resolve(keywords))
        if isinstance(keywords, str)
        else [*dict.fromkeys(keywords)]
    )


def _warn_of_missing_references(rows: list[Row], reading: Reading) -> None:
    missing = [row.place for row in rows if row.text is None]
    if len(missing) == len(rows):
        reading.warnings.append(f"dataset {reading.spec.name}: {NO_TRANSCRIPTS}")
    else:
        reading.warn_of(missing, "no transcript, so the clip is timed but not scored")
    empty = [row.place for row in rows if row.text == ""]
    if reading.spec.path not in PACKAGED:
        reading.warn_of(
            empty, "the transcript is empty, so every word recognised counts as an insertion"
        )


def _clip(row: Row, spec: DatasetSpec) -> Clip:
    return Clip(
        row.id,
        spec.name,
        row.source,
        row.duration_s,
        row.text,
        str(row.language),
        row.words,
        row.columns,
        row.weight,
        entities=row.entities,
        markup=row.markup,
    )
