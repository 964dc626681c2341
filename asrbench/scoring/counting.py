"""Every count for pairs of texts that share a normaliser and a list of keywords."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from unicodedata import category

import numpy as np
from rapidfuzz.distance import Levenshtein

from asrbench.data.languages import primary_language
from asrbench.scoring import leaderboard, runaways, stretches
from asrbench.scoring.errors import COLUMNS, Alignment, Edit, Error, align, characters
from asrbench.scoring.markup import choose
from asrbench.scoring.normalize import Normalizer
from asrbench.scoring.recall import Phrases, Span, judge, number_spans
from asrbench.scoring.spoken.letters import HANGUL, fold, units
from asrbench.scoring.spoken.numerals import numerals
from asrbench.scoring.spoken.realign import realign
from asrbench.scoring.spoken.written import Text, has_symbols, reader

RECALL = ["entities", "entities_found", "keyword_false_alarms", "numbers", "numbers_found"]
FAILURES = ["no_speech", "invented", "invented_words", "repetitions", "dropped_stretches"]
COUNTS = [*COLUMNS, *RECALL, *FAILURES]
#: What a row holds besides. `char_kinds` are its deleted and inserted characters, if asked for.
DETAILS = ["ref", "hyp", "edits", "stretches", "char_kinds"]
_HANGUL = re.compile(f"[{HANGUL}]")


class Expected(NamedTuple):
    """A reference: as written, and normalised."""

    raw: str
    ref: str
    entities: tuple[str, ...]
    markup: bool


@dataclass(frozen=True)
class Rules:
    """How one part of the data is scored. Calling it counts."""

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
        raw, ref, excused = clip.raw, clip.ref, list[str]()
        if clip.markup:
            raw, excused = choose(raw, text, self.normalizer)
            ref = self.normalizer([raw])[0]
        said, heard = self._words(ref, hyp)
        heard, errors = self._align(raw, text, said, heard, False)
        ref, fitted, parts = " ".join(said), " ".join(heard), stretches.count(clip.ref)
        chars = characters(ref, self.by_unit)
        words, size = len(said) + len(excused), len(chars) + sum(map(len, excused))
        char_errors = errors if self.by_unit else []
        if self.by_unit and _HANGUL.search(ref + hyp):
            said = list(chars)
            heard, char_errors = self._align(raw, text, said, units(hyp), True)
            if len(char_errors) < len(errors):  # spacing is free
                errors, fitted = _in_words(char_errors, ref), fitted if char_errors else ref
        elif errors and not self.by_unit and (parts or self.char_kinds):
            char_errors = align(chars, characters(fitted)).errors
        wrong = len(char_errors)
        if errors and not char_errors:
            wrong = Levenshtein.distance(chars, characters(fitted))
        row = (
            *(len(errors), words, wrong, size),
            *self._entities(clip, raw, said, heard, hyp),
            *self._numbers(said, heard),
            *_failures(clip, hyp, errors),
        )
        cuts = stretches.cut(parts, words, errors, size, char_errors) if parts else None
        return row, ref, fitted, errors, cuts, _kinds(char_errors) if self.char_kinds else None

    def _words(self, ref: str, hyp: str) -> tuple[list[str], list[str]]:
        if self.normalizer.name == "leaderboard":
            if ref in leaderboard.UNSCORED:
                return [], []
            if self.language != "en":
                return leaderboard.join_compounds(ref.split(), hyp.split())
        return ref.split(), hyp.split()

    def _align(
        self, raw: str, text: str, said: list[str], heard: list[str], by_unit: bool
    ) -> Alignment:
        name = self.normalizer.name
        if said == heard:
            return Alignment(heard, [])
        if name == "spoken":
            read = reader(self.normalizer.language).read
            first = read(raw, by_unit) if has_symbols(raw) else Text(said)
            second = read(text, by_unit) if has_symbols(text) else Text(heard)
            return realign(first, second, self.language)
        if name == "leaderboard":
            return realign(Text(said), Text(heard), None)
        return align(said, heard)

    def _units(self, phrase: str) -> list[str]:
        normal = self.normalizer([phrase])[0]
        return units(normal) if self.by_unit else normal.split()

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
        times = Counter(phrases.key(listed[e]) for e in clip.entities if e in listed)
        unplaced = []
        for key, entity in {phrases.key(words): e for e, words in listed.items()}.items():
            if key not in places:
                places[key] = self._elsewhere(entity, clip, raw, said)
            spans.update(places[key][: times[key]])
            if not places[key]:
                unplaced.append(key in phrases.places(units(hyp) if self.by_unit else hyp.split()))
        found = sum(place(span) is not None for span in spans)
        return len(spans) + len(unplaced), found + sum(unplaced), alarms

    def _elsewhere(self, entity: str, clip: Expected, raw: str, said: list[str]) -> list[Span]:
        """The places of an entity that the reference writes in another way."""
        # The "$5" of "$5 million" is read as "5", and the currency comes later.
        forms = [self._units(entity[1:])] if category(entity[0]) == "Sc" else []
        if not stretches.count(clip.ref):
            forms.insert(0, self._align(raw, entity, said, self._units(entity), self.by_unit).heard)
        return next(filter(None, ([*Phrases([f], self.language).find(said)] for f in forms)), [])

    def _numbers(self, said: list[str], heard: list[str]) -> tuple[int, int]:
        """A number that gained a digit is not found."""
        spans = number_spans(said, self.language)
        if not spans or said == heard:
            return len(spans), len(spans)
        is_number, found = numerals(self.language), 0
        for start, end in filter(None, map(judge(said, heard), spans)):
            beside = heard[max(start - 1, 0) : start] + heard[end : end + 1]
            found += not any(map(is_number.__getitem__, beside))
        return len(spans), found


def _failures(clip: Expected, hyp: str, errors: Sequence[Error]) -> tuple[int, ...]:
    """The `FAILURES`. A reference of tags alone has no speech, but one of fillers has."""
    if not clip.ref and not any(map(str.isalnum, fold(clip.raw, ""))):
        invented = sum(any(map(str.isalnum, word)) for word in hyp.split())
        return 1, invented > 0, invented, 0, 0
    if len(errors) < runaways.LEAST_WORDS:
        return 0, 0, 0, 0, 0
    return 0, 0, 0, runaways.repetitions(clip.ref, hyp), runaways.dropped_stretches(errors)


def _in_words(errors: Sequence[Error], ref: str) -> list[Error]:
    """Errors among a text's `units`, placed among its words."""
    places = [n for n, word in enumerate(ref.split()) for _ in units(word)]
    places.append(len(ref.split()))
    return [(places[at], said, heard) for at, said, heard in errors]


def _kinds(errors: Sequence[Error]) -> tuple[int, int]:
    return sum(heard is None for _, _, heard in errors), sum(said is None for _, said, _ in errors)
