"""A toy language in which each word is a tone, so that wrong bytes or rates give wrong words."""

import numpy as np

from asrbench.transcript import Word

VOCABULARY = ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel"]
WORD_S = 0.2
_FRAME_S = 0.1


def speak(text, rate=16_000):
    """Return the audio of some words. Each `_` is a word's length of silence."""
    time = np.arange(round(WORD_S * rate)) / rate
    pitches = [0 if word == "_" else 400 + 200 * VOCABULARY.index(word) for word in text.split()]
    return np.concatenate([0.5 * np.sin(2 * np.pi * hz * time) for hz in pitches]).astype("f4")


def from_pcm(data):
    return np.frombuffer(data, "<i2") / 32768


class Listener:
    """Recognises tones as they come, and splits them into turns at a pause."""

    def __init__(self, rate, pause_s=None):
        self.rate = rate
        self.pause_s = pause_s
        self.samples = 0
        self.words = []
        self._frames = 0
        self._held = np.zeros(0)

    @property
    def heard_s(self):
        return self.samples / self.rate

    @property
    def text(self):
        return " ".join(word.word for word in self.words)

    @property
    def paused(self):
        if self.pause_s is None or not self.words:
            return False
        return self.heard_s - self.words[-1].end >= self.pause_s - 1e-6

    def hear(self, samples):
        self.samples += len(samples)
        self._held = np.concatenate([self._held, samples])
        size = round(_FRAME_S * self.rate)
        while len(self._held) >= size:
            self._take(self._held[:size])
            self._held = self._held[size:]
        return self

    def next_turn(self):
        self.words = []

    def _take(self, frame):
        start, end = (round(n * _FRAME_S, 1) for n in (self._frames, self._frames + 1))
        self._frames += 1
        if frame.std() < 0.1:
            return
        place = (np.abs(np.fft.rfft(frame)).argmax() / _FRAME_S - 400) / 200
        word = VOCABULARY[int(place)] if place in range(len(VOCABULARY)) else "unknown"
        if self.words and self.words[-1].word == word and self.words[-1].end == start:
            start = self.words.pop().start
        self.words.append(Word(word, start, end))
