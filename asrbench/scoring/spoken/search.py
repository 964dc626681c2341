"""The alignment of a few words with the fewest errors, over every way to read either side.

It is a shortest-path search. A state is a place in the reference and a `Place` in the hypothesis.
"""

from collections import defaultdict
from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count

from rapidfuzz.distance import Hamming, Levenshtein

from asrbench.scoring.errors import Alignment, Edit
from asrbench.scoring.spoken.numerals import ORDINAL, Numerals
from asrbench.scoring.spoken.vocabulary import Words, vocabulary
from asrbench.scoring.spoken.written import PAUSE, Text

#: The next word; what is left of a reading that ends there; whether that is inside a number.
Place = tuple[int, Words, bool]
#: Where a move ends on each side, its errors, and the words that it puts in the hypothesis.
Move = tuple[int, Place, tuple[Edit, ...], Words]
_MOST_STATES = 10_000


def is_digits(word: str) -> bool:
    return word.removesuffix(ORDINAL).isdecimal()


def is_letter(word: str) -> bool:
    return len(word) == 1 and word.isalpha() and word < "\u0900"


class _Side:
    def __init__(self, text: Text, numerals: Numerals | None) -> None:
        self.words, self.glued, self._numerals = text.words, text.glued, numerals
        self.readings: dict[int, list[tuple[int, Words]]] = defaultdict(list)
        for start, end, said in text.readings:
            if said:
                self.readings[start].append((end, said))
        #: The numbers in words that start at each place, as (end, digits), the longest last.
        self.numbers = [numerals.read(self.words, n) if numerals else [] for n in self.places]

    @property
    def places(self) -> range:
        return range(len(self.words))

    def spelt(self, word: str) -> Words:
        return self._numerals.spell(word) if self._numerals and is_digits(word) else ()

    def joins(self, start: int, compound: str) -> Iterator[int]:
        """The ends of the runs of words from `start` that spell `compound`."""
        if not compound:
            yield start
        elif start < len(self.words):
            word = self.words[start]
            parts = [(start + 1, word), (start + 1, "".join(self.spelt(word)))]
            for end, said in self.readings[start] if word.isdecimal() else ():
                parts.append((end, "".join("".join(self.spelt(w)) or w for w in said)))
            for end, part in parts:
                if part and compound.startswith(part):
                    yield from self.joins(end, compound[len(part) :])


class Search:
    """Without `numerals` it forgives only split compounds."""

    def __init__(self, said: Text, heard: Text, numerals: Numerals | None) -> None:
        self.said, self.heard = _Side(said, numerals), _Side(heard, numerals)
        self._numerals = numerals
        self._written = set(heard.words)
        self._paths: dict[tuple[Place, bool, int], list[tuple[str, Place]]] = {}
        self._letters = [
            bool(numerals) and is_letter(word) and sum(map(is_letter, near)) > 1
            for n, word in enumerate(said.words)
            for near in [said.words[max(n - 1, 0) : n + 2]]
        ]

    def best(self) -> Alignment | None:
        """None where the two sides are long, and too unlike for formatting to matter."""
        goal, order = (len(self.said.words), (len(self.heard.words), (), False)), count()
        queue: list = [(0, 0, 0, 0, (0, (0, (), False)), None)]
        came: dict = {}
        while goal not in came:
            if len(came) > _MOST_STATES:
                return None
            errors, rewritten, _, _, state, how = heappop(queue)
            if state not in came:
                came[state] = how
                for at, place, edits, shown in self._moves(*state):
                    if (at, place) not in came:
                        odd = bool(edits) and self._is_rewritten(shown, state[0])
                        rank = errors + len(edits), rewritten + odd, -at, next(order)
                        heappush(queue, (*rank, (at, place), (state, edits, shown)))
        path, how = [], came[goal]
        while how:
            path.append(how)
            how = came[how[0]]
        path.reverse()
        wrong = [(state[0], *edit) for state, edits, _ in path for edit in edits]
        return Alignment([word for _, _, shown in path for word in shown], wrong)

    def _is_rewritten(self, shown: Words, at: int) -> bool:
        """Of equal paths, one shows errors as they were written, or as words against words."""
        if at < len(self.said.words) and self.said.numbers[at]:
            return any(map(is_digits, shown)) and not is_digits(self.said.words[at])
        return not self._written.issuperset(shown)

    def _moves(self, at: int, place: Place) -> Iterator[Move]:
        if place[1][:1] == (PAUSE,):
            if at not in self.said.glued:
                yield at, _unpaused(place), (), ()
            return
        steps = self._steps(place)
        if at < len(self.said.words):
            word = self.said.words[at]
            yield from self._matches(at, place)
            if self._numerals:
                yield from self._numbers(at, place)
                yield from self._misspelt(at, place)
            for heard, after in steps:
                if heard != word:
                    yield at + 1, after, ((word, heard),), (heard,)
            yield at + 1, place, ((word, None),), ()
        for heard, after in steps:
            yield at, after, ((None, heard),), (heard,)

    def _steps(self, place: Place) -> list[tuple[str, Place]]:
        """Each word that can come next in the hypothesis, and the place after it."""
        (at, rest, _), heard = place, self.heard
        if rest:
            return [(rest[0], (at, rest[1:], False))] if rest[0] else []
        if at == len(heard.words):
            return []
        readings = heard.readings[at]
        if spelt := heard.spelt(heard.words[at]):
            readings = [(at + 1, spelt), *readings]
        steps = [(said[0], (end, said[1:], False)) for end, said in readings]
        return [*steps, (heard.words[at], (at + 1, (), at + 1 in heard.glued))]

    def _matches(self, at: int, place: Place) -> Iterator[Move]:
        words = self.said.words
        for end, reading in [(at + 1, (words[at],)), *self.said.readings[at]]:
            for after, edits, shown in self._along(reading, place):
                yield end, after, edits, shown if edits else tuple(words[at:end])
        if not place[1] and place[0] < len(self.heard.words):
            compound = self.heard.words[place[0]]
            if not (self._numerals and is_digits(compound)):
                for end in self.said.joins(at, compound):
                    if end > at + 1:
                        yield end, (place[0] + 1, (), False), (), tuple(words[at:end])

    def _along(
        self, reading: Words, place: Place
    ) -> Iterator[tuple[Place, tuple[Edit, ...], Words]]:
        """The ways in which the hypothesis goes on with this reading, but for wrong numbers."""
        if not reading:
            yield place, (), ()
            return
        word, place = reading[0], _unpaused(place)
        found: dict[Place, str] = {}
        if word == PAUSE:
            found = {} if place[2] else {place: word}
        elif self._numerals and is_digits(word):
            if not place[1] and place[0] < len(self.heard.words):
                found = {(end, (), False): n for end, n in self.heard.numbers[place[0]]}
            for digits, after in self._digits(place, True, len(word) + 1):
                close = len(digits) == len(word) or Levenshtein.distance(digits, word) == 1
                if close and found.get(after) != word:
                    found[after] = digits
        else:
            found = {after: word for heard, after in self._steps(place) if heard == word}
            if not place[1]:
                ends = self.heard.joins(place[0], word)
                found |= {(end, (), False): word for end in ends if end > place[0] + 1}
        for middle, heard in found.items():
            wrong = ((word, heard),) * (heard != word)
            for after, edits, shown in self._along(reading[1:], middle):
                if len(wrong + edits) < 3:
                    yield after, wrong + edits, (heard,) * bool(heard) + shown

    def _digits(self, place: Place, in_words: bool, most: int) -> list[tuple[str, Place]]:
        """The strings of digits that can come next, and with `in_words` those of number words."""
        if (known := self._paths.get((place, in_words, most))) is not None:
            return known
        steps = [step for step in self._steps(place) if is_digits(step[0])]
        if in_words and not place[1] and place[0] < len(self.heard.words):
            numbers = self.heard.numbers[place[0]]
            # "twenty five" may be 20 and 5, but never 205.
            steps += [(n, (end, (PAUSE,) * (end < numbers[-1][0]), False)) for end, n in numbers]
        found: dict[tuple[str, Place], None] = {}
        for digits, after in steps:
            for cut in range(1, min(len(digits.removesuffix(ORDINAL)), most + 1)):
                found[digits[:cut], (after[0], (digits[cut:], *after[1]), True)] = None
            if len(digits) <= most:
                found[digits, after] = None
                if len(digits) < most and ORDINAL not in digits:
                    for more, end in self._digits(after, in_words, most - len(digits)):
                        found[digits + more, end] = None
        self._paths[place, in_words, most] = list(found)
        return list(found)

    def _numbers(self, at: int, place: Place) -> Iterator[Move]:
        """A number in words in the reference, against digits or other words for a number."""
        words, numbers = self.said.words, self.said.numbers[at]
        at_word = not place[1] and place[0] < len(self.heard.words)
        for end, number in numbers:
            said = tuple(words[at:end])
            for digits, after in self._digits(place, False, len(number) + 1):
                if digits == number and not (after[2] and end < numbers[-1][0]):
                    yield end, after, (), said
                elif Levenshtein.distance(digits, number) == 1:
                    shown = self.heard.spelt(digits) or (digits,)
                    yield end, after, ((" ".join(said), " ".join(shown)),), shown
            for stop, digits in self.heard.numbers[place[0]] if at_word else ():
                heard = tuple(self.heard.words[place[0] : stop])
                if digits == number and not self._differ(said, heard):
                    yield end, (stop, (), False), (), said
                elif len(digits) == len(number) and Hamming.distance(digits, number) == 1:
                    yield end, (stop, (), False), ((" ".join(said), " ".join(heard)),), heard

    def _differ(self, said: Words, heard: Words) -> bool:
        """Whether two sayings of one number differ in grammar: "eine" and "einen", or "a hundred"
        and "hundred".
        """
        assert self._numerals is not None
        articles = vocabulary(self._numerals.language).articles
        plain = not any(map(str.isdecimal, said + heard)) and not {*said, *heard} & {*articles}
        return (len(said) == len(heard) and plain) or said[1:] == heard or heard[1:] == said

    def _misspelt(self, at: int, place: Place) -> Iterator[Move]:
        """An acronym with a wrong letter costs one error, whichever side spells it out."""
        word, (start, rest, _) = self.said.words[at], place
        if rest or start == len(self.heard.words):
            return
        if self._letters[at]:
            heard = self.heard.words[start]
            if heard.isalpha() and len(heard) > 1 and is_letter(heard[0]):
                yield at, (start + 1, tuple(heard), False), (), ()
        elif len(word) > 1:
            for end in range(start + max(len(word) - 1, 2), start + len(word) + 2):
                letters = self.heard.words[start:end]
                heard = "".join(letters)
                spelt = len(letters) == end - start and all(map(is_letter, letters))
                if spelt and Levenshtein.distance(heard, word) == 1:
                    yield at + 1, (end, (), False), ((word, heard),), (heard,)


def _unpaused(place: Place) -> Place:
    return (place[0], place[1][1:], False) if place[1][:1] == (PAUSE,) else place
