"""Every count for pairs of texts that share a normaliser and a list of keywords."""

import collections
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from asrbench.data.languages import primary_language
from asrbench.scoring import leaderboard, runaways, stretches
from asrbench.scoring.errors import COLUMNS, Alignment, Edit, Error, align, characters
from asrbench.scoring.markup import choose
from asrbench.scoring.normalize import Normalizer
from asrbench.scoring.recall import Phrases, Span, judge, number_spans
from asrbench.scoring.spoken.numerals import numerals
from asrbench.scoring.spoken.realign import realign
from asrbench.scoring.spoken.written import Text, has_symbols, reader

RECALL = ["entities", "entities_found", "keyword_false_alarms", "numbers", "numbers_found"]
FAILURES = ["no_speech", "invented", "invented_words", "repetitions", "dropped_stretches"]
COUNTS = [*COLUMNS, *RECALL, *FAILURES]
#: What a row holds besides. `char_kinds` are its deleted and inserted characters, if asked for.
DETAILS = ["ref", "hyp", "edits", "stretches", "char_kinds"]


class Expected(NamedTuple):
    """A reference: as written, and normalised."""

    raw: str
    ref: str
    entities: tuple[str, ...]
    markup: bool


@dataclass(frozen=True)
class Counter:
    normalizer: Normalizer
    keywords: tuple[str, ...] = ()
    #: Whether CER counts `units`.
    by_unit: bool = False
    char_kinds: bool = False

    @cached_property
    def language(self) -> str:
        return primary_language(self.normalizer.language)

    def __call__(
        self, expected: Sequence[tuple | None], texts: Sequence[str]
    ) -> tuple[np.ndarray, list[tuple]]:
        """The `COUNTS` and `DETAILS` of each raw text against its `Expected`, if it has one."""
        counts, details = [], []
        known: dict[Edit, Edit] = {}  # a common error is held once
        for clip, text, hyp in zip(expected, texts, self.normalizer(texts), strict=True):
            if clip is None:
                counts.append((0,) * len(COUNTS))
                details.append((None, hyp, None, None, None))
                continue
            row, ref, hyp, errors, *more = self._count(Expected(*clip), text, hyp)
            edits = [error[1:] for error in errors]
            counts.append(row)
            details.append((ref, hyp, tuple(map(known.setdefault, edits, edits)), *more))
        return np.array(counts, "int64").reshape(-1, len(COUNTS)), details

    def _count(self, clip: Expected, text: str, hyp: str) -> tuple:
        raw, ref, excused = clip.raw, clip.ref, []
        if clip.markup:
            raw, excused = choose(raw, text, self.normalizer)
            ref, *excused = self.normalizer([raw, *excused])
        said, heard = ref.split(), hyp.split()
        silent = not clip.ref and not any(excused)
        invented = sum(any(map(str.isalnum, word)) for word in heard) if silent else 0
        if self.normalizer.name == "leaderboard":
            if ref in leaderboard.UNSCORED:
                said, heard, ref = [], [], ""
            elif self.language != "en":
                said, heard = leaderboard.join_compounds(said, heard)
                ref = " ".join(said)
        heard, errors = self._align(raw, text, said, heard, False)
        words, fitted, parts = len(said), " ".join(heard), stretches.count(clip.ref)
        chars, char_errors = characters(ref, self.by_unit), None
        if self.by_unit:
            char_errors = errors
            if len(chars) != words or len(characters(hyp, True)) != len(hyp.split()):  # Korean
                said = list(chars)
                heard, char_errors = self._align(raw, text, said, [*characters(hyp, True)], True)
                if len(char_errors) < len(errors):  # spacing is free
                    places = np.repeat(
                        range(words), [len(characters(w, True)) for w in ref.split()]
                    )
                    errors = [
                        (int(places[min(at, len(said) - 1)]), a, b) for at, a, b in char_errors
                    ]
                    fitted = fitted if errors else ref
        elif parts or (self.char_kinds and errors):
            char_errors = align(chars, characters(fitted)).errors
        if char_errors is None:
            wrong_chars = Levenshtein.distance(chars, characters(fitted)) if errors else 0
        else:
            wrong_chars = len(char_errors)
        size = [words, len(chars)]
        for word in filter(None, excused):
            size = [size[0] + len(word.split()), size[1] + len(characters(word, self.by_unit))]
        gross = (0, 0)
        if len(errors) >= runaways.LEAST_WORDS and not silent:
            gross = runaways.repetitions(ref, hyp), runaways.dropped_stretches(errors)
        row = (
            *(len(errors), size[0], wrong_chars, size[1]),
            *self._entities(clip, raw, said, heard, hyp),
            *self._numbers(said, heard),
            *(silent, invented > 0, invented, *gross),
        )
        cuts = stretches.cut(parts, size[0], errors, size[1], char_errors or []) if parts else None
        kinds = _kinds(char_errors or []) if self.char_kinds else None
        return row, ref, fitted, errors, cuts, kinds

    def _align(
        self, raw: str, text: str, said: list[str], heard: list[str], by_unit: bool
    ) -> Alignment:
        name = self.normalizer.name
        if said == heard:
            return Alignment(heard, [])
        if name == "spoken":
            read = reader(self.normalizer.language).read
            sides = [
                read(written, by_unit) if has_symbols(written) else Text(words)
                for written, words in ((raw, said), (text, heard))
            ]
            return realign(*sides, self.language)  # type: ignore[call-arg]
        if name == "leaderboard":
            return realign(Text(said), Text(heard), None)
        return align(said, heard)

    def _units(self, phrase: str) -> list[str]:
        normal = self.normalizer([phrase])[0]
        return list(characters(normal, True)) if self.by_unit else normal.split()

    @cached_property
    def _keywords(self) -> Phrases:
        return Phrases(map(self._units, self.keywords), self.language)

    def _entities(
        self, clip: Expected, raw: str, said: list[str], heard: list[str], hyp: str
    ) -> tuple[int, int, int]:
        """The entities and keywords that were said, those of them found, and the false alarms."""
        if not (clip.entities or self.keywords):
            return 0, 0, 0
        place = judge(said, heard)
        spans: set[Span] = set(self._keywords.find(said))
        alarms = len(set(self._keywords.find(heard)) - set(map(place, spans)))
        listed = {entity: words for entity in clip.entities if (words := self._units(entity))}
        phrases = Phrases(listed.values(), self.language)
        places = phrases.places(said)
        times = collections.Counter(phrases.key(listed[e]) for e in clip.entities if e in listed)
        unplaced = []
        for key, entity in {phrases.key(words): e for e, words in listed.items()}.items():
            if key not in places:  # the reference writes it in another way, or lacks it
                fitted = self._align(raw, entity, said, listed[entity], self.by_unit).heard
                places[key] = [*Phrases([fitted], self.language).find(said)]
            spans.update(places[key][: times[key]])
            if not places[key]:
                unplaced.append(
                    key in phrases.places(characters(hyp, True) if self.by_unit else hyp.split())
                )
        found = sum(place(span) is not None for span in spans)
        return len(spans) + len(unplaced), found + sum(unplaced), alarms

    def _numbers(self, said: list[str], heard: list[str]) -> tuple[int, int]:
        """A number that gained a digit is not found."""
        spans = number_spans(said, self.language)
        if not spans or said == heard:
            return len(spans), len(spans)
        is_number = numerals(self.language)

        def neighbours(words: list[str], span: Span) -> int:
            beside = (*words[max(span[0] - 1, 0) : span[0]], *words[span[1] : span[1] + 1])
            return sum(map(is_number.__getitem__, beside))

        places = zip(spans, map(judge(said, heard), spans), strict=True)
        return len(spans), sum(bool(at and not neighbours(heard, at)) for _, at in places)


def _kinds(errors: Sequence[Error]) -> Any:
    return sum(heard is None for _, _, heard in errors), sum(said is None for _, said, _ in errors)
