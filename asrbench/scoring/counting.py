"""Every count for pairs of texts that share a normaliser and a list of keywords."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from unicodedata import category

import numpy as np
from rapidfuzz.distance import Levenshtein

from asrbench.data.languages import primary_language
from asrbench.scoring import leaderboard, runaways, stretches
from asrbench.scoring.errors import COLUMNS, Alignment, Edit, Error, align, characters
from asrbench.scoring.markup import choose
from asrbench.scoring.normalize import Normalizer
from asrbench.scoring.recall import Phrases, Span, judge, number_spans, numbers_found
from asrbench.scoring.spoken.letters import HANGUL, fold, units
from asrbench.scoring.spoken.realign import realign
from asrbench.scoring.spoken.written import Text, reader

RECALL = ["entities", "entities_found", "keyword_false_alarms", "numbers", "numbers_found"]
FAILURES = ["no_speech", "invented", "invented_words", "repetitions", "dropped_stretches"]
COUNTS = [*COLUMNS, *RECALL, *FAILURES]
#: What a row holds besides. `char_kinds` are its deleted and inserted characters, if asked for.
DETAILS = ["ref", "hyp", "edits", "stretches", "char_kinds"]
#: A reference as written and normalised, its entities, and whether it has NIST's markup.
Expected = tuple[str, str, tuple[str, ...], bool]

_HANGUL = re.compile(f"[{HANGUL}]")


class _Reference:
    """What is worked out once for all of a clip's transcripts."""

    def __init__(self, rules: "Rules", raw: str, ref: str) -> None:
        self.raw, self.ref, self.words = raw, ref, ref.split()
        self.chars = characters(ref, rules.by_unit)
        #: What entities and numbers are made of.
        self.units = list(self.chars) if rules.by_unit else self.words
        self.numbers = number_spans(self.units, rules.language)
        self.stretches = stretches.count(ref)
        #: A reference of tags alone has no speech, but one of fillers has.
        self.silent = not ref and not any(map(str.isalnum, fold(raw, "")))
        self.texts: dict[bool, Text] = {}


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
        self, expected: Sequence[Expected | None], texts: Sequence[str]
    ) -> tuple[np.ndarray, list[tuple]]:
        """The `COUNTS` and `DETAILS` of each raw text. A clip's rows are best together."""
        counts: list[int] = []
        details: list[tuple] = []
        known: dict[Edit, Edit] = {}  # a common error is held once
        previous = None
        for clip, text, hyp in zip(expected, texts, self.normalizer(texts), strict=True):
            if clip is None:
                counts += [0] * len(COUNTS)
                details.append((None, hyp, None, None, None))
                continue
            raw, ref, entities, markup = clip
            if clip is not previous:
                previous, plain = clip, _Reference(self, raw, ref)
            said, heard, excused = plain, hyp, list[str]()
            if markup:
                raw, excused = choose(raw, text, self.normalizer)
                said = _Reference(self, raw, self.normalizer([raw])[0])
            if self.normalizer.name == "leaderboard":
                ref, heard = leaderboard.paired(said.ref, hyp, self.language)
                said = _Reference(self, raw, ref)
            shown, fitted, errors, char_errors = self._errors(said, text, heard, plain.stretches)
            words, chars = len(said.words) + len(excused), len(said.chars) + len("".join(excused))
            wrong = len(char_errors)
            if errors and not char_errors:
                wrong = Levenshtein.distance(said.chars, characters(shown))
            counts += len(errors), words, wrong, chars
            counts += self._entities(entities, said, fitted, hyp)
            counts += (
                len(said.numbers),
                numbers_found(said.numbers, said.units, fitted, self.language),
            )
            counts += _failures(plain, hyp, errors)
            edits = [error[1:] for error in errors]
            cuts = stretches.cut(plain.stretches, words, errors, chars, char_errors)
            kinds = _kinds(char_errors) if self.char_kinds else None
            details.append(
                (said.ref, shown, tuple(map(known.setdefault, edits, edits)), cuts, kinds)
            )
        return np.array(counts, "int64").reshape(-1, len(COUNTS)), details

    def _errors(
        self, said: _Reference, text: str, hyp: str, long: int
    ) -> tuple[str, list[str], list[Error], list[Error]]:
        """The hypothesis fitted to the reference, as text and as `units`; its word errors; and its
        character errors, where more is needed than their number.
        """
        if hyp == said.ref:
            return hyp, said.units, [], []
        heard, errors = self._align(said, text, hyp.split(), False)
        shown = " ".join(heard)
        if not self.by_unit:
            detailed = errors and (long or self.char_kinds)
            return (
                shown,
                heard,
                errors,
                align(said.chars, characters(shown)).errors if detailed else [],
            )
        if not _HANGUL.search(said.ref + hyp):
            return shown, heard, errors, errors
        heard, char_errors = self._align(said, text, units(hyp), True)
        if len(char_errors) < len(errors):  # spacing is free
            shown, errors = shown if char_errors else said.ref, _in_words(char_errors, said.words)
        return shown, heard, errors, char_errors

    def _align(self, said: _Reference, text: str, heard: list[str], by_unit: bool) -> Alignment:
        words = said.units if by_unit else said.words
        if self.normalizer.name == "spoken":
            read = reader(self.normalizer.language).read
            if by_unit not in said.texts:
                said.texts[by_unit] = read(said.raw, words, by_unit)
            return realign(said.texts[by_unit], read(text, heard, by_unit), self.language)
        if self.normalizer.name == "leaderboard":
            return realign(Text(words), Text(heard), None)
        return align(words, heard)

    def _units(self, normal: str) -> list[str]:
        return units(normal) if self.by_unit else normal.split()

    def _phrase(self, raw: str) -> list[str]:
        return self._units(self.normalizer([raw])[0])

    @cached_property
    def _keywords(self) -> Phrases:
        return Phrases(map(self._phrase, self.keywords), self.language)

    def _entities(
        self, entities: Sequence[str], said: _Reference, fitted: list[str], hyp: str
    ) -> tuple[int, int, int]:
        """The entities and keywords that were said, those of them found, and the false alarms."""
        if not (entities or self.keywords):
            return 0, 0, 0
        place = judge(said.units, fitted)
        spans = set(self._keywords.find(said.units))
        alarms = len(set(self._keywords.find(fitted)) - set(map(place, spans)))
        listed = {entity: words for entity in entities if (words := self._phrase(entity))}
        phrases = Phrases(listed.values(), self.language)
        places = phrases.places(said.units)
        times = Counter(phrases.key(listed[entity]) for entity in entities if entity in listed)
        unplaced = []
        for key, entity in {phrases.key(words): e for e, words in listed.items()}.items():
            if own := places.get(key) or self._elsewhere(entity, said):
                spans.update(own[: times[key]])
            else:
                unplaced.append(key)
        found = sum(place(span) is not None for span in spans)
        found += len(phrases.places(self._units(hyp)).keys() & unplaced) if unplaced else 0
        return len(spans) + len(unplaced), found, alarms

    def _elsewhere(self, entity: str, said: _Reference) -> list[Span]:
        """The places of an entity that the reference writes in another way."""
        # The "$5" of "$5 million" is read as "5", and the currency comes later.
        forms = [self._phrase(entity[1:])] if category(entity[0]) == "Sc" else []
        if not said.stretches:
            forms.insert(0, self._align(said, entity, self._phrase(entity), self.by_unit).heard)
        found = ([*Phrases([form], self.language).find(said.units)] for form in forms)
        return next(filter(None, found), [])


def _failures(said: _Reference, hyp: str, errors: Sequence[Error]) -> tuple[int, ...]:
    """The `FAILURES`."""
    if said.silent:
        invented = sum(any(map(str.isalnum, word)) for word in hyp.split())
        return 1, invented > 0, invented, 0, 0
    if len(errors) < runaways.LEAST_WORDS:
        return 0, 0, 0, 0, 0
    return 0, 0, 0, runaways.repetitions(said.ref, hyp), runaways.dropped_stretches(errors)


def _in_words(errors: Sequence[Error], words: Sequence[str]) -> list[Error]:
    """Errors among the `units` of some words, placed among the words."""
    places = [*(n for n, word in enumerate(words) for _ in units(word)), len(words)]
    return [(places[at], said, heard) for at, said, heard in errors]


def _kinds(errors: Sequence[Error]) -> tuple[int, int]:
    if not errors:
        return 0, 0
    _, said, heard = zip(*errors, strict=True)
    return heard.count(None), said.count(None)
