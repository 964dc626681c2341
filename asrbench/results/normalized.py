"""Keeps what the user's own normaliser made of a run's texts, so that the run opens without it."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from asrbench.errors import InputError
from asrbench.results.log import SampleLog
from asrbench.results.record import Record
from asrbench.results.records import Call, Normalized, Reference, Sample, Stream
from asrbench.scoring.choice import asked
from asrbench.scoring.own import OwnNormalizer, file_of, is_own, load
from asrbench.scoring.scorer import Scorer
from asrbench.suite.model import Suite


def stored(log: SampleLog) -> dict[str, dict[str, str]]:
    """The normalised texts, by normaliser. A later record replaces an earlier."""
    found: dict[str, dict[str, str]] = {}
    for record in log.all(Normalized):
        found.setdefault(record.normalizer, {}).update(record.texts)
    return found


def keep_normalized(log: SampleLog, base_dir: Path, instead: str | None = None) -> None:
    """Run the user's normalisers on the log's texts, now and as it grows, and log the results.

    `instead` is a name that the user gave for rescoring. No other file is then run, since the
    folder may be someone else's.
    """
    names = asked(Suite.model_validate(log.run.suite), instead)
    names = {d: name for d, name in names.items() if is_own(name) and instead in (None, name)}
    before = stored(log) if names else {}
    if not names or (instead in before and not file_of(str(instead), base_dir).exists()):
        return
    if instead is None:
        _refuse_changed({name: before.get(name, {}) for name in names.values()}, base_dir)
    clips = {clip.key: clip for clip in log.all(Reference) if clip.entry in names}
    scorer = Scorer(clips, names, log.run.keywords, base_dir=base_dir)

    def annotate(records: Sequence[Record]) -> list[Record]:
        pairs = {
            (key, text)
            for record in records
            if isinstance(record, Sample)
            for key, text in zip(record.clips, record.texts, strict=True)
            if key in clips
        }
        if pairs:
            scorer.count(*zip(*sorted(pairs), strict=True))
        found: list[Record] = []
        for name, texts in scorer.normalized.items():
            fresh, done[name] = islice(texts.items(), done.get(name, 0), None), len(texts)
            if new := {raw: text for raw, text in fresh if before.get(name, {}).get(raw) != text}:
                found.append(Normalized(normalizer=name, texts=new))
        return found

    done: dict[str, int] = {}
    scorer.count(clips, [""] * len(clips))
    log.extend(annotate([*log.all(Call), *log.all(Stream)]))
    log.annotate = annotate


def _refuse_changed(before: dict[str, dict[str, str]], base_dir: Path) -> None:
    for name, texts in before.items():
        if OwnNormalizer(name, "und", load(name, base_dir))(list(texts)) != list(texts.values()):
            raise InputError(
                f"cannot resume: the normalizer {name} changed",
                "Undo the change, or start a new run.",
            )
