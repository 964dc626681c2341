"""Joining timed tokens into timed words."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from asrbench.transcript import Transcript, Word


class Token(NamedTuple):
    id: int
    start: float
    end: float


class Words:
    """The words of the tokens so far. Only the last word is spelt again as tokens are added."""

    def __init__(self, tokenizer: Any, **spelling: Any) -> None:
        self._tokenizer, self._spelling = tokenizer, spelling
        self._delimiter = getattr(tokenizer, "word_delimiter_token", None)
        self._done: list[Word] = []
        self._open: list[Token] = []

    def add(self, tokens: Iterable[Token]) -> "Words":
        for token in tokens:
            piece = self._tokenizer.convert_ids_to_tokens(token.id) or ""
            if piece == self._delimiter or piece.startswith(("▁", "Ġ", " ")):
                self._done += self._last()
                self._open = []
            if piece != self._delimiter:
                self._open.append(token)
        return self

    def all(self) -> list[Word]:
        return self._done + self._last()

    def transcript(self) -> Transcript:
        words = self.all()
        return Transcript(" ".join(word.word for word in words), words)

    def _last(self) -> list[Word]:
        if not self._open:
            return []
        text = self._tokenizer.decode([t.id for t in self._open], **self._spelling).strip()
        return [Word(text, self._open[0].start, self._end())] if text else []

    def _end(self) -> float:
        """A full stop may come long after its word, so it does not count."""
        for token in reversed(self._open):
            if any(map(str.isalnum, self._tokenizer.convert_ids_to_tokens(token.id) or "")):
                return token.end
        return self._open[-1].end
