"""When words were spoken, shown and placed. Words match regardless of case and punctuation."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Protocol

from rapidfuzz.distance import Levenshtein

from asrbench.scoring.normalize import UNSPACED
from asrbench.transcript import Word

#: A word or, in a script without spaces, a character. The full normaliser is no use here: it
#: joins "four one two" into one token, which has no single time.
PIECE = re.compile(rf"[{UNSPACED}]|[^\s\-–—{UNSPACED}]+")


class Change(Protocol):
    """The shown text keeps its first `keep` characters, and `add` follows them."""

    at: float
    keep: int
    add: str
    chunk: int | None
    final: bool


class Update(NamedTuple):
    """A change to the shown words."""

    at: float
    chunk: int | None
    adds: bool
    revises: bool


class Shown(NamedTuple):
    """A word of the final text: when it first appeared, and when it appeared for good."""

    word: str
    first: float
    lasting: float


@dataclass(frozen=True)
class Timeline:
    updates: list[Update]
    words: list[Shown]
    #: When the engine itself declared the text final, before the stream was closed.
    endpoint: float | None

    def spoken(self, reference: Sequence[Word]) -> list[tuple[Word, Shown]]:
        """The reference words that the final text has, each with its appearance."""
        said = split_words(reference)
        pairs = _matches([word.word for word in said], [word.word for word in self.words])
        return [(said[i], self.words[j]) for i, j in pairs]


def timeline(changes: Sequence[Change]) -> Timeline:
    """Follow a stream's changes, the last of which is its final text."""
    screen = _Screen()
    for change in changes:
        screen.apply(change)
    final, screen = screen.words, _Screen()
    first: dict[int, float] = {}
    since: dict[int, float] = {}
    updates, endpoint = [], None
    agreed, beyond = 0, set[int]()  # of the final words: how many lead the screen; others on it
    for index, change in enumerate(changes):
        gone, came = screen.apply(change)
        if gone != came:
            before, after = " ".join(gone), " ".join(came)
            adds, revises = not before.startswith(after), not after.startswith(before)
            updates.append(Update(change.at, change.chunk, adds, revises))
            untouched = min(agreed, len(screen.words) - len(came))
            were = {*range(untouched, agreed), *beyond}
            agreed, beyond = _on_screen(screen.words, final, untouched)
            for j in {*range(untouched, agreed), *beyond} - were:
                first.setdefault(j, change.at)
                since[j] = change.at
            endpoint = None
        if change.final and endpoint is None and screen.words and index < len(changes) - 1:
            endpoint = change.at
    return Timeline(updates, [Shown(w, first[j], since[j]) for j, w in enumerate(final)], endpoint)


def alignment_delays(reference: Sequence[Word], model: Sequence[Word]) -> list[float]:
    """T_ref - T_model for each matched word, T being its end in audio time."""
    said, heard = split_words(reference), split_words(model)
    pairs = _matches([word.word for word in said], [word.word for word in heard])
    return [said[i].end - heard[j].end for i, j in pairs]


def split_words(words: Iterable[Word]) -> list[Word]:
    """Timed words as they are matched. The parts of a hyphenated word share its times."""
    return [
        Word(token, word.start, word.end)
        for word in words
        for piece in PIECE.findall(word.word)
        if (token := _token(piece))
    ]


class _Screen:
    """The words of a changing text. Only the part after a change is read again."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self._text = ""
        self._ends: list[int] = []

    def apply(self, change: Change) -> tuple[list[str], list[str]]:
        """Return the words from the change on, before and after it."""
        self._text = self._text[: change.keep] + change.add
        kept = len(self._ends)
        while kept and self._ends[kept - 1] >= change.keep:
            kept -= 1
        gone = self.words[kept:]
        del self.words[kept:], self._ends[kept:]
        for piece in PIECE.finditer(self._text, self._ends[-1] if kept else 0):
            if token := _token(piece[0]):
                self.words.append(token)
                self._ends.append(piece.end())
        return gone, self.words[kept:]


def _on_screen(shown: list[str], final: list[str], agreed: int) -> tuple[int, set[int]]:
    """How many final words lead the screen, and which later ones are on it too."""
    while agreed < min(len(shown), len(final)) and shown[agreed] == final[agreed]:
        agreed += 1
    rest = shown[agreed:]
    if not rest:
        return agreed, set()
    # Against the whole final text, a partial's "the" could match one that is not yet spoken.
    slack = 3 + len(rest) // 10
    sizes = sorted(
        range(max(len(rest) - slack, 0), len(rest) + slack + 1), key=lambda n: abs(n - len(rest))
    )
    prefix = min(
        (final[agreed : agreed + size] for size in sizes),
        key=lambda words: Levenshtein.distance(rest, words),
    )
    return agreed, {agreed + j for _, j in _matches(rest, prefix)}


def _matches(a: list[str], b: list[str]) -> list[tuple[int, int]]:
    blocks = Levenshtein.editops(a, b).as_matching_blocks()
    return [(block.a + k, block.b + k) for block in blocks for k in range(block.size)]


@lru_cache(maxsize=1 << 16)
def _token(piece: str) -> str:
    folded = unicodedata.normalize("NFC", piece).casefold()
    return "".join(char for char in folded if not unicodedata.category(char).startswith("P"))
