"""Output units: whole words or subwords. A piece that starts a word begins with WORD_START."""

from collections.abc import Iterable, Sequence
from unicodedata import category

from asrbench.transcript import Word

BLANK = 0
WORD_START = "▁"


def is_spoken(text: str) -> bool:
    """Whether a piece is more than punctuation, which may be emitted long after its word."""
    return any(not category(character).startswith("P") for character in text)


def plain_words(text: str) -> str:
    """The text without case or punctuation."""
    return " ".join("".join(filter(is_spoken, text.lower().replace("-", " "))).split())


class Vocabulary:
    def __init__(self, pieces: Sequence[str]) -> None:
        """`pieces` are those of tokens 1 and up."""
        self.pieces = list(pieces)
        self._spelling = ["", *(piece.replace(WORD_START, " ") for piece in pieces)]

    def __len__(self) -> int:
        return len(self._spelling)

    def spell(self, tokens: Iterable[int]) -> str:
        """The tokens' text, with a space before each word, so that parts can be joined."""
        return "".join(self._spelling[token] for token in tokens)

    def words(
        self, tokens: Iterable[int], spans: Iterable[tuple[int, int]], frame_ms: int
    ) -> list[Word]:
        """Each word, from the first frame of its first token to the end of its last's span."""
        words: list[Word] = []
        for token, span in zip(tokens, spans, strict=True):
            text = self._spelling[token]
            start, end = (frame * frame_ms / 1000 for frame in span)
            if words and not text.startswith(" "):
                end = end if is_spoken(text) else words[-1].end
                words[-1] = Word(words[-1].word + text, words[-1].start, end)
            else:
                words.append(Word(text.lstrip(), start, end))
        return [word for word in words if word.word]
