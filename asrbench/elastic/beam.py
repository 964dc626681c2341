"""The hypotheses of one utterance's search, and the text that they agree on."""

from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from asrbench.elastic.vocabulary import Vocabulary
from asrbench.transcript import Transcript

#: Hypotheses whose log-probability is this far below the best one's are dropped.
MARGIN = 6.0


class Hypothesis(NamedTuple):
    #: All that its future depends on.
    context: Any
    #: The tokens after those that the whole beam agrees on, and their frames.
    tokens: tuple[int, ...] = ()
    frames: tuple[int, ...] = ()
    #: The frames that each lasts, if the model says.
    durations: tuple[int, ...] = ()


class Beam:
    """One utterance's search so far."""

    def __init__(self, vocabulary: Vocabulary, frame_ms: int, size: int, context: Any) -> None:
        self.size, self.vocabulary, self.frame_ms = size, vocabulary, frame_ms
        self.hypotheses = [Hypothesis(context)]
        self.scores = np.zeros(1)
        #: The number of frames that it has been through.
        self.frame = 0
        self.settled_tokens: list[int] = []
        self.settled_frames: list[int] = []
        self.settled_durations: list[int] = []
        self.settled_text = ""

    def best(self) -> Hypothesis:
        return self.hypotheses[self.scores.argmax()]

    def text(self) -> str:
        return (self.settled_text + self.vocabulary.spell(self.best().tokens)).strip()

    def transcript(self) -> Transcript:
        best = self.best()
        starts = [*self.settled_frames, *best.frames]
        spans = zip_longest(starts, [*self.settled_durations, *best.durations], fillvalue=1)
        words = self.vocabulary.words(
            [*self.settled_tokens, *best.tokens],
            [(start, min(start + duration, self.frame)) for start, duration in spans],
            self.frame_ms,
        )
        return Transcript(" ".join(word.word for word in words), words)

    def keep(self, kept: list[tuple[float, Hypothesis]]) -> None:
        """Go on with these. The tokens that they share move out of them, so they stay short."""
        self.scores = np.array([score for score, _ in kept])
        self.hypotheses = [hypothesis for _, hypothesis in kept]
        while (best := self.hypotheses[0]).tokens and all(
            other.tokens[:1] == best.tokens[:1] for other in self.hypotheses
        ):
            self.settled_tokens.append(best.tokens[0])
            self.settled_frames.append(best.frames[0])
            self.settled_durations += best.durations[:1]
            self.settled_text += self.vocabulary.spell(best.tokens[:1])
            self.hypotheses = [
                Hypothesis(h.context, h.tokens[1:], h.frames[1:], h.durations[1:])
                for h in self.hypotheses
            ]
